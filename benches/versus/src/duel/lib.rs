//! Two players steer with held input at 60 Hz: prediction in this crate, beside rollback in ggrs.
//!
//! Time is virtual and the input is seeded, so every run gives the same figures.

mod game;
mod input;
mod peers;
mod room;
mod screens;
mod star;

use std::time::Duration;

use serde::Serialize;

use game::Work;
use input::{Change, LENGTH};
use peers::Saving;
use screens::Screens;

const TICK_RATE: u32 = 60;
const RTT: Duration = Duration::from_millis(100);

#[derive(Debug, PartialEq, Serialize)]
pub struct Duel {
    pub duel_hz: u32,
    pub rtt_ms: u128,
    /// For each player.
    pub changes_per_second: f64,
    /// Each player has that round trip to the room.
    pub ours: Side,
    /// Each has half of it, so an input travels as far as between the peers of ggrs.
    pub ours_same_path: Side,
    /// As `ours`, with a checksum a second in place of one a tick.
    pub ours_few_checksums: Side,
    pub ggrs: Side,
    pub ggrs_sparse: Side,
}

/// The work is that of one player's machine.
#[derive(Debug, PartialEq, Serialize)]
pub struct Side {
    pub steps_per_tick: f64,
    pub saves_per_tick: f64,
    pub loads_per_tick: f64,
    /// From a change of input to the first step that shows it to its own player.
    pub felt_p50_ms: f64,
    pub felt_p99_ms: f64,
    /// The same, to the other player.
    pub remote_p50_ms: f64,
    pub remote_p99_ms: f64,
}

pub fn compare() -> Duel {
    let changes = &input::changes();
    Duel {
        duel_hz: TICK_RATE,
        rtt_ms: RTT.as_millis(),
        changes_per_second: changes.len() as f64 / 2.0 / LENGTH.as_secs_f64(),
        ours: room::play(changes, RTT, 1),
        ours_same_path: room::play(changes, RTT / 2, 1),
        ours_few_checksums: room::play(changes, RTT, TICK_RATE),
        ggrs: peers::play(changes, RTT, Saving::EveryFrame),
        ggrs_sparse: peers::play(changes, RTT, Saving::Sparse),
    }
}

impl Side {
    /// `work` is both players' together, over so many `ticks`. Panics unless both saw every change.
    fn new(work: Work, ticks: u64, screens: &Screens, changes: &[Change]) -> Self {
        let per_tick = |count: u64| count as f64 / (2 * ticks) as f64;
        let (felt, remote) = screens.latencies(changes);
        Self {
            steps_per_tick: per_tick(work.steps),
            saves_per_tick: per_tick(work.saves),
            loads_per_tick: per_tick(work.loads),
            felt_p50_ms: percentile_ms(&felt, 50),
            felt_p99_ms: percentile_ms(&felt, 99),
            remote_p50_ms: percentile_ms(&remote, 50),
            remote_p99_ms: percentile_ms(&remote, 99),
        }
    }
}

fn percentile_ms(sorted: &[Duration], percent: usize) -> f64 {
    sorted[(sorted.len() * percent).div_ceil(100) - 1].as_micros() as f64 / 1000.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_show_a_change_at_the_next_tick_and_roll_back_once_for_each_of_the_others() {
        let duel = compare();
        for side in [&duel.ours, &duel.ours_same_path, &duel.ggrs] {
            let rollbacks_per_second = side.loads_per_tick * f64::from(TICK_RATE);
            assert!((rollbacks_per_second - duel.changes_per_second).abs() < 0.05, "{duel:?}");
            assert!(side.felt_p99_ms < 17.0 && side.remote_p50_ms > 50.0, "{duel:?}");
        }
        assert_eq!(duel, compare());
    }
}
