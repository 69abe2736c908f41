//! When the room next has something to do, ticks aside.

use crate::time::{Awake, MS, Nanos};

/// A round may be this late, so that it shares a wake-up with a tick.
const ROUND_SLACK: Nanos = 50 * MS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Timer {
    /// The checks that visit every peer, and so are made only a few times a second.
    Round,
    /// A held seat expires.
    Hold,
    /// Clients are to be told of a new pace.
    Pace,
    /// Some request, fetch or diagnosis can go a step further.
    Catchup,
    /// The phase may be over.
    Phase,
    /// Answers, messages or news of the lobby are to be sent.
    Services,
    /// Work on large states that was put off.
    Bulk,
}

const TIMERS: [Timer; 7] = [
    Timer::Round,
    Timer::Hold,
    Timer::Pace,
    Timer::Catchup,
    Timer::Phase,
    Timer::Services,
    Timer::Bulk,
];

#[derive(Debug)]
pub(super) struct Timers {
    due: [Awake; TIMERS.len()],
    /// The soonest of them, and the soonest with its slack, which every poll asks for.
    first: Awake,
    deadline: Awake,
}

impl Timers {
    /// The first round is due at once.
    pub(super) fn new() -> Self {
        let mut timers =
            Self { due: [Awake::NEVER; TIMERS.len()], first: Awake::NEVER, deadline: Awake::NEVER };
        timers.fire(Timer::Round);
        timers
    }

    pub(super) fn set(&mut self, timer: Timer, at: Option<Awake>) {
        self.due[timer as usize] = at.unwrap_or(Awake::NEVER);
        let slack = |timer| if timer == Timer::Round { ROUND_SLACK } else { 0 };
        let deadlines = TIMERS.map(|timer| self.due[timer as usize] + slack(timer));
        self.first = self.due.into_iter().fold(Awake::NEVER, Awake::min);
        self.deadline = deadlines.into_iter().fold(Awake::NEVER, Awake::min);
    }

    /// Makes a timer due at the next poll.
    #[inline]
    pub(super) fn fire(&mut self, timer: Timer) {
        self.set(timer, Some(Awake::default()));
    }

    /// Stops a timer if it is due, and returns whether it was.
    pub(super) fn take(&mut self, timer: Timer, now: Awake) -> bool {
        let is_due = self.due[timer as usize] <= now;
        if is_due {
            self.set(timer, None);
        }
        is_due
    }

    /// Has it come no later than `at`.
    pub(super) fn hasten(&mut self, timer: Timer, at: Awake) {
        self.set(timer, Some(self.due[timer as usize].min(at)));
    }

    #[inline]
    pub(super) fn any_due(&self, now: Awake) -> bool {
        self.first <= now
    }

    /// The latest that the room may next be polled.
    #[inline]
    pub(super) fn deadline(&self) -> Awake {
        self.deadline
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::testing::at;

    #[test]
    fn the_soonest_timer_sets_the_deadline_and_a_round_may_be_late() {
        let mut timers = Timers::new();
        timers.set(Timer::Round, Some(at(250)));
        assert_eq!(timers.deadline(), at(300));
        timers.set(Timer::Hold, Some(at(280)));
        assert_eq!(timers.deadline(), at(280));
        assert!(!timers.any_due(at(249)) && timers.any_due(at(250)));
    }

    #[test]
    fn a_timer_is_taken_once() {
        let mut timers = Timers::new();
        assert!(timers.take(Timer::Round, at(0)));
        assert!(!timers.take(Timer::Round, at(1000)));
    }
}
