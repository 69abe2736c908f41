//! Commands that wait for their tick.

use alloc::vec::Vec;

use super::line::{Line, MAX_COMMAND};
use crate::format::control::{COMMAND_OVERHEAD, Limits};
use crate::ids::{Issuer, Seat, Tick};
use crate::prefetch::prefetch;
use crate::reason::CommandError;

/// What an [`InputBuf`] allows each issuer. A command counts as its bytes plus 4.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct InputLimits {
    /// The largest command, without the overhead. Default 16 KiB, and capped at 2³² − 1.
    pub command_bytes: usize,
    /// The budget for one tick, at least 1. A larger command goes whole, and is paid off over the
    /// following ticks. Default 1,092, which is 32 KiB/s at 30 Hz.
    pub bytes_per_tick: usize,
    /// The most that may wait. Default 256 KiB.
    pub waiting_bytes: usize,
    /// How far past the last sealed tick a command may be aimed. Default 256.
    pub ticks_ahead: u32,
}

impl Default for InputLimits {
    fn default() -> Self {
        Self {
            command_bytes: Limits::DEFAULT.command_bytes as usize,
            bytes_per_tick: (32 << 10) / 30,
            waiting_bytes: Limits::DEFAULT.waiting_bytes as usize,
            ticks_ahead: 256,
        }
    }
}

/// Whether an accepted command came before its tick was sealed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arrival {
    /// Its tick was still open.
    InTime,
    /// Its tick was sealed, so it runs in the next open one.
    Late,
}

/// Holds commands until their tick is sealed.
///
/// Every accepted command comes out exactly once, in its issuer's order, and never before the
/// tick that it was aimed at.
///
/// ```
/// use lockstep_room::parts::{Arrival, InputBuf, InputLimits};
/// use lockstep_room::{Issuer, Seat};
///
/// let (ann, bob) = (Issuer::Player(Seat(0)), Issuer::Player(Seat(1)));
/// let mut inputs = InputBuf::new(2, InputLimits::default());
/// assert_eq!(inputs.push(bob, 1, b"attack"), Ok(Arrival::InTime));
/// assert_eq!(inputs.push(ann, 0, b"build"), Ok(Arrival::Late));
///
/// let mut frame = Vec::new();
/// let tick = inputs.seal(|issuer, bytes| frame.push((issuer, bytes.to_vec())));
/// assert_eq!(tick, 1);
/// assert_eq!(frame, [(ann, b"build".to_vec()), (bob, b"attack".to_vec())]);
/// ```
#[derive(Clone, Debug)]
pub struct InputBuf {
    limits: InputLimits,
    sealed: Tick,
    /// One for each seat, then the host's.
    lines: Vec<Account>,
}

#[derive(Clone, Debug, Default)]
struct Account {
    commands: Line,
    /// Bytes sealed beyond the budget so far.
    debt: usize,
}

impl InputBuf {
    /// An empty buffer whose first open tick is 1.
    #[must_use]
    pub fn new(seats: u16, limits: InputLimits) -> Self {
        Self::starting_after(0, seats, limits)
    }

    /// An empty buffer whose ticks up to `sealed` are sealed already.
    #[must_use]
    pub fn starting_after(sealed: Tick, seats: u16, limits: InputLimits) -> Self {
        #[allow(clippy::unnecessary_min_or_max, reason = "it is needed where `usize` has 64 bits")]
        let limits = InputLimits { command_bytes: limits.command_bytes.min(MAX_COMMAND), ..limits };
        Self { limits, sealed, lines: alloc::vec![Account::default(); usize::from(seats) + 1] }
    }

    /// The last tick that was sealed.
    #[must_use]
    pub fn sealed(&self) -> Tick {
        self.sealed
    }

    /// Takes a command that is aimed at `target`.
    ///
    /// # Errors
    /// When the command is past one of the [`InputLimits`], or the seat does not exist. Nothing
    /// is stored then.
    #[inline]
    pub fn push(
        &mut self,
        issuer: Issuer,
        target: Tick,
        bytes: &[u8],
    ) -> Result<Arrival, CommandError> {
        let index = self.index(issuer).ok_or(CommandError::NoSeat)?;
        let commands = &mut self.lines[index].commands;
        if bytes.len() > self.limits.command_bytes {
            return Err(CommandError::TooLarge {
                size: bytes.len() as u64,
                limit: self.limits.command_bytes as u64,
            });
        }
        if target.saturating_sub(self.sealed) > self.limits.ticks_ahead.into() {
            return Err(CommandError::TooFarAhead);
        }
        let waiting = commands.size() + bytes.len() + COMMAND_OVERHEAD;
        if waiting > self.limits.waiting_bytes {
            return Err(CommandError::QueueFull);
        }
        commands.push(target, bytes);
        Ok(if target > self.sealed { Arrival::InTime } else { Arrival::Late })
    }

    /// Seals the next tick and returns it. `take` gets its commands in frame order.
    #[inline]
    pub fn seal(&mut self, mut take: impl FnMut(Issuer, &[u8])) -> Tick {
        self.sealed = self.sealed.saturating_add(1);
        let sealed = self.sealed;
        let budget = self.limits.bytes_per_tick.max(1);
        let host = self.lines.len() - 1;
        for (index, line) in self.lines.iter_mut().enumerate() {
            while line.debt < budget
                && let Some(bytes) = line.commands.pop_due(sealed)
            {
                line.debt += bytes.len() + COMMAND_OVERHEAD;
                take(if index == host { Issuer::Host } else { Seat(index as u16).into() }, bytes);
            }
            line.debt = line.debt.saturating_sub(budget);
        }
        self.sealed
    }

    #[inline]
    pub(crate) fn prefetch(&self) {
        prefetch(&self.lines[..]);
        self.lines.iter().take(16).for_each(|line| line.commands.prefetch());
    }

    /// Seals the next tick with no commands in it.
    pub(crate) fn skip(&mut self) {
        self.sealed = self.sealed.saturating_add(1);
    }

    /// Aims an issuer's waiting commands at `tick` at the latest.
    pub(crate) fn hasten(&mut self, issuer: Issuer, tick: Tick) {
        if let Some(index) = self.index(issuer) {
            self.lines[index].commands.hasten(tick);
        }
    }

    /// An issuer's waiting commands in order, each with its target.
    pub fn waiting(&self, issuer: Issuer) -> impl Iterator<Item = (Tick, &[u8])> {
        let line = self.index(issuer).map(|index| &self.lines[index]);
        line.into_iter().flat_map(|line| line.commands.iter())
    }

    /// How many of an issuer's commands wait.
    #[must_use]
    pub fn waiting_count(&self, issuer: Issuer) -> usize {
        self.index(issuer).map_or(0, |index| self.lines[index].commands.len())
    }

    /// Whether no command waits.
    #[must_use]
    pub fn is_empty(&self) -> bool {
        self.lines.iter().all(|line| line.commands.len() == 0)
    }

    /// Throws away an issuer's waiting commands and its debt.
    pub fn discard(&mut self, issuer: Issuer) {
        if let Some(index) = self.index(issuer) {
            self.lines[index] = Account::default();
        }
    }

    #[inline]
    fn index(&self, issuer: Issuer) -> Option<usize> {
        let host = self.lines.len() - 1;
        match issuer {
            Issuer::Player(seat) => (seat.index() < host).then_some(seat.index()),
            Issuer::Host => Some(host),
        }
    }
}
