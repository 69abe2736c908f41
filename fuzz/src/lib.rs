//! The fuzz targets. Each reads its input as a script, so none needs a corpus to start from.

mod action;
mod container;
mod edit;
mod mutator;
mod options;
mod playback;
mod rooms;
mod stage;
mod wires;
mod world;

use lockstep_room::NoWorld;
use serde::Deserialize;

use options::Options;
use rooms::Hosted;
use stage::{Stage, Victim};
use world::World;

pub use mutator::{mutate_match, mutate_replay};
pub use playback::replay;

/// Forged bytes and the host's calls, against a room in every state.
pub fn room(data: &[u8]) {
    play(Victim::Room, data);
}

/// Forged bytes and the game's calls, against clients in every state.
pub fn client(data: &[u8]) {
    play(Victim::Clients, data);
}

/// Edited checkpoints of real matches, which then play on.
pub fn checkpoint(data: &[u8]) {
    play(Victim::Checkpoint, data);
}

fn play(victim: Victim, data: &[u8]) {
    fn run<S: Hosted>(victim: Victim, options: Options, script: &[u8]) {
        let mut stage = Stage::<S>::open(victim, options);
        items(script).for_each(|action| stage.perform(action));
        stage.finish();
    }
    if let Ok((options, script)) = postcard::take_from_bytes::<Options>(data) {
        trace(&options);
        match options.relay() {
            true => run::<NoWorld>(victim, options, script),
            false => run::<World>(victim, options, script),
        }
    }
}

/// Decodes one item after another and skips bytes that start none, so a mutation has a local effect.
fn items<'a, T: Deserialize<'a> + std::fmt::Debug>(mut data: &'a [u8]) -> impl Iterator<Item = T> {
    const MAX_ITEMS: usize = 64;
    let next = move || {
        loop {
            match postcard::take_from_bytes(data) {
                Ok((item, rest)) => {
                    data = rest;
                    trace(&item);
                    return Some(item);
                }
                Err(_) => data = data.get(1..)?,
            }
        }
    };
    std::iter::from_fn(next).take(MAX_ITEMS)
}

/// With `TRACE` set, shows what an input does.
fn trace(what: &impl std::fmt::Debug) {
    static ON: std::sync::LazyLock<bool> =
        std::sync::LazyLock::new(|| std::env::var_os("TRACE").is_some());
    if *ON {
        eprintln!("{what:?}");
    }
}
