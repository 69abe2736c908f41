//! Compares the checksums that players report.

use alloc::collections::VecDeque;
use alloc::vec;
use alloc::vec::Vec;
use core::time::Duration;

use crate::ids::{Seat, Tick};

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
    expected: Vec<u64>,
    overdue: Vec<u64>,
    /// How many are expected.
    electorate: u16,
    /// Who has yet to report: one set of bits for each slot, end to end.
    awaited: VecDeque<u64>,
    findings: VecDeque<Finding>,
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

#[derive(Clone, Debug)]
struct Slot {
    tick: Tick,
    deadline: u64,
    truth: Option<u64>,
    /// The truth was given, so it judges even those who were not expected.
    given: bool,
    /// Reports that wait for a majority, or that differ from the truth that was given.
    votes: Vec<(Seat, u64)>,
    electorate: u16,
    missing: u16,
    /// Some report is the same as the truth.
    confirmed: bool,
    state: HashState,
    closed: bool,
}

fn nanos(time: Duration) -> u64 {
    u64::try_from(time.as_nanos()).unwrap_or(u64::MAX)
}

#[inline]
fn bit(seat: Seat) -> (usize, u64) {
    (seat.index() / 64, 1 << (seat.0 % 64))
}

impl HashAgg {
    /// Keeps the last `keep` slots, and any older ones that are still open. A slot waits `timeout`
    /// for its reports.
    #[must_use]
    pub fn new(seats: u16, keep: usize, timeout: Duration) -> Self {
        let no_seats = vec![0; usize::from(seats).div_ceil(64)];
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
            findings: VecDeque::new(),
            verified: 0,
            unverified: 0,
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
                if self.slots[index].stop_awaiting(bits, mask) {
                    self.close_if_complete(index);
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
            if last.tick > tick || last.truth.is_some() {
                return;
            }
            self.slots.pop_back();
            self.awaited.truncate(self.slots.len() * words);
            self.first_open = self.first_open.min(self.slots.len());
        }
        let mut votes = Vec::new();
        while self.slots.len() >= self.keep
            && self.slots.front().is_some_and(|slot| slot.closed && !self.waits_for(slot))
            && let Some(old) = self.slots.pop_front()
        {
            (0..words).for_each(|_| _ = self.awaited.pop_front());
            self.first_open = self.first_open.saturating_sub(1);
            votes = old.votes;
            votes.clear();
        }
        if self.slots.capacity() == 0 {
            // Doubling would overshoot, and this is much of a room's memory.
            self.slots.reserve_exact(self.keep.min(1024));
        }
        self.expected.iter().for_each(|&word| self.awaited.push_back(word));
        let electorate = self.electorate;
        self.slots.push_back(Slot {
            tick,
            deadline: now.saturating_add(self.timeout),
            truth,
            given: truth.is_some(),
            votes,
            electorate,
            missing: electorate,
            confirmed: false,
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
        match slot.truth {
            Some(truth) if truth == checksum => slot.confirmed = true,
            Some(truth) if awaited || slot.given => {
                if awaited {
                    slot.votes.push((seat, checksum));
                }
                slot.blame(seat, truth, checksum, &mut self.findings);
            }
            None if awaited => slot.vote(seat, checksum, &mut self.findings),
            _ => {}
        }
        if slot.missing == 0 {
            self.close_if_complete(index);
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
                self.note_overdue(self.first_open);
                self.close(self.first_open);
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
        self.slots[self.find(tick)?].truth
    }

    /// How many ticks closed with a verdict on everyone expected.
    #[must_use]
    pub fn verified(&self) -> u64 {
        self.verified
    }

    /// How many ticks closed without.
    #[must_use]
    pub fn unverified(&self) -> u64 {
        self.unverified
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
        let Some(slot) = slot.filter(|slot| slot.given && !slot.confirmed) else {
            return Some(Support::Confirmed);
        };
        let mut votes = Vec::from_iter(
            (slot.closed && !slot.is_disputed()).then_some(&slot.votes)?.iter().map(|vote| vote.1),
        );
        votes.sort_unstable();
        let most = votes.chunk_by(|a, b| a == b).map(<[u64]>::len).max().unwrap_or(0);
        let is_outvoted = most >= 2 && 2 * most > slot.electorate.into();
        Some(if is_outvoted { Support::Outvoted } else { Support::Unconfirmed })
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

    fn note_overdue(&mut self, index: usize) {
        let tick = self.slots[index].tick;
        for seat in (0..self.seats).map(Seat) {
            let (word, mask) = bit(seat);
            let awaited = self.awaited[index * self.expected.len() + word];
            if awaited & !self.overdue[word] & mask != 0 {
                self.overdue[word] |= mask;
                self.findings.push_back(Finding::Overdue { seat, tick });
            }
        }
    }

    #[inline]
    fn close_if_complete(&mut self, index: usize) {
        let slot = &self.slots[index];
        if slot.missing == 0 && slot.state != HashState::Pending {
            self.close(index);
        }
    }

    /// May come twice: late votes can still show a split.
    #[inline]
    fn close(&mut self, index: usize) {
        let slot = &mut self.slots[index];
        if slot.truth.is_none() {
            slot.note_split(&mut self.findings);
        }
        if core::mem::replace(&mut slot.closed, true) {
            return;
        }
        let judged = slot.missing == 0 && slot.truth.is_some() && slot.state != HashState::Pending;
        self.verified += u64::from(judged);
        self.unverified += u64::from(!judged);
        slot.state = match slot.state {
            HashState::Desync => HashState::Desync,
            _ if judged => HashState::Match,
            _ => HashState::Timeout,
        };
    }
}

impl Slot {
    #[inline]
    fn awaits_votes(&self) -> bool {
        self.truth.is_none() && self.missing > 0
    }

    /// Clears a seat's bit, and returns whether it was set.
    #[inline]
    fn stop_awaiting(&mut self, bits: &mut u64, mask: u64) -> bool {
        // Rust 1.95 miscompiles a comparison that is both cast and branched on (rust-lang/rust#158206).
        if *bits & mask == 0 {
            return false;
        }
        *bits &= !mask;
        self.missing -= 1;
        true
    }

    #[cold]
    fn blame(&mut self, seat: Seat, expected: u64, actual: u64, out: &mut VecDeque<Finding>) {
        self.state = HashState::Desync;
        out.push_back(Finding::Diverged { seat, tick: self.tick, expected, actual });
    }

    /// Whether a truth that was given has only been contradicted so far, and may yet be confirmed.
    #[inline]
    fn is_disputed(&self) -> bool {
        self.missing > 0 && self.given && !self.confirmed && !self.votes.is_empty()
    }

    fn vote(&mut self, seat: Seat, checksum: u64, out: &mut VecDeque<Finding>) {
        self.votes.push((seat, checksum));
        let half = usize::from(self.electorate / 2);
        let agreeing = self.votes.iter().filter(|vote| vote.1 == checksum);
        if self.votes.len() <= half || agreeing.count() <= half {
            return;
        }
        self.truth = Some(checksum);
        out.push_back(Finding::Agreed { tick: self.tick, checksum });
        while let Some((seat, vote)) = self.votes.pop() {
            if vote != checksum {
                self.blame(seat, checksum, vote, out);
            }
        }
    }

    fn note_split(&mut self, out: &mut VecDeque<Finding>) {
        let differ = self.votes.windows(2).any(|pair| pair[0].1 != pair[1].1);
        if differ && self.state != HashState::Desync {
            self.state = HashState::Desync;
            let mut checksums = self.votes.clone();
            checksums.sort_unstable();
            out.push_back(Finding::Undecided { tick: self.tick, checksums });
        }
    }
}
