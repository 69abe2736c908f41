//! Checks spectators' worlds against the truth. They have no vote.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

use super::repairs::Repairs;
use crate::ids::{ConnId, Tick};
use crate::room::config::{DesyncPolicy, RoomConfig};
use crate::time::Awake;

/// A spectator's checksum that is not the true one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::room) struct Mismatch {
    pub(in crate::room) conn: ConnId,
    pub(in crate::room) tick: Tick,
    pub(in crate::room) expected: u64,
    pub(in crate::room) actual: u64,
}

#[derive(Debug, Default)]
pub(super) struct Spectators {
    /// For each, a report that came before the players' majority did.
    early: BTreeMap<ConnId, (Tick, u64)>,
    /// Those that have been caught out, and have loaded no snapshot since.
    diverged: BTreeSet<ConnId>,
    found: Vec<Mismatch>,
    repairs: BTreeMap<ConnId, Repairs>,
}

impl Spectators {
    #[inline]
    pub(super) fn compare(&mut self, conn: ConnId, (tick, actual): (Tick, u64), expected: u64) {
        if actual != expected && self.diverged.insert(conn) {
            self.found.push(Mismatch { conn, tick, expected, actual });
        }
    }

    /// Keeps a report for later. A world that has gone wrong stays wrong, so one at a time will do,
    /// unless it `is_last`.
    pub(super) fn defer(&mut self, conn: ConnId, report: (Tick, u64), is_last: bool) {
        let kept = self.early.entry(conn).or_insert(report);
        if is_last {
            *kept = report;
        }
    }

    /// Compares the reports that were kept. `truth` gives `Err` for a tick that may yet have one.
    pub(super) fn review(&mut self, truth: impl Fn(Tick) -> Result<Option<u64>, ()>) {
        for (conn, report) in core::mem::take(&mut self.early) {
            match truth(report.0) {
                Ok(expected) => expected.into_iter().for_each(|it| self.compare(conn, report, it)),
                Err(()) => self.defer(conn, report, true),
            }
        }
    }

    #[inline]
    pub(super) fn has_news(&self) -> bool {
        !self.found.is_empty()
    }

    /// A spectator can't harm the match, so it is removed only once it has had its repairs.
    #[cold]
    pub(super) fn pop(
        &mut self,
        now: Awake,
        config: &RoomConfig,
    ) -> Option<(Mismatch, DesyncPolicy)> {
        let found = self.found.pop()?;
        let policy = match config.desync_policy {
            DesyncPolicy::Report => DesyncPolicy::Report,
            _ if self.repairs.entry(found.conn).or_default().take(now, config) => {
                DesyncPolicy::Repair
            }
            _ => DesyncPolicy::Remove,
        };
        Some((found, policy))
    }

    /// The spectator has another world.
    pub(super) fn note_loaded(&mut self, conn: ConnId) {
        self.early.remove(&conn);
        if self.diverged.remove(&conn) {
            self.found.retain(|mismatch| mismatch.conn != conn);
        }
    }

    pub(super) fn forget(&mut self, conn: ConnId) {
        self.note_loaded(conn);
        self.repairs.remove(&conn);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::testing::{at, config};

    fn pop(spectators: &mut Spectators) -> Option<(Tick, DesyncPolicy)> {
        spectators.pop(at(0), &config(1)).map(|(found, policy)| (found.tick, policy))
    }

    #[test]
    fn a_report_that_beat_the_majority_is_compared_later_and_found_wrong_once() {
        let mut spectators = Spectators::default();
        spectators.defer(9, (5, 0xbad), false);
        spectators.review(|_| Err(()));
        assert_eq!(pop(&mut spectators), None);
        spectators.review(|_| Ok(Some(1)));
        spectators.compare(9, (6, 0xbad), 2);
        assert_eq!(pop(&mut spectators), Some((5, DesyncPolicy::Repair)));
        assert_eq!(pop(&mut spectators), None);
    }
}
