//! Turns the host's `now` into time that only moves forward.

use core::time::Duration;

use crate::io::Wait;

/// Lateness up to this is ordinary scheduling, and counts in full.
const GRACE: Duration = Duration::from_millis(250);
/// A smaller step back is a stale reading, which the clock must pass again before time moves.
/// A larger one is a clock that was set, and counts on from its new value.
const STALE_READING: Duration = Duration::from_secs(1);
/// Keeps sums far from overflow, whatever the host passes.
const LONGEST_STEP: Duration = Duration::from_secs(30 * 24 * 3600);

/// Round trips are measured for every player at every tick, and integers are cheaper for that.
#[inline]
pub(crate) fn micros(time: Duration) -> u64 {
    time.as_secs().saturating_mul(1_000_000).saturating_add(time.subsec_micros().into())
}

#[derive(Debug, Default)]
pub(crate) struct Clock {
    host: Option<Duration>,
    real: Duration,
    awake: Duration,
    /// What is left of the last wait.
    asked: Duration,
}

impl Clock {
    /// Returns how far past the last deadline this is; `None` if `now` is the same as before.
    #[inline(always)]
    pub(crate) fn advance(&mut self, now: Duration) -> Option<Duration> {
        (self.host != Some(now)).then(|| self.move_to(now))
    }

    #[inline]
    fn move_to(&mut self, now: Duration) -> Duration {
        let before = *self.host.get_or_insert(now);
        if now > before {
            let step = (now - before).min(LONGEST_STEP);
            self.real += step;
            self.awake += step.min(self.asked + GRACE);
            let overslept = step.saturating_sub(self.asked);
            self.asked = self.asked.saturating_sub(step);
            self.host = Some(now);
            return overslept;
        }
        if now < before && before - now > STALE_READING {
            self.host = Some(now);
        }
        Duration::ZERO
    }

    /// Time since the first poll. Ticks follow this.
    #[inline]
    pub(crate) fn real(&self) -> Duration {
        self.real
    }

    /// The same, less the time that the host overslept. Timeouts follow this, so that a stall at
    /// this end never counts against the other.
    #[inline]
    pub(crate) fn awake(&self) -> Duration {
        self.awake
    }

    /// Asks to be polled `after` some time.
    #[inline]
    pub(crate) fn wait(&mut self, now: Duration, after: Duration) -> Wait {
        self.asked = after.clamp(Duration::from_nanos(1), LONGEST_STEP);
        let deadline = self.host.unwrap_or(now).saturating_add(self.asked);
        Wait { deadline, timeout: deadline.saturating_sub(now).max(self.asked) }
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
            clock.wait(ms(now), ms(100));
        }
        clock
    }

    #[test]
    fn stale_readings_are_not_counted_twice() {
        assert_eq!(after(&[5000, 5100, 5050, 5100, 5120]).real(), ms(120));
    }

    #[test]
    fn a_clock_that_is_set_back_counts_on() {
        assert_eq!(after(&[90_000, 90_100, 7, 57]).real(), ms(150));
    }

    #[test]
    fn oversleeping_is_real_but_not_awake() {
        let clock = after(&[0, 60_000]);
        assert_eq!((clock.real(), clock.awake()), (ms(60_000), ms(350)));
    }

    #[test]
    fn a_wait_after_a_stale_reading_covers_the_step_back() {
        let wait = after(&[5000, 4900]).wait(ms(4900), ms(10));
        assert_eq!((wait.deadline, wait.timeout), (ms(5010), ms(110)));
    }
}
