//! How far a peer's world has stepped, and whether its machine can keep up.

use alloc::boxed::Box;

use crate::ids::Tick;
use crate::time::{Awake, Nanos, SECOND};

/// A machine that is this far behind, and would need longer than [`SOON`] to catch up, gets a snapshot.
const TOO_FAR_BEHIND: Nanos = 4 * SECOND;
const SOON: Nanos = 5 * SECOND;

#[derive(Debug, Default)]
pub(in crate::room) struct Lag {
    stepped: Tick,
    /// The ticks by which its machine, and not its link, was behind at its last report.
    machine: u64,
    /// When it was first seen over the limit, by how much, and at what tick.
    window: Option<Box<(Awake, u64, Tick)>>,
    /// How long its last snapshot took, from the offer to the load.
    snapshot_time: Nanos,
}

impl Lag {
    #[inline]
    pub(in crate::room) fn stepped(&self) -> Tick {
        self.stepped
    }

    pub(in crate::room) fn machine(&self) -> u64 {
        self.machine
    }

    /// Its world is now at `tick`, which took `snapshot_time` to get there.
    pub(super) fn restart(&mut self, tick: Tick, snapshot_time: Nanos) {
        *self = Self { stepped: tick, snapshot_time, ..Self::default() };
    }

    /// `in_hand` is the newest frame that the machine could have stepped by now.
    #[inline]
    pub(super) fn report(&mut self, stepped: Tick, in_hand: Tick) {
        self.stepped = self.stepped.max(stepped);
        self.machine = in_hand.saturating_sub(self.stepped);
    }

    /// Whether a snapshot would put the world ahead of where stepping will. A snapshot leaves it
    /// behind by the time that it takes, so the lag must be at least twice that.
    pub(in crate::room) fn needs_snapshot(&mut self, now: Awake, interval: Nanos) -> bool {
        let limit = TOO_FAR_BEHIND.max(2 * self.snapshot_time) / interval;
        self.gain(now, limit, SECOND).is_some_and(|(ticks, time)| {
            u128::from(ticks) * (SOON as u128) < u128::from(self.machine) * time as u128
        })
    }

    /// Whether the machine is over `limit` behind, and makes up no ground. One that does was only
    /// held up, perhaps by a save or a load that the room asked for.
    pub(in crate::room) fn is_hopeless(
        &mut self,
        now: Awake,
        limit: Nanos,
        interval: Nanos,
    ) -> bool {
        self.gain(now, limit / interval, 2 * SECOND).is_some_and(|(ticks, _)| ticks == 0)
    }

    /// The ticks that it has made up, and in what time, after each `window` over `limit` ticks behind.
    fn gain(&mut self, now: Awake, limit: Nanos, window: Nanos) -> Option<(u64, Nanos)> {
        if self.machine < limit.max(2) as u64 {
            self.window = None;
            return None;
        }
        let latest = (now, self.machine, self.stepped);
        let start = self.window.get_or_insert_with(|| Box::new(latest));
        let (since, before, stepped) = **start;
        // With no word since, it may be in the middle of a long call.
        if now - since < window || (self.stepped == stepped && self.machine == before) {
            return None;
        }
        **start = latest;
        Some((before.saturating_sub(self.machine), now - since))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::testing::at;

    /// What `judge` says of a peer that is so many seconds behind, and two seconds later so many.
    fn judged(snapshot_time: Nanos, behind: [u64; 2], judge: fn(&mut Lag, Awake) -> bool) -> bool {
        let mut lag = Lag::default();
        lag.restart(0, snapshot_time);
        [0, 1].map(|round| {
            lag.report(round, round + behind[round as usize]);
            judge(&mut lag, at(2000 * round as i64))
        }) == [false, true]
    }

    #[test]
    fn only_a_peer_that_gains_too_slowly_and_would_gain_by_a_snapshot_needs_one() {
        let needs = |time, behind| judged(time, behind, |lag, now| lag.needs_snapshot(now, SECOND));
        assert!(needs(0, [5, 6]) && needs(0, [30, 29]));
        assert!(!needs(0, [30, 10]) && !needs(0, [3, 3]) && !needs(14 * SECOND, [15, 16]));
    }

    #[test]
    fn a_peer_that_gains_at_all_is_not_hopeless() {
        let is_hopeless =
            |behind| judged(0, behind, |lag, now| lag.is_hopeless(now, 4 * SECOND, SECOND));
        assert!(is_hopeless([5, 5]) && !is_hopeless([30, 29]) && !is_hopeless([3, 3]));
    }
}
