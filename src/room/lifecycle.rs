//! How far the match has come, and which rooms hosted it before this one.

use alloc::boxed::Box;
use alloc::vec::Vec;

use super::barrier::Barrier;
use crate::format::checkpoint::Checkpoint;
use crate::format::control::{Held, Timeline};
use crate::ids::{Seat, Tick};
use crate::lobby::Stage;
use crate::reason::Reason;
use crate::time::{Awake, Nanos};

/// A client from further back than this many restores gets a snapshot.
const MAX_FORKS: usize = 64;

/// How far a match has come. Phases compare in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serialize", derive(serde::Serialize))]
#[non_exhaustive]
pub enum Phase {
    /// Players are joining, and the clock has not started.
    Lobby,
    /// The match is on, paused, or [waiting for worlds](crate::RoomConfigBuilder::wait_for_worlds).
    Running,
    /// The match is ending. It takes no new commands, and ticks until those accepted have run.
    Draining,
    /// The last frame is sealed. The room waits, for a bounded time, for the last checksums, and plays
    /// the rest of the match to its delayed spectators.
    Closing,
    /// The room only closes the connections that it still has.
    Finished,
}

#[derive(Debug)]
pub(super) struct Lifecycle {
    phase: Phase,
    /// A match that ends early stays at the stage that it had come to.
    stage: Stage,
    /// While the first tick waits for the worlds.
    barrier: Option<Box<Barrier>>,
    /// When a lobby names those who are missing, or a loading or closing room stops waiting.
    deadline: Option<Awake>,
    /// Why the match is ending, once it is.
    end_reason: Reason,
    /// What clients are told when the room is done with them. It is seldom `end_reason`, since why the
    /// last player went is no concern of theirs.
    farewell: Reason,
    /// The players are done with the match, though spectators may not be.
    players_released: bool,
    /// Until then a spectator who dropped may be back for the rest of the match.
    spectators_until: Awake,
    /// Since when no player has been connected.
    empty_since: Option<Awake>,
}

impl Lifecycle {
    pub(super) fn new(lobby_deadline: Awake) -> Self {
        Self {
            phase: Phase::Lobby,
            stage: Stage::Open,
            barrier: None,
            deadline: Some(lobby_deadline),
            end_reason: Reason::Ended,
            farewell: Reason::Ended,
            players_released: false,
            spectators_until: Awake::default(),
            empty_since: None,
        }
    }

    #[inline]
    pub(super) fn phase(&self) -> Phase {
        self.phase
    }

    #[inline]
    pub(super) fn stage(&self) -> Stage {
        self.stage
    }

    pub(super) fn barrier_mut(&mut self) -> Option<&mut Barrier> {
        self.barrier.as_deref_mut()
    }

    #[inline]
    pub(super) fn is_loading(&self) -> bool {
        self.barrier.is_some()
    }

    /// Whether the first tick waits for this seat's world.
    pub(super) fn awaits_world(&self, seat: Seat) -> bool {
        self.barrier.as_ref().is_some_and(|it| it.awaited().binary_search(&seat).is_ok())
    }

    pub(super) fn has_started(&self) -> bool {
        self.phase != Phase::Lobby
    }

    /// Whether ticks have begun. Until then the match may end with none, so no command is sure to run.
    pub(super) fn is_under_way(&self) -> bool {
        self.has_started() && !self.is_loading()
    }

    #[inline]
    pub(super) fn is_ending(&self) -> bool {
        self.phase > Phase::Running
    }

    /// Whether the phase's time has run out. It says so once.
    pub(super) fn take_overdue(&mut self, now: Awake) -> bool {
        self.deadline.take_if(|&mut at| now >= at).is_some()
    }

    pub(super) fn set_deadline(&mut self, deadline: Awake) {
        self.deadline = Some(deadline);
    }

    /// Returns for how long no player has been connected, if none is.
    pub(super) fn note_players(&mut self, any: bool, now: Awake) -> Option<Nanos> {
        self.empty_since = (!any).then(|| self.empty_since.unwrap_or(now));
        self.empty_since.map(|since| now - since)
    }

    pub(super) fn expect_spectators_until(&mut self, time: Awake) {
        self.spectators_until = time;
    }

    pub(super) fn expects_spectators(&self, now: Awake) -> bool {
        now < self.spectators_until
    }

    pub(super) fn players_released(&self) -> bool {
        self.players_released
    }

