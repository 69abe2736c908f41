//! A world that folds every command into a few bytes, and can still tell what it ran.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use lockstep_room::{Frame, Setup, Simulation, StateError, Tick, codec};
use serde::{Deserialize, Serialize};

pub const BUILD_ID: &str = "workload 1";

#[derive(Clone, Debug, PartialEq)]
pub struct Executed {
    pub tick: Tick,
    pub player: u16,
    pub payload: Vec<u8>,
}

/// Every command that any confirmed world ran, with the hash of the history before it, under the hash
/// of the history after it. So a snapshot carries its whole past in eight bytes, as a Git commit does.
pub type Journal = Rc<RefCell<HashMap<u64, (u64, Executed)>>>;

#[derive(Debug, Default, Serialize, Deserialize)]
struct State {
    /// Folds in the seed, every tick and every seat change.
    hash: u64,
    /// The key of the last command in the journal.
    history: u64,
    /// How many commands each seat has run.
    counts: Vec<u32>,
}

#[derive(Debug)]
pub struct World {
    state: State,
    journal: Journal,
    /// No part of the state, so neither a snapshot nor a rollback changes it.
    steps: u64,
}

impl World {
    pub fn new(journal: &Journal) -> Self {
        Self { state: State::default(), journal: journal.clone(), steps: 0 }
    }

    /// How often this very world has been stepped.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    pub fn count(&self, player: usize) -> usize {
        self.state.counts.get(player).map_or(0, |&count| count as usize)
    }

    /// The commands that led to this state, whether stepped here or before a snapshot.
    pub fn history(&self) -> Vec<Executed> {
        let journal = self.journal.borrow();
        let last = journal.get(&self.state.history);
        let chain = std::iter::successors(last, |(before, _)| journal.get(before));
        let mut history: Vec<_> = chain.map(|(_, command)| command.clone()).collect();
        history.reverse();
        history
    }

    pub fn corrupt(&mut self) {
        self.state.hash = fold(self.state.hash, [u64::MAX]);
    }
}

fn fold<const N: usize>(hash: u64, values: [u64; N]) -> u64 {
    let mix = |hash: u64, value: u64| {
        codec::checksum([hash.to_le_bytes(), value.to_le_bytes()].as_flattened())
    };
    values.into_iter().fold(hash, mix)
}

impl Simulation for World {
    type Command = Vec<u8>;

    fn start(&mut self, setup: &Setup) -> Result<(), StateError> {
        self.state = State { hash: setup.seed, history: 0, counts: vec![0; setup.seats.into()] };
        Ok(())
    }

    fn step(&mut self, frame: &Frame<'_, Vec<u8>>) {
        self.steps += 1;
        let (state, tick) = (&mut self.state, frame.tick());
        state.hash = fold(state.hash, [tick]);
        for &(seat, change) in frame.seat_changes() {
            state.hash = fold(state.hash, [seat.0.into(), change as u64]);
        }
        for (issuer, payload) in frame.commands() {
            let Some(seat) = issuer.seat() else { continue };
            let (before, player) = (state.history, seat.0);
            state.history = fold(before, [tick, player.into(), codec::checksum(payload)]);
            if let Some(count) = state.counts.get_mut(seat.index()) {
                *count += 1;
            }
            if !frame.is_predicted() {
                let entry = || (before, Executed { tick, player, payload: payload.clone() });
                self.journal.borrow_mut().entry(state.history).or_insert_with(entry);
            }
        }
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        codec::encode(&self.state, out)
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        codec::decode_into(&mut self.state, bytes)
    }
}
