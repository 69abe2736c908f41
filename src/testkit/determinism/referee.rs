//! Compares every world of a live match, at every step, with one that nothing disturbs.
//!
//! The room's own check is not enough for a test: it takes no reports from a player who is
//! catching up, and a snapshot wipes out the evidence.

use alloc::boxed::Box;
use alloc::format;
use alloc::vec::Vec;
use core::cell::{Cell, RefCell};

use super::erased::{AnyWorld, Encoded};
use super::failure::{Causes, Checked, Failure};
use super::subject::{COMMAND_DEPTH, Subject};
use crate::codec;
use crate::format::frame::Entry;
use crate::runner::Runner;
use crate::simulation::{Frame, Setup, Simulation, StateError, full_checksum};

pub(super) const CAUSES: Causes = &[
    "`save` changes the world, through a `Cell`, a `RefCell` or a lock",
    "`load` resets something only the first time",
    "worlds share a cache, and are at different ticks",
];

pub(super) struct Referee<'a, S: Simulation> {
    subject: &'a Subject<'a, S>,
    setup: &'a Setup,
    reference: RefCell<Reference<S>>,
    first_failure: RefCell<Option<Failure>>,
}

/// The match so far, as played by a world that never gives or takes a snapshot.
struct Reference<S: Simulation> {
    world: Runner<S>,
    /// From that of tick 1, as are the checksums.
    frames: Vec<Vec<u8>>,
    checksums: Vec<u64>,
}

impl<'a, S: Simulation> Referee<'a, S> {
    pub(super) fn new(subject: &'a Subject<'a, S>, setup: &'a Setup) -> Result<Self, Failure> {
        let world = subject.start(setup)?;
        let reference =
            RefCell::new(Reference { world, frames: Vec::new(), checksums: Vec::new() });
        Ok(Self { subject, setup, reference, first_failure: RefCell::new(None) })
    }

    pub(super) fn new_world(&'a self) -> AnyWorld<'a> {
        let world = (self.subject.make)();
        AnyWorld(Box::new(Watched { world, referee: self, saves: Cell::new(0), loads: 0 }))
    }

    /// Takes the first failure so far.
    pub(super) fn verdict(&self) -> Checked {
        self.first_failure.take().map_or(Ok(()), Err)
    }

    fn judge(&self, watched: &Watched<'_, S>, frame: &Frame<'_, Encoded>) -> Checked {
        let (subject, tick) = (self.subject, frame.tick());
        let Reference { world, frames, checksums } = &mut *self.reference.borrow_mut();
        if tick > world.tick() {
            frames.push(encode(frame));
            subject.advance(world, frames, tick);
            checksums.push(subject.checksum(world)?);
        }
        let checksum =
            subject.called("checksum", full_checksum(&watched.world, &mut Vec::new()))?;
        if checksum == checksums[tick as usize - 1] {
            return Ok(());
        }
        let (saves, loads) = (watched.saves.get(), watched.loads);
        let what = format!(
            "a world of the match (saves: {saves}, loads: {loads}) differs from one that only stepped"
        );
        let original = subject.played(self.setup, frames, tick)?;
        subject.fail(Failure::new(tick, what, CAUSES), original.world(), &watched.world)
    }
}

fn encode(frame: &Frame<'_, Encoded>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for &(seat, change) in frame.seat_changes() {
        Entry::Seat(seat, change).write(&mut bytes);
    }
    for (issuer, command) in frame.commands() {
        Entry::Command(*issuer, command).write(&mut bytes);
    }
    bytes
}

/// The user's world, which goes to the referee after each step.
struct Watched<'a, S: Simulation> {
    world: S,
    referee: &'a Referee<'a, S>,
    saves: Cell<u32>,
    loads: u32,
}

impl<S: Simulation> Simulation for Watched<'_, S> {
    type Command = Encoded;

    fn start(&mut self, setup: &Setup) -> Result<(), StateError> {
        self.world.start(setup)
    }

    fn step(&mut self, frame: &Frame<'_, Encoded>) {
        let referee = self.referee;
        referee.subject.tick.set(frame.tick());
        let decode = |(issuer, bytes): &(_, Encoded)| {
            Some((*issuer, codec::decode_bounded(bytes, COMMAND_DEPTH).ok()?))
        };
        let commands: Vec<_> = frame.commands().iter().filter_map(decode).collect();
        self.world.step(&Frame::new(frame.tick(), frame.seat_changes(), &commands));
        if referee.first_failure.borrow().is_none() {
            referee.first_failure.replace(referee.judge(self, frame).err());
        }
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        self.saves.set(self.saves.get() + 1);
        self.world.save(out)
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        self.loads += 1;
        self.world.load(bytes)
    }

    fn checksum(&self, scratch: &mut Vec<u8>) -> Result<u64, StateError> {
        self.world.checksum(scratch)
    }

    fn quick_checksum(&self) -> Option<u64> {
        self.world.quick_checksum()
    }

    fn full_checksum_interval(&self) -> u32 {
        self.world.full_checksum_interval()
    }
}
