//! Seats that are held for players who dropped.

use alloc::collections::VecDeque;
use core::time::Duration;

use crate::ids::Seat;

/// Times how long each dropped player's seat is still held.
///
/// ```
/// use lockstep_room::{Seat, parts::Limbo};
/// use std::time::Duration;
///
/// let second = Duration::from_secs(1);
/// let mut limbo = Limbo::new(30 * second);
/// limbo.hold(Seat(0), 5 * second);
/// limbo.hold(Seat(1), 5 * second);
/// assert!(limbo.release(Seat(0)));
/// assert_eq!(limbo.pop_expired(34 * second), None);
/// assert_eq!(limbo.pop_expired(35 * second), Some(Seat(1)));
/// ```
#[derive(Clone, Debug)]
pub struct Limbo {
    hold_for: Duration,
    /// By deadline.
    held: VecDeque<(Duration, Seat)>,
}

impl Limbo {
    /// Holds each seat for this long.
    #[must_use]
    pub const fn new(hold_for: Duration) -> Self {
        Self { hold_for, held: VecDeque::new() }
    }

    /// Starts a seat's timer. One that is running already runs on.
    pub fn hold(&mut self, seat: Seat, now: Duration) {
        if !self.holds(seat) {
            let deadline = now.saturating_add(self.hold_for);
            let at = self.held.partition_point(|held| held.0 <= deadline);
            self.held.insert(at, (deadline, seat));
        }
    }

    /// Stops a seat's timer, and says whether it was held.
    pub fn release(&mut self, seat: Seat) -> bool {
        let at = self.held.iter().position(|held| held.1 == seat);
        at.and_then(|at| self.held.remove(at)).is_some()
    }

    /// Whether the seat is held.
    #[must_use]
    pub fn holds(&self, seat: Seat) -> bool {
        self.held.iter().any(|held| held.1 == seat)
    }

    /// When the next seat expires; `None` if none is held.
    #[must_use]
    #[inline]
    pub fn next_deadline(&self) -> Option<Duration> {
        self.held.front().map(|held| held.0)
    }

    /// Takes out one seat whose time is up.
    pub fn pop_expired(&mut self, now: Duration) -> Option<Seat> {
        let due = self.next_deadline()? <= now;
        due.then(|| self.held.pop_front())?.map(|held| held.1)
    }
}
