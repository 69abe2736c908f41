//! When each frame is stepped.
//!
//! Frame `k` is due at `k × interval + offset`. The offset follows the earliest that frames have
//! lately arrived, which also follows a drifting clock, plus as much as they have lately been late.

use super::config::ClientConfig;
use super::stats::ClientStats;
use crate::ids::Tick;
use crate::time::{LONGEST, MS, Nanos, Real, duration, nanos};

/// The earliest arrival is taken over two windows of this length.
const WINDOW: Nanos = 1000 * MS;
/// Each frame forgets this fraction of the lateness: half of it in six seconds, at 30 Hz.
const JITTER_DECAY: i64 = 256;
/// Most of a backlog is made up in this time, or in 16 steps if that is sooner. One that lasted would look
/// to the room like a slow machine.
const RECOVERY: Nanos = 1000 * MS;

#[derive(Debug)]
pub(super) struct Playout {
    even: bool,
    /// Another world is shown, so frames are timed but stepped as they come.
    is_predicting: bool,
    max_jitter: Nanos,
    interval: Nanos,
    /// The jitter buffer of a clean link.
    least_margin: Nanos,
    /// Each step makes up one part in so many of a backlog.
    recovery_steps: i64,
    /// Ticks count from here. Those up to it were old when they were sent, and show nothing.
    anchor: Tick,
    timing: Option<Timing>,
    jitter: Nanos,
    /// When the last step was made, and when it is shown as made.
    last_step: Option<(Real, Real)>,
    /// How long this end has overslept since the last step.
    overslept: Nanos,
    network_stalls: u64,
    cpu_stalls: u64,
}

#[derive(Debug)]
struct Timing {
    offset: Real,
    /// The least offset that a frame came at, in the last window and in this one.
    earliest: [Real; 2],
    window_end: Real,
}

impl Playout {
    pub(super) fn new(config: &ClientConfig) -> Self {
        Self {
            even: config.even_pace,
            is_predicting: false,
            max_jitter: nanos(config.max_jitter_buffer),
            interval: 1,
            least_margin: 0,
            recovery_steps: 1,
            anchor: 0,
            timing: None,
            jitter: 0,
            last_step: None,
            overslept: 0,
            network_stalls: 0,
            cpu_stalls: 0,
        }
    }

    /// Starts afresh with the frames after `anchor`. What is known of the link's jitter stays.
    pub(super) fn restart(&mut self, anchor: Tick, interval: Nanos) {
        self.anchor = anchor;
        self.interval = interval.max(1);
        self.least_margin = (self.interval / 8).min(self.max_jitter / 16);
        self.recovery_steps = (RECOVERY / self.interval).clamp(2, 16);
        self.timing = None;
        self.last_step = None;
    }

    #[inline]
    pub(super) fn interval(&self) -> Nanos {
        self.interval
    }

    pub(super) fn set_predicting(&mut self, is_predicting: bool) {
        (self.is_predicting, self.timing) = (is_predicting, None);
    }

    /// The earliest that the frame of `tick` can be expected, once frames have shown that.
    pub(super) fn arrival(&self, tick: Tick) -> Option<Real> {
        self.timing.as_ref().map(|it| it.earliest[0].min(it.earliest[1]) + self.ideal(tick))
    }

    /// How much later than that frames have lately come.
    pub(super) fn jitter(&self) -> Nanos {
        self.jitter
    }

    /// For how long the oldest of so many waiting frames has been due, roughly.
    pub(super) fn overdue(&self, frames: u64) -> Nanos {
        (frames as Nanos - 2).saturating_mul(self.interval) - self.margin()
    }

    pub(super) fn fill_stats(&self, stats: &mut ClientStats) {
        stats.jitter_buffer =
            duration(if self.even && !self.is_predicting { self.margin() } else { 0 });
        stats.network_stalls = self.network_stalls;
        stats.cpu_stalls = self.cpu_stalls;
    }

    /// The frames after `before`, up to `newest`, have just arrived.
    #[inline]
    pub(super) fn note_arrival(&mut self, before: Tick, newest: Tick, now: Real) {
        if !(self.even || self.is_predicting) || newest <= self.anchor {
            return;
        }
        let best = now - self.ideal(newest);
        let worst = now - self.ideal(before.max(self.anchor) + 1);
        let (margin, interval) = (self.margin(), self.interval);
        let timing = self.timing.get_or_insert(Timing {
            // The rest of the margin is gained little by little, as waiting for it would be a stall.
            offset: best + margin.min(interval / 2),
            earliest: [best; 2],
            window_end: now,
        });
        if now >= timing.window_end {
            timing.earliest = [timing.earliest[1], best];
            timing.window_end = now + WINDOW.max(8 * interval);
        }
        timing.earliest[1] = timing.earliest[1].min(best);
        let earliest = timing.earliest[0].min(timing.earliest[1]);
        // No frame comes sooner than that, so this jump can't be seen.
        timing.offset = timing.offset.max(earliest);
        let decayed = self.jitter - self.jitter / JITTER_DECAY;
        self.jitter = decayed.max((worst - earliest).min(self.max_jitter));
    }

