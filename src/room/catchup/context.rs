//! The parts that catching up works through.

use crate::ids::{Seat, Tick};
use crate::room::authority::Authority;
use crate::room::config::RoomConfig;
use crate::room::event::Outbox;
use crate::room::pacer::Pacer;
use crate::room::peers::Peers;
use crate::room::referee::Referee;
use crate::room::roster::Roster;
use crate::room::sequencer::Sequencer;
use crate::room::timers::Timers;
use crate::simulation::Simulation;
use crate::time::Awake;

/// Lent by the room for one step.
pub(in crate::room) struct Context<'a, S: Simulation> {
    pub(in crate::room) now: Awake,
    pub(in crate::room) config: &'a RoomConfig,
    pub(in crate::room) roster: &'a Roster,
    pub(in crate::room) pacer: &'a Pacer,
    pub(in crate::room) peers: &'a mut Peers,
    pub(in crate::room) sequencer: &'a mut Sequencer,
    pub(in crate::room) referee: &'a mut Referee,
    pub(in crate::room) authority: &'a mut Authority<S>,
    pub(in crate::room) timers: &'a mut Timers,
    pub(in crate::room) outbox: &'a mut Outbox,
}

impl<S: Simulation> Context<'_, S> {
    /// The players that could give a snapshot now, each with whether it is slow to step or to save.
    pub(in crate::room) fn able_donors(&self) -> impl Iterator<Item = (Seat, bool)> {
        let is_able = |&seat: &Seat| {
            self.peers.in_seat(seat).is_some_and(|id| self.peers[id].is_live())
                && !self.referee.has_diverged(seat)
                && !self.referee.is_tied()
        };
        let is_slow =
            |seat| self.pacer.is_lagging(seat) || self.authority.saves_slowly(Some(seat), self.now);
        self.roster.seats().filter(is_able).map(move |seat| (seat, is_slow(seat)))
    }

    /// Whether snapshots come from players, and none could give one now.
    pub(in crate::room) fn lacks_donors(&self) -> bool {
        self.authority.donors().is_some() && self.able_donors().next().is_none()
    }

    /// Whether a relay room continues a saved game and has sealed no tick, so that the saved state is
    /// as new as any.
    pub(in crate::room) fn rests_on_saved_game(&self) -> bool {
        let tick = self.sequencer.tick();
        self.authority.donors().is_some() && tick > 0 && tick == self.config.first_tick
    }

    /// Whether the frames on hand take a world at `tick` as far as a peer in `seat` may see.
    pub(super) fn frames_lead_from(&self, tick: Tick, seat: Option<Seat>) -> bool {
        tick <= self.sequencer.horizon(seat) && self.sequencer.history().continues(tick)
    }
}
