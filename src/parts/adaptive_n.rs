//! The input delay, N: how many ticks ahead a client aims its commands.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::ops::RangeInclusive;
use core::time::Duration;

use crate::format::control::NORMAL_SPEED;
use crate::ids::{Seat, Tick};
use crate::prefetch::prefetch;

const PLAIN_SAMPLES: usize = 3;
/// A second's worth, with a sample a tick, but no more than this.
const STEADY_SAMPLES: usize = 30;
/// Checks in a row that must agree. Late commands hurt at once, so raising is quicker.
const CHECKS_TO_RAISE: usize = 3;
/// Lowering looks at more checks, and passes over a few, or stray spikes would hold the delay up.
const CHECKS_TO_LOWER: usize = 10;
const STRAY_CHECKS: usize = 2;

/// How the input delay follows the round-trip time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DelayPolicy {
    /// Looks at the last second of samples. It raises the delay when over a third of them need more
    /// at three checks in a row, and lowers it when nine tenths need less at eight checks of ten.
    /// Round trips too long for any delay to cover count only once they last. It rides out the
    /// spikes of mobile links.
    #[default]
    Steady,
    /// Takes the median of the last three samples, and follows it at every check.
    Plain,
    /// Never changes. The delay's range and start don't apply.
    Fixed(u32),
    /// No delay to speak of: each command runs in the first tick that is open when it arrives, and none
    /// counts as late. That is the least latency without prediction, but it varies with the link, and
    /// players with shorter round trips act sooner.
    Soonest,
}

/// A change of input delay that has been announced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct DelayChange {
    /// The new delay, in ticks.
    pub delay: u32,
    /// The tick at which it takes effect.
    pub at: Tick,
}

/// Chooses the input delay: `floor(RTT × tick rate) + 2` for the slowest player.
///
/// ```
/// use lockstep_room::{DelayPolicy, Seat, parts::AdaptiveN};
/// use std::time::Duration;
///
/// let mut n = AdaptiveN::new(DelayPolicy::Plain, 30, 2..=15, 3);
/// n.sample(Seat(0), Duration::from_millis(20));
/// n.sample(Seat(1), Duration::from_millis(100));
/// let change = n.reconsider(20).unwrap();
/// assert_eq!((change.delay, change.at), (5, 30));
/// assert_eq!(n.advance(29), None);
/// assert_eq!(n.advance(30), Some(5));
/// ```
#[derive(Clone, Debug)]
pub struct AdaptiveN {
    policy: DelayPolicy,
    tick_rate: u32,
    speed: u32,
    /// How many samples of each player count.
    window: u8,
    min: u32,
    max: u32,
    current: u32,
    pending: Option<DelayChange>,
    players: Vec<Samples>,
    /// What the latest checks asked for, newest first.
    checks: VecDeque<Need>,
}

/// The delays that some samples call for. The gap between the two keeps a link whose round trips
/// straddle a tick from moving the delay to and fro.
#[derive(Clone, Copy, Debug)]
struct Need {
    /// A delay below this is too short.
    least: u32,
    /// A delay above this is too long.
    most: u32,
}

impl Need {
    const fn exactly(delay: u32) -> Self {
        Self { least: delay, most: delay }
    }

    fn max(self, other: Self) -> Self {
        Self { least: self.least.max(other.least), most: self.most.max(other.most) }
    }
}

/// One player's round trips, each as the delay that would cover it.
#[derive(Clone, Debug, Default)]
struct Samples {
    /// The newest, and how many in a row have been the same, up to a full window. On a steady link
    /// that spares all work on the ring.
    newest: u32,
    repeats: u8,
    /// Checks since the samples went out of range; `None` while they are in it.
    out_of_range: Option<u8>,
    /// `None` for as long as all have been the same.
    ring: Option<Box<Ring>>,
}

#[derive(Clone, Debug)]
struct Ring {
    samples: [u32; STEADY_SAMPLES],
    len: u8,
    /// Where the next goes.
    next: u8,
}

impl AdaptiveN {
    /// Starts at `start`, and stays within `range`. If that is empty, its start is used.
    #[must_use]
    pub fn new(
        policy: DelayPolicy,
        tick_rate: u32,
        range: RangeInclusive<u32>,
        start: u32,
    ) -> Self {
        let (min, max) = match policy {
            DelayPolicy::Fixed(delay) => (delay, delay),
            DelayPolicy::Soonest => (1, 1),
            _ => (*range.start(), *range.end().max(range.start())),
        };
        Self {
            policy,
            tick_rate,
            speed: NORMAL_SPEED,
            window: match policy {
                DelayPolicy::Steady => (tick_rate as usize).clamp(PLAIN_SAMPLES, STEADY_SAMPLES),
                _ => PLAIN_SAMPLES,
            } as u8,
            min,
            max,
            current: start.clamp(min, max),
            pending: None,
            players: Vec::new(),
            checks: VecDeque::with_capacity(CHECKS_TO_LOWER),
        }
    }

    /// The delay in force.
    #[must_use]
    #[inline]
    pub fn current(&self) -> u32 {
        self.current
    }

    /// Takes one round-trip time. The policies expect about one a tick from each player.
    #[inline]
    pub fn sample(&mut self, seat: Seat, rtt: Duration) {
        self.sample_micros(seat, crate::time::micros(rtt));
    }

    #[inline]
    pub(crate) fn sample_micros(&mut self, seat: Seat, rtt: u64) {
        let needed = self.covering(rtt);
        if self.players.len() <= seat.index() {
            self.players.resize_with(seat.index() + 1, Samples::default);
        }
        let samples = &mut self.players[seat.index()];
        if needed > self.max && self.policy == DelayPolicy::Steady {
            samples.out_of_range.get_or_insert(0);
        } else {
            samples.push(needed, self.window);
        }
    }

