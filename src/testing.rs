//! What the unit tests of both ends share.

use alloc::vec::Vec;

use crate::simulation::{Frame, Simulation, StateError};
use crate::time::{Awake, MS};

pub(crate) fn at(ms: i64) -> Awake {
    Awake::default() + ms * MS
}

/// A world that adds up its commands.
#[derive(Default)]
pub(crate) struct Sum {
    pub(crate) total: u8,
    pub(crate) fails: bool,
}

impl Simulation for Sum {
    type Command = u8;

    fn step(&mut self, frame: &Frame<'_, u8>) {
        self.total += frame.commands().iter().map(|command| command.1).sum::<u8>();
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        out.push(self.total);
        if self.fails { Err(StateError::new("no")) } else { Ok(()) }
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        self.total = bytes[0];
        Ok(())
    }
}
