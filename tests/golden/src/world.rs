//! The game of the golden match. The files in `v1/` were played with it, so its rules can't change.

use std::cell::Cell;
use std::rc::Rc;

use lockstep_room::{Frame, SeatChange, Setup, Simulation, StateError, Tick, codec};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    Move { unit: usize, by: (i32, i64) },
    Say(String),
    Queue(Vec<Command>),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct State {
    pub tick: Tick,
    pub hash: u64,
    pub last_words: String,
}

/// Makes a world go wrong, once, from outside the client that owns it.
#[derive(Debug, Default)]
pub struct Faults {
    pub step: Cell<bool>,
    pub save: Cell<bool>,
    pub load: Cell<bool>,
}

#[derive(Debug, Default)]
pub struct World {
    /// It is long, and has a quick checksum.
    is_large: bool,
    pub state: State,
    pub faults: Rc<Faults>,
}

impl World {
    fn mix(&mut self, value: u64) {
        self.state.hash = (self.state.hash ^ value).wrapping_mul(0x0100_0000_01b3).rotate_left(23);
    }

    fn obey(&mut self, command: &Command) {
        match command {
            Command::Move { unit, by } => {
                [*unit as u64, by.0 as u64, by.1 as u64].into_iter().for_each(|n| self.mix(n));
            }
            Command::Say(words) => self.state.last_words.clone_from(words),
            Command::Queue(commands) => commands.iter().for_each(|command| self.obey(command)),
        }
    }

    pub fn digest(&self) -> Result<u64, StateError> {
        self.checksum(&mut Vec::new())
    }
}

impl Simulation for World {
    type Command = Command;

    fn start(&mut self, setup: &Setup) -> Result<(), StateError> {
        self.state.hash = setup.seed ^ codec::checksum(&setup.data);
        setup.profiles.iter().for_each(|profile| self.mix(codec::checksum(profile)));
        self.is_large = setup.data == b"large";
        if self.is_large {
            let word = |index: u32| {
                ["ash ", "elm ", "oak "][(codec::checksum(&index.to_le_bytes()) % 3) as usize]
            };
            self.state.last_words = (0..100_000).map(word).collect();
        }
        Ok(())
    }

    fn step(&mut self, frame: &Frame<'_, Command>) {
        self.state.tick = frame.tick();
        self.mix(self.faults.step.take().into());
        for &(seat, change) in frame.seat_changes() {
            self.mix(seat.0.into());
            self.mix(match change {
                SeatChange::Joined => 1,
                SeatChange::Disconnected => 2,
                SeatChange::Reconnecting => 3,
                SeatChange::Reconnected => 4,
                _ => 5,
            });
        }
        for (issuer, command) in frame.commands() {
            self.mix(issuer.seat().map_or(u64::MAX, |seat| seat.0.into()));
            self.obey(command);
        }
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        match self.faults.save.take() {
            true => Err(StateError::new("planted")),
            false => codec::encode(&self.state, out),
        }
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        match self.faults.load.take() {
            true => Err(StateError::new("planted")),
            false => codec::decode_into(&mut self.state, bytes),
        }
    }

    fn quick_checksum(&self) -> Option<u64> {
        self.is_large.then_some(self.state.hash)
    }

    fn checksum(&self, scratch: &mut Vec<u8>) -> Result<u64, StateError> {
        codec::encode(&self.state, scratch)?;
        Ok(codec::checksum(scratch))
    }
}
