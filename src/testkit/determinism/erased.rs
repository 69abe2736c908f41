//! Hides the type of the user's world, so that a room, its clients and the harness are compiled
//! once, and not again for every world that is checked.

use alloc::boxed::Box;
use alloc::vec::Vec;

use crate::simulation::{Frame, Setup, Simulation, StateError};

/// A command of the user's, encoded.
pub(super) type Encoded = Vec<u8>;

pub(super) struct AnyWorld<'a>(pub(super) Box<dyn Simulation<Command = Encoded> + 'a>);

impl Simulation for AnyWorld<'_> {
    type Command = Encoded;

    fn start(&mut self, setup: &Setup) -> Result<(), StateError> {
        self.0.start(setup)
    }

    fn step(&mut self, frame: &Frame<'_, Encoded>) {
        self.0.step(frame);
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        self.0.save(out)
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        self.0.load(bytes)
    }

    fn checksum(&self, scratch: &mut Vec<u8>) -> Result<u64, StateError> {
        self.0.checksum(scratch)
    }

    fn quick_checksum(&self) -> Option<u64> {
        self.0.quick_checksum()
    }

    fn full_checksum_interval(&self) -> u32 {
        self.0.full_checksum_interval()
    }
}
