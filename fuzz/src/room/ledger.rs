//! What one seat has sent, and so what the frames may say of it.

use std::collections::VecDeque;

use lockstep_room::{SeatChange, Tick};

use super::options::BYTES_PER_TICK;
use crate::toy::MAX_COMMAND;
use crate::wire::COMMAND_OVERHEAD;

#[derive(Default)]
pub struct Ledger {
    /// A bit for each number that was sent as a command that the room may take.
    may_run: u128,
    /// A bit for each that was sent as one that it may refuse.
    may_skip: u128,
    /// The number after the last that ran.
    next: u8,
    /// The numbering has started afresh, or frames went unseen.
    lost_count: bool,
    /// As frames have told it; `None` if some went unseen.
    seated: Option<bool>,
    /// Frames may be seen long after they were sealed, so what the host did is dated in ticks.
    kicked_after: Option<Tick>,
    restored_after: Tick,
    /// The bytes that have run ahead of the budget, as of `debt_tick`.
    debt: usize,
    debt_tick: Tick,
    /// The first and last tick at which each of an honest player's commands may run.
    promised: VecDeque<(Tick, Tick)>,
}

impl Ledger {
    pub fn new() -> Self {
        Self { seated: Some(false), ..Self::default() }
    }

    pub fn note_sent(&mut self, number: u8, may_run: bool, may_skip: bool) {
        self.may_run |= u128::from(may_run) << number;
        self.may_skip |= u128::from(may_skip) << number;
    }

    /// A small command runs at its aim or at once, but may wait for the one before it.
    pub fn promise(&mut self, aim: Tick, sealed: Tick) {
        let after = self.promised.back().map_or(sealed, |last| last.1.max(sealed));
        self.promised.push_back((aim, aim.max(after + 1)));
    }

    pub fn promises(&self) -> usize {
        self.promised.len()
    }

    pub fn drop_promises(&mut self) {
        self.promised.clear();
    }

    pub fn check_nothing_overdue(&self, tick: Tick) {
        let overdue = self.promised.front().is_some_and(|promise| promise.1 <= tick);
        assert!(!overdue, "the honest player's command is late or lost");
    }

    pub fn note_kick(&mut self, sealed: Tick) {
        self.kicked_after = Some(sealed);
    }

    /// A new room gives everyone a full budget.
    pub fn note_restore(&mut self, sealed: Tick) {
        self.restored_after = sealed;
    }

    pub fn note_unseen_frames(&mut self) {
        (self.lost_count, self.seated, self.kicked_after) = (true, None, None);
        self.drop_promises();
    }

    pub fn check_change(&mut self, tick: Tick, change: SeatChange) {
        let joins = change == SeatChange::Joined;
        assert!(self.seated != Some(joins), "{change:?} comes out of turn");
        self.seated = Some(change != SeatChange::Left);
        if change == SeatChange::Left {
            (self.lost_count, self.debt) = (true, 0);
        }
        self.kicked_after.take_if(|kicked| joins && tick > *kicked);
    }

    /// The checks that hold for any bytes. Once the match is ending, aims and budgets lapse.
    pub fn check_any_command(&mut self, tick: Tick, len: usize, ending: bool) {
        assert!(self.seated != Some(false), "a command from an empty seat");
        let is_kicked = self.kicked_after.is_some_and(|kicked| tick > kicked);
        assert!(!is_kicked, "a command from a player who was kicked");
        assert!(len <= MAX_COMMAND, "a command over the size limit");
        if self.debt_tick <= self.restored_after && self.debt_tick < tick {
            self.debt = 0;
        }
        let paid = (tick - std::mem::replace(&mut self.debt_tick, tick)) as usize * BYTES_PER_TICK;
        self.debt = self.debt.saturating_sub(paid) + len + COMMAND_OVERHEAD;
        let most = BYTES_PER_TICK + MAX_COMMAND + COMMAND_OVERHEAD;
        assert!(ending || self.debt <= most, "commands over the budget");
        if let Some((aim, _)) = self.promised.pop_front() {
            assert!(ending || tick >= aim, "a command runs before its tick");
        }
    }

    pub fn check_number(&mut self, number: u8) {
        assert!(self.may_run >> number & 1 == 1, "command {number} should not have been taken");
        if !std::mem::take(&mut self.lost_count) {
            assert!(number >= self.next, "command {number} runs twice, or out of order");
            let lost = (self.next..number).find(|skipped| self.may_skip >> skipped & 1 == 0);
            assert_eq!(lost, None, "a command is lost");
        }
        self.next = number + 1;
    }
}
