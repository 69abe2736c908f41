//! A world that remembers every command.

use lockstep_room::{Frame, Seat, Simulation, StateError, codec};
use serde::{Deserialize, Serialize};

/// The command at which a world panics.
pub const FATAL: u32 = u32::MAX;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    pub hash: u64,
    pub commands: Vec<(Seat, u32)>,
    /// Gives snapshots a size.
    pub ballast: Vec<u8>,
}

impl Ledger {
    pub fn commands_of(&self, seat: Seat) -> Vec<u32> {
        self.commands.iter().filter(|it| it.0 == seat).map(|it| it.1).collect()
    }
}

impl Simulation for Ledger {
    type Command = u32;

    fn step(&mut self, frame: &Frame<'_, u32>) {
        for &(issuer, number) in frame.commands() {
            assert!(number != FATAL, "the fatal command");
            self.commands.extend(issuer.seat().map(|seat| (seat, number)));
            self.hash =
                self.hash.wrapping_mul(31).wrapping_add(frame.tick() << 32 | u64::from(number));
        }
    }
    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        codec::encode(self, out)
    }
    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        codec::decode_into(self, bytes)
    }
    fn checksum(&self, _: &mut Vec<u8>) -> Result<u64, StateError> {
        Ok(self.hash)
    }
}
