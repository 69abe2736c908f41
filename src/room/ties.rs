//! A relay room whose players disagree, with no majority.
//!
//! While a tie is open no world is trusted, so nobody gives snapshots.

use alloc::vec::Vec;

use super::{Event, Phase, Room, RoomError};
use crate::format::control::ToClient;
use crate::ids::{Seat, Tick};
use crate::simulation::Simulation;

/// Makes one event of a tie, however many ticks it lasts.
#[derive(Debug, Default)]
pub(super) struct Ties {
    open: Option<(Tick, Vec<(Seat, u64)>)>,
    /// Ties at earlier ticks have been settled.
    from: Tick,
}

impl Ties {
    pub(super) fn is_open(&self) -> bool {
        self.open.is_some()
    }
}

impl<S: Simulation> Room<S> {
    /// Settles the open tie of a relay room in favour of this seat. Those who reported another
    /// checksum have diverged, and the desync policy applies to them.
    ///
    /// # Errors
    /// [`RoomError::NoTie`] unless the seat is in the last [`Event::Undecided`], still has that
    /// world, and no [`Event::Decided`] has come since. [`RoomError::Ended`] once the room has
    /// finished.
    pub fn pick(&mut self, winner: Seat) -> Result<(), RoomError> {
        if self.phase == Phase::Finished {
            return Err(RoomError::Ended);
        }
        let (_, truth) =
            self.tied().find(|tied| tied.0 == winner).ok_or(RoomError::NoTie(winner))?;
        self.ties.from = self.tick() + 1;
        let (tick, reports) = self.ties.open.take().unwrap_or_default();
        for (seat, actual) in reports.into_iter().filter(|report| report.1 != truth) {
            self.on_diverged(seat, tick, truth, actual);
        }
        self.agenda.pressing = true;
        Ok(())
    }

    /// The open tie's reports, from those who still have the world that they reported on.
    fn tied(&self) -> impl Iterator<Item = (Seat, u64)> {
        self.ties.open.iter().flat_map(move |(tick, reports)| {
            reports.iter().copied().filter(move |&(seat, _)| self.is_answerable(seat, *tick))
        })
    }

    pub(super) fn on_agreed(&mut self, tick: Tick, checksum: u64) {
        if self.ties.open.as_ref().is_some_and(|tie| tie.0 <= tick) {
            // One side's being away for a moment does not prove the other right.
            if 2 * self.hashes.majority(tick) <= self.tied().count() {
                return;
            }
            self.ties.open = None;
            self.agenda.pressing = true;
            self.outbox.event(Event::Decided { tick });
        }
        self.ties.from = self.ties.from.max(tick);
        self.agenda.pressing |= self.donors.note_agreed(tick, checksum);
        self.note_truth(tick, checksum);
    }

    pub(super) fn on_undecided(&mut self, tick: Tick, mut checksums: Vec<(Seat, u64)>) {
        checksums.retain(|&(seat, _)| self.is_answerable(seat, tick));
        let differ = checksums.windows(2).any(|pair| pair[0].1 != pair[1].1);
        if !differ || self.ties.is_open() || tick < self.ties.from {
            return;
        }
        for link in self.links.admitted().filter(|link| link.seat().is_some()) {
            link.tell(&mut self.outbox, &ToClient::Undecided { tick });
        }
        self.ties.open = Some((tick, checksums.clone()));
        self.agenda.pressing = true;
        self.outbox.event(Event::Undecided { tick, checksums });
    }
}
