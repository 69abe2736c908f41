//! Judges checksums: who has diverged, whether the players are tied, and whose repairs are used up.
//! It returns verdicts, and the room acts on them.

use alloc::collections::VecDeque;
use alloc::vec::Vec;

use super::config::{DesyncPolicy, RoomConfig};
use super::roster::Roster;
use super::stats::{PlayerStats, RoomStats};
use crate::ids::{Seat, Tick};
use crate::parts::{Finding, HashAgg};
use crate::time::Awake;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Diverged(Divergence),
    /// A majority has settled a tick, which may end a tie.
    Agreed {
        tick: Tick,
        checksum: u64,
        ends_tie: bool,
    },
    /// The players disagree, with no majority. It comes once, however many ticks that lasts.
    Tied {
        tick: Tick,
        checksums: Vec<(Seat, u64)>,
    },
    Overdue {
        seat: Seat,
        tick: Tick,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Divergence {
    pub(super) seat: Seat,
    pub(super) tick: Tick,
    pub(super) expected: u64,
    pub(super) actual: u64,
    /// The config's, or `Remove` if the player has had its repairs.
    pub(super) policy: DesyncPolicy,
}

/// What is known of one seat's world.
#[derive(Clone, Debug, Default)]
struct Record {
    diverged: bool,
    /// Checksums of earlier ticks came from a world that a snapshot has since replaced.
    judged_from: Tick,
    repairs: VecDeque<Awake>,
    desyncs: u64,
}

#[derive(Debug)]
struct Tie {
    tick: Tick,
    reports: Vec<(Seat, u64)>,
}

#[derive(Debug)]
pub(super) struct Referee {
    hashes: HashAgg,
    /// Each seat's latest report. It changes at every tick, so it is kept apart from the records.
    latest: Vec<Option<(Tick, u64)>>,
    records: Vec<Record>,
    tie: Option<Tie>,
    /// Ties at earlier ticks have been settled.
    ties_from: Tick,
    desyncs: u64,
    unverified_reports: u64,
}

impl Referee {
    pub(super) fn new(config: &RoomConfig) -> Self {
        let seats = config.setup.seats;
        Self {
            hashes: HashAgg::new(seats, config.checksum_slots, config.checksum_timeout),
            latest: alloc::vec![None; seats.into()],
            records: alloc::vec![Record::default(); seats.into()],
            tie: None,
            ties_from: 0,
            desyncs: 0,
            unverified_reports: 0,
        }
    }

    /// `diverged` is by seat.
    pub(super) fn restore(config: &RoomConfig, diverged: impl Iterator<Item = bool>) -> Self {
        let records = diverged.map(|diverged| Record { diverged, ..Record::default() });
        Self { records: records.collect(), ..Self::new(config) }
    }

    /// Forgets what was known of the seat's last player.
    pub(super) fn reset_seat(&mut self, seat: Seat) {
        (self.latest[seat.index()], self.records[seat.index()]) = Default::default();
    }

    /// Expects the seat's checksum of every tick that opens from now on.
    pub(super) fn expect(&mut self, seat: Seat) {
        self.hashes.expect(seat);
    }

    /// Stops waiting for a seat that can't report.
    pub(super) fn excuse(&mut self, seat: Seat) {
        self.hashes.excuse(seat);
    }

    /// A snapshot will replace the seat's world, so its reports up to `tick` no longer matter.
    pub(super) fn pardon_up_to(&mut self, seat: Seat, tick: Tick) {
        self.records[seat.index()].judged_from = tick + 1;
    }

    /// The seat has loaded a snapshot. Returns whether its world had diverged.
    pub(super) fn note_loaded(&mut self, seat: Seat) -> bool {
        self.expect(seat);
        core::mem::take(&mut self.records[seat.index()].diverged)
    }

    pub(super) fn has_diverged(&self, seat: Seat) -> bool {
        self.records[seat.index()].diverged
    }

    /// While the players are tied no world is trusted, so nobody gives snapshots.
    pub(super) fn is_tied(&self) -> bool {
        self.tie.is_some()
    }

    /// Has a tick judged: against `truth`, or else by the majority.
    #[inline]
    pub(super) fn open(&mut self, tick: Tick, truth: Option<u64>, now: Awake) {
        self.hashes.open(tick, truth, now.into());
    }

    pub(super) fn truth(&self, tick: Tick) -> Option<u64> {
        self.hashes.truth(tick)
    }

    /// Whether reports for this tick are still awaited.
    pub(super) fn is_open(&self, tick: Tick) -> bool {
        self.hashes.is_open(tick)
    }

    #[inline]
    pub(super) fn report(&mut self, seat: Seat, tick: Tick, checksum: u64) {
        self.latest[seat.index()] = Some((tick, checksum));
        self.unverified_reports += u64::from(!self.hashes.report(seat, tick, checksum));
    }

    /// Stops waiting for the reports whose time has run out.
    #[inline]
    pub(super) fn expire(&mut self, now: Awake) {
        self.hashes.expire(now.into());
    }

    #[inline(always)]
    pub(super) fn next_verdict(
        &mut self,
        roster: &Roster,
        config: &RoomConfig,
        now: Awake,
    ) -> Option<Verdict> {
        loop {
            let finding = self.hashes.pop_finding()?;
            if let Some(verdict) = self.judge(finding, roster, config, now) {
                return Some(verdict);
            }
        }
    }

    /// Settles the tie in favour of `winner`. `None` if that seat is in none.
    pub(super) fn pick(
        &mut self,
        winner: Seat,
        newest: Tick,
        roster: &Roster,
        config: &RoomConfig,
        now: Awake,
    ) -> Option<Vec<Divergence>> {
        let (_, expected) = self.tied(roster).find(|tied| tied.0 == winner)?;
        let Tie { tick, reports } = self.tie.take()?;
        self.ties_from = newest + 1;
        let losers = reports.into_iter().filter(|report| report.1 != expected);
        let convict = |report| self.convict(report, (tick, expected), roster, config, now);
        Some(losers.filter_map(convict).collect())
    }

    fn judge(
        &mut self,
        finding: Finding,
        roster: &Roster,
        config: &RoomConfig,
        now: Awake,
    ) -> Option<Verdict> {
        match finding {
            Finding::Diverged { seat, tick, expected, actual } => self
                .convict((seat, actual), (tick, expected), roster, config, now)
                .map(Verdict::Diverged),
            Finding::Agreed { tick, checksum } => {
                let ends_tie = self.tie.as_ref().is_some_and(|tie| tie.tick <= tick);
                // One side's being away for a moment does not prove the other right.
                if ends_tie && 2 * self.hashes.majority(tick) <= self.tied(roster).count() {
                    return None;
                }
                self.tie.take_if(|_| ends_tie);
                self.ties_from = self.ties_from.max(tick);
                Some(Verdict::Agreed { tick, checksum, ends_tie })
            }
            Finding::Undecided { tick, mut checksums } => {
                checksums.retain(|&(seat, _)| self.is_answerable(seat, tick, roster));
                let differ = checksums.windows(2).any(|pair| pair[0].1 != pair[1].1);
                if !differ || self.is_tied() || tick < self.ties_from {
                    return None;
                }
                self.tie = Some(Tie { tick, reports: checksums.clone() });
                Some(Verdict::Tied { tick, checksums })
            }
            Finding::Overdue { seat, tick } => Some(Verdict::Overdue { seat, tick }),
        }
    }

    #[cold]
    fn convict(
        &mut self,
        (seat, actual): (Seat, u64),
        (tick, expected): (Tick, u64),
        roster: &Roster,
        config: &RoomConfig,
        now: Awake,
    ) -> Option<Divergence> {
        if !self.is_answerable(seat, tick, roster) {
            return None;
        }
        self.excuse(seat);
        self.desyncs += 1;
        let record = &mut self.records[seat.index()];
        (record.diverged, record.desyncs) = (true, record.desyncs + 1);
        let mut policy = config.desync_policy;
        if policy == DesyncPolicy::Repair {
            record.repairs.retain(|&at| now < at + config.repair_span);
            match record.repairs.len() < config.max_repairs {
                true => record.repairs.push_back(now),
                false => policy = DesyncPolicy::Remove,
            }
        }
        Some(Divergence { seat, tick, expected, actual, policy })
    }

    /// Whether a report of this tick came from the world that the seat has now, and is news.
    fn is_answerable(&self, seat: Seat, tick: Tick, roster: &Roster) -> bool {
        let record = &self.records[seat.index()];
        roster.state(seat).is_taken() && !record.diverged && tick >= record.judged_from
    }

    /// The tie's reports, from those who still have the world that they reported on.
    fn tied(&self, roster: &Roster) -> impl Iterator<Item = (Seat, u64)> {
        self.tie.iter().flat_map(move |tie| {
            let reports = tie.reports.iter().copied();
            reports.filter(move |&(seat, _)| self.is_answerable(seat, tie.tick, roster))
        })
    }

    pub(super) fn fill_stats(&self, stats: &mut RoomStats) {
        stats.verified_ticks = self.hashes.verified();
        stats.unverified_ticks = self.hashes.unverified();
        stats.unverified_reports = self.unverified_reports;
        stats.desyncs = self.desyncs;
    }

    pub(super) fn fill_player_stats(&self, seat: Seat, stats: &mut PlayerStats) {
        stats.desyncs = self.records[seat.index()].desyncs;
        stats.checksum = self.latest[seat.index()];
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::testing::{Parts, at};

    /// The verdicts on one tick, given each seat's report.
    fn judge(parts: &mut Parts, tick: Tick, truth: Option<u64>, reports: &[u64]) -> Vec<Verdict> {
        parts.referee.open(tick, truth, at(0));
        for (seat, &checksum) in parts.roster.seats().zip(reports) {
            parts.referee.report(seat, tick, checksum);
        }
        let next = || parts.referee.next_verdict(&parts.roster, &parts.config, at(0));
        core::iter::from_fn(next).collect()
    }

    #[test]
    fn one_divergence_is_one_verdict_and_the_fourth_removes() {
        let mut parts = Parts::playing(1);
        let policies = [1, 3, 5, 7].map(|tick| {
            let [Verdict::Diverged(divergence)] = judge(&mut parts, tick, Some(1), &[2])[..] else {
                panic!("no verdict at tick {tick}");
            };
            assert_eq!(judge(&mut parts, tick + 1, Some(1), &[2]), []);
            assert!(parts.referee.note_loaded(Seat(0)));
            divergence.policy
        });
        assert_eq!(policies[2..], [DesyncPolicy::Repair, DesyncPolicy::Remove]);
    }

    #[test]
    fn a_tie_is_reported_once_and_a_pick_blames_the_other_side() {
        let mut parts = Parts::playing(2);
        assert!(matches!(judge(&mut parts, 1, None, &[1, 2])[..], [Verdict::Tied { tick: 1, .. }]));
        assert_eq!(judge(&mut parts, 2, None, &[3, 4]), []);
        let losers = parts.referee.pick(Seat(1), 2, &parts.roster, &parts.config, at(0)).unwrap();
        assert!(matches!(losers[..], [Divergence { seat: Seat(0), tick: 1, expected: 2, .. }]));
        assert!(!parts.referee.is_tied());
    }
}
