//! Compares the checksums that players report.

use alloc::collections::VecDeque;
use alloc::vec;
use alloc::vec::Vec;
use core::time::Duration;

use super::ballots::{Ballots, Vote};
use crate::ids::{Seat, Tick};
use crate::prefetch::prefetch;

/// Where the check of one tick stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum HashState {
    /// None of those expected has reported.
    Pending,
    /// Some have, and none is known to be wrong.
    Partial,
    /// All have, and they agree.
    Match,
    /// Some report is wrong.
    Desync,
    /// The tick is unverified: reports were missing when time ran out, or too few for a majority.
    Timeout,
}

/// Something that a [`HashAgg`] has learned.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Finding {
    /// A player's checksum is wrong. It comes once for each wrong report.
    Diverged {
        /// Whose.
        seat: Seat,
        /// Of which tick.
        tick: Tick,
        /// The true checksum.
        expected: u64,
        /// The player's.
        actual: u64,
    },
    /// A majority settled a tick that had no true checksum.
    Agreed {
        /// The tick.
        tick: Tick,
        /// What they agree on.
        checksum: u64,
    },
    /// The players disagree, and no checksum has a majority.
    Undecided {
        /// The tick.
        tick: Tick,
        /// What each reported, by seat.
        checksums: Vec<(Seat, u64)>,
    },
    /// A player's report did not come in time. It comes again only after one has.
    Overdue {
        /// Whose.
        seat: Seat,
        /// Of which tick.
        tick: Tick,
    },
}

/// Judges each checked tick: against a true checksum if there is one, and otherwise by the strict
/// majority of the players who were expected when its slot opened.
///
/// ```
/// use lockstep_room::Seat;
/// use lockstep_room::parts::{Finding, HashAgg, HashState};
/// use std::time::Duration;
///
/// let mut hashes = HashAgg::new(2, 100, Duration::from_secs(2));
/// hashes.expect(Seat(0));
/// hashes.expect(Seat(1));
/// hashes.open(1, Some(0xAA), Duration::ZERO);
///
/// hashes.report(Seat(0), 1, 0xAA);
/// assert_eq!(hashes.state(1), Some(HashState::Partial));
/// hashes.report(Seat(1), 1, 0xBB);
/// assert_eq!(hashes.state(1), Some(HashState::Desync));
/// assert!(matches!(hashes.pop_finding(), Some(Finding::Diverged { seat: Seat(1), .. })));
/// ```
#[derive(Clone, Debug)]
pub struct HashAgg {
    seats: u16,
    keep: usize,
    /// While late votes could still settle a slot, up to this many are kept.
    keep_undecided: usize,
    /// From this tick on, any number are.
    keep_undecided_from: Tick,
    /// In nanoseconds, as are all times here.
    timeout: u64,
    slots: VecDeque<Slot>,
    /// The tick of the first of them.
    oldest: Tick,
    /// Slots before this one are all closed.
    first_open: usize,
    /// A bit for each seat, as are the two below.
    expected: Vec<u8>,
    overdue: Vec<u8>,
    /// How many are expected.
    electorate: u16,
    /// Who has yet to report: one set of bits for each slot, end to end.
    awaited: VecDeque<u8>,
    /// Reports that wait for a majority, or that differ from the truth that was given.
    ballots: Ballots,
    findings: VecDeque<Finding>,
    closed: Closed,
}

/// How many ticks have closed with a verdict on everyone expected, and how many without.
#[derive(Clone, Debug, Default)]
struct Closed {
    verified: u64,
    unverified: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Support {
    /// A player has the same checksum, or the slot is gone.
    Confirmed,
    Unconfirmed,
    /// No player has the same, and a majority of two or more agree on another.
    Outvoted,
}

/// Where a slot's true checksum came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Basis {
    /// It has none yet.
    Unknown,
    Majority,
    /// It was given, so it judges even those who were not expected.
    Given,
    /// It was given, and some report is the same.
    Confirmed,
}

/// A room keeps a hundred of these, so they are small.
#[derive(Clone, Copy, Debug)]
struct Slot {
    tick: Tick,
    deadline: u64,
    truth: u64,
    basis: Basis,
    electorate: u16,
    missing: u16,
    /// Whether the ballots have any of this tick.
    has_votes: bool,
    state: HashState,
    closed: bool,
}

fn nanos(time: Duration) -> u64 {
    u64::try_from(time.as_nanos()).unwrap_or(u64::MAX)
}

#[inline]
fn bit(seat: Seat) -> (usize, u8) {
    (seat.index() / 8, 1 << (seat.0 % 8))
}

