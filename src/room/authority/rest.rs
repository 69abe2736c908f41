//! Spares a machine whose saves are slow the ones that nobody's seat depends on.

use crate::time::{Awake, MS, Nanos, SECOND};

/// A save that takes longer than this is felt by whoever waits for that machine.
const SLOW_SAVE: Nanos = 400 * MS;
/// Such a save is followed by so many times its length without one.
const FACTOR: Nanos = 100;
const LONGEST_REST: Nanos = 3600 * SECOND;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Rest {
    until: Awake,
}

impl Rest {
    pub(super) fn note_save(&mut self, time: Nanos, now: Awake) {
        let rest = if time > SLOW_SAVE { time.saturating_mul(FACTOR) } else { 0 };
        self.until = now + rest.min(LONGEST_REST);
    }

    pub(super) fn lasts(self, now: Awake) -> bool {
        now < self.until
    }
}
