//! A real room with real clients. Inputs are slow, but reach every message that the crate sends.

pub mod action;
mod chatter;
pub mod options;
pub mod rooms;
pub mod stage;
mod wires;
pub mod world;

use lockstep_room::NoWorld;

use crate::script::{items, trace};
use options::Options;
use rooms::Hosted;
use stage::{Stage, Victim};
use world::World;

const MAX_ACTIONS: usize = 64;

/// Forged bytes, to the room or to its clients, and the calls of both.
pub fn both(data: &[u8]) {
    play(|options| if options.forges_to_clients() { Victim::Clients } else { Victim::Room }, data);
}

/// Edited checkpoints of real matches, which then play on.
pub fn checkpoint(data: &[u8]) {
    play(|_| Victim::Checkpoint, data);
}

fn play(victim: fn(Options) -> Victim, data: &[u8]) {
    fn run<S: Hosted>(victim: Victim, options: Options, script: &[u8]) {
        let mut stage = Stage::<S>::open(victim, options);
        items(script).take(MAX_ACTIONS).for_each(|action| stage.perform(action));
        stage.finish();
    }
    if let Ok((options, script)) = postcard::take_from_bytes::<Options>(data) {
        trace(&options);
        match options.relay() {
            true => run::<NoWorld>(victim(options), options, script),
            false => run::<World>(victim(options), options, script),
        }
    }
}