impl HashAgg {
    /// Keeps the last `keep` slots, and any older ones that are still open. A slot waits `timeout`
    /// for its reports.
    #[must_use]
    pub fn new(seats: u16, keep: usize, timeout: Duration) -> Self {
        let no_seats = vec![0; usize::from(seats).div_ceil(8)];
        Self {
            seats,
            keep,
            keep_undecided: 0,
            keep_undecided_from: Tick::MAX,
            timeout: nanos(timeout),
            slots: VecDeque::new(),
            oldest: 0,
            first_open: 0,
            expected: no_seats.clone(),
            overdue: no_seats,
            electorate: 0,
            awaited: VecDeque::new(),
            ballots: Ballots::default(),
            findings: VecDeque::new(),
            closed: Closed::default(),
        }
    }

    /// Expects this seat's report in every slot that opens from now on.
    pub fn expect(&mut self, seat: Seat) {
        if seat.0 < self.seats {
            let (word, mask) = bit(seat);
            self.expected[word] |= mask;
            self.count_electorate();
        }
    }

    /// Stops waiting for a seat that can't report. Open slots still need the same majority.
    pub fn excuse(&mut self, seat: Seat) {
        if seat.0 < self.seats {
            let (word, mask) = bit(seat);
            self.expected[word] &= !mask;
            self.count_electorate();
            self.overdue[word] &= !mask;
            for index in 0..self.slots.len() {
                let bits = &mut self.awaited[index * self.expected.len() + word];
                let slot = &mut self.slots[index];
                if slot.stop_awaiting(bits, mask) && slot.is_complete() {
                    slot.close(&self.ballots, &mut self.findings, &mut self.closed);
                }
            }
        }
    }

    /// Opens the slot of a tick later than any before; an earlier tick is ignored. The newest
    /// tick opens afresh, for those expected now, if it has no true checksum yet.
    pub fn open(&mut self, tick: Tick, truth: Option<u64>, now: Duration) {
        self.open_at(tick, truth, nanos(now));
    }

    #[inline]
    pub(crate) fn open_at(&mut self, tick: Tick, truth: Option<u64>, now: u64) {
        let words = self.expected.len();
        if let Some(last) = self.slots.back().filter(|last| last.tick >= tick) {
            if last.tick > tick || last.truth().is_some() {
                return;
            }
            self.ballots.remove(tick);
            self.slots.pop_back();
            self.awaited.truncate(self.slots.len() * words);
            self.first_open = self.first_open.min(self.slots.len());
        }
        while self.slots.len() >= self.keep
            && self.slots.front().is_some_and(|slot| slot.closed && !self.waits_for(slot))
            && let Some(old) = self.slots.pop_front()
        {
            (0..words).for_each(|_| _ = self.awaited.pop_front());
            self.first_open = self.first_open.saturating_sub(1);
            if old.has_votes {
                self.ballots.remove(old.tick);
            }
        }
        if self.slots.capacity() == 0 {
            // Doubling would overshoot, and this is much of a room's memory.
            self.slots.reserve_exact(self.keep.min(1024));
        }
        for &word in &self.expected {
            self.awaited.push_back(word);
        }
        let electorate = self.electorate;
        self.slots.push_back(Slot {
            tick,
            deadline: now.saturating_add(self.timeout),
            truth: truth.unwrap_or(0),
            basis: if truth.is_some() { Basis::Given } else { Basis::Unknown },
            electorate,
            missing: electorate,
            has_votes: false,
            state: HashState::Pending,
            closed: false,
        });
        self.oldest = self.slots[0].tick;
    }

    /// Takes a player's checksum, even after its time ran out. Returns false if the tick has no
    /// slot, so that nothing was compared.
    #[inline]
    pub fn report(&mut self, seat: Seat, tick: Tick, checksum: u64) -> bool {
        if seat.0 >= self.seats {
            return false;
        }
        let mut index = tick.wrapping_sub(self.oldest) as usize;
        let slot = match self.slots.get_mut(index) {
            Some(slot) if slot.tick == tick => slot,
            _ => {
                let Some(found) = self.search(tick) else { return false };
                index = found;
                &mut self.slots[index]
            }
        };
        let (word, mask) = bit(seat);
        let awaited =
            slot.stop_awaiting(&mut self.awaited[index * self.expected.len() + word], mask);
        if awaited && !slot.closed {
            self.overdue[word] &= !mask;
            if slot.state == HashState::Pending {
                slot.state = HashState::Partial;
            }
        }
        if matches!(slot.basis, Basis::Given | Basis::Confirmed) && slot.truth == checksum {
            slot.basis = Basis::Confirmed;
        } else {
            slot.weigh((seat, checksum), awaited, &mut self.ballots, &mut self.findings);
        }
        if slot.is_complete() {
            slot.close(&self.ballots, &mut self.findings, &mut self.closed);
        }
        true
    }

