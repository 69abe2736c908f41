//! Judges checksums: who has diverged, whether the players are tied, and whose repairs are used up.
//! It returns verdicts, and the room acts on them.

mod archive;
mod disputes;
mod repairs;
mod spectators;
mod verdict;

use alloc::vec::Vec;

use super::config::{DesyncPolicy, RoomConfig};
use super::roster::Roster;
use super::stats::{PlayerStats, RoomStats};
use crate::ids::{ConnId, Seat, SeatState, Tick};
use crate::parts::{Finding, HashAgg};
use crate::prefetch::prefetch;
use crate::time::{Awake, Nanos, SECOND};
use archive::Archive;
use disputes::Disputes;
use repairs::Repairs;
pub(super) use spectators::Mismatch;
use spectators::Spectators;
pub(super) use verdict::{Divergence, Verdict};

/// A seat's checksums are reported overdue at most this often.
const OVERDUE_REST: Nanos = 60 * SECOND;
/// After so many seconds of the match with no majority, only one tick a second is put to the vote.
const DENSE_VOTES: u64 = 30;
/// So many of those stay open to players who are all far behind.
const SPARSE_VOTES: usize = 3600;

/// What is known of one seat's world.
#[derive(Clone, Debug, Default)]
struct Record {
    diverged: bool,
    /// Checksums of earlier ticks came from a world that a snapshot has since replaced.
    judged_from: Tick,
    /// A majority judges it only from here on, where it could be part of one.
    votes_from: Tick,
    repairs: Repairs,
    next_overdue: Awake,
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
    /// The newest tick with a true checksum, or else the first that was opened.
    settled: Option<Tick>,
    opened: Tick,
    tick_rate: u64,
    dense_slots: usize,
    archive: Archive,
    spectators: Spectators,
    /// The last true checksum came from the room's own world.
    has_world: bool,
    disputes: Disputes,
    /// Those that held up a vote, and are left out of others until they report in time.
    suspended: Vec<Seat>,
    desyncs: u64,
    unverified_reports: u64,
}

