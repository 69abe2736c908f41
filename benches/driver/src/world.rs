//! A world that costs next to nothing, so that what is measured is the library.

use lockstep_room::{Frame, Simulation, StateError, Tick, codec};
use serde::{Deserialize, Serialize};

/// An array takes 8 bytes on the wire whatever it holds; a `u64` would shrink.
pub type Command = [u8; 8];

/// It differs from tick to tick, and from player to player.
#[inline]
pub fn command(tick: Tick, player: u16) -> u64 {
    tick | u64::from(player) << 48
}

/// Folds in every command, so that a lost or misplaced one changes the checksum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally(u64);

impl Tally {
    #[inline]
    pub fn add(&mut self, command: u64) {
        self.0 = self.0.wrapping_mul(31).wrapping_add(command);
    }
}

impl Simulation for Tally {
    type Command = Command;

    #[inline]
    fn step(&mut self, frame: &Frame<'_, Command>) {
        for (_, command) in frame.commands() {
            self.add(u64::from_le_bytes(*command));
        }
    }

    #[inline]
    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        codec::encode(self, out)
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        codec::decode_into(self, bytes)
    }
}
