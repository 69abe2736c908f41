use std::collections::{BTreeMap, BTreeSet};

use lockstep_room::parts::HashState::{Desync, Match, Partial, Pending, Timeout};
use lockstep_room::parts::{Finding, HashAgg, HashState};
use lockstep_room::{Seat, Tick};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::ms;

const SEATS: u16 = 130;
/// Far enough apart to cross any word of bits. The last has no seat.
const PLAYERS: [Seat; 6] = [Seat(0), Seat(1), Seat(64), Seat(65), Seat(129), Seat(SEATS)];
const TIMEOUT: u64 = 10;

/// Keeps every vote, and works out the truth and the state when asked.
#[derive(Default)]
struct Slot {
    deadline: u64,
    given: Option<u64>,
    electorate: usize,
    awaited: BTreeSet<Seat>,
    votes: BTreeMap<Seat, u64>,
    wrong: bool,
    /// `Some` once the slot has closed.
    verified: Option<bool>,
}

impl Slot {
    fn truth(&self) -> Option<u64> {
        let votes = || self.votes.values().copied();
        let wins = |vote: &u64| 2 * votes().filter(|other| other == vote).count() > self.electorate;
        self.given.or(votes().find(wins))
    }

    fn state(&self) -> HashState {
        match self.verified {
            _ if self.wrong => Desync,
            Some(true) => Match,
            Some(false) => Timeout,
            None if self.votes.is_empty() => Pending,
            None => Partial,
        }
    }

    fn is_complete(&self) -> bool {
        self.awaited.is_empty() && self.state() != Pending
    }
}

#[derive(Default)]
struct Model {
    keep: usize,
    expected: BTreeSet<Seat>,
    overdue: BTreeSet<Seat>,
    slots: BTreeMap<Tick, Slot>,
    findings: Vec<Finding>,
    verified: u64,
    unverified: u64,
}

impl Model {
    fn open(&mut self, tick: Tick, given: Option<u64>, now: u64) {
        if self.slots.range(tick..).any(|(&at, slot)| at > tick || slot.truth().is_some()) {
            return;
        }
        let (awaited, deadline) = (self.expected.clone(), now + TIMEOUT);
        let electorate = awaited.len();
        self.slots.insert(tick, Slot { deadline, given, electorate, awaited, ..Slot::default() });
        while self.slots.len() > self.keep && self.slots.values().next().unwrap().verified.is_some()
        {
            self.slots.pop_first();
        }
    }

    fn report(&mut self, seat: Seat, tick: Tick, checksum: u64) -> bool {
        let Some(slot) = self.slots.get_mut(&tick).filter(|_| seat.0 < SEATS) else {
            return false;
        };
        let was_known = slot.truth().is_some();
        let counts = slot.awaited.remove(&seat);
        if counts {
            slot.votes.insert(seat, checksum);
            if slot.verified.is_none() {
                self.overdue.remove(&seat);
            }
        }
        if let Some(expected) = slot.truth().filter(|_| counts || slot.given.is_some()) {
            let mut judged = BTreeMap::from([(seat, checksum)]);
            if !was_known {
                self.findings.push(Finding::Agreed { tick, checksum: expected });
                judged.clone_from(&slot.votes);
            }
            for (seat, actual) in judged.into_iter().filter(|vote| vote.1 != expected) {
                slot.wrong = true;
                self.findings.push(Finding::Diverged { seat, tick, expected, actual });
            }
        }
        if slot.is_complete() {
            self.close(tick);
        }
        true
    }

    fn excuse(&mut self, seat: Seat) {
        self.expected.remove(&seat);
        self.overdue.remove(&seat);
        for tick in self.ticks() {
            let slot = self.slots.get_mut(&tick).unwrap();
            if slot.awaited.remove(&seat) && slot.is_complete() {
                self.close(tick);
            }
        }
    }

