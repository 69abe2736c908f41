//! What the parts' unit tests share: the parts of a room, with no room.

use alloc::sync::Arc;
use alloc::vec::Vec;

use super::authority::Authority;
use super::catchup::Context;
use super::config::RoomConfig;
use super::event::Outbox;
use super::pacer::Pacer;
use super::peer::Role;
use super::peers::{PeerId, Peers};
use super::referee::Referee;
use super::roster::Roster;
use super::sequencer::Sequencer;
use super::snapshots::{Snapshot, Trust};
use super::timers::Timers;
use crate::format::control::Timeline;
use crate::format::messages::Welcome;
use crate::format::protocol::Dialect;
use crate::ids::{Seat, Tick, Ticket};
pub(super) use crate::testing::{Sum, at};
use crate::time::{Awake, Clock};

pub(super) fn ticket(number: u8) -> Ticket {
    Ticket::new([number; 16])
}

pub(super) fn config(seats: u16) -> RoomConfig {
    RoomConfig::builder(1).seats(seats).build().unwrap()
}

pub(super) fn snapshot(id: u64, tick: Tick) -> Arc<Snapshot> {
    let state = Arc::new(alloc::vec![0; 100]);
    Arc::new(Snapshot {
        id,
        tick,
        checksum: 0,
        state,
        seats: Vec::new(),
        is_foreign: false,
        trust: Trust::Proven,
    })
}

pub(super) fn seal(sequencer: &mut Sequencer, ticks: u64) {
    let (mut roster, mut outbox) = (Roster::new(&config(1)), Outbox::default());
    for _ in 0..ticks {
        sequencer.seal::<Sum>(&Clock::default(), &mut roster, None, |_, _| Ok(()), &mut outbox);
    }
}

pub(super) struct Parts {
    pub(super) config: RoomConfig,
    pub(super) roster: Roster,
    pub(super) peers: Peers,
    pub(super) sequencer: Sequencer,
    pub(super) referee: Referee,
    pub(super) outbox: Outbox,
    pacer: Pacer,
    authority: Authority<Sum>,
    timers: Timers,
}

impl Parts {
    /// With nobody there.
    pub(super) fn relay(seats: u16) -> Self {
        let config = config(seats);
        Self {
            roster: Roster::new(&config),
            peers: Peers::new(&config),
            sequencer: Sequencer::new(&config),
            referee: Referee::new(&config),
            outbox: Outbox::default(),
            pacer: Pacer::new(&config, 100),
            authority: Authority::new(None, &config),
            timers: Timers::new(),
            config,
        }
    }

    /// With a player in every seat, at tick 0.
    pub(super) fn playing(seats: u16) -> Self {
        let mut parts = Self::relay(seats);
        for seat in parts.roster.seats() {
            let id = parts.welcome(seat, Some(0));
            parts.peers[id].become_live_if_caught_up();
            parts.referee.expect(seat, 0);
        }
        parts
    }

    pub(super) fn welcome(&mut self, seat: Seat, resume: Option<Tick>) -> PeerId {
        let (id, role) = (self.peers.insert(seat.0.into()), Role::Player(seat));
        let welcome = Welcome {
            inherits_numbers: false,
            terms: None,
            revision: None,
            profiles: Vec::new(),
            rejections: Vec::new(),
            timeline: Timeline { match_id: 1, epoch: 0 },
            seat: Some(seat),
            setup: self.config.setup.clone().into(),
            limits: self.config.limits,
            pace: self.sequencer.pace(),
            standing: self.sequencer.standing(Some(seat), Dialect::of(1)),
            dialect: Dialect::of(1),
            snapshot: resume.is_none(),
        };
        self.roster.reserve(seat, ticket(seat.0 as u8), true, false);
        self.roster.occupy(seat);
        self.peers.admit(id, role);
        self.peers[id].become_welcomed(
            role,
            welcome,
            false,
            Arc::new(self.config.clone()),
            &mut self.outbox,
        );
        resume.into_iter().for_each(|tick| self.peers[id].become_resuming(tick, &self.sequencer));
        id
    }

    pub(super) fn context(&mut self, now: Awake) -> Context<'_, Sum> {
        let Self { config, roster, peers, sequencer, referee, outbox, pacer, authority, timers } =
            self;
        Context { now, config, roster, pacer, peers, sequencer, referee, authority, timers, outbox }
    }
}
