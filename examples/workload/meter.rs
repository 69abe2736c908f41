//! Measures a match from outside, as its players see it.

use std::time::Duration;

use lockstep_room::{ClientStatus, Seat, Tick};

use crate::venue::Game;

#[derive(Debug, Default)]
pub struct Meter {
    players: Vec<Player>,
    /// From the first `submit` to the step on the submitter's own client.
    latencies: Vec<Duration>,
    /// Times that a playing client went over two tick intervals without a step.
    pub stalls: u64,
    tick: Tick,
    /// The input delay, summed over the ticks.
    delay_sum: u64,
}

#[derive(Clone, Debug, Default)]
struct Player {
    submitted: Vec<Duration>,
    /// How many of those it has seen run.
    seen: usize,
    tick: Tick,
    /// `None` until it has stepped on its present connection.
    last_step: Option<Duration>,
}

impl Meter {
    pub fn new(seats: u16) -> Self {
        Self { players: vec![Player::default(); seats.into()], ..Self::default() }
    }

    /// `number` counts the player's commands from 0. One that is given again keeps its first time.
    pub fn note_submit(&mut self, player: usize, number: usize, now: Duration) {
        let submitted = &mut self.players[player].submitted;
        if number == submitted.len() {
            submitted.push(now);
        }
    }

    pub fn note_new_clients(&mut self) {
        self.players.iter_mut().for_each(|player| player.last_step = None);
    }

    /// Call this after every instant at which something happened.
    pub fn observe(&mut self, game: &Game, now: Duration) {
        let room = game.room();
        if room.tick() > self.tick {
            let delay = room.player(Seat(0)).map_or(0, |player| player.delay);
            self.delay_sum += u64::from(delay) * (room.tick() - self.tick);
            self.tick = room.tick();
        }
        // Rounded up, so that a gap of just two intervals is no stall.
        let two_ticks = 2_000_000_u64.div_ceil(room.config().setup().tick_rate.into());
        for (index, player) in self.players.iter_mut().enumerate() {
            let client = game.client(index);
            if std::mem::replace(&mut player.tick, client.tick()) != client.tick() {
                let gap = now - player.last_step.replace(now).unwrap_or(now);
                self.stalls += u64::from(gap > Duration::from_micros(two_ticks));
            }
            if client.status() != ClientStatus::Playing {
                player.last_step = None;
            }
            if let Some(ran) = player.submitted.get(player.seen..client.world().count(index)) {
                self.latencies.extend(ran.iter().map(|&submitted| now - submitted));
                player.seen += ran.len();
            }
        }
    }

    pub fn submitted(&self) -> usize {
        self.players.iter().map(|player| player.submitted.len()).sum()
    }

    pub fn delay_mean(&self) -> f64 {
        (self.delay_sum as f64 / self.tick.max(1) as f64 * 1000.0).round() / 1000.0
    }

    /// The latency that this percentage of the commands are within; `None` if none ran.
    pub fn latency_ms(&mut self, percent: usize) -> Option<f64> {
        let rank = (self.latencies.len() * percent).div_ceil(100).checked_sub(1)?;
        Some(self.latencies.select_nth_unstable(rank).1.as_micros() as f64 / 1000.0)
    }
}
