//! Learns what a step costs from the times of the polls, and keeps each bout of steps short.
//!
//! A long gap between two polls may be slow steps, or a caller that polls seldom. The first needs
//! short bouts and the second long ones. They differ in whether the gap follows the number of
//! steps, so the cost is the slope between two bouts of different lengths.

use crate::time::{MS, Nanos, Wake};

/// How long a bout of steps should take, at most.
const BOUT: Nanos = 100 * MS;
/// A poll that is later than this was kept waiting by something.
const LATE: Nanos = MS;
/// After so many bouts of one length, one is longer, to see whether the cost still holds.
const PROBE_AFTER: u8 = 8;

#[derive(Debug, Default)]
pub(crate) struct Workload {
    /// Since the time last moved.
    steps: u32,
    /// Since the last wait.
    bout: u32,
    /// The steps and the gap of the last bout.
    last: (u32, Nanos),
    /// Of one step; 0 while no cost has shown.
    cost: Nanos,
    /// The most steps in a bout, while there is a cost.
    budget: u32,
    repeats: u8,
    /// The cost after each of the latest bouts, or 0 where it was not what made the next poll late.
    strain: [Nanos; 8],
}

impl Workload {
    /// Takes the gap that the latest steps were made in. Returns whether there were any.
    #[inline]
    pub(crate) fn note_wake(&mut self, wake: Wake) -> bool {
        let steps = core::mem::take(&mut self.steps);
        if steps > 0 {
            let last = core::mem::replace(&mut self.last, (steps, wake.gap));
            if self.cost > 0 || (wake.overslept > LATE && steps != last.0) {
                self.learn(last, wake.overslept > LATE);
            }
        }
        steps > 0
    }

    #[cold]
    fn learn(&mut self, (last_steps, last_gap): (u32, Nanos), is_late: bool) {
        let (steps, gap) = (Nanos::from(self.last.0), self.last.1);
        let more_steps = steps - Nanos::from(last_steps);
        if is_late && more_steps != 0 && last_steps > 0 {
            self.cost = ((gap - last_gap) / more_steps).max(0);
        }
        self.cost = self.cost.min(gap / steps);

        self.repeats = if more_steps == 0 { self.repeats % PROBE_AFTER + 1 } else { 0 };
        // A caller that is away for long between polls needs long bouts to keep up at all.
        let away = gap - self.cost * steps;
        self.strain.rotate_right(1);
        self.strain[0] = if is_late && away < gap / 3 { self.cost } else { 0 };
        let budget = (BOUT.max(4 * away) / self.cost.max(1)).max(1);
        let probe = Nanos::from(self.repeats == PROBE_AFTER);
        self.budget = u32::try_from(budget + probe).unwrap_or(u32::MAX);
    }

    #[inline]
    pub(crate) fn cost(&self) -> Nanos {
        self.cost
    }

    /// Whether steps keep taking about as long as there is between two, or longer. Uneven polls can
    /// look like that, so it takes several bouts in a row.
    #[inline]
    pub(crate) fn is_overloaded(&self, interval: Nanos) -> bool {
        self.cost > 0 && self.strain.iter().all(|&cost| cost >= interval - interval / 16)
    }

    /// Whether the bout may have another step, given a `limit` of the caller's own.
    #[inline]
    pub(crate) fn may_step(&self, limit: u32) -> bool {
        self.bout < limit && (self.cost == 0 || self.bout < self.budget)
    }

    #[inline]
    pub(crate) fn note_step(&mut self) {
        self.steps = self.steps.saturating_add(1);
        self.bout = self.bout.saturating_add(1);
    }

    #[inline]
    pub(crate) fn note_wait(&mut self) {
        self.bout = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lengths of the last bouts of a 30 Hz loop that starts out `behind`.
    fn bouts(mut workload: Workload, behind: Nanos, away: Nanos, step: Nanos) -> [u32; 8] {
        let (mut owed, mut bouts) = (behind, [0; 8]);
        for round in 0..200 {
            let mut steps = 0;
            while owed >= 33 * MS && workload.may_step(60) {
                workload.note_step();
                (owed, steps) = (owed - 33 * MS, steps + 1);
            }
            let gap = away + step * Nanos::from(steps);
            workload.note_wait();
            workload.note_wake(Wake { gap, overslept: gap });
            (owed, bouts[round % 8]) = (owed + gap, steps);
        }
        bouts
    }

    #[test]
    fn slow_steps_get_short_bouts() {
        assert!(bouts(Workload::default(), 33 * MS, 0, 47 * MS).iter().all(|&steps| steps <= 3));
    }

    #[test]
    fn a_caller_that_polls_seldom_keeps_up_even_if_it_was_once_taken_for_slow() {
        let misled =
            Workload { cost: 1000 * MS, budget: 1, last: (1, 1000 * MS), ..Workload::default() };
        for workload in [Workload::default(), misled] {
            assert!(
                bouts(workload, 33 * MS, 1000 * MS, 0)
                    .iter()
                    .all(|steps| (30..=31).contains(steps))
            );
        }
    }
}
