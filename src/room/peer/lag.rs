//! How far a peer's world has stepped, and whether its machine can keep up.

use crate::ids::Tick;
use crate::time::{Awake, Nanos, SECOND};

/// A peer's gain is measured over at least this long.
const WINDOW: Nanos = SECOND;
/// A peer that would need longer than this to catch up is stuck.
const SOON: Nanos = 5 * SECOND;

#[derive(Debug, Default)]
pub(in crate::room) struct Lag {
    stepped: Tick,
    /// The ticks by which its machine, and not its link, was behind at its last report.
    machine: u64,
    /// When it was first seen over the limit, and by how much.
    window: Option<(Awake, u64)>,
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

    /// Whether the machine is over `limit` behind, and gains too slowly to catch up soon. A snapshot
    /// leaves it behind by the time that it takes, so with `for_snapshot` the limit is at least twice
    /// that.
    pub(in crate::room) fn is_stuck(
        &mut self,
        now: Awake,
        limit: Nanos,
        for_snapshot: bool,
        interval: Nanos,
    ) -> bool {
        let limit = limit.max(if for_snapshot { 2 * self.snapshot_time } else { 0 });
        if self.machine < (limit / interval).max(2) as u64 {
            self.window = None;
            return false;
        }
        let (since, before) = *self.window.get_or_insert((now, self.machine));
        if now - since < WINDOW {
            return false;
        }
        self.window = Some((now, self.machine));
        let gained = u128::from(before.saturating_sub(self.machine));
        gained * (SOON as u128) < u128::from(self.machine) * (now - since) as u128
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::testing::at;

    /// Whether a peer that is so many seconds behind, and then so many, is stuck at a limit of 4.
    fn is_stuck(snapshot_time: Nanos, behind: [u64; 2]) -> bool {
        let mut lag = Lag::default();
        lag.restart(0, snapshot_time);
        [0, 1].map(|second| {
            lag.report(0, behind[second]);
            lag.is_stuck(at(1000 * second as i64), 4 * SECOND, true, SECOND)
        }) == [false, true]
    }

    #[test]
    fn only_a_peer_that_gains_too_slowly_and_would_gain_by_a_snapshot_is_stuck() {
        assert!(is_stuck(0, [5, 6]) && is_stuck(0, [30, 29]));
        assert!(!is_stuck(0, [30, 20]) && !is_stuck(0, [3, 3]) && !is_stuck(14 * SECOND, [15, 16]));
    }
}
