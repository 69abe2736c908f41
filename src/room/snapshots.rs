//! Saved worlds that are on hand: the latest, keyframes, and those that peers are downloading.

use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;

use crate::ids::{Seat, SeatState, Tick};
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
    /// What that world has been told of each seat, for a game that is saved from it.
    pub(super) seats: Vec<SeatState>,
    /// It is from a saved game of another build, so it loads as a world with another checksum.
    pub(super) is_foreign: bool,
    pub(super) trust: Trust,
}

/// Whose word a snapshot rests on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Trust {
    /// The room saved it, or its bytes have the true checksum.
    Proven,
    /// Only loading it can tell. The donor is unknown after a restore.
    Donor(Option<Seat>),
}

impl Trust {
    /// `hash` is that of the snapshot's bytes.
    pub(super) fn of(hash: u64, checksum: u64, donor: Option<Seat>) -> Self {
        if hash == checksum { Self::Proven } else { Self::Donor(donor) }
    }

    /// Whether a snapshot of this trust is worth keeping in case `other` is wrong.
    fn backs(self, other: Self) -> bool {
        other != Self::Proven && (self != other || self == Self::Donor(None))
    }
}

#[derive(Debug)]
struct Kept {
    snapshot: Arc<Snapshot>,
    fresh_until: Awake,
}

#[derive(Debug)]
struct Loan {
    snapshot: Arc<Snapshot>,
    players: usize,
    spectators: usize,
}

/// What one peer can use.
pub(super) struct Need<'a> {
    pub(super) ticks: core::ops::RangeInclusive<Tick>,
    pub(super) rejected: &'a [u64],
    /// No new one can be had for it, so an old one will do.
    pub(super) any_age: bool,
    pub(super) is_player: bool,
}

#[derive(Debug)]
pub(super) enum Choice {
    Offer(Arc<Snapshot>),
    TakeNew,
    /// Downloads hold all the memory that they may.
    Wait,
}

#[derive(Debug)]
pub(super) struct Snapshots {
    /// Oldest first.
    kept: Vec<Kept>,
    lent: BTreeMap<u64, Loan>,
    max_kept_bytes: usize,
    max_lent_bytes: usize,
    /// That of the latest, as a guess at the next.
    size: usize,
    last_id: u64,
    next_allowed: Awake,
}

impl Snapshots {
    pub(super) fn new(max_kept_bytes: usize, max_lent_bytes: usize) -> Self {
        let (kept, lent, next_allowed) = Default::default();
        Self { kept, lent, max_kept_bytes, max_lent_bytes, size: 0, last_id: 0, next_allowed }
    }

    pub(super) fn may_begin(&self, now: Awake) -> bool {
        now >= self.next_allowed
    }

    /// Returns the id of a snapshot that is about to be taken.
    pub(super) fn begin(&mut self, now: Awake) -> u64 {
        self.next_allowed = now + SHARED_FOR;
        self.last_id += 1;
        self.last_id
    }

    /// Over the limit, the newest of the others make way. The oldest is the one in use, and stays.
    pub(super) fn keep(&mut self, snapshot: Arc<Snapshot>, now: Awake) {
        self.size = snapshot.state.len();
        let mut bytes = self.size + self.iter().map(|kept| kept.state.len()).sum::<usize>();
        while bytes > self.max_kept_bytes
            && self.kept.len() > 1
            && let Some(dropped) = self.kept.pop()
        {
            bytes -= dropped.snapshot.state.len();
        }
        let at = self.kept.partition_point(|kept| kept.snapshot.tick <= snapshot.tick);
        self.kept.insert(at, Kept { snapshot, fresh_until: now + SHARED_FOR });
    }

    /// Whether the newest is proven, or there is another to fall back on if it is wrong.
    pub(super) fn is_backed(&self) -> bool {
        self.kept.split_last().is_some_and(|(newest, older)| {
            let trust = newest.snapshot.trust;
            trust == Trust::Proven || older.iter().any(|it| it.snapshot.trust.backs(trust))
        })
    }

    pub(super) fn choose(&self, need: &Need<'_>, history: &FrameHistory, now: Awake) -> Choice {
        let suits = |snapshot: &Snapshot| {
            need.ticks.contains(&snapshot.tick)
                && !need.rejected.contains(&snapshot.id)
                && history.continues(snapshot.tick)
        };
        let mut kept = self.kept.iter().rev().filter(|kept| need.any_age || now < kept.fresh_until);
        match kept.find(|kept| suits(&kept.snapshot)).map(|kept| &kept.snapshot) {
            Some(best)
                if self.lent.contains_key(&best.id)
                    || self.affords(best.state.len(), need.is_player) =>
            {
                Choice::Offer(best.clone())
            }
            None if self.affords(self.size, need.is_player) => Choice::TakeNew,
            _ => {
                let shared = self.lent.values().rev().find(|loan| suits(&loan.snapshot));
                shared.map_or(Choice::Wait, |loan| Choice::Offer(loan.snapshot.clone()))
            }
        }
    }

