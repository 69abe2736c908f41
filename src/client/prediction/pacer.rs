//! When the predicted world takes its next step.
//!
//! It runs on a clock of its own, so late frames don't show. Each step nudges that clock towards the
//! time that the link asks for.

use crate::time::{Nanos, Real};

#[derive(Debug, Default)]
pub(super) struct Pacer {
    /// `None` until the link has shown when that should be.
    next: Option<Real>,
    /// A step is due that may not be taken. That time is not made up in a burst.
    is_held: bool,
    /// If the world is behind its ideal time, it makes that up at once.
    is_hurried: bool,
    /// When the world last moved on, and when it is shown as having done so.
    last: Option<(Real, Real)>,
    stalls: u64,
}

impl Pacer {
    /// The next step is at the ideal time, even if that has passed.
    pub(super) fn restart(&mut self) {
        (self.next, self.is_held) = (None, false);
    }

    /// The next step is no later than the ideal time, even if that has passed.
    pub(super) fn hurry(&mut self) {
        self.is_hurried = true;
    }

    /// The match stands still, which is no stall.
    pub(super) fn stop(&mut self) {
        self.restart();
        self.last = None;
    }

    /// Whether to step now. `ideal` is the best time for this step, if that is known.
    pub(super) fn take_step(
        &mut self,
        now: Real,
        interval: Nanos,
        ideal: Option<Real>,
        may_step: bool,
    ) -> bool {
        if core::mem::take(&mut self.is_hurried) {
            self.next = self.next.into_iter().chain(ideal).min();
        }
        self.next = self.next.or(ideal);
        let Some(due) = self.next.filter(|&due| due <= now) else {
            return false;
        };
        let due = if core::mem::replace(&mut self.is_held, !may_step) { now } else { due };
        if may_step {
            // Too little to see, unless there is much to make up.
            let error = ideal.map_or(0, |ideal| ideal - due);
            let most = (interval / 32 + (error.abs() - interval).max(0) / 16).min(interval / 2);
            self.next = Some(due + interval + error.clamp(-most, most));
            // A game that polls once a drawn frame still gets even motion.
            self.note_moved(now, if now - due < interval { due } else { now }, interval);
        }
        may_step
    }

    /// What the game sees has moved on, as of the time `shown`.
    pub(super) fn note_moved(&mut self, now: Real, shown: Real, interval: Nanos) {
        self.stalls += u64::from(self.last.is_some_and(|last| now - last.0 > 2 * interval));
        self.last = Some((now, shown));
    }

    /// `None` if only a frame can bring the next step.
    pub(super) fn next_due(&self) -> Option<Real> {
        self.next.filter(|_| !self.is_held)
    }

    pub(super) fn fraction(&self, now: Real, interval: Nanos) -> f32 {
        let Some((_, shown)) = self.last else {
            return 1.0;
        };
        let span = self.next.map_or(interval, |next| next - shown).max(1);
        ((now - shown) as f32 / span as f32).clamp(0.0, 1.0)
    }

    pub(super) fn stalls(&self) -> u64 {
        self.stalls
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::MS;

    const INTERVAL: Nanos = 32 * MS;

    fn at(ms: i64) -> Real {
        Real::default() + ms * MS
    }

    /// How long after a step at time 0 the next is due, if that one should have been at `ideal`.
    fn gap(ideal: i64) -> Nanos {
        let mut pacer = Pacer { next: Some(at(0)), ..Pacer::default() };
        assert!(pacer.take_step(at(0), INTERVAL, Some(at(ideal)), true));
        (pacer.next_due().unwrap() - at(0)) / MS
    }

    #[test]
    fn a_small_error_is_made_up_unseen_and_a_large_one_at_up_to_twice_the_pace() {
        assert_eq!([0, 20, -20, 192, -10_000].map(gap), [32, 33, 31, 43, 16]);
    }

    #[test]
    fn time_spent_at_the_limit_is_a_stall_and_brings_no_burst() {
        let mut pacer = Pacer::default();
        assert!(pacer.take_step(at(0), INTERVAL, Some(at(0)), true));
        assert!(!pacer.take_step(at(32), INTERVAL, None, false) && pacer.next_due().is_none());
        assert_eq!([(); 2].map(|()| pacer.take_step(at(500), INTERVAL, None, true)), [true, false]);
        assert_eq!(pacer.stalls(), 1);
    }
}
