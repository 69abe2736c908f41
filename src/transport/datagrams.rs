//! Whether one end can rely on its datagrams getting through.
//!
//! Each end tells the other whether it has heard a datagram lately. While the answer is yes, data
//! travels by datagram. Otherwise it takes the reliable lane, and empty datagrams probe the path.

use crate::format::BATCH;
use crate::time::{Awake, MS, Nanos};

/// How many ticks' data is worth repeating in a datagram: a second's. Past that the line is choked,
/// and repeats would keep it so. With slow ticks, the reliable lane mends a loss sooner.
#[inline]
pub(crate) fn max_repeats(ticks_per_second: u32) -> u32 {
    if ticks_per_second >= 5 { ticks_per_second } else { 0 }
}

#[derive(Debug, Default)]
pub(crate) struct Datagrams {
    /// The most that this end can send.
    size: usize,
    heard_until: Awake,
    trusted_until: Awake,
    arrived: bool,
    peer_hears: Option<bool>,
}

impl Datagrams {
    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    pub(crate) fn set_size(&mut self, size: usize) {
        self.size = size.min(BATCH);
    }

    #[inline]
    pub(crate) fn note_arrival(&mut self) {
        self.arrived = true;
    }

    #[inline]
    pub(crate) fn note_peer_hears(&mut self, hears: bool) {
        self.peer_hears = Some(hears);
    }

    /// Gives the time to what was noted since the last poll.
    #[inline]
    pub(crate) fn stamp(&mut self, now: Awake, tick_interval: Nanos) {
        if !self.arrived && self.peer_hears.is_none() {
            return;
        }
        // Long enough that ordinary loss never looks like a dead path.
        let lately = (300 * MS).max(tick_interval * 3);
        if core::mem::take(&mut self.arrived) {
            self.heard_until = now + lately;
        }
        match self.peer_hears.take() {
            Some(true) => self.trusted_until = now + lately,
            Some(false) => self.trusted_until = now,
            None => {}
        }
    }

    #[inline]
    pub(crate) fn hears(&self, now: Awake) -> bool {
        now < self.heard_until
    }

    #[inline]
    pub(crate) fn is_trusted(&self, now: Awake) -> bool {
        now < self.trusted_until
    }
}
