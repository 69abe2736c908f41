//! Watches one of each client's two worlds: how soon it shows a command, and whether it keeps moving.

use std::time::Duration;

use lockstep_room::{Client, Tick};

use crate::world::World;

#[derive(Debug)]
pub struct View {
    is_predicted: bool,
    players: Vec<Player>,
    /// From the first `submit` to the first step that shows the command to its own player.
    latencies: Vec<Duration>,
    /// Times that a playing client went over two tick intervals without a step.
    pub stalls: u64,
}

#[derive(Clone, Debug, Default)]
struct Player {
    /// The most of its own commands that it has been shown.
    seen: usize,
    tick: Tick,
    /// `None` until it has stepped on its present connection.
    last_step: Option<Duration>,
}

impl View {
    pub fn confirmed(seats: u16) -> Self {
        let players = vec![Player::default(); seats.into()];
        Self { is_predicted: false, players, latencies: Vec::new(), stalls: 0 }
    }

    pub fn predicted(seats: u16) -> Self {
        Self { is_predicted: true, ..Self::confirmed(seats) }
    }

    /// The world that this view is of, and its tick.
    pub fn of<'a>(&self, client: &'a Client<World>) -> (Tick, &'a World) {
        match self.is_predicted {
            true => (client.predicted_tick(), client.predicted_world()),
            false => (client.tick(), client.world()),
        }
    }

    /// A rollback that ends where it began, or short of that, does not end a stall.
    pub fn note_tick(&mut self, player: usize, tick: Tick, now: Duration, longest_gap: Duration) {
        let player = &mut self.players[player];
        let before = std::mem::replace(&mut player.tick, tick);
        if tick > before || (tick < before && !self.is_predicted) {
            let gap = now - player.last_step.replace(now).unwrap_or(now);
            self.stalls += u64::from(gap > longest_gap);
        }
    }

    /// The player's world has run `count` of the commands that it has `submitted`.
    pub fn note_commands(
        &mut self,
        player: usize,
        count: usize,
        submitted: &[Duration],
        now: Duration,
    ) {
        let seen = &mut self.players[player].seen;
        if let Some(ran) = submitted.get(*seen..count) {
            self.latencies.extend(ran.iter().map(|&submitted| now - submitted));
            *seen = count;
        }
    }

    /// The player is out of play, so the wait for its next step is no stall.
    pub fn note_break(&mut self, player: usize) {
        self.players[player].last_step = None;
    }

    /// The latency that this percentage of the commands are within; `None` if none ran.
    pub fn latency_ms(&mut self, percent: usize) -> Option<f64> {
        let rank = (self.latencies.len() * percent).div_ceil(100).checked_sub(1)?;
        Some(self.latencies.select_nth_unstable(rank).1.as_micros() as f64 / 1000.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ms(time: u64) -> Duration {
        Duration::from_millis(time)
    }

    #[test]
    fn a_command_that_a_rollback_takes_away_is_timed_once() {
        let mut view = View::predicted(1);
        for (now, count) in [(10, 0), (20, 1), (30, 0), (40, 1), (50, 2)] {
            view.note_commands(0, count, &[ms(0), ms(5)], ms(now));
        }
        assert_eq!(view.latencies, [ms(20), ms(45)]);
    }

    #[test]
    fn a_predicted_world_that_only_goes_back_is_stalled() {
        let mut view = View::predicted(1);
        for (now, tick) in [(0, 9), (40, 9), (50, 7), (100, 8), (130, 9)] {
            view.note_tick(0, tick, ms(now), ms(67));
        }
        assert_eq!(view.stalls, 1);
    }
}