    /// Stops counting a player who is no longer connected.
    pub fn forget(&mut self, seat: Seat) {
        if let Some(samples) = self.players.get_mut(seat.index()) {
            *samples = Samples::default();
        }
    }

    /// Sets the game speed, in percent of the tick rate, and starts measuring afresh.
    pub fn set_speed(&mut self, percent: u32) {
        self.speed = percent;
        self.players.clear();
        self.checks.clear();
    }

    /// Goes straight to the delay that this round trip needs, from `tick` on.
    pub(crate) fn jump(&mut self, rtt_micros: u64, tick: Tick) {
        let delay = self.covering(rtt_micros).clamp(self.min, self.max);
        self.pending = Some(DelayChange { delay, at: tick });
    }

    #[inline]
    pub(crate) fn prefetch(&self) {
        prefetch(&self.players[..]);
    }

    /// The delay that is announced, or else the one in force.
    pub(crate) fn upcoming(&self) -> u32 {
        self.pending.map_or(self.current, |change| change.delay)
    }

    /// Makes one check. A change takes effect at `tick + 2 × delay`, and cancels any still pending.
    pub fn reconsider(&mut self, tick: Tick) -> Option<DelayChange> {
        let slowest = self.players.iter_mut().filter_map(Samples::check).reduce(Need::max)?;
        let aim = self.upcoming();
        let delay = match self.policy {
            DelayPolicy::Steady => self.steady(slowest, aim),
            _ => slowest.least,
        };
        let delay = delay.clamp(self.min, self.max);
        if delay == aim {
            return None;
        }
        let at = tick.saturating_add(2 * u64::from(delay));
        self.pending = Some(DelayChange { delay, at });
        self.pending
    }

    /// Moves to `tick`, and returns the new delay if it changes there.
    #[inline]
    pub fn advance(&mut self, tick: Tick) -> Option<u32> {
        let change = self.pending.take_if(|change| change.at <= tick)?;
        let before = core::mem::replace(&mut self.current, change.delay);
        (before != change.delay).then_some(change.delay)
    }

    #[inline]
    fn covering(&self, micros: u64) -> u32 {
        let rate = u64::from(self.tick_rate) * u64::from(self.speed);
        let ticks = micros.saturating_mul(rate) / (1_000_000 * u64::from(NORMAL_SPEED));
        u32::try_from(ticks + 2).unwrap_or(u32::MAX)
    }

    /// Moves only as far as the latest checks agree. At first there are few, so the starting guess
    /// is soon corrected.
    fn steady(&mut self, need: Need, aim: u32) -> u32 {
        self.checks.truncate(CHECKS_TO_LOWER - 1);
        self.checks.push_front(need);
        let recent = self.checks.iter().take(CHECKS_TO_RAISE);
        let least = recent.clone().fold(need.least, |least, check| least.min(check.least));
        let mut most = [0; CHECKS_TO_LOWER];
        most.iter_mut().zip(&self.checks).for_each(|(most, check)| *most = check.most);
        most.sort_unstable();
        // A recent check is never passed over: it may be the start of a slow spell.
        let lasting = most[CHECKS_TO_LOWER - 1 - STRAY_CHECKS];
        aim.clamp(least, recent.fold(lasting, |most, check| most.max(check.most)))
    }
}

impl Samples {
    #[inline]
    fn push(&mut self, needed: u32, window: u8) {
        self.out_of_range = None;
        if needed != self.newest || self.repeats < window {
            self.store(needed, window);
        }
    }

    fn store(&mut self, needed: u32, window: u8) {
        if self.ring.is_none() && self.repeats > 0 && needed != self.newest {
            let (samples, len) = ([self.newest; STEADY_SAMPLES], self.repeats);
            self.ring = Some(Box::new(Ring { samples, len, next: len % window }));
        }
        self.repeats = if needed == self.newest { self.repeats + 1 } else { 1 };
        self.newest = needed;
        if let Some(ring) = &mut self.ring {
            ring.samples[usize::from(ring.next)] = needed;
            ring.len = window.min(ring.len + 1);
            ring.next = if ring.next + 1 < window { ring.next + 1 } else { 0 };
        }
    }

    /// The delay that this player needs.
    fn check(&mut self) -> Option<Need> {
        if let Some(checks) = &mut self.out_of_range {
            *checks = checks.saturating_add(1);
            if usize::from(*checks) > CHECKS_TO_RAISE || self.repeats == 0 {
                self.ring.iter_mut().for_each(|ring| (ring.len, ring.next) = (0, 0));
                self.repeats = 0;
                return Some(Need::exactly(u32::MAX));
            }
        }
        match &self.ring {
            Some(ring) if self.repeats < ring.len => ring.need(),
            _ => (self.repeats > 0).then_some(Need::exactly(self.newest)),
        }
    }
}

impl Ring {
    fn samples(&self) -> impl Iterator<Item = u32> {
        self.samples[..self.len.into()].iter().copied()
    }

    fn need(&self) -> Option<Need> {
        let count = usize::from(self.len);
        // Of the plain rule's three samples or fewer, `least` is the median.
        let least = self.first_to_cover(self.samples().min()?, (2 * count).div_ceil(3));
        Some(Need { least, most: self.first_to_cover(least, (9 * count).div_ceil(10)) })
    }

    /// The first sample from `delay` up that covers `count` of them. There are few different ones,
    /// so this beats sorting.
    fn first_to_cover(&self, mut delay: u32, count: usize) -> u32 {
        while (self.samples().map(|n| u32::from(n <= delay)).sum::<u32>() as usize) < count {
            delay = self.samples().filter(|&n| n > delay).min().unwrap_or(u32::MAX);
        }
        delay
    }
}
