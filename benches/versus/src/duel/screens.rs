//! When each change of input first shows to each player.

use std::time::Duration;

use crate::game::Paddles;
use crate::input::Change;

#[derive(Debug, Default)]
pub struct Screens {
    /// By viewer, then by whose input it is.
    shown: [[Vec<Duration>; 2]; 2],
}

impl Screens {
    /// `viewer` would now draw `world`.
    pub fn note(&mut self, viewer: usize, world: &Paddles, now: Duration) {
        for (shown, changes) in self.shown[viewer].iter_mut().zip(world.changes) {
            shown.resize(shown.len().max(changes as usize), now);
        }
    }

    /// How long the changes took to show to their own player, and to the other, each sorted. Panics unless
    /// every one did show.
    pub fn latencies(&self, changes: &[Change]) -> (Vec<Duration>, Vec<Duration>) {
        let (mut own, mut other) = (Vec::new(), Vec::new());
        for player in 0..2 {
            let made = changes.iter().filter(|change| change.player == player);
            for (viewer, latencies) in [(player, &mut own), (1 - player, &mut other)] {
                let shown = &self.shown[viewer][player];
                assert_eq!(shown.len(), made.clone().count());
                latencies.extend(made.clone().zip(shown).map(|(change, &at)| at - change.at));
            }
        }
        own.sort();
        other.sort();
        (own, other)
    }
}
