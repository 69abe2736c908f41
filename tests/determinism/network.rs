//! Bugs that only a live match shows, and correct worlds at the edges of what a room takes.

use std::cell::Cell;

use lockstep_room::testkit::Determinism;
use lockstep_room::{Frame, Simulation, StateError, codec};
use proptest::prelude::*;
use proptest::test_runner::Config;
use serde::{Deserialize, Serialize};

use crate::{Report, saved_by_serde};

/// It comes last, so a report that blames it shows that the other properties passed.
const NETWORK: &str = "a match over a faulty network ends with all worlds equal";

#[test]
fn a_save_that_changes_the_world() {
    /// Labels each saved state with an id from the counter that units use. Only a world that plays
    /// on after a save can notice.
    #[derive(Default, Serialize)]
    struct World {
        next_id: Cell<u64>,
    }
    impl Simulation for World {
        type Command = u8;
        fn step(&mut self, frame: &Frame<'_, u8>) {
            *self.next_id.get_mut() += frame.commands().len() as u64;
        }
        fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
            codec::encode(&self.next_id.replace(self.next_id.get() + 1), out)
        }
        fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
            codec::decode_into(self.next_id.get_mut(), bytes)
        }
        fn checksum(&self, _: &mut Vec<u8>) -> Result<u64, StateError> {
            Ok(self.next_id.get())
        }
    }
    Report::of_check(Determinism::without_serde(World::default, 0..100u8))
        .blames(NETWORK)
        .says("loads: 0) differs from one that only stepped")
        .says("`save` changes the world")
        .says("no commands");
}

/// Rebuilds its cache at the first `load` only. With `HEALS`, the harm is gone a tick later.
#[derive(Default, Serialize)]
struct LoadsOnce<const HEALS: bool> {
    tick: u64,
    lag: u64,
    #[serde(skip)]
    cached_tick: u64,
    #[serde(skip)]
    has_loaded: bool,
}

impl<const HEALS: bool> Simulation for LoadsOnce<HEALS> {
    type Command = u8;

    fn step(&mut self, frame: &Frame<'_, u8>) {
        self.lag = self.tick.abs_diff(self.cached_tick) + if HEALS { 0 } else { self.lag };
        (self.tick, self.cached_tick) = (frame.tick(), frame.tick());
    }
    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        codec::encode(self, out)
    }
    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        (self.tick, self.lag) = codec::decode(bytes)?;
        if !std::mem::replace(&mut self.has_loaded, true) {
            self.cached_tick = self.tick;
        }
        Ok(())
    }
}

#[test]
fn a_cache_that_only_the_first_load_rebuilds() {
    Report::of_check(Determinism::new(LoadsOnce::<false>::default, 0..100u8))
        .blames(NETWORK)
        .says("`load` resets something only the first time")
        .says("\n  lag: 0 != ");
}

#[test]
fn a_divergence_that_is_gone_by_the_end() {
    Report::of_check(Determinism::new(LoadsOnce::<true>::default, 0..100u8)).blames(NETWORK);
}

#[test]
fn a_second_load_that_fails() {
    #[derive(Default, Serialize)]
    struct World(#[serde(skip)] bool, u64);
    impl Simulation for World {
        type Command = u8;
        fn step(&mut self, frame: &Frame<'_, u8>) {
            self.1 = frame.tick();
        }
        fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
            codec::encode(&self.1, out)
        }
        fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
            // Every other one, so that the room's next snapshot mends it.
            self.0 = !self.0;
            match self.0 {
                true => codec::decode_into(&mut self.1, bytes),
                false => Err(StateError::new("the map is locked")),
            }
        }
    }
    Report::of_check(Determinism::new(World::default, 0..100u8))
        .blames(NETWORK)
        .says("a player rejected a snapshot: the map is locked");
}

/// A correct world that takes any bytes.
#[derive(Default, Serialize, Deserialize)]
struct Digest(u64);

impl Simulation for Digest {
    type Command = String;

    fn step(&mut self, frame: &Frame<'_, String>) {
        for (_, text) in frame.commands() {
            self.0 = self.0.rotate_left(7) ^ codec::checksum(text.as_bytes());
        }
        self.0 = self.0.wrapping_add(frame.seat_changes().len() as u64);
    }
    saved_by_serde!();
}

fn digest(lengths: std::ops::Range<usize>) -> Determinism<'static, Digest> {
    let texts = lengths.prop_map(|length| "a".repeat(length));
    Determinism::new(Digest::default, texts.clone())
        .host_commands(texts)
        .proptest_config(Config::with_cases(24))
}

#[test]
fn commands_over_a_rooms_default_limit_pass() {
    digest(17_000..40_000).ticks(10).check();
}

#[test]
fn the_slowest_and_fastest_tick_rates_pass() {
    digest(0..9).tick_rate(1).check();
    digest(0..9).tick_rate(1000).check();
}

#[test]
fn the_fewest_and_most_seats_pass() {
    digest(0..9).seats(1).check();
    digest(0..9).seats(1000).ticks(5).check();
}

#[test]
fn the_shortest_match_and_a_long_one_pass() {
    digest(0..9).ticks(1).check();
    digest(0..9).ticks(2000).check();
}