    /// Closes the slots whose time has run out.
    pub fn expire(&mut self, now: Duration) {
        self.expire_at(nanos(now));
    }

    #[inline]
    pub(crate) fn expire_at(&mut self, now: u64) {
        while let Some(slot) = self.slots.get(self.first_open) {
            if !slot.closed {
                if now < slot.deadline {
                    return;
                }
                self.time_out(self.first_open);
            }
            self.first_open += 1;
        }
    }

    /// The oldest finding. They pile up until they are taken.
    #[inline]
    pub fn pop_finding(&mut self) -> Option<Finding> {
        self.findings.pop_front()
    }

    /// The state of a tick, if it has a slot.
    #[must_use]
    pub fn state(&self, tick: Tick) -> Option<HashState> {
        self.find(tick).map(|index| self.slots[index].state)
    }

    /// The true checksum of a tick, given or agreed, if it has a slot.
    #[must_use]
    pub fn truth(&self, tick: Tick) -> Option<u64> {
        self.slots[self.find(tick)?].truth()
    }

    /// How many ticks closed with a verdict on everyone expected.
    #[must_use]
    pub fn verified(&self) -> u64 {
        self.closed.verified
    }

    /// How many ticks closed without.
    #[must_use]
    pub fn unverified(&self) -> u64 {
        self.closed.unverified
    }

    /// How many votes make a majority at this tick.
    pub(crate) fn majority(&self, tick: Tick) -> usize {
        self.find(tick).map_or(0, |index| usize::from(self.slots[index].electorate / 2) + 1)
    }

    pub(crate) fn wait_for_late_votes(&mut self, slots: usize) {
        self.keep_undecided = slots;
    }

    /// Keeps the vote on this tick open for as long as votes are missing.
    pub(crate) fn keep_vote_open(&mut self, tick: Option<Tick>) {
        self.keep_undecided_from = tick.unwrap_or(Tick::MAX);
    }

    #[inline]
    fn waits_for(&self, slot: &Slot) -> bool {
        (slot.awaits_votes() || slot.is_disputed())
            && (self.slots.len() < self.keep_undecided || slot.tick >= self.keep_undecided_from)
    }

    /// Whether the tick has no true checksum yet, and votes are still to come.
    pub(crate) fn awaits_votes(&self, tick: Tick) -> bool {
        self.find(tick).is_some_and(|index| self.slots[index].awaits_votes())
    }

    /// Whether the seat's report of this tick is still to come.
    pub(crate) fn awaits(&self, seat: Seat, tick: Tick) -> bool {
        let (word, mask) = bit(seat);
        self.find(tick)
            .is_some_and(|index| self.awaited[index * self.expected.len() + word] & mask != 0)
    }

    /// How the players stand to a truth that was given; `None` while that may yet change.
    pub(crate) fn support(&self, tick: Tick) -> Option<Support> {
        let slot = self.find(tick).map(|index| &self.slots[index]);
        let Some(slot) = slot.filter(|slot| slot.basis == Basis::Given) else {
            return Some(Support::Confirmed);
        };
        if !slot.closed || slot.is_disputed() {
            return None;
        }
        let mut votes = Vec::from_iter(self.ballots.of(tick).iter().map(|vote| vote.1));
        votes.sort_unstable();
        let most = votes.chunk_by(|a, b| a == b).map(<[u64]>::len).max().unwrap_or(0);
        let is_outvoted = most >= 2 && 2 * most > slot.electorate.into();
        Some(if is_outvoted { Support::Outvoted } else { Support::Unconfirmed })
    }

    #[inline]
    pub(crate) fn prefetch(&self) {
        let slots = [self.slots.front(), self.slots.get(1), self.slots.back()];
        slots.into_iter().flatten().for_each(prefetch);
        self.awaited.back().into_iter().for_each(prefetch);
        prefetch(&self.expected[..]);
        prefetch(&self.overdue[..]);
    }

    /// Queues what the caller has found out by itself.
    pub(crate) fn push_finding(&mut self, finding: Finding) {
        self.findings.push_back(finding);
    }

    #[inline]
    fn find(&self, tick: Tick) -> Option<usize> {
        // Right at once when every tick is checked.
        let guess = tick.wrapping_sub(self.oldest) as usize;
        match self.slots.get(guess) {
            Some(slot) if slot.tick == tick => Some(guess),
            _ => self.search(tick),
        }
    }

    #[inline(never)]
    fn search(&self, tick: Tick) -> Option<usize> {
        self.slots.binary_search_by_key(&tick, |slot| slot.tick).ok()
    }

