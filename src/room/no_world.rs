//! The world of a room that has none.

use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::simulation::{Frame, Simulation, StateError};

/// The world type of a relay room, and its command type. It has no values.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum NoWorld {}

impl Simulation for NoWorld {
    type Command = Self;

    fn step(&mut self, _: &Frame<'_, Self>) {
        match *self {}
    }

    fn save(&self, _: &mut Vec<u8>) -> Result<(), StateError> {
        match *self {}
    }

    fn load(&mut self, _: &[u8]) -> Result<(), StateError> {
        match *self {}
    }
}