    fn expire(&mut self, now: u64) {
        for tick in self.ticks() {
            let slot = &self.slots[&tick];
            if slot.verified.is_none() && slot.deadline <= now {
                let newly = slot.awaited.iter().filter(|&&seat| self.overdue.insert(seat));
                self.findings.extend(newly.map(|&seat| Finding::Overdue { seat, tick }));
                self.close(tick);
            }
        }
    }

    fn close(&mut self, tick: Tick) {
        let slot = self.slots.get_mut(&tick).unwrap();
        let opinions: BTreeSet<_> = slot.votes.values().collect();
        if opinions.len() > 1 && !slot.wrong {
            slot.wrong = true;
            let checksums = slot.votes.clone().into_iter().collect();
            self.findings.push(Finding::Undecided { tick, checksums });
        }
        if slot.verified.is_none() {
            let verified = slot.is_complete() && slot.truth().is_some();
            slot.verified = Some(verified);
            *if verified { &mut self.verified } else { &mut self.unverified } += 1;
        }
    }

    fn ticks(&self) -> Vec<Tick> {
        self.slots.keys().copied().collect()
    }
}

/// Ticks are counted from the newest that was opened.
#[derive(Clone, Debug)]
enum Call {
    Expect(Seat),
    Excuse(Seat),
    Open { ahead: i64, truth: Option<u64> },
    Report { seat: Seat, back: u64, checksum: u64 },
    Wait(u64),
}

fn calls() -> impl Strategy<Value = Vec<Call>> {
    let call = (0..32, 0..PLAYERS.len(), 0..8usize, 0..6usize).prop_map(|(kind, seat, at, sum)| {
        // Weighted, so that slots fill up and majorities form.
        let (seat, checksum) = (PLAYERS[seat], [7, 7, 7, 7, 8, 9][sum]);
        let ahead = [1, 1, 1, 1, 2, 3, 0, -1][at];
        match kind {
            0..2 => Call::Expect(seat),
            2 => Call::Excuse(seat),
            3..6 => Call::Open { ahead, truth: None },
            6..8 => Call::Open { ahead, truth: Some(7) },
            8..11 => Call::Wait(at as u64),
            _ => Call::Report { seat, back: [0, 0, 0, 0, 1, 1, 2, 4][at], checksum },
        }
    });
    vec(call, 0..250)
}

fn findings(hashes: &mut HashAgg) -> Vec<Finding> {
    // Bounded, so that an endless supply fails the test instead of filling memory.
    std::iter::from_fn(|| hashes.pop_finding()).take(1000).collect()
}

/// The findings of one call come in no promised order.
fn sorted(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_cached_key(|finding| format!("{finding:?}"));
    findings
}

/// With tick 1 open for every seat.
fn opened(seats: u16, truth: Option<u64>) -> HashAgg {
    let mut hashes = HashAgg::new(seats, 100, ms(TIMEOUT));
    (0..seats).for_each(|seat| hashes.expect(Seat(seat)));
    hashes.open(1, truth, ms(0));
    hashes
}