    fn count_electorate(&mut self) {
        self.electorate = self.expected.iter().map(|word| word.count_ones() as u16).sum();
    }

    #[cold]
    fn time_out(&mut self, index: usize) {
        let tick = self.slots[index].tick;
        for seat in (0..self.seats).map(Seat) {
            let (word, mask) = bit(seat);
            let awaited = self.awaited[index * self.expected.len() + word];
            if awaited & !self.overdue[word] & mask != 0 {
                self.overdue[word] |= mask;
                self.findings.push_back(Finding::Overdue { seat, tick });
            }
        }
        self.slots[index].close(&self.ballots, &mut self.findings, &mut self.closed);
    }
}

impl Slot {
    #[inline]
    fn truth(&self) -> Option<u64> {
        (self.basis != Basis::Unknown).then_some(self.truth)
    }

    #[inline]
    fn awaits_votes(&self) -> bool {
        self.basis == Basis::Unknown && self.missing > 0
    }

    /// Clears a seat's bit, and returns whether it was set.
    #[inline]
    fn stop_awaiting(&mut self, bits: &mut u8, mask: u8) -> bool {
        // Rust 1.95 miscompiles a comparison that is both cast and branched on (rust-lang/rust#158206).
        if *bits & mask == 0 {
            return false;
        }
        *bits &= !mask;
        self.missing -= 1;
        true
    }

    #[inline]
    fn is_complete(&self) -> bool {
        self.missing == 0 && self.state != HashState::Pending
    }

    /// May come twice: late votes can still show a split.
    #[inline]
    fn close(&mut self, ballots: &Ballots, out: &mut VecDeque<Finding>, closed: &mut Closed) {
        if self.basis == Basis::Unknown {
            self.note_split(ballots, out);
        }
        if core::mem::replace(&mut self.closed, true) {
            return;
        }
        let judged = self.is_complete() && self.basis != Basis::Unknown;
        *if judged { &mut closed.verified } else { &mut closed.unverified } += 1;
        self.state = match self.state {
            HashState::Desync => HashState::Desync,
            _ if judged => HashState::Match,
            _ => HashState::Timeout,
        };
    }

    /// Takes any report but one that confirms a truth that was given.
    fn weigh(
        &mut self,
        (seat, checksum): Vote,
        awaited: bool,
        ballots: &mut Ballots,
        out: &mut VecDeque<Finding>,
    ) {
        match self.basis {
            Basis::Unknown if awaited => self.vote(seat, checksum, ballots, out),
            Basis::Unknown => {}
            Basis::Majority if !awaited || self.truth == checksum => {}
            Basis::Majority | Basis::Given | Basis::Confirmed => {
                if awaited {
                    self.has_votes = true;
                    ballots.add(self.tick, (seat, checksum));
                }
                self.blame(seat, checksum, out);
            }
        }
    }

    #[cold]
    fn blame(&mut self, seat: Seat, actual: u64, out: &mut VecDeque<Finding>) {
        self.state = HashState::Desync;
        out.push_back(Finding::Diverged { seat, tick: self.tick, expected: self.truth, actual });
    }

    /// Whether a truth that was given has only been contradicted so far, and may yet be confirmed.
    #[inline]
    fn is_disputed(&self) -> bool {
        self.missing > 0 && self.basis == Basis::Given && self.has_votes
    }

    fn vote(
        &mut self,
        seat: Seat,
        checksum: u64,
        ballots: &mut Ballots,
        out: &mut VecDeque<Finding>,
    ) {
        let votes = ballots.add(self.tick, (seat, checksum));
        let half = usize::from(self.electorate / 2);
        let agreeing = votes.iter().filter(|vote| vote.1 == checksum);
        self.has_votes = votes.len() <= half || agreeing.count() <= half;
        if self.has_votes {
            return;
        }
        (self.truth, self.basis) = (checksum, Basis::Majority);
        out.push_back(Finding::Agreed { tick: self.tick, checksum });
        for &(seat, vote) in votes.iter().rev().filter(|vote| vote.1 != checksum) {
            self.blame(seat, vote, out);
        }
        ballots.remove(self.tick);
    }

    fn note_split(&mut self, ballots: &Ballots, out: &mut VecDeque<Finding>) {
        let votes = ballots.of(self.tick);
        if votes.windows(2).any(|pair| pair[0].1 != pair[1].1) && self.state != HashState::Desync {
            self.state = HashState::Desync;
            let mut checksums = votes.to_vec();
            checksums.sort_unstable();
            out.push_back(Finding::Undecided { tick: self.tick, checksums });
        }
    }
}
