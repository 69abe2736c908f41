//! The checksums that a [`HashAgg`](super::HashAgg) has to keep. Few ticks have any at one time, so they
//! are kept apart from its slots.

use alloc::collections::VecDeque;
use alloc::vec::Vec;

use crate::ids::{Seat, Tick};

pub(super) type Vote = (Seat, u64);

/// So many emptied lists are kept to be used again.
const SPARES: usize = 128;

#[derive(Clone, Debug, Default)]
pub(super) struct Ballots {
    /// In the order of their ticks. None is empty.
    lists: VecDeque<(Tick, Vec<Vote>)>,
    spare: Vec<Vec<Vote>>,
}

impl Ballots {
    pub(super) fn of(&self, tick: Tick) -> &[Vote] {
        self.search(tick).map_or(&[], |index| &self.lists[index].1)
    }

    /// Returns all of that tick's votes.
    pub(super) fn add(&mut self, tick: Tick, vote: Vote) -> &[Vote] {
        let index = self.search(tick).unwrap_or_else(|index| {
            self.lists.insert(index, (tick, self.spare.pop().unwrap_or_default()));
            index
        });
        let votes = &mut self.lists[index].1;
        votes.push(vote);
        votes
    }

    pub(super) fn remove(&mut self, tick: Tick) {
        let removed = self.search(tick).ok().and_then(|index| self.lists.remove(index));
        if let Some((_, mut votes)) = removed.filter(|_| self.spare.len() < SPARES) {
            votes.clear();
            self.spare.push(votes);
        }
    }

    fn search(&self, tick: Tick) -> Result<usize, usize> {
        self.lists.binary_search_by_key(&tick, |list| list.0)
    }
}
