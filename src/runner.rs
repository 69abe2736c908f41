//! Steps a world through frames. Rooms, clients and replays share this, so they can't disagree
//! on what a frame means.

use alloc::vec::Vec;
#[cfg(feature = "testkit")]
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::codec::{self, DecodeError};
use crate::format::frame::{Entries, Entry};
use crate::ids::{Issuer, Seat, Tick};
use crate::prefetch::prefetch_buffer;
use crate::reason::{CommandError, Fault};
use crate::simulation::{Frame, SeatChange, Setup, Simulation, StateError, full_checksum};

pub(crate) struct Runner<S: Simulation> {
    world: S,
    tick: Tick,
    seats: u16,
    command_depth: u32,
    seat_changes: Vec<(Seat, SeatChange)>,
    commands: Vec<(Issuer, S::Command)>,
    scratch: Vec<u8>,
    /// The world's full checksum, if that has been taken since it last changed.
    full_checksum: Option<u64>,
    /// The length of the last state that was saved or loaded.
    last_size: usize,
    calls: Calls,
}

/// A kind of call into a world.
#[derive(Clone, Copy)]
pub(crate) enum Call {
    Start,
    Step,
    Save,
    Load,
    Copy,
    Checksum,
}

#[cfg(feature = "testkit")]
impl Call {
    pub(crate) const KINDS: usize = Self::Checksum as usize + 1;
}

/// How many calls of each kind a world has had, for the testkit to charge time for. Without that
/// feature it is empty.
#[derive(Default)]
pub(crate) struct Calls {
    /// Atomic because `save` has only a shared reference, and a room must stay `Sync`.
    #[cfg(feature = "testkit")]
    counts: [AtomicU32; Call::KINDS],
}

#[cfg(feature = "testkit")]
impl Calls {
    #[inline]
    fn count(&self, call: Call) {
        // No locked add is needed: the only reader is a `Match`, which has one thread.
        let count = &self.counts[call as usize];
        count.store(count.load(Relaxed).wrapping_add(1), Relaxed);
    }

    /// The counts since the last time, by [`Call`].
    #[inline]
    pub(crate) fn take(&mut self) -> [u32; Call::KINDS] {
        core::mem::take(&mut self.counts).map(AtomicU32::into_inner)
    }
}

