//! Replays made with the writer alone, so that they can hold what no room would write.

mod files;
mod late;
mod playing;

use alloc::rc::Rc;
use alloc::vec;
use alloc::vec::Vec;
use core::cell::Cell;

use super::*;
use crate::format::frame::Entry;
use crate::format::replay::{self as wire, Options, Writer};
use crate::{Frame, Issuer, Setup, Simulation, StateError, Tick, codec};

const BUILD: &str = "test 1";

/// Its `start` doesn't reset it, as the trait allows.
#[derive(Debug, Default)]
struct World {
    state: u64,
    bug_at: Option<Tick>,
    steps: Rc<Cell<u64>>,
}

fn mix(state: u64, command: u8) -> u64 {
    state.wrapping_mul(31).wrapping_add(u64::from(command) + 1)
}

impl Simulation for World {
    type Command = u8;

    fn step(&mut self, frame: &Frame<'_, u8>) {
        self.steps.set(self.steps.get() + 1);
        for &(_, command) in frame.commands() {
            self.state = mix(self.state, command);
        }
        self.state ^= u64::from(self.bug_at == Some(frame.tick()));
    }
    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        codec::encode(&self.state, out)
    }
    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        codec::decode_into(&mut self.state, bytes)
    }
    fn checksum(&self, _: &mut Vec<u8>) -> Result<u64, StateError> {
        Ok(self.state)
    }
}

fn state_at(tick: Tick) -> u64 {
    (1..=tick).fold(0, |state, tick| mix(state, tick as u8))
}

fn header(tick: Tick) -> wire::Header {
    wire::Header {
        profiles: Vec::new(),
        match_id: 7,
        build_id: BUILD.into(),
        setup: Setup::new(1, 2).into(),
        command_depth: 64,
        checksum_interval: 2,
        tick,
    }
}

fn write_frame(writer: &mut Writer, tick: Tick) {
    let mut frame = Vec::new();
    Entry::Command(Issuer::Host, &[tick as u8]).write(&mut frame);
    writer.frame(&frame);
}

/// A segment as a room with a world writes it: batches of 5 ticks, and a keyframe every 10.
fn with_world(header: &wire::Header, last: Tick, ending: Option<Ending>) -> Vec<u8> {
    let mut writer = Writer::new(header, Options::default());
    for tick in header.tick..=last {
        let state = state_at(tick);
        if tick > header.tick {
            write_frame(&mut writer, tick);
        }
        if tick % 2 == 0 {
            writer.checksum(tick, state);
        }
        if tick > 0 && (tick % 10 == 0 || tick == header.tick) {
            writer.keyframe(tick, state, postcard::to_allocvec(&state).unwrap().into());
        } else if tick % 5 == 0 {
            writer.flush();
        }
    }
    writer.flush();
    if let Some(ending) = ending {
        if last % 2 == 1 {
            writer.checksum(last, state_at(last));
        }
        writer.end(ending == Ending::HandedOver);
    }
    writer.out
}

fn whole(last: Tick) -> Vec<u8> {
    with_world(&header(0), last, Some(Ending::Ended))
}

/// A segment as a relay room writes it, with the checksums of `checked` 12 ticks late.
fn relayed(first: Tick, last: Tick, checked: &[Tick]) -> Vec<u8> {
    let mut writer = Writer::new(&header(first), Options::default());
    for tick in first + 1..=last {
        write_frame(&mut writer, tick);
        if let Some(&late) = checked.iter().find(|&&late| late + 12 == tick) {
            writer.checksum(late, state_at(late));
        }
        if tick % 5 == 0 {
            writer.flush();
        }
    }
    writer.end(false);
    writer.out
}

fn open<R: Source>(source: R) -> Result<Player<World, R>, Error> {
    Player::new(Reader::new(source), BUILD, World::default())
}

fn play(file: &[u8]) -> Result<Ending, Error> {
    open(file)?.play_to_end()
}
