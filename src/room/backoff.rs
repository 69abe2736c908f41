//! Keeps one player from drawing snapshot after snapshot.

use alloc::collections::VecDeque;
use core::time::Duration;

const FIRST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_secs(8);
/// A player who needs no snapshot for this long starts afresh.
const FORGIVEN_AFTER: Duration = Duration::from_secs(60);

#[derive(Debug, Default)]
pub(super) struct Backoff {
    last_snapshot: Duration,
    wait: Duration,
    repairs: VecDeque<Duration>,
}

impl Backoff {
    pub(super) fn allows_snapshot(&self, now: Duration) -> bool {
        now >= self.last_snapshot + self.wait
    }

    pub(super) fn note_snapshot(&mut self, now: Duration) {
        self.wait = match now >= self.last_snapshot + FORGIVEN_AFTER {
            true => FIRST_WAIT,
            false => (self.wait * 2).clamp(FIRST_WAIT, LONGEST_WAIT),
        };
        self.last_snapshot = now;
    }

    /// Counts one more repair, unless there have been `max` within `span`.
    pub(super) fn try_repair(&mut self, now: Duration, max: usize, span: Duration) -> bool {
        self.repairs.retain(|&at| now < at + span);
        let allowed = self.repairs.len() < max;
        if allowed {
            self.repairs.push_back(now);
        }
        allowed
    }
}
