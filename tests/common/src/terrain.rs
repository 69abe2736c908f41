//! A large world that is quick to step and to check.

use std::cell::Cell;

use lockstep_room::{Frame, Simulation, StateError, codec};

/// Bytes that don't compress.
pub fn noise(seed: u64, len: usize) -> Vec<u8> {
    let words = (0..len.div_ceil(8) as u64)
        .map(|it| codec::checksum(&(seed << 32 | it).to_le_bytes()).to_le_bytes());
    let mut bytes = Vec::from_iter(words).into_flattened();
    bytes.truncate(len);
    bytes
}

#[derive(Clone, Default)]
pub struct Terrain {
    /// All that the quick checksum covers.
    pub total: u64,
    pub ground: Vec<u8>,
    /// With 0 it has no quick checksum.
    pub full_interval: u32,
    pub saves: Cell<u32>,
}

impl Terrain {
    pub fn new(ground: Vec<u8>, full_interval: u32) -> Self {
        Self { ground, full_interval, ..Self::default() }
    }

    /// Changes the ground in so many places. Of each three, one inserts bytes and one removes some.
    pub fn dig(&mut self, places: usize) {
        let step = self.ground.len() / (places + 1);
        for place in 1..=places {
            let (removed, inserted) = [(40, 40), (0, 70), (30, 0)][place % 3];
            self.ground.splice(place * step..place * step + removed, noise(place as u64, inserted));
        }
    }
}

impl Simulation for Terrain {
    type Command = u8;

    fn step(&mut self, frame: &Frame<'_, u8>) {
        self.total += 1 + frame.commands().iter().map(|it| u64::from(it.1)).sum::<u64>();
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        self.saves.set(self.saves.get() + 1);
        out.extend(self.total.to_le_bytes());
        out.extend(&self.ground);
        Ok(())
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        let (total, ground) =
            bytes.split_first_chunk().ok_or_else(|| StateError::new("too short"))?;
        (self.total, self.ground) = (u64::from_le_bytes(*total), ground.to_vec());
        Ok(())
    }

    fn quick_checksum(&self) -> Option<u64> {
        (self.full_interval > 0).then_some(self.total)
    }

    fn full_checksum_interval(&self) -> u32 {
        self.full_interval
    }
}
