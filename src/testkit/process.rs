//! The single thread that runs one end of a match: when it is busy, and what waits for it.

use alloc::collections::VecDeque;
use core::time::Duration;

use super::Machine;
use super::network::Packet;
use crate::runner::Runner;
use crate::{Client, Simulation};

/// A poll runs whole at the instant it begins, so that no call of the test's falls inside it. Its
/// duties, of type `D`, are then held until the times at which a real loop would have had them.
pub(super) struct Process<D> {
    machine: Machine,
    busy_until: Duration,
    longest_poll: Duration,
    /// What arrived while it was busy, with the connection.
    unread: VecDeque<(usize, Packet)>,
    duties: VecDeque<(Duration, D)>,
}

impl<D> Process<D> {
    pub(super) fn new() -> Self {
        Self {
            machine: Machine::default(),
            busy_until: Duration::ZERO,
            longest_poll: Duration::ZERO,
            unread: VecDeque::new(),
            duties: VecDeque::new(),
        }
    }

    /// A new process on the same machine. All that this one had yet to read or do is lost.
    pub(super) fn successor(&self) -> Self {
        Self { machine: self.machine, longest_poll: self.longest_poll, ..Self::new() }
    }

    pub(super) fn set_machine(&mut self, machine: Machine) {
        (self.machine, self.longest_poll) = (machine, Duration::ZERO);
    }

    /// The time that the world's calls since the last look have taken.
    pub(super) fn time_for(&self, runner: Option<&mut Runner<impl Simulation>>) -> Duration {
        runner.map_or(Duration::ZERO, |runner| self.machine.time_for(runner.calls()))
    }

    /// Adds the world's calls since the last look to the work in hand.
    pub(super) fn charge(&mut self, runner: Option<&mut Runner<impl Simulation>>, now: Duration) {
        self.busy_until = self.free_at(now) + self.time_for(runner);
    }

    /// As [`Self::charge`], for both of a client's worlds.
    pub(super) fn charge_client(&mut self, client: &mut Client<impl Simulation>, now: Duration) {
        self.charge(Some(client.runner_mut()), now);
        self.charge(client.predicted_runner_mut(), now);
    }

    /// The first time from `now` on at which the work in hand is done.
    pub(super) fn free_at(&self, now: Duration) -> Duration {
        self.busy_until.max(now)
    }

    pub(super) fn is_busy(&self, now: Duration) -> bool {
        self.busy_until > now
    }

    /// When it next acts, if it wants to be polled at `wake`.
    pub(super) fn due(&self, wake: Duration) -> Duration {
        self.duties.front().map_or(self.free_at(wake), |duty| duty.0)
    }

    /// Whether a message that arrives now has to wait its turn.
    pub(super) fn is_behind(&self, now: Duration) -> bool {
        self.is_busy(now) || !self.unread.is_empty() || !self.duties.is_empty()
    }

    pub(super) fn push_unread(&mut self, conn: usize, packet: Packet) {
        self.unread.push_back((conn, packet));
    }

    /// The oldest unread message, if the process is free by `time`.
    pub(super) fn pop_unread(&mut self, time: Duration) -> Option<(usize, Packet)> {
        if self.is_busy(time) { None } else { self.unread.pop_front() }
    }

    /// Holds a duty until the work in hand is done.
    pub(super) fn push_duty(&mut self, duty: D) {
        self.duties.push_back((self.busy_until, duty));
    }

    /// The oldest duty and its time, if that has come by `time`.
    pub(super) fn pop_duty(&mut self, time: Duration) -> Option<(Duration, D)> {
        self.duties.front().filter(|duty| duty.0 <= time)?;
        self.duties.pop_front()
    }

    pub(super) fn end_poll(&mut self, began: Duration) {
        self.longest_poll = self.longest_poll.max(self.free_at(began) - began);
    }

    pub(super) fn longest_poll(&self) -> Duration {
        self.longest_poll
    }
}
