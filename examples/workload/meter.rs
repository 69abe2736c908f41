//! Measures a match from outside, as its players see it.

use std::time::Duration;

use lockstep_room::{ClientStatus, Seat, Tick};

use crate::venue::Game;
use crate::view::View;

#[derive(Debug)]
pub struct Meter {
    /// When each player first submitted each of its commands.
    submitted: Vec<Vec<Duration>>,
    pub confirmed: View,
    /// The worlds that the players draw, if they predict.
    pub felt: Option<View>,
    tick: Tick,
    /// The input delay, summed over the ticks.
    delay_sum: u64,
}

impl Meter {
    pub fn new(seats: u16, predicts: bool) -> Self {
        Self {
            submitted: vec![Vec::new(); seats.into()],
            confirmed: View::confirmed(seats),
            felt: predicts.then(|| View::predicted(seats)),
            tick: 0,
            delay_sum: 0,
        }
    }

    /// `number` counts the player's commands from 0. One that is given again keeps its first time.
    pub fn note_submit(&mut self, player: usize, number: usize, now: Duration) {
        let submitted = &mut self.submitted[player];
        if number == submitted.len() {
            submitted.push(now);
        }
    }

    pub fn note_new_clients(&mut self) {
        for view in self.felt.iter_mut().chain([&mut self.confirmed]) {
            (0..self.submitted.len()).for_each(|player| view.note_break(player));
        }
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
        for view in self.felt.iter_mut().chain([&mut self.confirmed]) {
            for (player, submitted) in self.submitted.iter().enumerate() {
                let client = game.client(player);
                let (tick, world) = view.of(client);
                view.note_tick(player, tick, now, Duration::from_micros(two_ticks));
                view.note_commands(player, world.count(player), submitted, now);
                if client.status() != ClientStatus::Playing {
                    view.note_break(player);
                }
            }
        }
    }

    pub fn submitted(&self) -> usize {
        self.submitted.iter().map(Vec::len).sum()
    }

    pub fn delay_mean(&self) -> f64 {
        mean(self.delay_sum, self.tick)
    }
}

/// To three decimal places.
pub fn mean(sum: u64, count: u64) -> f64 {
    (sum as f64 / count.max(1) as f64 * 1000.0).round() / 1000.0
}
