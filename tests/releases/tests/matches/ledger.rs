//! A world that lists every command that it ran.

use std::cell::Cell;

use serde::{Deserialize, Serialize};
use today::{Frame, SeatChange, Setup, Simulation, StateError, Tick, codec};

/// Makes a snapshot take several chunks.
const BALLAST: usize = 20_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    pub tick: Tick,
    /// By seat, in the order that they ran.
    pub commands: Vec<Vec<u32>>,
    pub left: Vec<u16>,
    /// Folds in every frame, so that a checksum need not read the rest.
    pub hash: u64,
    ballast: Vec<u8>,
    #[serde(skip)]
    bug: Cell<bool>,
}

impl Ledger {
    /// Makes the next step go wrong.
    pub fn plant_bug(&self) {
        self.bug.set(true);
    }
}

impl Simulation for Ledger {
    type Command = u32;

    fn start(&mut self, setup: &Setup) -> Result<(), StateError> {
        self.hash = setup.seed ^ codec::checksum(&setup.data);
        self.commands = vec![Vec::new(); setup.seats.into()];
        self.ballast = vec![7; BALLAST];
        Ok(())
    }

    fn step(&mut self, frame: &Frame<'_, u32>) {
        self.tick = frame.tick();
        for (issuer, number) in frame.commands() {
            self.commands[issuer.seat().expect("the host gives none").index()].push(*number);
        }
        let leavers = frame.seat_changes().iter().filter(|it| it.1 == SeatChange::Left);
        self.left.extend(leavers.map(|(seat, _)| seat.0));

        let mut bytes = Vec::new();
        let all = (self.hash, self.tick, frame.seat_changes(), frame.commands(), self.bug.take());
        codec::encode(&all, &mut bytes).expect("numbers encode");
        self.hash = codec::checksum(&bytes);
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
