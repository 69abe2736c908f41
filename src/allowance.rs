//! Spreads the hashing, compressing and copying of a large state over polls, so that it holds up no tick.

use crate::time::{Awake, MS, Nanos};

/// About half a millisecond's work.
const BYTES_PER_MS: i64 = 256 << 10;
/// The most that one poll does. It matters to callers that poll only once a tick or a drawn frame.
const MOST: i64 = 8 * BYTES_PER_MS;

/// When work that has run out of allowance goes on.
pub(crate) const REST: Nanos = MS;

/// How many more bytes of state may be worked on for now.
#[derive(Debug)]
pub(crate) struct Allowance {
    left: i64,
    as_of: Awake,
}

impl Default for Allowance {
    fn default() -> Self {
        Self { left: BYTES_PER_MS, as_of: Awake::default() }
    }
}

impl Allowance {
    pub(crate) fn refill(&mut self, now: Awake) -> &mut Self {
        let time = (now - core::mem::replace(&mut self.as_of, now)).clamp(0, 1000 * MS);
        self.left = (self.left + time * BYTES_PER_MS / MS).min(MOST);
        self
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.left <= 0
    }

    pub(crate) fn spend(&mut self, bytes: usize) {
        self.left -= bytes as i64;
    }
}
