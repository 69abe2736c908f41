//! Turns the host's `now` into time that only moves forward.
//!
//! There are three such times, each a type of its own, so that they can't be mixed up.

use core::ops::{Add, Sub};
use core::time::Duration;

use crate::io::Wait;

/// A span of time. `Duration`'s arithmetic would take a tenth of a tick.
pub(crate) type Nanos = i64;

pub(crate) const MS: Nanos = 1_000_000;
pub(crate) const SECOND: Nanos = 1000 * MS;
/// Some thirty years. No time is larger, so a few can be added with no overflow.
pub(crate) const LONGEST: Nanos = 1 << 60;

/// Lateness up to this is ordinary scheduling, and counts in full.
const GRACE: Nanos = 250 * MS;
/// A smaller step back is a stale reading, which the clock must pass again before time moves.
/// A larger one is a clock that was set, and counts on from its new value.
const STALE_READING: Duration = Duration::from_secs(1);
/// Keeps a host that passes wild times far from [`LONGEST`].
const LONGEST_STEP: Nanos = 24 * 3600 * 1000 * MS;

#[inline]
pub(crate) fn nanos(time: Duration) -> Nanos {
    let secs = time.as_secs().min(LONGEST as u64 / 1_000_000_000 - 1);
    (secs * 1_000_000_000 + u64::from(time.subsec_nanos())) as Nanos
}

#[inline]
pub(crate) fn duration(time: Nanos) -> Duration {
    Duration::from_nanos(time.max(0) as u64)
}

/// Round trips are kept in these.
#[inline]
pub(crate) fn micros(time: Duration) -> u64 {
    nanos(time) as u64 / 1000
}

macro_rules! instants {
    ($($(#[$doc:meta])+ $name:ident,)+) => {$(
        $(#[$doc])+
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
        pub(crate) struct $name(Nanos);

        impl Add<Nanos> for $name {
            type Output = Self;

            #[inline]
            fn add(self, span: Nanos) -> Self {
                Self(self.0 + span)
            }
        }

        impl Add<Duration> for $name {
            type Output = Self;

            #[inline]
            fn add(self, span: Duration) -> Self {
                self + nanos(span)
            }
        }

        impl Sub<Nanos> for $name {
            type Output = Self;

            #[inline]
            fn sub(self, span: Nanos) -> Self {
                Self(self.0 - span)
            }
        }

        impl Sub for $name {
            type Output = Nanos;

            #[inline]
            fn sub(self, earlier: Self) -> Nanos {
                self.0 - earlier.0
            }
        }

        /// The public parts take a time as the `Duration` since the first poll.
        impl From<$name> for Duration {
            #[inline]
            fn from(time: $name) -> Self {
                duration(time.0)
            }
        }
    )+};
}

instants! {
    /// Time since the first poll. Ticks follow this.
    Real,
    /// Real time, less what this end overslept. Timeouts follow this, so that a stall at one end
    /// never counts against the other.
    Awake,
    /// Awake time, less the pauses. Held seats follow this, so that a host can pause to wait for a
    /// player.
    Unpaused,
}

impl Awake {
    pub(crate) const NEVER: Self = Self(2 * LONGEST);

    /// In nanoseconds.
    #[inline]
    pub(crate) fn since_start(self) -> u64 {
        self.0.max(0) as u64
    }
}

/// How the time has moved since the last poll.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Wake {
    pub(crate) gap: Nanos,
    /// How far past the last deadline this is.
    pub(crate) overslept: Nanos,
}

#[derive(Debug, Default)]
pub(crate) struct Clock {
    host: Option<Duration>,
    real: Nanos,
    awake: Nanos,
    /// What is left of the last wait.
    asked: Nanos,
}

impl Clock {
    /// `None` if `now` is the same as before.
    #[inline(always)]
    pub(crate) fn advance(&mut self, now: Duration) -> Option<Wake> {
        (self.host != Some(now)).then(|| self.move_to(now))
    }

    #[inline]
    fn move_to(&mut self, now: Duration) -> Wake {
        let before = self.host.replace(now).unwrap_or(now);
        let Some(step) = now.checked_sub(before) else {
            if before - now <= STALE_READING {
                self.host = Some(before);
            }
            return Wake { gap: 0, overslept: 0 };
        };
        let step = nanos(step).min(LONGEST_STEP).min(LONGEST - self.real);
        let overslept = (step - self.asked).max(0);
        self.real += step;
        self.awake += step.min(self.asked + GRACE);
        self.asked = (self.asked - step).max(0);
        Wake { gap: step, overslept }
    }

    #[inline]
    pub(crate) fn real(&self) -> Real {
        Real(self.real)
    }

    #[inline]
    pub(crate) fn awake(&self) -> Awake {
        Awake(self.awake)
    }

    /// Asks to be polled `after` some time.
    #[inline]
    pub(crate) fn wait(&mut self, now: Duration, after: Nanos) -> Wait {
        self.asked = after.clamp(1, LONGEST_STEP);
        let timeout = match self.host {
            Some(host) if host != now => duration(self.asked) + host.saturating_sub(now),
            _ => duration(self.asked),
        };
        Wait { deadline: now.saturating_add(timeout), timeout }
    }
}

/// Turns awake time into unpaused time.
#[derive(Debug, Default)]
pub(crate) struct PauseClock {
    paused_at: Option<Awake>,
    paused_for: Nanos,
}

impl PauseClock {
    /// `paused` holds from `now` until the next call.
    pub(crate) fn advance(&mut self, now: Awake, paused: bool) -> Unpaused {
        self.paused_for += self.paused_at.map_or(0, |since| now - since);
        self.paused_at = paused.then_some(now);
        Unpaused(now.0 - self.paused_for)
    }

    /// When `time` will come; `None` in a pause.
    pub(crate) fn when(&self, time: Unpaused) -> Option<Awake> {
        self.paused_at.is_none().then_some(Awake(time.0 + self.paused_for))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn ms(n: u64) -> Duration {
        Duration::from_millis(n)
    }

    fn after(readings: &[u64]) -> Clock {
        let mut clock = Clock::default();
        for &now in readings {
            clock.advance(ms(now));
            clock.wait(ms(now), 100 * MS);
        }
        clock
    }

    #[test]
    fn stale_readings_are_not_counted_twice() {
        assert_eq!(after(&[5000, 5100, 5050, 5100, 5120]).real(), Real(120 * MS));
    }

    #[test]
    fn a_clock_that_is_set_back_counts_on() {
        assert_eq!(after(&[90_000, 90_100, 7, 57]).real(), Real(150 * MS));
    }

    #[test]
    fn oversleeping_is_real_but_not_awake() {
        let clock = after(&[0, 60_000]);
        assert_eq!((clock.real(), clock.awake()), (Real(60_000 * MS), Awake(350 * MS)));
    }

    #[test]
    fn unpaused_time_stands_still_in_a_pause() {
        let mut clock = PauseClock::default();
        assert_eq!(clock.advance(Awake(5), true), Unpaused(5));
        assert_eq!(clock.when(Unpaused(6)), None);
        assert_eq!(clock.advance(Awake(25), false), Unpaused(5));
        assert_eq!(clock.when(Unpaused(6)), Some(Awake(26)));
    }

    #[test]
    fn a_wait_after_a_stale_reading_covers_the_step_back() {
        let wait = after(&[5000, 4900]).wait(ms(4900), 10 * MS);
        assert_eq!((wait.deadline, wait.timeout), (ms(5010), ms(110)));
    }
}