    /// Returns false if they have been released already.
    pub(super) fn release_players(&mut self) -> bool {
        !core::mem::replace(&mut self.players_released, true)
    }

    /// Runs, but with no tick until the worlds are built or the `deadline` has come.
    pub(super) fn become_loading(&mut self, deadline: Awake) {
        (self.phase, self.stage, self.deadline) = (Phase::Running, Stage::Loading, Some(deadline));
        self.barrier = Some(Box::default());
    }

    pub(super) fn become_running(&mut self) {
        (self.phase, self.stage, self.deadline, self.barrier) =
            (Phase::Running, Stage::Playing, None, None);
    }

    pub(super) fn become_draining(&mut self, reason: Reason) {
        (self.phase, self.end_reason) = (Phase::Draining, reason);
    }

    /// Returns why the match ends.
    pub(super) fn become_closing(&mut self) -> Reason {
        self.phase = Phase::Closing;
        self.end_reason.clone()
    }

    pub(super) fn become_finished(&mut self, farewell: Reason) {
        (self.phase, self.farewell, self.barrier) = (Phase::Finished, farewell, None);
    }

    pub(super) fn farewell(&self) -> Reason {
        self.farewell.clone()
    }
}

/// Each room that hosts a match has an epoch. A restore may undo ticks, so a tick alone does not
/// say whether a client's world belongs to this room's past.
#[derive(Debug)]
pub(super) struct Epochs {
    timeline: Timeline,
    /// Earlier epochs, each with the last tick that it shares with this one.
    forks: Vec<(u64, Tick)>,
}

impl Epochs {
    pub(super) fn new(match_id: u64) -> Self {
        Self { timeline: Timeline { match_id, epoch: 0 }, forks: Vec::new() }
    }

    /// Branches off from a checkpoint. `None` if the match has had that epoch.
    pub(super) fn restore(saved: &Checkpoint<'_>, epoch: u64) -> Option<Self> {
        Self { timeline: saved.timeline, forks: saved.forks.clone() }.fork(epoch, saved.tick)
    }

    fn fork(mut self, epoch: u64, tick: Tick) -> Option<Self> {
        self.forks.push((self.timeline.epoch, tick));
        if epoch == 0 || self.forks.iter().any(|fork| fork.0 == epoch) {
            return None;
        }
        self.forks.drain(..self.forks.len().saturating_sub(MAX_FORKS));
        self.timeline.epoch = epoch;
        Some(self)
    }

    pub(super) fn timeline(&self) -> Timeline {
        self.timeline
    }

    pub(super) fn forks(&self) -> &[(u64, Tick)] {
        &self.forks
    }

    /// The tick of a client's world, if this room's frames may go on top of it.
    pub(super) fn executed(&self, world: Held) -> Option<Tick> {
        let Held::At { timeline, tick } = world else {
            return None;
        };
        let shared = |&(epoch, last): &(u64, Tick)| epoch == timeline.epoch && tick <= last;
        let ours = timeline.match_id == self.timeline.match_id
            && (timeline.epoch == self.timeline.epoch || self.forks.iter().any(shared));
        ours.then_some(tick)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::testing::at;

    #[test]
    fn a_phase_is_overdue_once() {
        let mut lifecycle = Lifecycle::new(at(100));
        assert!(!lifecycle.take_overdue(at(99)));
        assert!(lifecycle.take_overdue(at(100)));
        assert!(!lifecycle.take_overdue(at(101)));
    }

    #[test]
    fn clients_are_not_told_why_the_last_player_went() {
        let mut lifecycle = Lifecycle::new(at(0));
        lifecycle.become_running();
        lifecycle.become_draining(Reason::Desynced);
        assert_eq!(lifecycle.become_closing(), Reason::Desynced);
        assert_eq!(lifecycle.farewell(), Reason::Ended);
    }

    #[test]
    fn a_world_that_ran_past_a_fork_is_not_ours() {
        let epochs = Epochs::new(7).fork(5, 100).unwrap();
        let world =
            |match_id, epoch, tick| Held::At { timeline: Timeline { match_id, epoch }, tick };
        assert_eq!(epochs.executed(world(7, 0, 100)), Some(100));
        assert_eq!(epochs.executed(world(7, 0, 101)), None);
        assert_eq!(epochs.executed(world(7, 5, 101)), Some(101));
        assert_eq!(epochs.executed(world(8, 5, 1)), None);
        assert!(epochs.fork(5, 200).is_none());
    }
}
