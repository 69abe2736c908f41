//! The game that both sides play.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Paddles {
    pub held: [i8; 2],
    /// How often each player's input has changed, which tells what a screen has shown.
    pub changes: [u32; 2],
    position: [i64; 2],
    /// Folds in every position so far, so worlds that are equal have always been.
    trail: i64,
}

impl Paddles {
    pub fn step(&mut self, held: [i8; 2]) {
        for (player, direction) in held.into_iter().enumerate() {
            self.changes[player] += u32::from(direction != self.held[player]);
            self.position[player] += i64::from(direction);
            self.trail = self.trail.wrapping_mul(31).wrapping_add(self.position[player]);
        }
        self.held = held;
    }
}

/// What a library has asked of the game.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    pub steps: u64,
    pub saves: u64,
    pub loads: u64,
}
