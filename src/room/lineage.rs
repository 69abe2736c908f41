//! Which worlds belong to this room's past.

use alloc::vec::Vec;

use crate::format::control::{Held, Timeline};
use crate::ids::Tick;

/// A client from further back than this many restores gets a snapshot.
const MAX_FORKS: usize = 64;

#[derive(Clone, Debug)]
pub(super) struct Lineage {
    pub(super) timeline: Timeline,
    /// Earlier epochs, each with the last tick that it shares with this one.
    pub(super) forks: Vec<(u64, Tick)>,
}

impl Lineage {
    pub(super) fn new(match_id: u64) -> Self {
        Self { timeline: Timeline { match_id, epoch: 0 }, forks: Vec::new() }
    }

    /// Branches off at `tick`. `None` if the match has had that epoch.
    pub(super) fn fork(mut self, epoch: u64, tick: Tick) -> Option<Self> {
        self.forks.push((self.timeline.epoch, tick));
        if epoch == 0 || self.forks.iter().any(|fork| fork.0 == epoch) {
            return None;
        }
        self.forks.drain(..self.forks.len().saturating_sub(MAX_FORKS));
        self.timeline.epoch = epoch;
        Some(self)
    }

    /// The tick of a client's world, if this room's frames may go on top of it.
    pub(super) fn executed(&self, world: Held) -> Option<Tick> {
        let Held::At { timeline, tick } = world else {
            return None;
        };
        let shared = |&(epoch, last): &(u64, Tick)| epoch == timeline.epoch && tick <= last;
        let ours = timeline.match_id == self.timeline.match_id
            && (timeline.epoch == self.timeline.epoch || self.forks.iter().any(shared));
        ours.then_some(tick)
    }
}
