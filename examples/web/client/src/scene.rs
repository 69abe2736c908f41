//! The game's world, with what a screen needs to remember beside it.

use std::cell::Cell;

use lockstep_room::{Frame, Setup, Simulation, StateError};
use skirmish::game::{METRE, Order, Rng, Unit, World};

/// Only `world` is saved, so only it is checksummed.
#[derive(Default)]
pub struct Scene {
    pub world: World,
    /// The units before the last step, to draw between the two.
    pub previous: Vec<Unit>,
    /// The units that the last snapshot replaced.
    pub replaced: Vec<Unit>,
    /// Makes the next step go wrong. A client lends its world out only to be read.
    pub corrupt: Cell<bool>,
}

impl Simulation for Scene {
    type Command = Order;

    fn start(&mut self, setup: &Setup) -> Result<(), StateError> {
        self.world.start(setup)
    }

    fn step(&mut self, frame: &Frame<'_, Order>) {
        self.previous.clone_from(&self.world.units);
        self.world.step(frame);
        if self.corrupt.take() {
            // Far more than it takes to be caught, so that a person can see it too.
            let mut rng = Rng(frame.tick());
            for unit in &mut self.world.units {
                unit.position = rng.near(unit.position, 70 * METRE);
            }
        }
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        self.world.save(out)
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        self.previous.clear();
        self.replaced = std::mem::take(&mut self.world.units);
        self.world.load(bytes)
    }
}
