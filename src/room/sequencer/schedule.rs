//! When each tick is due, and when the latest were sealed.

use alloc::vec::Vec;

use crate::format::control::{NORMAL_SPEED, Pace};
use crate::ids::Tick;
use crate::prefetch::prefetch;
use crate::room::config::RoomConfig;
use crate::time::{Awake, Clock, Nanos, Real, nanos};

const WHOLE: i64 = 1 << 20;

#[derive(Debug)]
pub(super) struct Schedule {
    tick_rate: u32,
    pace: Pace,
    interval: Nanos,
    /// A tick and its time. Later ones are computed from it, so no error adds up.
    origin: (Tick, Real),
    /// `None` until the next poll sets the origin.
    next_due: Option<Real>,
    /// The due time and the interval that a change of pace has cut short.
    interrupted: Option<(Real, Nanos)>,
    /// The share of an interval that was then left, out of [`WHOLE`].
    left: i64,
    /// A ring, whose length is a power of two.
    sealed_at: Vec<Awake>,
    max_lag: Nanos,
}

impl Schedule {
    pub(super) fn new(config: &RoomConfig) -> Self {
        let tick_rate = config.setup.tick_rate;
        // Round trips are measured up to the longest input delay, and some more.
        let remembered = (2 * config.max_delay as usize).clamp(32, 4096).next_power_of_two();
        Self {
            tick_rate,
            pace: Pace::NORMAL,
            interval: Pace::NORMAL.interval(tick_rate),
            origin: Default::default(),
            next_due: None,
            interrupted: None,
            left: WHOLE,
            sealed_at: alloc::vec![Awake::default(); remembered],
            max_lag: nanos(config.max_lag),
        }
    }

    pub(super) fn pace(&self) -> Pace {
        self.pace
    }

    #[inline]
    pub(super) fn interval(&self) -> Nanos {
        self.interval
    }

    #[inline]
    pub(super) fn ticks_per_second(&self) -> u32 {
        self.tick_rate * self.pace.speed / NORMAL_SPEED
    }

    /// Counts afresh from the next poll, so that no burst makes up for the old pace.
    pub(super) fn set_pace(&mut self, pace: Pace) {
        if let Some(due) = self.next_due.take() {
            self.interrupted = Some((due, self.interval));
        }
        self.pace = pace;
        self.interval = pace.interval(self.tick_rate);
    }

    /// When the tick after `tick` is due; `None` while paused.
    #[inline]
    pub(super) fn next_due(&mut self, tick: Tick, now: Real) -> Option<Real> {
        if self.next_due.is_none() {
            self.set_origin(tick, now);
        }
        self.next_due
    }

    /// The part of an interval that had passed still counts, or a pace that kept changing would
    /// never reach a tick.
    #[cold]
    fn set_origin(&mut self, tick: Tick, now: Real) {
        if let Some((due, interval)) = self.interrupted.take() {
            self.left = (due - now).clamp(0, interval) * WHOLE / interval;
        }
        if !self.pace.paused {
            self.origin = match self.left {
                WHOLE => (tick, now),
                left => (tick + 1, now + self.interval * left / WHOLE),
            };
            self.next_due = Some(self.due(tick + 1));
        }
    }

    /// Makes `tick` due now, if it is over `limit` overdue. Returns the time that is skipped.
    #[inline]
    pub(super) fn slip(&mut self, tick: Tick, now: Real, limit: Nanos) -> Option<Nanos> {
        let lag = Some(now - self.next_due?).filter(|&lag| lag > limit)?;
        (self.origin, self.next_due) = ((tick, now), Some(now));
        Some(lag)
    }

    /// Makes the tick after `tick` due. Returns the time that is skipped, if this one came far too late.
    #[inline]
    pub(super) fn advance(&mut self, tick: Tick, clock: &Clock) -> Option<Nanos> {
        let skipped = self.slip(tick, clock.real(), self.max_lag);
        self.next_due = Some(self.due(tick + 1));
        skipped
    }

    #[inline]
    pub(super) fn note_sealed(&mut self, tick: Tick, clock: &Clock) -> Option<Nanos> {
        let index = self.index(tick);
        self.sealed_at[index] = clock.awake();
        self.advance(tick, clock)
    }

    /// How many microseconds ago `tick` was sealed. For a tick that is forgotten, the answer is too
    /// short, but still longer than any input delay.
    #[inline]
    pub(super) fn age(&self, tick: Tick, newest: Tick, awake: Awake) -> u64 {
        let oldest = (newest + 1).saturating_sub(self.sealed_at.len() as u64);
        (awake - self.sealed_at[self.index(tick.max(oldest))]) as u64 / 1000
    }

    #[inline]
    pub(super) fn prefetch(&self, tick: Tick) {
        prefetch(&self.sealed_at[self.index(tick)]);
    }

    #[inline]
    fn index(&self, tick: Tick) -> usize {
        tick as usize & (self.sealed_at.len() - 1)
    }

    #[inline]
    fn due(&self, tick: Tick) -> Real {
        let per_second = u64::from(self.tick_rate * self.pace.speed);
        let count = (tick - self.origin.0) * u64::from(NORMAL_SPEED);
        if let Some(product) = count.checked_mul(1_000_000_000) {
            return self.origin.1 + product.div_ceil(per_second) as Nanos;
        }
        let nanos = (count % per_second * 1_000_000_000).div_ceil(per_second);
        self.origin.1 + (count / per_second * 1_000_000_000 + nanos) as Nanos
    }
}
