//! Saved worlds that are on hand: the latest, for all who need one, and keyframes.

use alloc::collections::VecDeque;
use alloc::sync::Arc;
use alloc::vec::Vec;

use crate::ids::Tick;
use crate::parts::FrameHistory;
use crate::time::{Awake, Nanos, SECOND};

/// A snapshot is shared for this long, and no other is taken on a client's account meanwhile.
const SHARED_FOR: Nanos = SECOND;

#[derive(Debug)]
pub(super) struct Snapshot {
    /// Later snapshots have higher ids, from 1.
    pub(super) id: u64,
    pub(super) tick: Tick,
    pub(super) checksum: u64,
    pub(super) state: Arc<Vec<u8>>,
}

#[derive(Debug, Default)]
pub(super) struct Snapshots {
    /// Oldest first, each with the time until which it counts as fresh.
    kept: VecDeque<(Arc<Snapshot>, Awake)>,
    last_id: u64,
    next_allowed: Awake,
}

impl Snapshots {
    pub(super) fn may_begin(&self, now: Awake) -> bool {
        now >= self.next_allowed
    }

    /// Returns the id of a snapshot that is about to be taken.
    pub(super) fn begin(&mut self, now: Awake) -> u64 {
        self.next_allowed = now + SHARED_FOR;
        self.last_id += 1;
        self.last_id
    }

    /// Over `max_bytes`, the newest of the others make way. The oldest is the one in use, and stays.
    pub(super) fn keep(&mut self, snapshot: Arc<Snapshot>, now: Awake, max_bytes: usize) {
        let mut bytes = snapshot.state.len() + self.iter().map(|s| s.state.len()).sum::<usize>();
        while bytes > max_bytes
            && self.kept.len() > 1
            && let Some((dropped, _)) = self.kept.pop_back()
        {
            bytes -= dropped.state.len();
        }
        self.kept.push_back((snapshot, now + SHARED_FOR));
    }

    /// The newest snapshot after `rejected` from which the history leads to `goal`. Unless `any_age`,
    /// it must be fresh.
    pub(super) fn best(
        &self,
        goal: Tick,
        rejected: u64,
        any_age: bool,
        now: Awake,
    ) -> Option<&Arc<Snapshot>> {
        let (snapshot, fresh_until) = self.kept.iter().rev().find(|kept| kept.0.tick <= goal)?;
        (snapshot.id > rejected && (any_age || now < *fresh_until)).then_some(snapshot)
    }

    /// Drops those that nobody can use. With `base`, the newest up to that tick and all after it
    /// stay, whatever their age.
    pub(super) fn prune(&mut self, base: Option<Tick>, history: &FrameHistory, now: Awake) {
        while let Some((oldest, fresh_until)) = self.kept.front() {
            let unneeded = match base {
                Some(base) => self.kept.get(1).is_some_and(|next| next.0.tick <= base),
                None => now >= *fresh_until,
            };
            if !unneeded && history.continues(oldest.tick) {
                break;
            }
            self.kept.pop_front();
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Snapshot> {
        self.kept.iter().map(|kept| &*kept.0)
    }
}