proptest! {
    #[test]
    fn follows_the_model(keep in 0..6usize, present in 0..=5usize, calls in calls()) {
        let mut hashes = HashAgg::new(SEATS, keep, ms(TIMEOUT));
        let mut model = Model { keep, ..Model::default() };
        let (mut newest, mut now): (Tick, u64) = (0, 0);
        for call in PLAYERS[..present].iter().map(|&seat| Call::Expect(seat)).chain(calls) {
            match call {
                Call::Expect(seat) => {
                    hashes.expect(seat);
                    model.expected.extend((seat.0 < SEATS).then_some(seat));
                }
                Call::Excuse(seat) => {
                    hashes.excuse(seat);
                    model.excuse(seat);
                }
                Call::Open { ahead, truth } => {
                    let tick = newest.saturating_add_signed(ahead);
                    newest = newest.max(tick);
                    hashes.open(tick, truth, ms(now));
                    model.open(tick, truth, now);
                }
                Call::Report { seat, back, checksum } => {
                    let tick = newest.saturating_sub(back);
                    let compared = model.report(seat, tick, checksum);
                    assert_eq!(hashes.report(seat, tick, checksum), compared);
                }
                Call::Wait(time) => {
                    now += time;
                    hashes.expire(ms(now));
                    model.expire(now);
                }
            }
            assert_eq!(sorted(findings(&mut hashes)), sorted(std::mem::take(&mut model.findings)));
            assert_eq!(hashes.verified(), model.verified);
            assert_eq!(hashes.unverified(), model.unverified);
            for tick in newest.saturating_sub(12)..=newest + 1 {
                let slot = model.slots.get(&tick);
                assert_eq!(hashes.state(tick), slot.map(Slot::state), "tick {tick}");
                assert_eq!(hashes.truth(tick), slot.and_then(Slot::truth), "tick {tick}");
            }
        }
    }

    /// `None` is a player who never reports.
    #[test]
    fn only_a_majority_of_those_expected_settles_a_tick(
        reports in vec(proptest::option::weighted(0.8, 0..2u64), 1..9),
    ) {
        let mut hashes = opened(reports.len() as u16, None);
        for (seat, report) in (0..).map(Seat).zip(&reports) {
            report.inspect(|&checksum| assert!(hashes.report(seat, 1, checksum)));
        }
        hashes.expire(ms(TIMEOUT));

        let count = |report| reports.iter().filter(|&&other| other == report).count();
        let majority = (0..2).find(|&checksum| count(Some(checksum)) * 2 > reports.len());
        let state = match (count(Some(0)), count(Some(1)), count(None)) {
            (1.., 1.., _) => Desync,
            (_, _, 0) => Match,
            _ => Timeout,
        };
        assert_eq!((hashes.truth(1), hashes.state(1)), (majority, Some(state)));
        let mut found = findings(&mut hashes);
        found.retain(|finding| matches!(finding, Finding::Diverged { .. }));
        assert_eq!(found.len(), majority.map_or(0, |checksum| count(Some(1 - checksum))));
    }
}

#[test]
fn a_tick_goes_from_pending_through_partial_to_match() {
    let mut hashes = opened(2, Some(7));
    assert_eq!(hashes.state(1), Some(Pending));
    hashes.report(Seat(1), 1, 7);
    assert_eq!(hashes.state(1), Some(Partial));
    hashes.report(Seat(0), 1, 7);
    assert_eq!((hashes.state(1), hashes.verified()), (Some(Match), 1));
    assert_eq!(findings(&mut hashes), []);
}

#[test]
fn a_true_checksum_judges_each_report_on_arrival_whatever_the_majority() {
    let mut hashes = opened(3, Some(7));
    for seat in (0..3).map(Seat) {
        hashes.report(seat, 1, 8);
        let finding = Finding::Diverged { seat, tick: 1, expected: 7, actual: 8 };
        assert_eq!((hashes.state(1), findings(&mut hashes)), (Some(Desync), vec![finding]));
    }
}

#[test]
fn a_missing_report_times_out_and_is_still_judged_when_it_comes() {
    let mut hashes = opened(2, Some(7));
    hashes.report(Seat(0), 1, 7);
    hashes.expire(ms(TIMEOUT - 1));
    assert_eq!(hashes.state(1), Some(Partial));
    hashes.expire(ms(TIMEOUT));
    assert_eq!((hashes.state(1), hashes.unverified()), (Some(Timeout), 1));
    assert_eq!(findings(&mut hashes), [Finding::Overdue { seat: Seat(1), tick: 1 }]);
    hashes.report(Seat(1), 1, 8);
    assert_eq!(hashes.state(1), Some(Desync));
}

#[test]
fn an_absent_player_does_not_blind_the_check() {
    let mut hashes = opened(3, None);
    hashes.report(Seat(0), 1, 7);
    hashes.report(Seat(1), 1, 7);
    hashes.excuse(Seat(2));
    assert_eq!(hashes.state(1), Some(Match));
}
