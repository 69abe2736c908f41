//! Adds up what the rooms and clients of a run have counted, and makes the figures of it.

use lockstep_room::RoomStats;
use serde_json::{Value, json};

use crate::meter::{Meter, mean};
use crate::venue::Game;

#[derive(Debug, Default)]
pub struct Totals {
    /// The figures of the rooms that have handed over or finished.
    pub rooms: Vec<RoomStats>,
    /// The snapshots that brought saved games to new clients. A room counts them as resyncs.
    pub first_loads: u64,
    /// These three are of the clients of the finished matches.
    bytes_up: u64,
    rollbacks: u64,
    steps: u64,
}

impl Totals {
    /// Takes a match that has finished, and its clients' predicted worlds with it.
    pub fn add(&mut self, game: &mut Game) {
        self.rooms.push(game.room().stats());
        for index in 0..game.clients() {
            let client = game.client_mut(index);
            self.bytes_up += client.stats().bytes_sent;
            self.rollbacks += client.stats().rollbacks;
            self.steps += client.world().steps();
            self.steps += client.stop_predicting().map_or(0, |world| world.steps());
        }
    }

    /// `game` is the last match.
    pub fn figures(&self, game: &Game, mut meter: Meter, executed: usize, agree: bool) -> Value {
        let total = |figure: fn(&RoomStats) -> u64| self.rooms.iter().map(figure).sum::<u64>();
        let (players, ticks) = (game.clients() as u64, game.room().tick());
        let mut figures = json!({
            "players": players,
            "ticks": ticks,
            "submitted": meter.submitted(),
            "executed": executed,
            "late": total(|room| room.late_commands),
            "desyncs": total(|room| room.desyncs),
            "frame_resyncs": total(|room| room.frame_resyncs),
            "snapshot_resyncs": total(|room| room.snapshot_resyncs) - self.first_loads,
            "delay_mean": meter.delay_mean(),
            "delay_changes": total(|room| room.delay_changes),
            "stalls": meter.confirmed.stalls,
            "latency_p50_ms": meter.confirmed.latency_ms(50),
            "latency_p99_ms": meter.confirmed.latency_ms(99),
            "bytes_down": total(|room| room.bytes_sent),
            "bytes_up": self.bytes_up,
            "worlds_agree": agree,
        });
        if let Some(mut felt) = meter.felt {
            figures["felt_p50_ms"] = felt.latency_ms(50).into();
            figures["felt_p99_ms"] = felt.latency_ms(99).into();
            figures["felt_stalls"] = felt.stalls.into();
            figures["rollbacks"] = self.rollbacks.into();
            figures["steps_per_tick"] = mean(self.steps, players * ticks).into();
        }
        figures
    }
}
