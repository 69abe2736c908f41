//! Times the seats that are held for players who dropped.

use alloc::vec::Vec;
use core::time::Duration;

use crate::ids::Seat;
use crate::parts::Limbo;
use crate::time::{Awake, PauseClock, Unpaused};

#[derive(Debug)]
pub(super) struct Holds {
    limbo: Limbo,
    /// Seats whose time starts at the next poll.
    dropped: Vec<Seat>,
    clock: PauseClock,
}

impl Holds {
    pub(super) fn new(hold_for: Duration) -> Self {
        Self { limbo: Limbo::new(hold_for), dropped: Vec::new(), clock: PauseClock::default() }
    }

    pub(super) fn hold(&mut self, seat: Seat) {
        self.dropped.push(seat);
    }

    pub(super) fn release(&mut self, seat: Seat) {
        self.dropped.retain(|&dropped| dropped != seat);
        self.limbo.release(seat);
    }

    pub(super) fn next_deadline(&self) -> Option<Awake> {
        self.clock.when(Unpaused::default() + self.limbo.next_deadline()?)
    }

    /// Moves to `now`, and takes out one seat whose time is up.
    pub(super) fn pop_expired(&mut self, now: Awake, paused: bool) -> Option<Seat> {
        let now = self.clock.advance(now, paused).into();
        self.dropped.drain(..).for_each(|seat| self.limbo.hold(seat, now));
        self.limbo.pop_expired(now)
    }
}
