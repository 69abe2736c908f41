//! Keeps one player from drawing snapshot after snapshot.

use crate::time::{Awake, MS, Nanos, SECOND};

const FIRST_WAIT: Nanos = 500 * MS;
const LONGEST_WAIT: Nanos = 8 * SECOND;
/// A player who needs no snapshot for this long starts afresh.
const FORGIVEN_AFTER: Nanos = 60 * SECOND;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Backoff {
    last_snapshot: Awake,
    wait: Nanos,
}

impl Backoff {
    pub(super) fn allows_snapshot(&self, now: Awake) -> bool {
        now >= self.last_snapshot + self.wait
    }

    pub(super) fn note_snapshot(&mut self, now: Awake) {
        self.wait = match now >= self.last_snapshot + FORGIVEN_AFTER {
            true => FIRST_WAIT,
            false => (self.wait * 2).clamp(FIRST_WAIT, LONGEST_WAIT),
        };
        self.last_snapshot = now;
    }
}
