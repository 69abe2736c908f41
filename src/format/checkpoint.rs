//! A checkpoint: all that another room needs to carry a match on.

use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use super::bytes::MAX_TICK;
use super::control::{Pace, Timeline};
use super::file::{self, FileError, Magic};
use super::v1;
use crate::ids::{SeatState, Tick, Ticket};

const MAGIC: Magic = *b"LSCHKPNT";
const VERSION: u16 = 1;
const BODY: u8 = 1;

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
        file::write_preamble(&mut out, &MAGIC, VERSION);
        file::write_record(&mut out, BODY, &[&body]);
        out
    }

    /// Refuses whatever no room writes.
    pub(crate) fn read(bytes: &'a [u8]) -> Result<Self, ReadError> {
        let version = file::read_preamble(bytes, &MAGIC).map_err(ReadError::File)?;
        if version > VERSION {
            return Err(ReadError::NewerVersion(version));
        }
        let record = file::read_record(&bytes[file::PREAMBLE_LEN..]).map_err(ReadError::File)?;
        let whole = record.kind == BODY && file::PREAMBLE_LEN + record.size() == bytes.len();
        let saved = super::get::<Self>(record.payload).ok();
        saved.filter(|saved| whole && saved.is_valid()).ok_or(ReadError::File(FileError::Corrupt))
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
