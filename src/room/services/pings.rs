//! Measures players' round trips while there are no frames to measure them by.

use alloc::vec::Vec;

use crate::ids::Seat;
use crate::time::{Awake, MS, Nanos, SECOND};

const INTERVAL: Nanos = SECOND;

#[derive(Clone, Copy, Debug, Default)]
struct Ping {
    /// When the one that is on its way was sent.
    sent: Option<Awake>,
    next: Awake,
    millis: Option<u32>,
}

#[derive(Debug)]
pub(super) struct Pings {
    seats: Vec<Ping>,
    /// Those that have answered since the last poll, each with when it was asked.
    answered: Vec<(Seat, Awake)>,
}

impl Pings {
    pub(super) fn new(seats: u16) -> Self {
        Self { seats: alloc::vec![Ping::default(); seats.into()], answered: Vec::new() }
    }

    /// The seat's connection is gone.
    pub(super) fn forget(&mut self, seat: Seat) {
        self.seats[seat.index()] = Ping::default();
        self.answered.retain(|answered| answered.0 != seat);
    }

    /// Whether the seat is to be sent a ping now. It has only one at a time, so none needs a number.
    pub(super) fn take_due(&mut self, seat: Seat, now: Awake) -> bool {
        let ping = &mut self.seats[seat.index()];
        let is_due = ping.sent.is_none() && now >= ping.next;
        if is_due {
            (ping.sent, ping.next) = (Some(now), now + INTERVAL);
        }
        is_due
    }

    pub(super) fn note_answer(&mut self, seat: Seat) {
        self.answered.extend(self.seats[seat.index()].sent.take().map(|sent| (seat, sent)));
    }

    /// Gives the time to the answers. Returns whether there were any.
    pub(super) fn stamp(&mut self, now: Awake) -> bool {
        let has_news = !self.answered.is_empty();
        for (seat, sent) in self.answered.drain(..) {
            self.seats[seat.index()].millis = u32::try_from((now - sent + MS / 2) / MS).ok();
        }
        has_news
    }

    pub(super) fn millis(&self, seat: Seat) -> Option<u32> {
        self.seats[seat.index()].millis
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::testing::at;

    #[test]
    fn a_round_trip_longer_than_the_interval_is_measured_and_an_extra_answer_ignored() {
        let (mut pings, seat) = (Pings::new(1), Seat(0));
        assert!(pings.take_due(seat, at(0)) && !pings.take_due(seat, at(2000)));
        for ms in [2500, 2600] {
            pings.note_answer(seat);
            pings.stamp(at(ms));
        }
        assert_eq!(pings.millis(seat), Some(2500));
    }
}
