//! A checkpoint: all that another room needs to carry a match on.

use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use super::bytes::MAX_TICK;
use super::control::{Pace, Timeline};
use super::file::{self, FileError, Magic};
use super::v1;
use crate::ids::{Seat, SeatState, Tick, Ticket};

const MAGIC: Magic = *b"LSCHKPNT";
const NEWEST_VERSION: u16 = 2;
const BODY: u8 = 1;
/// From version 2, where a reader skips the kinds of record that it doesn't know.
const NOTES: u8 = 2;
/// Shows that a file of version 2 is whole.
const END: u8 = 0;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Checkpoint<'a> {
    pub(crate) timeline: Timeline,
    /// Earlier epochs, each with the last tick that it shares with this one.
    pub(crate) forks: Vec<(u64, Tick)>,
    pub(crate) build_id: String,
    pub(crate) setup: v1::Setup,
    pub(crate) command_depth: u32,
    pub(crate) started: bool,
    pub(crate) tick: Tick,
    pub(crate) pace: Pace,
    pub(crate) seats: Vec<SavedSeat>,
    /// By seat.
    pub(crate) delays: Vec<u32>,
    pub(crate) barred: Vec<(Ticket, v1::Reason)>,
    pub(crate) spectator_tickets: Vec<Ticket>,
    pub(crate) open_to_play: bool,
    pub(crate) open_to_watch: bool,
    /// Those that wait, each with the tick that it is aimed at.
    #[serde(borrow)]
    pub(crate) commands: Vec<(v1::Issuer, Tick, &'a [u8])>,
    /// The last of them is that of `tick`.
    pub(crate) frames: Vec<&'a [u8]>,
    /// Oldest first.
    pub(crate) snapshots: Vec<SavedSnapshot<'a>>,
    /// With none, the file is written in version 1.
    #[serde(skip)]
    pub(crate) notes: Vec<(Seat, SeatNote)>,
}

/// What version 1 can't say of a seat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum SeatNote {
    /// It has a new holder, and no frame has said that the last one left.
    Replaced,
    /// The same, and the commands that wait are the last holder's.
    ReplacedWithCommands,
    /// Its player has used up its repairs, and was to be removed after a diagnosis.
    Condemned,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SavedSeat {
    pub(crate) ticket: Option<Ticket>,
    pub(crate) invited: bool,
    pub(crate) state: v1::SeatState,
    pub(crate) sealed: v1::SeatState,
    pub(crate) leaving: bool,
    pub(crate) next_command: u64,
    pub(crate) diverged: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct SavedSnapshot<'a> {
    pub(crate) tick: Tick,
    pub(crate) checksum: u64,
    pub(crate) state: &'a [u8],
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum ReadError {
    File(FileError),
    NewerVersion(u16),
}

impl<'a> Checkpoint<'a> {
    pub(crate) fn write(&self) -> Vec<u8> {
        let (mut body, mut out) = (Vec::new(), Vec::new());
        super::put(&mut body, self);
        file::write_preamble(&mut out, &MAGIC, if self.notes.is_empty() { 1 } else { 2 });
        file::write_record(&mut out, BODY, &[&body]);
        if !self.notes.is_empty() {
            body.clear();
            super::put(&mut body, &self.notes);
            file::write_record(&mut out, NOTES, &[&body]);
            file::write_record(&mut out, END, &[]);
        }
        out
    }

    /// Refuses whatever no room writes.
    pub(crate) fn read(bytes: &'a [u8]) -> Result<Self, ReadError> {
        let version = file::read_preamble(bytes, &MAGIC).map_err(ReadError::File)?;
        if version > NEWEST_VERSION {
            return Err(ReadError::NewerVersion(version));
        }
        Self::read_records(&bytes[file::PREAMBLE_LEN..], version).map_err(ReadError::File)
    }

    fn read_records(mut rest: &'a [u8], version: u16) -> Result<Self, FileError> {
        let mut next = || file::read_record(rest).inspect(|record| rest = &rest[record.size()..]);
        let body = next()?;
        let mut saved: Self = super::get(body.payload).map_err(|_| FileError::Corrupt)?;
        while version >= 2
            && let record = next()?
            && record.kind != END
        {
            if record.kind == NOTES {
                saved.notes = super::get(record.payload).map_err(|_| FileError::Corrupt)?;
            }
        }
        (body.kind == BODY && rest.is_empty() && saved.is_valid())
            .then_some(saved)
            .ok_or(FileError::Corrupt)
    }

    fn is_valid(&self) -> bool {
        let Some(base) = self.tick.checked_sub(self.frames.len() as u64) else {
            return false;
        };
        let exists = |issuer: &v1::Issuer| match issuer {
            v1::Issuer::Player(seat) => seat.0 < self.setup.seats,
            v1::Issuer::Host => true,
        };
        self.tick < MAX_TICK / 2
            && (self.started || self.tick == 0)
            && self.pace.is_valid()
            && self.seats.len() == usize::from(self.setup.seats)
            && self.seats.iter().all(SavedSeat::is_valid)
            && self.commands.iter().all(|command| exists(&command.0))
            && self.notes.iter().all(|note| self.started && note.0.0 < self.setup.seats)
            && self.snapshots.is_sorted_by_key(|snapshot| snapshot.tick)
            && self.snapshots.iter().all(|snapshot| (base..=self.tick).contains(&snapshot.tick))
    }
}

impl SavedSeat {
    fn is_valid(&self) -> bool {
        let state = SeatState::from(self.state.clone());
        self.ticket.is_some() == (state.is_taken() || state == SeatState::Reserved)
            && (!self.leaving || state == SeatState::Left)
            && self.next_command < MAX_TICK
    }
}
