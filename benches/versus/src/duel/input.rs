//! What the two players do with their sticks.

use std::ops::Range;
use std::time::Duration;

use lockstep_room::codec;

pub const LENGTH: Duration = Duration::from_secs(600);
/// Nothing changes in the last second, so that every change reaches both players.
const LAST_CHANGE: Duration = LENGTH.saturating_sub(Duration::from_secs(1));
/// Four changes a second. The shortest outlasts a tick, so a stick that is read once a tick loses none.
const HOLD_MICROS: Range<u64> = 50_000..450_000;

#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub at: Duration,
    pub player: usize,
    /// -1, 0 or 1, and never the same as before.
    pub direction: i8,
}

/// In order of time.
pub fn changes() -> Vec<Change> {
    let mut seed = 1_u64;
    let mut random = |range: Range<u64>| {
        seed = codec::checksum(&seed.to_le_bytes());
        range.start + seed % (range.end - range.start)
    };
    let mut changes = Vec::new();
    for player in 0..2 {
        let (mut at, mut direction) = (Duration::from_micros(random(HOLD_MICROS)), 0);
        while at < LAST_CHANGE {
            direction = (direction + 1 + random(1..3) as i8) % 3 - 1;
            changes.push(Change { at, player, direction });
            at += Duration::from_micros(random(HOLD_MICROS));
        }
    }
    changes.sort_by_key(|change| change.at);
    changes
}
