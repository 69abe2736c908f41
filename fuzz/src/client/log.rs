//! The frames that the scripted room has sealed, and the commands that wait for one.

use std::collections::VecDeque;

use lockstep_room::Tick;

use super::action::Extra;
use super::options::{OTHER, OWN};
use crate::toy::{Digest, MAX_WAITING, Shape};
use crate::wire::{COMMAND_OVERHEAD, Writer, entry};

/// What a client counts for a frame beyond its bytes.
const FRAME_OVERHEAD: usize = 8;

#[derive(Default)]
struct Sealed {
    bytes: Vec<u8>,
    digest: Digest,
    /// The size of all frames up to this one.
    total: usize,
}

pub struct Log {
    /// By tick. Tick 0 has an empty stand-in.
    frames: Vec<Sealed>,
    waiting: VecDeque<Vec<u8>>,
    next_command: u64,
}

impl Log {
    pub fn new(earlier_commands: u64) -> Self {
        let waiting = (earlier_commands > 0).then(|| Shape::Small.bytes(OWN, u8::MAX));
        let mut frames = Vec::with_capacity(32);
        frames.push(Sealed::default());
        Self { frames, waiting: waiting.into_iter().collect(), next_command: earlier_commands }
    }

    pub fn tick(&self) -> Tick {
        self.frames.len() as u64 - 1
    }

    pub fn frame(&self, tick: Tick) -> &[u8] {
        &self.frames[tick as usize].bytes
    }

    pub fn digest(&self, tick: Tick) -> Option<Digest> {
        Some(self.frames.get(tick as usize)?.digest)
    }

    /// What it costs a client to keep the frames after `after`, up to `last`.
    pub fn size(&self, after: Tick, last: Tick) -> usize {
        let total = |tick| self.frames.get(tick as usize).map_or(0, |frame| frame.total);
        total(last).saturating_sub(total(after))
    }

    pub fn next_command(&self) -> u64 {
        self.next_command
    }

    pub fn waiting(&self) -> u64 {
        self.waiting.len() as u64
    }

    /// Returns whether the command is within what may wait.
    pub fn accept(&mut self, command: &[u8]) -> bool {
        self.next_command += 1;
        self.waiting.push_back(command.to_vec());
        let size: usize = self.waiting.iter().map(|waits| waits.len() + COMMAND_OVERHEAD).sum();
        size <= MAX_WAITING
    }

    /// Returns whether there was a command to refuse.
    pub fn refuse(&mut self) -> bool {
        self.waiting.pop_front().is_some()
    }

    /// Seals a frame with up to so many of the client's commands.
    pub fn seal(&mut self, extra: Extra, commands: usize) {
        let (mut frame, mut digest) = (Writer(Vec::new()), Digest::default());
        let head = |who: u8, kind| 4 * u64::from(who) + kind;
        match extra {
            Extra::SeatChange(change) => {
                digest.seat_change(OTHER.into(), change % 5);
                frame = frame.numbers(&[head(OTHER, entry::SEAT), (change % 5).into()]);
            }
            Extra::Delay { own, delay, notice } => {
                let head = head(if own { OWN } else { 0 }, entry::DELAY);
                frame = frame.numbers(&[head, 1 + u64::from(delay % 8), (notice % 2).into()]);
            }
            _ => {}
        }
        for command in self.waiting.drain(..commands.min(self.waiting.len())) {
            digest.command(OWN.into(), [command[0], command[1]]);
            frame = frame.numbers(&[head(OWN, entry::COMMAND)]).bytes(&command);
        }
        let other = match extra {
            Extra::Command(shape) => Some((OTHER, shape)),
            Extra::HostCommand => Some((0, Shape::Small)),
            _ => None,
        };
        if let Some((who, shape)) = other {
            // A relay room passes on commands that every world must skip.
            if shape.decodes() {
                digest.command(who.into(), [who, 0]);
            }
            frame = frame.numbers(&[head(who, entry::COMMAND)]).bytes(&shape.bytes(who, 0));
        }
        let total = self.size(0, self.tick()) + frame.0.len() + FRAME_OVERHEAD;
        self.frames.push(Sealed { bytes: frame.0, digest, total });
    }
}
