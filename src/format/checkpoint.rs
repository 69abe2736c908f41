//! A checkpoint: all that another room needs to carry a match on.

use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use super::bytes::{MAX_TICK, put_varint};
use super::control::{Pace, Timeline};
use super::file::{self, END, FileError, Magic, ReadError, Records};
use super::long_record::write_file;
use super::services::SavedServices;
use super::v1;
use crate::ids::{Seat, SeatState, Tick, Ticket};

const MAGIC: Magic = *b"LSCHKPNT";
const NEWEST_VERSION: u16 = 2;
const BODY: u8 = 1;
/// From version 2, where a reader skips the kinds of record that it doesn't know.
const NOTES: u8 = 2;
const EXTRAS: u8 = 3;
const SERVICES: u8 = 4;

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
    /// With none of these three, the file is written in version 1.
    #[serde(skip)]
    pub(crate) notes: Vec<(Seat, SeatNote)>,
    #[serde(skip)]
    pub(crate) extras: Extras,
    #[serde(skip)]
    pub(crate) services: Option<SavedServices>,
}

/// What version 1 can't say of the match.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Extras {
    /// The tick of the saved game that the match continues, or 0.
    pub(crate) first_tick: Tick,
    /// Another build of the game saved that one.
    pub(crate) is_foreign: bool,
    /// Those of the setup.
    pub(crate) profiles: Vec<Vec<u8>>,
    /// The first tick still waits for the worlds.
    pub(crate) is_loading: bool,
    /// What the host has since made of the setting.
    pub(crate) late_join: Option<bool>,
    /// The numbers and codes of the latest commands that the game rejected.
    pub(crate) rejections: Vec<(Seat, u64, u16)>,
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

impl<'a> Checkpoint<'a> {
    /// `newest` is one more snapshot: a tick, a checksum, and the state in whose memory the file is built.
    pub(crate) fn write(mut self, newest: Option<(Tick, u64, Vec<u8>)>, compress: bool) -> Vec<u8> {
        let mut added = Vec::new();
        if !self.notes.is_empty() {
            file::write_value(&mut added, NOTES, &self.notes);
        }
        if self.extras != Extras::default() {
            file::write_value(&mut added, EXTRAS, &self.extras);
        }
        if let Some(services) = &self.services {
            file::write_value(&mut added, SERVICES, services);
        }
        let (mut preamble, version) =
            (Vec::new(), if added.is_empty() && !compress { 1 } else { 2 });
        file::write_preamble(&mut preamble, &MAGIC, version);
        if version >= 2 {
            file::write_record(&mut added, END, &[]);
        }

        // The snapshots end the body. They are written by hand, so that no state is copied twice.
        let (older, mut body) = (core::mem::take(&mut self.snapshots), Vec::new());
        super::put(&mut body, &self);
        body.pop();
        put_varint(&mut body, older.len() as u64 + u64::from(newest.is_some()));
        let head = |tick, checksum, state: &[u8]| {
            let mut head = Vec::new();
            super::put(&mut head, &(tick, checksum, state.len() as u64));
            head
        };
        let heads = Vec::from_iter(older.iter().map(|it| head(it.tick, it.checksum, it.state)));
        let (last_head, last) =
            newest.map(|it| (head(it.0, it.1, &it.2), it.2)).unwrap_or_default();
        let snapshots = heads.iter().zip(&older).flat_map(|(head, it)| [head, it.state]);
        let parts =
            Vec::from_iter([&body[..]].into_iter().chain(snapshots).chain([&last_head[..]]));
        write_file((preamble, &added), BODY, (&parts, last), compress)
    }

    /// Refuses whatever no room writes. A compressed body is put in `buffer`.
    pub(crate) fn read(bytes: &'a [u8], buffer: &'a mut Vec<u8>) -> Result<Self, ReadError> {
        let (version, mut records) = Records::open(bytes, &MAGIC, NEWEST_VERSION)?;
        let body = records.next()?;
        let body = if version >= 2 { body.unpacked(buffer)? } else { body };
        let mut saved: Self = body.value()?;
        while version >= 2
            && let Some(record) = records.next_before_end()?
        {
            match record.kind {
                NOTES => saved.notes = record.value()?,
                EXTRAS => saved.extras = record.value()?,
                SERVICES => saved.services = Some(record.value()?),
                _ => {}
            }
        }
        records.finish()?;
        (body.kind == BODY && saved.is_valid()).then_some(saved).ok_or(FileError::Corrupt.into())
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
            && self.extras.first_tick <= base
            && (self.started || self.tick == self.extras.first_tick)
            && self.setup.fits(&self.extras.profiles)
            && self.extras.rejections.iter().all(|it| it.0.0 < self.setup.seats)
            && self.services.as_ref().is_none_or(|services| services.is_valid(&self.setup))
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