    #[inline]
    pub(super) fn is_due(&self, tick: Tick, now: Real) -> bool {
        self.due(tick).is_none_or(|due| due <= now)
    }

    /// How long until a frame that has arrived may be stepped.
    #[inline]
    pub(super) fn time_until(&self, tick: Tick, now: Real) -> Nanos {
        self.due(tick).map_or(0, |due| due - now)
    }

    /// How long until the lack of a frame becomes a stall. Waking then shows whose fault it is.
    #[inline]
    pub(super) fn time_until_stall(&self, now: Real) -> Option<Nanos> {
        let left = self.last_step?.0 + self.interval * 3 / 2 - now;
        (left > 0).then_some(left)
    }

    #[inline]
    pub(super) fn note_overslept(&mut self, time: Nanos) {
        self.overslept = (self.overslept + time).min(LONGEST);
    }

    #[inline]
    pub(super) fn note_step(&mut self, tick: Tick, now: Real) {
        let overslept = core::mem::take(&mut self.overslept);
        if let Some((last, _)) = self.last_step
            && now - last > 2 * self.interval
        {
            match overslept >= self.interval / 2 {
                true => self.cpu_stalls += 1,
                false => self.network_stalls += 1,
            }
        }
        // A game that polls once a drawn frame still gets even motion.
        let shown = self.due(tick).filter(|&due| now - due < self.interval).unwrap_or(now);
        self.last_step = (tick > self.anchor).then_some((now, shown));

        let margin = self.margin();
        if let Some(timing) = self.timing.as_mut().filter(|_| tick > self.anchor) {
            let error = timing.earliest[0].min(timing.earliest[1]) + margin - timing.offset;
            if error == 0 {
                return;
            }
            // Too little to see, unless there is much time to make up.
            let slower = self.interval / 16;
            let faster = self.interval / 32 - error.min(0) / self.recovery_steps;
            timing.offset = timing.offset + error.clamp(-faster, slower);
        }
    }

    /// How far `now` is from the last step to the next, from 0 to 1.
    pub(super) fn fraction(&self, now: Real) -> f32 {
        let since = self.last_step.map_or(self.interval, |(_, shown)| now - shown);
        (since as f32 / self.interval as f32).clamp(0.0, 1.0)
    }

    #[inline]
    fn margin(&self) -> Nanos {
        (self.jitter + self.least_margin).min(self.max_jitter)
    }

    #[inline]
    fn ideal(&self, tick: Tick) -> Nanos {
        // Only a hostile room's ticks are far enough apart to overflow. The shifts keep sums safe then.
        (tick as i64 - self.anchor as i64).wrapping_mul(self.interval) << 4 >> 4
    }

    #[inline]
    fn due(&self, tick: Tick) -> Option<Real> {
        Some(self.timing.as_ref().filter(|_| !self.is_predicting)?.offset + self.ideal(tick))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ids::Ticket;

    const INTERVAL: Nanos = 40 * MS;

    fn at(time: Nanos) -> Real {
        Real::default() + time
    }

    fn started(config: &ClientConfig) -> Playout {
        let mut playout = Playout::new(config);
        playout.restart(0, INTERVAL);
        playout
    }

    fn config() -> ClientConfig {
        ClientConfig::builder(Ticket::new([1; 16])).build().unwrap()
    }

    #[test]
    fn frames_that_arrive_together_are_due_an_interval_apart() {
        let mut playout = started(&config());
        playout.note_arrival(0, 1, at(INTERVAL));
        playout.note_arrival(1, 3, at(3 * INTERVAL));
        let now = at(3 * INTERVAL);
        assert!(playout.is_due(2, now) && !playout.is_due(3, now));
        assert_eq!(playout.time_until(3, now) - playout.time_until(2, now), INTERVAL);
    }

    #[test]
    fn a_late_frame_grows_the_margin_up_to_its_limit() {
        let mut playout = started(&config());
        playout.note_arrival(0, 1, at(INTERVAL));
        let clean = playout.margin();
        playout.note_arrival(1, 2, at(2 * INTERVAL + 30 * MS));
        assert_eq!(playout.margin(), clean + 30 * MS);
        playout.note_arrival(2, 3, at(60_000 * MS));
        assert_eq!(playout.margin(), nanos(config().max_jitter_buffer));
    }

    #[test]
    fn a_stall_is_the_machines_only_if_it_overslept() {
        let mut playout = started(&config());
        playout.note_step(1, at(0));
        playout.note_step(2, at(2 * INTERVAL));
        assert_eq!((playout.network_stalls, playout.cpu_stalls), (0, 0));
        playout.note_overslept(2 * INTERVAL);
        playout.note_step(3, at(5 * INTERVAL));
        assert_eq!((playout.network_stalls, playout.cpu_stalls), (0, 1));
        playout.note_step(4, at(8 * INTERVAL));
        assert_eq!((playout.network_stalls, playout.cpu_stalls), (1, 1));
    }
}
