//! Whether one end can rely on its datagrams getting through.
//!
//! Each end tells the other whether it has heard a datagram lately. While the answer is yes, data
//! travels by datagram. Otherwise it takes the reliable lane, and empty datagrams probe the path.

use crate::format::BATCH;
use crate::time::{Awake, MS, Nanos};

const PROBE_SPACING: Nanos = 16 * MS;
/// The most ticks' data that a second's datagrams may carry between them.
const REPEATS_PER_SECOND: u32 = 3600;

/// How many ticks' data is worth repeating in a datagram: a second's, and less at high rates, where
/// the traffic would grow with the square of the rate. Past that the line is choked, and repeats
/// would keep it so. With slow ticks, the reliable lane mends a loss sooner.
#[inline]
pub(crate) fn max_repeats(ticks_per_second: u32) -> u32 {
    match ticks_per_second {
        ..5 => 0,
        rate @ ..=60 => rate,
        rate => REPEATS_PER_SECOND / rate,
    }
}

#[derive(Debug, Default)]
pub(crate) struct Datagrams {
    /// The most that this end can send.
    size: usize,
    heard_until: Awake,
    trusted_until: Awake,
    next_probe: Awake,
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

    /// Whether an empty datagram should test the path now. They are spaced at high tick rates.
    #[inline]
    pub(crate) fn take_probe(&mut self, now: Awake, tick_interval: Nanos) -> bool {
        let is_due = tick_interval >= PROBE_SPACING || now >= self.next_probe;
        if is_due {
            self.next_probe = now + PROBE_SPACING;
        }
        is_due
    }

    #[inline]
    pub(crate) fn is_trusted(&self, now: Awake) -> bool {
        now < self.trusted_until
    }
}
