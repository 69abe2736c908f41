//! Steps a world through frames. Rooms, clients and replays share this, so they can't disagree
//! on what a frame means.

use alloc::vec::Vec;

use crate::codec::{self, DecodeError};
use crate::format::frame::{Entries, Entry};
use crate::ids::{Issuer, Seat, Tick};
use crate::reason::{CommandError, Fault};
use crate::simulation::{Frame, SeatChange, Setup, Simulation, StateError};

pub(crate) struct Runner<S: Simulation> {
    world: S,
    tick: Tick,
    seats: u16,
    command_depth: u32,
    seat_changes: Vec<(Seat, SeatChange)>,
    commands: Vec<(Issuer, S::Command)>,
    scratch: Vec<u8>,
}

impl<S: Simulation> Runner<S> {
    pub(crate) fn new(world: S) -> Self {
        Self {
            world,
            tick: 0,
            seats: 0,
            command_depth: 0,
            seat_changes: Vec::new(),
            commands: Vec::new(),
            scratch: Vec::new(),
        }
    }

    pub(crate) fn world(&self) -> &S {
        &self.world
    }

    #[cfg(feature = "testkit")]
    pub(crate) fn world_mut(&mut self) -> &mut S {
        &mut self.world
    }

    pub(crate) fn into_world(self) -> S {
        self.world
    }

    /// The last tick that the world has executed.
    pub(crate) fn tick(&self) -> Tick {
        self.tick
    }

    pub(crate) fn start(&mut self, setup: &Setup, command_depth: u32) -> Result<(), StateError> {
        self.tick = 0;
        self.seats = setup.seats;
        self.command_depth = command_depth;
        self.world.start(setup)
    }

    /// Adds a seat change to the next step.
    pub(crate) fn stage_seat_change(&mut self, seat: Seat, change: SeatChange) {
        self.seat_changes.push((seat, change));
    }

    /// Adds a command to the next step, if it decodes.
    #[inline]
    pub(crate) fn stage_command(
        &mut self,
        issuer: Issuer,
        bytes: &[u8],
    ) -> Result<(), CommandError> {
        let command = codec::decode_bounded(bytes, self.command_depth)?;
        self.commands.push((issuer, command));
        Ok(())
    }

    /// Steps the world with all that was staged.
    #[inline]
    pub(crate) fn step(&mut self) {
        self.tick += 1;
        self.world.step(&Frame::new(self.tick, &self.seat_changes, &self.commands));
        self.unstage();
    }

    /// Steps the world through an encoded frame, and shows each entry to `observe`. A malformed
    /// frame leaves the world as it was.
    #[inline]
    pub(crate) fn run(
        &mut self,
        frame: &[u8],
        mut observe: impl FnMut(Entry<'_>),
    ) -> Result<(), Fault> {
        let mut entries = Entries::new(frame, self.seats);
        while !entries.is_empty() {
            let entry = entries.read().inspect_err(|_| self.unstage())?;
            match entry {
                // A relay room can't tell which commands decode, so every world skips the same.
                Entry::Command(issuer, bytes) => _ = self.stage_command(issuer, bytes),
                Entry::Seat(seat, change) => self.stage_seat_change(seat, change),
                Entry::Delay(_) => {}
            }
            observe(entry);
        }
        self.step();
        Ok(())
    }

    #[inline]
    fn unstage(&mut self) {
        self.seat_changes.clear();
        self.commands.clear();
    }

    #[inline]
    pub(crate) fn checksum(&mut self) -> Result<u64, StateError> {
        self.scratch.clear();
        self.world.checksum(&mut self.scratch)
    }

    pub(crate) fn save(&self) -> Result<Vec<u8>, StateError> {
        let mut state = Vec::new();
        self.world.save(&mut state)?;
        Ok(state)
    }

    /// Loads the state of `tick`, and checks it against the checksum it should have.
    pub(crate) fn load(
        &mut self,
        tick: Tick,
        state: &[u8],
        expected: u64,
    ) -> Result<(), StateError> {
        self.world.load(state)?;
        self.tick = tick;
        match self.checksum()? {
            actual if actual == expected => Ok(()),
            actual => Err(StateError::new(format_args!(
                "the state of tick {tick} loads with checksum {actual:016x}, not {expected:016x}"
            ))),
        }
    }
}

impl From<DecodeError> for CommandError {
    fn from(error: DecodeError) -> Self {
        match error {
            DecodeError::Malformed => Self::Malformed,
            DecodeError::TooDeep => Self::TooDeep,
        }
    }
}
