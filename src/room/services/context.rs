//! The parts that the services work through.

use crate::format::control::Timeline;
use crate::lobby::Stage;
use crate::room::config::RoomConfig;
use crate::room::event::Outbox;
use crate::room::lifecycle::{Lifecycle, Phase};
use crate::room::peers::Peers;
use crate::room::roster::Roster;
use crate::room::sequencer::Sequencer;
use crate::room::timers::Timers;
use crate::time::Awake;

/// What the services only read.
#[derive(Clone, Copy)]
pub(in crate::room) struct Facts<'a> {
    pub(in crate::room) config: &'a RoomConfig,
    pub(in crate::room) lifecycle: &'a Lifecycle,
    pub(in crate::room) roster: &'a Roster,
    pub(in crate::room) sequencer: &'a Sequencer,
}

impl Facts<'_> {
    /// Whether choices can still be made.
    pub(super) fn is_open(&self) -> bool {
        self.lifecycle.phase() == Phase::Lobby
    }

    /// Whether the clock has started, and the match is not ending.
    pub(super) fn is_in_play(&self) -> bool {
        self.lifecycle.phase() == Phase::Running && self.lifecycle.stage() == Stage::Playing
    }

    pub(super) fn is_ticking(&self) -> bool {
        self.lifecycle.stage() == Stage::Playing && !self.sequencer.pace().paused
    }

    /// Who has dropped or paused would tell a delayed spectator what is yet to come.
    pub(super) fn spectators_see_lobby(&self) -> bool {
        self.config.spectator_delay == 0 || self.sequencer.tick() == self.config.first_tick
    }
}

/// Lent by the room for one step.
pub(in crate::room) struct Context<'a> {
    pub(in crate::room) now: Awake,
    pub(in crate::room) timeline: Timeline,
    pub(in crate::room) facts: Facts<'a>,
    pub(in crate::room) peers: &'a mut Peers,
    pub(in crate::room) timers: &'a mut Timers,
    pub(in crate::room) outbox: &'a mut Outbox,
}