#[cfg(not(feature = "testkit"))]
impl Calls {
    #[inline]
    fn count(&self, _: Call) {}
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
            full_checksum: None,
            last_size: 0,
            calls: Calls::default(),
        }
    }

    pub(crate) fn world(&self) -> &S {
        &self.world
    }

    #[cfg(feature = "testkit")]
    pub(crate) fn world_mut(&mut self) -> &mut S {
        self.full_checksum = None;
        &mut self.world
    }

    #[cfg(feature = "testkit")]
    pub(crate) fn calls(&mut self) -> &mut Calls {
        &mut self.calls
    }

    #[inline]
    pub(crate) fn prefetch(&self) {
        prefetch_buffer(&self.commands);
        prefetch_buffer(&self.scratch);
    }

    pub(crate) fn into_world(self) -> S {
        self.world
    }

    /// The last tick that the world has executed.
    pub(crate) fn tick(&self) -> Tick {
        self.tick
    }

    pub(crate) fn start(&mut self, setup: &Setup, command_depth: u32) -> Result<(), StateError> {
        (self.tick, self.full_checksum) = (0, None);
        self.seats = setup.seats;
        self.command_depth = command_depth;
        self.calls.count(Call::Start);
        self.world.start(setup)
    }

    /// Adds a seat change to the next step.
    pub(crate) fn stage_seat_change(&mut self, seat: Seat, change: SeatChange) {
        self.seat_changes.push((seat, change));
    }

    /// Adds a command that is in no frame yet to the next step, if it passes [`Self::admit`].
    #[inline]
    pub(crate) fn stage_command(
        &mut self,
        issuer: Issuer,
        bytes: &[u8],
    ) -> Result<(), CommandError> {
        let command = self.admit(issuer, bytes)?;
        self.commands.push((issuer, command));
        Ok(())
    }

    /// Reads a command that is in no frame yet, if every world would decode it and this one allows it.
    #[inline]
    pub(crate) fn admit(&self, issuer: Issuer, bytes: &[u8]) -> Result<S::Command, CommandError> {
        let command = codec::decode_unsealed(bytes, self.command_depth)?;
        if let Issuer::Player(seat) = issuer {
            self.world
                .check_command(seat, &command)
                .map_err(|code| CommandError::Rejected { code })?;
        }
        Ok(command)
    }

    /// Steps the world with all that was staged.
    #[inline]
    pub(crate) fn step(&mut self) {
        (self.tick, self.full_checksum) = (self.tick + 1, None);
        self.calls.count(Call::Step);
        self.world.step(&Frame::new(self.tick, &self.seat_changes, &self.commands));
        self.unstage();
    }

    /// As [`Self::step`], with a frame that says it is a guess.
    pub(crate) fn step_predicted(&mut self) {
        (self.tick, self.full_checksum) = (self.tick + 1, None);
        self.calls.count(Call::Step);
        self.world.step(&Frame::new(self.tick, &self.seat_changes, &self.commands).predicted());
        self.unstage();
    }

    pub(crate) fn copy_from(&mut self, source: &Self) -> Result<(), StateError> {
        (self.tick, self.full_checksum) = (source.tick, None);
        self.scratch.clear();
        self.calls.count(Call::Copy);
        self.world.copy_from(&source.world, &mut self.scratch)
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
        loop {
            while let Some((seat, bytes)) = entries.read_short_command() {
                self.stage_if_decodable(seat.into(), bytes);
                observe(Entry::Command(seat.into(), bytes));
            }
            if entries.is_empty() {
                break;
            }
            let entry = entries.read().inspect_err(|_| self.unstage())?;
            match entry {
                Entry::Command(issuer, bytes) => self.stage_if_decodable(issuer, bytes),
                Entry::Seat(seat, change) => self.stage_seat_change(seat, change),
                Entry::Delay(_) => {}
            }
            observe(entry);
        }
        self.step();
        Ok(())
    }

    /// A relay room can't tell which commands decode, so every world skips the same.
    #[inline(always)]
    pub(crate) fn stage_if_decodable(&mut self, issuer: Issuer, bytes: &[u8]) {
        if let Ok(command) = codec::decode_bounded(bytes, self.command_depth) {
            self.commands.push((issuer, command));
        }
    }

    #[inline]
    fn unstage(&mut self) {
        self.seat_changes.clear();
        self.commands.clear();
    }

    /// The checksum that this tick is checked by.
    #[inline(always)]
    pub(crate) fn checksum(&mut self) -> Result<u64, StateError> {
        match self.quick_checksum() {
            Some(quick) => Ok(quick),
            None => self.full_checksum(),
        }
    }

    /// `None` if this tick is checked by the full checksum.
    #[inline]
    fn quick_checksum(&self) -> Option<u64> {
        let is_quick =
            || !self.tick.is_multiple_of(self.world.full_checksum_interval().max(1).into());
        self.world.quick_checksum().filter(|_| is_quick())
    }

    #[inline(always)]
    pub(crate) fn full_checksum(&mut self) -> Result<u64, StateError> {
        self.scratch.clear();
        self.calls.count(Call::Checksum);
        full_checksum(&self.world, &mut self.scratch)
            .inspect(|&checksum| self.full_checksum = Some(checksum))
    }

    /// Whether the last checksum was a full one.
    #[inline]
    pub(crate) fn is_fully_checked(&self) -> bool {
        self.full_checksum.is_some()
    }

    pub(crate) fn save(&self) -> Result<Vec<u8>, StateError> {
        self.save_into(self.buffer())
    }

    /// It is as large as the last state, and a little more. One that grew by doubling could take twice the memory.
    fn buffer(&self) -> Vec<u8> {
        let size = self.last_size.max(self.scratch.len());
        Vec::with_capacity(size + size / 16)
    }

    fn save_into(&self, mut state: Vec<u8>) -> Result<Vec<u8>, StateError> {
        self.calls.count(Call::Save);
        self.world.save(&mut state).map(|()| state)
    }

    /// The full checksum, and the saved state.
    pub(crate) fn snapshot(&self) -> Result<(u64, Vec<u8>), StateError> {
        let (mut buffer, mut checksum) = (self.buffer(), self.full_checksum);
        // Nothing shows whether the game has a `checksum` of its own, so the hash of the state may not stand in.
        if checksum.is_none() && self.world.quick_checksum().is_none() {
            self.calls.count(Call::Checksum);
            checksum = Some(self.world.checksum(&mut buffer)?);
            buffer.clear();
        }
        let state = self.save_into(buffer)?;
        Ok((checksum.unwrap_or_else(|| codec::checksum(&state)), state))
    }

    pub(crate) fn note_size(&mut self, size: usize) {
        self.last_size = size;
    }

    /// What the last checksum left in its scratch buffer.
    #[inline]
    pub(crate) fn checked_bytes(&self) -> &[u8] {
        &self.scratch
    }

    /// The size of the saved world, if `checksum`, the last one, is that of what `save` wrote.
    #[cold]
    pub(crate) fn checked_size(&self, checksum: u64) -> Option<usize> {
        (self.is_fully_checked() && codec::checksum(&self.scratch) == checksum)
            .then_some(self.scratch.len())
    }

    /// Saves the world only to see its size.
    pub(crate) fn measure(&mut self) -> Option<usize> {
        self.scratch.clear();
        self.calls.count(Call::Save);
        self.world.save(&mut self.scratch).ok()?;
        self.last_size = self.scratch.len();
        Some(self.last_size)
    }

    /// Loads the state of `tick`, and checks it against the checksum it should have.
    pub(crate) fn load(
        &mut self,
        tick: Tick,
        state: &[u8],
        expected: u64,
    ) -> Result<(), StateError> {
        self.load_as(tick, state, Some(expected)).map(drop)
    }

    /// Returns the checksum. None is `expected` of a state that another build of the game saved.
    pub(crate) fn load_as(
        &mut self,
        tick: Tick,
        state: &[u8],
        expected: Option<u64>,
    ) -> Result<u64, StateError> {
        self.calls.count(Call::Load);
        (self.full_checksum, self.last_size) = (None, state.len());
        self.world.load(state)?;
        self.tick = tick;
        // A relay room may know only the checksum that its players reported.
        if let Some(quick) = self.quick_checksum().filter(|&quick| Some(quick) == expected) {
            return Ok(quick);
        }
        match (self.full_checksum()?, expected) {
            (actual, Some(expected)) if actual != expected => Err(StateError::new(format_args!(
                "the state of tick {tick} loads with checksum {actual:016x}, not {expected:016x}"
            ))),
            (actual, _) => Ok(actual),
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
