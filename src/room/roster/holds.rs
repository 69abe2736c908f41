//! Times the seats that are held for players who dropped.

use alloc::vec::Vec;
use core::time::Duration;

use crate::ids::Seat;
use crate::parts::Limbo;
use crate::time::{Awake, PauseClock, Unpaused};

/// A player whom the room itself told to dial again has at least this long to do so.
const TIME_TO_FOLLOW: Duration = Duration::from_secs(15);

#[derive(Debug)]
pub(super) struct Holds {
    limbo: Limbo,
    /// What a player who was sent away gets on top of the usual time.
    grace: Duration,
    /// Seats whose time starts at the next poll, each with whether its player was sent away.
    dropped: Vec<(Seat, bool)>,
    clock: PauseClock,
}

impl Holds {
    pub(super) fn new(hold_for: Duration) -> Self {
        Self {
            limbo: Limbo::new(hold_for),
            grace: TIME_TO_FOLLOW.saturating_sub(hold_for),
            dropped: Vec::new(),
            clock: PauseClock::default(),
        }
    }

    pub(super) fn hold(&mut self, seat: Seat, was_sent_away: bool) {
        self.dropped.push((seat, was_sent_away));
    }

    pub(super) fn release(&mut self, seat: Seat) {
        self.dropped.retain(|dropped| dropped.0 != seat);
        self.limbo.release(seat);
    }

    pub(super) fn next_deadline(&self) -> Option<Awake> {
        self.clock.when(Unpaused::default() + self.limbo.next_deadline()?)
    }

    /// Moves to `now`, and takes out one seat whose time is up.
    pub(super) fn pop_expired(&mut self, now: Awake, paused: bool) -> Option<Seat> {
        let now = Duration::from(self.clock.advance(now, paused));
        for (seat, was_sent_away) in self.dropped.drain(..) {
            self.limbo.hold(seat, if was_sent_away { now + self.grace } else { now });
        }
        self.limbo.pop_expired(now)
    }
}
