//! The numbers of each seat's commands, and what is counted of them.

use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec::Vec;

use crate::format::messages::MAX_REJECTIONS;
use crate::ids::Seat;
use crate::prefetch::prefetch;
use crate::reason::CommandError;
use crate::room::stats::PlayerStats;

/// An honest client has next to none, so a seat with more is flooding.
const MAX_GAPS: u64 = 1024;

#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    /// The number that the room expects.
    next: u64,
    /// That of the oldest command that waits, or `next` if none does.
    oldest: u64,
    sealed: u64,
    late: u64,
}

#[derive(Debug)]
pub(super) struct Numbers {
    seats: Vec<Counts>,
    /// Commands that were refused while earlier ones wait.
    gaps: BTreeMap<(Seat, u64), CommandError>,
    /// The numbers and codes of the latest that the game rejected, for a client that was away.
    rejections: BTreeMap<Seat, VecDeque<(u64, u16)>>,
}

impl Numbers {
    /// `seats` gives each one's next number, and how many of its commands wait.
    pub(super) fn new(seats: impl Iterator<Item = (u64, usize)>) -> Self {
        let counts = |(next, waiting): (u64, usize)| Counts {
            next,
            oldest: next.saturating_sub(waiting as u64),
            sealed: 0,
            late: 0,
        };
        Self {
            seats: seats.map(counts).collect(),
            gaps: BTreeMap::new(),
            rejections: BTreeMap::new(),
        }
    }

    pub(super) fn seats(&self) -> impl Iterator<Item = Seat> + use<> {
        (0..self.seats.len() as u16).map(Seat)
    }

    #[inline]
    pub(super) fn next(&self, seat: Seat) -> u64 {
        self.seats[seat.index()].next
    }

    /// How many numbers there are from the oldest that waits on, gaps included.
    pub(super) fn outstanding(&self, seat: Seat) -> u64 {
        self.next(seat) - self.seats[seat.index()].oldest
    }

    pub(super) fn gaps(&self, seat: Seat) -> impl Iterator<Item = (u64, CommandError)> {
        self.gaps.range((seat, 0)..=(seat, u64::MAX)).map(|(key, error)| (key.1, *error))
    }

    #[inline]
    pub(super) fn accept(&mut self, seat: Seat, is_late: bool) {
        let counts = &mut self.seats[seat.index()];
        counts.next += 1;
        counts.late += u64::from(is_late);
    }

    /// Uses up the next number, and returns it. `None` if the seat has too many gaps.
    pub(super) fn refuse(
        &mut self,
        seat: Seat,
        error: CommandError,
        waiting: usize,
    ) -> Option<u64> {
        (self.outstanding(seat).saturating_sub(waiting as u64) < MAX_GAPS).then_some(())?;
        let counts = &mut self.seats[seat.index()];
        let number = counts.next;
        counts.next += 1;
        match waiting {
            0 => counts.oldest = counts.next,
            _ => _ = self.gaps.insert((seat, number), error),
        }
        Some(number)
    }

    /// The oldest command has come out of its queue, and into a frame if `sealed`. Returns its number.
    #[inline]
    pub(super) fn pop(&mut self, seat: Seat, sealed: bool) -> u64 {
        let counts = &mut self.seats[seat.index()];
        let number = counts.oldest;
        counts.sealed += u64::from(sealed);
        counts.oldest = counts.next.min(number + 1);
        while !self.gaps.is_empty() && self.gaps.remove(&(seat, counts.oldest)).is_some() {
            counts.oldest += 1;
        }
        number
    }

    pub(super) fn note_rejection(&mut self, seat: Seat, number: u64, code: u16) {
        let latest = self.rejections.entry(seat).or_default();
        if latest.len() == MAX_REJECTIONS {
            latest.pop_front();
        }
        latest.push_back((number, code));
    }

    pub(super) fn rejections(&self, seat: Seat) -> impl Iterator<Item = (u64, u16)> {
        self.rejections.get(&seat).into_iter().flatten().copied()
    }

    /// None of the seat's commands wait any more.
    pub(super) fn discard(&mut self, seat: Seat) {
        self.gaps.retain(|key, _| key.0 != seat);
        self.seats[seat.index()].oldest = self.next(seat);
    }

    /// Starts a new player's counts. Its numbers follow on from any commands that still wait.
    pub(super) fn reset(&mut self, seat: Seat) {
        self.rejections.remove(&seat);
        let Counts { next, oldest, .. } = self.seats[seat.index()];
        let (next, oldest) = if oldest < next { (next, oldest) } else { (0, 0) };
        self.seats[seat.index()] = Counts { next, oldest, sealed: 0, late: 0 };
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        prefetch(&self.seats[..]);
    }

    pub(super) fn fill_stats(&self, seat: Seat, stats: &mut PlayerStats) {
        stats.commands = self.seats[seat.index()].sealed;
        stats.late_commands = self.seats[seat.index()].late;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_come_out_in_order_round_the_gaps() {
        let (mut numbers, seat) = (Numbers::new([(5, 1)].into_iter()), Seat(0));
        assert_eq!(numbers.refuse(seat, CommandError::TooFarAhead, 1), Some(5));
        numbers.accept(seat, false);
        assert_eq!((numbers.outstanding(seat), numbers.gaps(seat).count()), (3, 1));
        assert_eq!([numbers.pop(seat, true), numbers.pop(seat, true)], [4, 6]);
        assert_eq!((numbers.outstanding(seat), numbers.gaps(seat).count()), (0, 0));
    }
}
