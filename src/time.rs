//! Turns the host's `now` into time that only moves forward.

use core::time::Duration;

use crate::io::Wait;

/// Time in the code that runs at every tick, where `Duration`'s arithmetic took a tenth of all.
pub(crate) type Nanos = i64;

pub(crate) const MS: Nanos = 1_000_000;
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

#[derive(Debug, Default)]
pub(crate) struct Clock {
    host: Option<Duration>,
    real: Nanos,
    awake: Nanos,
    /// What is left of the last wait.
    asked: Nanos,
}

impl Clock {
    /// Returns how far past the last deadline this is; `None` if `now` is the same as before.
    #[inline(always)]
    pub(crate) fn advance(&mut self, now: Duration) -> Option<Nanos> {
        (self.host != Some(now)).then(|| self.move_to(now))
    }

    #[inline]
    fn move_to(&mut self, now: Duration) -> Nanos {
        let before = self.host.replace(now).unwrap_or(now);
        let Some(step) = now.checked_sub(before) else {
            if before - now <= STALE_READING {
                self.host = Some(before);
            }
            return 0;
        };
        let step = nanos(step).min(LONGEST_STEP).min(LONGEST - self.real);
        let overslept = (step - self.asked).max(0);
        self.real += step;
        self.awake += step.min(self.asked + GRACE);
        self.asked = (self.asked - step).max(0);
        overslept
    }

    /// Time since the first poll. Ticks follow this.
    #[inline]
    pub(crate) fn real(&self) -> Nanos {
        self.real
    }

    /// The same, less the time that the host overslept. Timeouts follow this, so that a stall at
    /// this end never counts against the other.
    #[inline]
    pub(crate) fn awake(&self) -> Nanos {
        self.awake
    }

    #[inline]
    pub(crate) fn awake_time(&self) -> Duration {
        duration(self.awake)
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
        assert_eq!(after(&[5000, 5100, 5050, 5100, 5120]).real(), 120 * MS);
    }

    #[test]
    fn a_clock_that_is_set_back_counts_on() {
        assert_eq!(after(&[90_000, 90_100, 7, 57]).real(), 150 * MS);
    }

    #[test]
    fn oversleeping_is_real_but_not_awake() {
        let clock = after(&[0, 60_000]);
        assert_eq!((clock.real(), clock.awake()), (60_000 * MS, 350 * MS));
    }

    #[test]
    fn a_wait_after_a_stale_reading_covers_the_step_back() {
        let wait = after(&[5000, 4900]).wait(ms(4900), 10 * MS);
        assert_eq!((wait.deadline, wait.timeout), (ms(5010), ms(110)));
    }
}