impl Referee {
    pub(super) fn new(config: &RoomConfig) -> Self {
        let seats = config.setup.seats;
        let mut hashes = HashAgg::new(seats, config.checksum_slots, config.checksum_timeout);
        let tick_rate = u64::from(config.setup.tick_rate);
        let dense_slots =
            (DENSE_VOTES * tick_rate / u64::from(config.limits.checksum_interval)) as usize;
        hashes.wait_for_late_votes(dense_slots);
        Self {
            hashes,
            settled: None,
            opened: 0,
            tick_rate,
            dense_slots,
            archive: Archive::new(config.setup.tick_rate),
            spectators: Spectators::default(),
            has_world: false,
            disputes: Disputes::default(),
            suspended: Vec::new(),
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

    /// Forgets the seat's last player, whose reports go up to `tick`.
    pub(super) fn reset_seat(&mut self, seat: Seat, tick: Option<Tick>) {
        self.latest[seat.index()] = None;
        self.records[seat.index()] =
            Record { judged_from: tick.map_or(0, |tick| tick + 1), ..Record::default() };
        self.disputes.forget(seat);
    }

    /// Expects the seat's checksum of every tick that opens from now on, which is after `tick`.
    pub(super) fn expect(&mut self, seat: Seat, tick: Tick) {
        self.records[seat.index()].votes_from = tick + 1;
        self.hashes.expect(seat);
    }

    /// Stops waiting for a seat that can't report.
    pub(super) fn excuse(&mut self, seat: Seat) {
        self.hashes.excuse(seat);
        self.suspended.retain(|&suspended| suspended != seat);
    }

    /// A snapshot will replace the seat's world, so its reports up to `tick` no longer matter.
    pub(super) fn pardon_up_to(&mut self, seat: Seat, tick: Tick) {
        self.records[seat.index()].judged_from = tick + 1;
    }

    /// The seat has loaded a snapshot. Returns whether its world had diverged.
    pub(super) fn note_loaded(&mut self, seat: Seat, tick: Tick) -> bool {
        self.expect(seat, tick);
        core::mem::take(&mut self.records[seat.index()].diverged)
    }

    pub(super) fn has_diverged(&self, seat: Seat) -> bool {
        self.records[seat.index()].diverged
    }

    /// Whether the seat's latest report is the true checksum of `tick`.
    pub(super) fn confirms(&self, seat: Seat, tick: Tick) -> bool {
        self.truth(tick).is_some_and(|truth| self.latest[seat.index()] == Some((tick, truth)))
    }

    /// While the players are tied no world is trusted, so nobody gives snapshots.
    pub(super) fn is_tied(&self) -> bool {
        self.tie.is_some()
    }

    /// Whether a checked tick is worth a slot.
    #[inline]
    pub(super) fn wants(&mut self, tick: Tick) -> bool {
        if self.has_world
            || self.settled.is_none_or(|settled| tick < settled + DENSE_VOTES * self.tick_rate)
        {
            return true;
        }
        // Players who have never reported are not worth the memory.
        if self.latest.iter().any(Option::is_some) {
            self.hashes.wait_for_late_votes(self.dense_slots + SPARSE_VOTES);
        }
        tick >= self.opened + self.tick_rate
    }

    /// Has a tick judged: against `truth`, or else by the majority.
    #[inline]
    pub(super) fn open(&mut self, tick: Tick, truth: Option<u64>, now: Awake) {
        self.hashes.open_at(tick, truth, now.since_start());
        self.has_world = truth.is_some();
        (self.settled, self.opened) = (self.settled.or(Some(tick)), tick);
        truth.into_iter().for_each(|truth| self.archive.offer(tick, truth));
    }

    pub(super) fn truth(&self, tick: Tick) -> Option<u64> {
        self.hashes.truth(tick).or_else(|| self.archive.get(tick))
    }

    /// No world is at a tick before this, or can come to be.
    pub(super) fn forget_before(&mut self, tick: Tick) {
        self.archive.forget_before(tick);
    }

    /// Whether votes that are still to come could settle this tick.
    pub(super) fn may_yet_agree(&self, tick: Tick) -> bool {
        self.hashes.awaits_votes(tick)
    }

    /// A snapshot of this tick is on its way, which is of no use without the vote.
    pub(super) fn keep_vote_open(&mut self, tick: Option<Tick>) {
        self.hashes.keep_vote_open(tick);
    }

    pub(super) fn suspend_missing_voters(&mut self, tick: Tick) {
        for seat in (0..self.records.len() as u16).map(Seat) {
            if self.hashes.awaits(seat, tick) {
                self.excuse(seat);
                self.suspended.push(seat);
            }
        }
    }

    #[inline]
    pub(super) fn report(&mut self, seat: Seat, tick: Tick, checksum: u64) {
        self.latest[seat.index()] = Some((tick, checksum));
        if !self.suspended.is_empty() {
            self.reinstate(seat, tick);
        }
        if !self.hashes.report(seat, tick, checksum) {
            self.report_late(seat, tick, checksum);
        }
    }

    #[cold]
    fn reinstate(&mut self, seat: Seat, tick: Tick) {
        let is_in_time = self.hashes.state(tick).is_some();
        if let Some(at) = self.suspended.iter().position(|&it| it == seat && is_in_time) {
            self.suspended.swap_remove(at);
            self.hashes.expect(seat);
        }
    }

    #[cold]
    fn report_late(&mut self, seat: Seat, tick: Tick, actual: u64) {
        let is_judged = self.has_world || tick >= self.records[seat.index()].votes_from;
        match self.archive.get(tick).filter(|_| is_judged) {
            Some(expected) if expected != actual => {
                self.hashes.push_finding(Finding::Diverged { seat, tick, expected, actual })
            }
            Some(_) => {}
            None => self.unverified_reports += 1,
        }
    }

    /// `is_last` says that the match has no later tick.
    pub(super) fn report_for_spectator(
        &mut self,
        conn: ConnId,
        tick: Tick,
        checksum: u64,
        is_last: bool,
    ) {
        match self.truth(tick) {
            Some(truth) => self.spectators.compare(conn, (tick, checksum), truth),
            None if self.may_yet_agree(tick) => {
                self.spectators.defer(conn, (tick, checksum), is_last)
            }
            None => {}
        }
    }

    /// Judges those who came back too late to vote on the `last` tick, since no other will follow.
    pub(super) fn review_end(&mut self, last: Tick) {
        let Some(expected) = self.hashes.truth(last).filter(|_| !self.has_world) else {
            return;
        };
        let report = |(seat, latest): (u16, &Option<(Tick, u64)>)| {
            latest.filter(|latest| latest.0 == last).map(|latest| (Seat(seat), latest.1))
        };
        let checksums = Vec::from_iter((0..).zip(&self.latest).filter_map(report));
        // One player's word against another's proves nothing.
        if self.hashes.majority(last) < 2 {
            return self.hashes.push_finding(Finding::Undecided { tick: last, checksums });
        }
        for (seat, actual) in checksums.into_iter().filter(|report| report.1 != expected) {
            self.hashes.push_finding(Finding::Diverged { seat, tick: last, expected, actual });
        }
    }

    /// Compares the spectators' reports that came before the majority did.
    pub(super) fn review_spectators(&mut self) {
        let hashes = &self.hashes;
        self.spectators.review(|tick| {
            if hashes.awaits_votes(tick) { Err(()) } else { Ok(hashes.truth(tick)) }
        });
    }

    pub(super) fn note_spectator_loaded(&mut self, conn: ConnId) {
        self.spectators.note_loaded(conn);
    }

    pub(super) fn forget_spectator(&mut self, conn: ConnId) {
        self.spectators.forget(conn);
    }

    /// Stops waiting for the reports whose time has run out.
    #[inline(always)]
    pub(super) fn expire(&mut self, now: Awake) {
        self.hashes.expire_at(now.since_start());
    }

    #[inline(always)]
    pub(super) fn next_verdict(
        &mut self,
        roster: &Roster,
        config: &RoomConfig,
        now: Awake,
    ) -> Option<Verdict> {
        loop {
            let Some(finding) = self.hashes.pop_finding() else {
                if !self.spectators.has_news() && self.disputes.is_empty() {
                    return None;
                }
                let spectator = self.spectators.pop(now, config);
                let spectator =
                    spectator.map(|(found, policy)| Verdict::SpectatorDiverged(found, policy));
                return spectator.or_else(|| {
                    let forgive = || {
                        self.records
                            .iter_mut()
                            .for_each(|record| record.repairs = Repairs::default())
                    };
                    self.disputes.settle(
                        |tick| self.hashes.support(tick),
                        forgive,
                        now,
                        config.repair_span,
                    )
                });
            };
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
            Finding::Diverged { seat, tick, expected, actual } => {
                let divergence =
                    self.convict((seat, actual), (tick, expected), roster, config, now)?;
                match self.has_world {
                    true => self.disputes.open(divergence).map(Verdict::Diverged),
                    false => Some(Verdict::Diverged(divergence)),
                }
            }
            Finding::Agreed { tick, checksum } => {
                let ends_tie = self.tie.as_ref().is_some_and(|tie| tie.tick <= tick);
                // One side's being away for a moment does not prove the other right.
                if ends_tie && 2 * self.hashes.majority(tick) <= self.tied(roster).count() {
                    return None;
                }
                self.tie.take_if(|_| ends_tie);
                self.ties_from = self.ties_from.max(tick);
                self.settled = self.settled.max(Some(tick));
                self.archive.offer(tick, checksum);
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
            Finding::Overdue { seat, tick } => {
                let next = Some(&mut self.records[seat.index()].next_overdue)
                    .filter(|next| now >= **next)?;
                *next = now + OVERDUE_REST;
                Some(Verdict::Overdue { seat, tick })
            }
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
        let policy = match config.desync_policy {
            DesyncPolicy::Repair if !record.repairs.take(now, config) => DesyncPolicy::Remove,
            policy => policy,
        };
        Some(Divergence { seat, tick, expected, actual, policy })
    }

    /// Whether a report of this tick came from the last world that the seat had, and is news.
    fn is_answerable(&self, seat: Seat, tick: Tick, roster: &Roster) -> bool {
        let record = &self.records[seat.index()];
        (roster.state(seat).is_taken() || roster.state(seat) == SeatState::Left)
            && !record.diverged
            && tick >= record.judged_from
    }

    /// The tie's reports, from those who still have the world that they reported on.
    fn tied(&self, roster: &Roster) -> impl Iterator<Item = (Seat, u64)> {
        self.tie.iter().flat_map(move |tie| {
            let reports = tie.reports.iter().copied();
            reports.filter(move |&(seat, _)| {
                roster.state(seat).is_taken() && self.is_answerable(seat, tie.tick, roster)
            })
        })
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        self.hashes.prefetch();
        prefetch(&self.latest[..]);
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
            assert!(parts.referee.note_loaded(Seat(0), tick));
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

    #[test]
    fn nobody_is_removed_for_differing_from_a_room_that_stands_alone() {
        let mut parts = Parts::playing(3);
        parts.config.desync_policy = DesyncPolicy::Remove;
        let verdicts = judge(&mut parts, 1, Some(1), &[2, 2, 2]);
        let is_repair =
            |it: &Verdict| matches!(it, Verdict::Diverged(it) if it.policy == DesyncPolicy::Repair);
        assert_eq!((&verdicts[0], verdicts.len()), (&Verdict::StandsAlone { tick: 1 }, 4));
        assert!(verdicts[1..].iter().all(is_repair));
    }
}
