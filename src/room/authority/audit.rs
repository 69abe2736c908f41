//! A vote on the full checksum of a snapshot's tick, among players who may have reported only a quick one.

use alloc::collections::{BTreeMap, BTreeSet};

use crate::ids::Seat;

/// By default nobody is asked, and nothing is decided.
#[derive(Debug, Default)]
pub(in crate::room) struct Audit {
    awaited: BTreeSet<Seat>,

    votes: BTreeMap<u64, usize>,
}

impl Audit {
    /// There is no vote unless most of the `players` are voters, so a few who claim a quick checksum decide nothing.
    pub(super) fn new(voters: BTreeSet<Seat>, players: usize) -> Self {
        let awaited = if 2 * voters.len() > players { voters } else { BTreeSet::new() };
        Self { awaited, votes: BTreeMap::new() }
    }

    pub(in crate::room) fn awaited(&self) -> impl Iterator<Item = Seat> {
        self.awaited.iter().copied()
    }

    pub(super) fn vote(&mut self, seat: Seat, checksum: u64) {
        if self.awaited.remove(&seat) {
            *self.votes.entry(checksum).or_default() += 1;
        }
    }

    /// What most of those who have answered say.
    pub(super) fn result(&self) -> Option<u64> {
        self.majority_of(0)
    }

    /// Whether the votes to come could change that.
    pub(super) fn is_open(&self) -> bool {
        !self.awaited.is_empty() && self.majority_of(self.awaited.len()).is_none()
    }

    fn majority_of(&self, more_voters: usize) -> Option<u64> {
        let voters = more_voters + self.votes.values().sum::<usize>();
        self.votes.iter().find(|vote| 2 * vote.1 > voters).map(|vote| *vote.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_takes_a_majority_and_each_votes_once() {
        let audit = |voters| Audit::new((0..voters).map(Seat).collect(), 3);
        assert!(!audit(1).is_open());
        let mut audit = audit(3);
        [(0, 9), (0, 9), (1, 5)].into_iter().for_each(|it| audit.vote(Seat(it.0), it.1));
        assert!(audit.is_open() && audit.result().is_none());
        audit.vote(Seat(2), 5);
        assert_eq!((audit.is_open(), audit.result()), (false, Some(5)));
    }
}
