//! The game's world, with what a screen needs to remember beside it.

use std::cell::Cell;
use std::collections::VecDeque;

use lockstep_room::{Frame, Setup, Simulation, StateError, Tick};
use skirmish::game::{METRE, Order, Rng, Unit};
use skirmish_contest::Contest;

/// Far longer than the server's checksum of a tick can be behind that tick's frame.
const KEPT_CHECKSUMS: usize = 256;

/// Only the contest is saved, so only it is checksummed.
#[derive(Default)]
pub struct Scene {
    contest: Contest,
    previous: Vec<Unit>,
    replaced: Vec<Unit>,
    checksums: VecDeque<(Tick, u64)>,
    /// A client lends its world out only to be read.
    is_doomed: Cell<bool>,
}

impl Scene {
    pub fn contest(&self) -> &Contest {
        &self.contest
    }

    /// The units before the last step, to draw between the two.
    pub fn previous(&self) -> &[Unit] {
        &self.previous
    }

    /// The units that the last snapshot replaced.
    pub fn replaced(&self) -> &[Unit] {
        &self.replaced
    }

    /// Those of the latest ticks, oldest first.
    pub fn checksums(&self) -> &VecDeque<(Tick, u64)> {
        &self.checksums
    }

    /// Makes the next step go wrong.
    pub fn corrupt(&self) {
        self.is_doomed.set(true);
    }
}

impl Simulation for Scene {
    type Command = Order;

    fn start(&mut self, setup: &Setup) -> Result<(), StateError> {
        self.contest.start(setup)
    }

    fn step(&mut self, frame: &Frame<'_, Order>) {
        self.previous.clone_from(&self.contest.battle().units);
        self.contest.step(frame);
        if self.is_doomed.take() {
            // Far more than it takes to be caught, so that a person can see it too.
            let mut rng = Rng(frame.tick());
            for unit in &mut self.contest.battle_mut().units {
                unit.position = rng.near(unit.position, 70 * METRE);
            }
        }
        if !frame.is_predicted()
            && let Ok(checksum) = self.contest.checksum(&mut Vec::new())
        {
            if self.checksums.len() == KEPT_CHECKSUMS {
                self.checksums.pop_front();
            }
            self.checksums.push_back((frame.tick(), checksum));
        }
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        self.contest.save(out)
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        self.previous.clear();
        self.checksums.clear();
        self.replaced.clone_from(&self.contest.battle().units);
        self.contest.load(bytes)
    }
}
