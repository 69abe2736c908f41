//! Runs limbo on a clock that stops in a pause, so that a host can pause to wait for a player.

use alloc::vec::Vec;
use core::time::Duration;

use crate::ids::Seat;
use crate::parts::Limbo;
use crate::time::{Nanos, nanos};

#[derive(Debug)]
pub(super) struct Holds {
    limbo: Limbo,
    /// Seats whose time starts at the next poll.
    dropped: Vec<Seat>,
    paused_at: Option<Duration>,
    paused_for: Duration,
}

impl Holds {
    pub(super) fn new(hold_for: Duration) -> Self {
        let limbo = Limbo::new(hold_for);
        Self { limbo, dropped: Vec::new(), paused_at: None, paused_for: Duration::ZERO }
    }

    pub(super) fn hold(&mut self, seat: Seat) {
        self.dropped.push(seat);
    }

    pub(super) fn release(&mut self, seat: Seat) {
        self.dropped.retain(|&dropped| dropped != seat);
        self.limbo.release(seat);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.dropped.is_empty() && self.limbo.next_deadline().is_none()
    }

    #[inline]
    pub(super) fn next_deadline(&self) -> Option<Nanos> {
        let deadline = self.limbo.next_deadline().filter(|_| self.paused_at.is_none());
        Some(nanos(deadline? + self.paused_for))
    }

    /// Moves to `now`, and takes out one seat whose time is up.
    pub(super) fn pop_expired(&mut self, now: Duration, paused: bool) -> Option<Seat> {
        if let Some(since) = self.paused_at {
            self.paused_for += now - since;
        }
        self.paused_at = paused.then_some(now);
        let now = now - self.paused_for;
        self.dropped.drain(..).for_each(|seat| self.limbo.hold(seat, now));
        self.limbo.pop_expired(now)
    }
}