    /// Spectators may fill half the memory, and never keep a player from having one snapshot.
    fn affords(&self, bytes: usize, is_player: bool) -> bool {
        let total = bytes + self.lent.values().map(|loan| loan.snapshot.state.len()).sum::<usize>();
        match is_player {
            true => {
                total <= self.max_lent_bytes || self.lent.values().all(|loan| loan.players == 0)
            }
            false => total <= self.max_lent_bytes / 2 || self.lent.is_empty(),
        }
    }

    pub(super) fn lend(&mut self, snapshot: Arc<Snapshot>, is_player: bool) {
        let loan =
            self.lent.entry(snapshot.id).or_insert(Loan { snapshot, players: 0, spectators: 0 });
        *if is_player { &mut loan.players } else { &mut loan.spectators } += 1;
    }

    /// The donor on whose word alone a lent snapshot rests.
    pub(super) fn guarantor(&self, id: u64) -> Option<Seat> {
        match self.lent.get(&id)?.snapshot.trust {
            Trust::Donor(donor) => donor,
            Trust::Proven => None,
        }
    }

    pub(super) fn take_back(&mut self, id: u64, is_player: bool) {
        if let Some(loan) = self.lent.get_mut(&id) {
            *if is_player { &mut loan.players } else { &mut loan.spectators } -= 1;
            if loan.players + loan.spectators == 0 {
                self.lent.remove(&id);
            }
        }
    }

    /// Drops those that nobody can use. With `base`, the newest up to that tick and all after it stay
    /// whatever their age, and so does one to fall back on if that one may be wrong.
    pub(super) fn prune(&mut self, base: Option<Tick>, history: &FrameHistory, now: Awake) {
        self.kept.retain(|kept| {
            history.continues(kept.snapshot.tick) && (base.is_some() || now < kept.fresh_until)
        });
        if let Some(first) = self.kept.iter().rposition(|kept| Some(kept.snapshot.tick) <= base) {
            let trust = self.kept[first].snapshot.trust;
            let backup = self.kept[..first].iter().rposition(|it| it.snapshot.trust.backs(trust));
            let mut indices = 0..;
            self.kept
                .retain(|_| indices.next().is_some_and(|at| at >= first || Some(at) == backup));
        }
    }

    /// Those that are kept, oldest first.
    pub(super) fn iter(&self) -> impl Iterator<Item = &Snapshot> {
        self.kept.iter().map(|kept| &*kept.snapshot)
    }

    /// The oldest tick of any that may yet be offered.
    pub(super) fn oldest_tick(&self) -> Option<Tick> {
        self.iter().chain(self.lent.values().map(|loan| &*loan.snapshot)).map(|it| it.tick).min()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::testing::{at, snapshot};

    fn history() -> FrameHistory {
        let mut history = FrameHistory::new(100, 1 << 20);
        (0..10).for_each(|_| history.push(&[]));
        history
    }

    #[test]
    fn spectators_share_an_old_download_when_memory_is_short_and_a_player_does_not() {
        let mut snapshots = Snapshots::new(1000, 300);
        snapshots.keep(snapshot(1, 1), at(0));
        snapshots.lend(snapshot(1, 1), false);
        let choose = |snapshots: &Snapshots, is_player| {
            let need = Need { ticks: 0..=10, rejected: &[], any_age: false, is_player };
            snapshots.choose(&need, &history(), at(5000))
        };
        assert!(matches!(choose(&snapshots, false), Choice::Offer(_)));
        assert!(matches!(choose(&snapshots, true), Choice::TakeNew));
        snapshots.take_back(1, false);
        assert!(matches!(choose(&snapshots, false), Choice::TakeNew));
    }

    #[test]
    fn a_donors_keyframe_is_backed_by_another_donors_and_a_proven_one_by_none() {
        let mut snapshots = Snapshots::new(1000, 0);
        let mut add = |tick, trust| {
            let proven = Arc::into_inner(snapshot(tick, tick)).unwrap();
            snapshots.keep(Arc::new(Snapshot { trust, ..proven }), at(0));
            snapshots.prune(Some(10), &history(), at(5000));
            Vec::from_iter(snapshots.iter().map(|snapshot| snapshot.tick))
        };
        let [ann, bob] = [0, 1].map(|seat| Trust::Donor(Some(Seat(seat))));
        assert_eq!([add(1, ann), add(2, bob), add(3, bob)], [&[1][..], &[1, 2], &[1, 3]]);
        assert_eq!(add(4, Trust::Proven), [4]);
    }
}
