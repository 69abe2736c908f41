//! The server's side of a match.
//!
//! [`Room`] decides nothing but the order of steps. Each part owns its state, and returns decisions
//! or queues departures; none calls back into the room.
//!
//! | File | The room's steps |
//! | --- | --- |
//! | this one | `poll`: what time brings |
//! | `intake` | `handle`: what peers bring, and their coming and going |
//! | `api` | the host's calls |

mod api;
mod authority;
mod catchup;
mod config;
mod error;
mod event;
mod intake;
mod lifecycle;
mod no_world;
mod peer;
mod peers;
mod referee;
mod restore;
mod roster;
mod sequencer;
mod snapshots;
mod stats;
#[cfg(test)]
mod testing;
mod timers;

use alloc::boxed::Box;
use core::fmt;
use core::time::Duration;

pub use config::{DesyncPolicy, RoomConfig, RoomConfigBuilder};
pub use error::{RestoreError, RoomError};
pub use event::{Event, Output};
pub use lifecycle::Phase;
pub use no_world::NoWorld;
pub use stats::{PlayerStats, RoomStats};

use crate::format::control::{Limits, Pace, ToClient};
use crate::ids::SeatState;
use crate::reason::Reason;
use crate::runner::Runner;
use crate::simulation::Simulation;
use crate::time::{Awake, Clock, MS, Nanos, Real};
use crate::transport::outbox::Duty;
use authority::Authority;
use catchup::{Catchup, Context};
use event::Outbox;
use lifecycle::{Epochs, Lifecycle};
use peers::{Departure, PeerId, Peers};
use referee::{Divergence, Referee, Verdict};
use roster::Roster;
use sequencer::Sequencer;
use timers::{Timer, Timers};

/// Going through every peer takes time, so timeouts are checked only this often.
const ROUND: Nanos = 250 * MS;

/// The server of one match: a state machine with no sockets and no clock.
///
/// Give it what the transport did with [`handle`](Self::handle), then call [`poll`](Self::poll)
/// until it says to wait. The [crate guide](crate) shows the loop. Calls may come in any order,
/// and the same calls always give the same bytes.
pub struct Room<S: Simulation> {
    config: Box<RoomConfig>,
    /// The config's, kept here because every tick needs them.
    limits: Limits,
    clock: Clock,
    timers: Timers,
    lifecycle: Lifecycle,
    epochs: Epochs,
    roster: Roster,
    peers: Peers,
    sequencer: Sequencer,
    referee: Referee,
    authority: Authority<S>,
    catchup: Catchup,
    outbox: Outbox,
    pace_changed: bool,
    next_heartbeat: Awake,
}

impl<S: Simulation> Room<S> {
    fn assemble(config: RoomConfig, world: Option<Runner<S>>) -> Self {
        Self {
            limits: config.limits,
            clock: Clock::default(),
            timers: Timers::new(),
            lifecycle: Lifecycle::new(Awake::default() + config.lobby_patience),
            epochs: Epochs::new(config.match_id),
            roster: Roster::new(&config),
            peers: Peers::new(&config),
            sequencer: Sequencer::new(&config),
            referee: Referee::new(&config),
            authority: Authority::new(world),
            catchup: Catchup::new(&config),
            outbox: Outbox::default(),
            pace_changed: false,
            next_heartbeat: Awake::default(),
            config: Box::new(config),
        }
    }

    /// Moves the room to `now` and returns the next duty. Call it again, with the same `now`, until
    /// it returns [`Output::Wait`] or [`Output::Finished`].
    ///
    /// `now` is the time since any epoch that the host likes. If it goes backwards, no time passes.
    pub fn poll(&mut self, now: Duration) -> Output<'_> {
        self.clock.advance(now);
        self.outbox.recycle();
        self.take_in();
        while self.outbox.is_empty() && !self.sequencer.has_record() {
            if self.phase() == Phase::Finished {
                return Output::Finished;
            } else if self.timers.any_due(self.clock.awake()) {
                self.upkeep();
                debug_assert!(self.parts_agree(), "{self:?}");
            } else if self.next_tick().is_some_and(|due| due <= self.clock.real()) {
                self.seal_tick();
            } else {
                let idle = self.timers.deadline() - self.clock.awake();
                let idle = self.next_tick().map_or(idle, |due| idle.min(due - self.clock.real()));
                return Output::Wait(self.clock.wait(now, idle));
            }
        }
        match self.outbox.pop() {
            Some(Duty::Send(transmit)) => Output::Send(transmit),
            Some(Duty::Close(conn)) => Output::Close(conn),
            Some(Duty::Event(event)) => Output::Event(event),
            None => Output::Record(self.sequencer.recorder().map_or(&[], |it| it.output())),
        }
    }

    /// Gives the time to all that was handled since the last poll.
    #[inline]
    fn take_in(&mut self) {
        while let Some(id) = self.peers.pop_touched() {
            let peer = &mut self.peers[id];
            if let Some((seat, rtt)) = peer.stamp(self.clock.awake(), &self.sequencer) {
                self.sequencer.note_rtt(seat, rtt);
            }
            if peer.become_live_if_caught_up()
                && let Some(seat) = peer.seat()
                && self.roster.note_caught_up(seat)
            {
                self.outbox.event(Event::Reconnected { seat });
                self.timers.fire(Timer::Upkeep);
            }
            if peer.lacks_frames(&self.sequencer) {
                self.send_frames(id);
            }
            if self.phase() == Phase::Closing {
                self.timers.fire(Timer::Upkeep);
            }
        }
        self.act_on_verdicts();
    }

    #[inline]
    fn next_tick(&mut self) -> Option<Real> {
        let is_ticking = matches!(self.phase(), Phase::Running | Phase::Draining);
        is_ticking.then(|| self.sequencer.next_due(self.clock.real()))?
    }

    fn seal_tick(&mut self) {
        let world = self.authority.runner_mut();
        let refused = self.sequencer.seal(&self.clock, &mut self.roster, world, &mut self.outbox);
        for (seat, error) in refused {
            if let (Err(fault), Some(id)) =
                (self.refuse_command(seat, error), self.peers.in_seat(seat))
            {
                self.depart(Departure::Drop(id, Reason::Fault(fault)));
            }
        }
        if !self.peers.share_newest(&self.sequencer, self.clock.awake(), &mut self.outbox) {
            self.for_each_peer(Self::send_frames);
        }
        if let Some(world) = self.authority.runner_mut() {
            world.step();
        }
        if self.limits.is_checked(self.tick()) {
            self.check_tick();
        }
        self.referee.expire(self.clock.awake());
        if self.phase() == Phase::Draining || self.catchup.is_keyframe_due(self.tick()) {
            self.timers.fire(Timer::Upkeep);
        }
    }

    /// Has every world's checksum of this tick judged.
    #[inline]
    fn check_tick(&mut self) {
        let (tick, truth) = (self.tick(), self.authority.checksum(&mut self.outbox));
        self.referee.open(tick, truth, self.clock.awake());
        if let Some(truth) = truth {
            self.sequencer.note_checksum(tick, truth);
        }
    }

    /// Runs a step for each peer, and carries out the departures after each.
    #[inline]
    fn for_each_peer(&mut self, mut step: impl FnMut(&mut Self, PeerId)) {
        let mut last = None;
        while let Some(id) = self.peers.next_after(last) {
            step(self, id);
            self.carry_out_departures();
            last = Some(id);
        }
    }

    /// Sends a peer the frames that it lacks, or has it wait for a snapshot if they are gone.
    #[inline]
    fn send_frames(&mut self, id: PeerId) {
        let now = self.clock.awake();
        if self.peers.send_frames(id, &self.sequencer, now, &mut self.outbox).is_err() {
            let (catchup, mut cx) = self.catchup();
            catchup.request(id, &mut cx);
            self.carry_out_departures();
        }
    }

    /// Sends reliably all that may have been lost, for when no further tick will repeat it.
    fn flush_frames(&mut self) {
        self.for_each_peer(|room, id| {
            room.peers[id].fence_frames(&room.sequencer);
            room.send_frames(id);
        });
    }

    fn upkeep(&mut self) {
        let now = self.clock.awake();
        self.timers.take(Timer::Upkeep, now);
        if self.timers.take(Timer::Round, now) {
            self.timers.set(Timer::Round, Some(now + ROUND));
            self.go_round(now);
        }
        while let Some(seat) = self.roster.pop_expired(now, self.is_paused()) {
            self.depart(Departure::Unseat(seat, Reason::Expired));
        }
        self.referee.expire(now);
        self.act_on_verdicts();
        if core::mem::take(&mut self.pace_changed) {
            self.announce_pace();
        }
        self.supply_snapshots();
        self.advance_phase();
        if let Some(recorder) = self.sequencer.recorder() {
            recorder.flush_if_due(now);
        }
        self.timers.set(Timer::Hold, self.roster.next_expiry());
    }

    fn go_round(&mut self, now: Awake) {
        self.for_each_peer(|room, id| {
            if let Some(reason) = room.peers[id].timeout(now, &room.config) {
                room.peers.queue(Departure::Drop(id, reason));
            }
        });
        if now >= self.next_heartbeat {
            self.next_heartbeat = now + self.limits.heartbeat();
            self.peers.admitted().for_each(|peer| peer.send_heartbeat(&mut self.outbox));
        }
    }

    fn set_pace(&mut self, pace: Pace) {
        if self.sequencer.set_pace(pace) {
            self.pace_changed = true;
            self.timers.fire(Timer::Upkeep);
        }
    }

    fn announce_pace(&mut self) {
        let pace = self.sequencer.pace();
        if pace.paused {
            self.flush_frames();
        }
        self.peers.admitted().for_each(|peer| peer.tell(&mut self.outbox, &ToClient::Pace(pace)));
    }

    fn catchup(&mut self) -> (&mut Catchup, Context<'_, S>) {
        let cx = Context {
            now: self.clock.awake(),
            config: &self.config,
            roster: &self.roster,
            peers: &mut self.peers,
            sequencer: &mut self.sequencer,
            referee: &mut self.referee,
            authority: &mut self.authority,
            timers: &mut self.timers,
            outbox: &mut self.outbox,
        };
        (&mut self.catchup, cx)
    }

    fn supply_snapshots(&mut self) {
        let (catchup, mut cx) = self.catchup();
        catchup.collect(&mut cx);
        let mut needed = false;
        self.for_each_peer(|room, id| {
            let (catchup, mut cx) = room.catchup();
            needed |= cx.peers[id].is_transferring() && catchup.serve(id, &mut cx);
        });
        let (catchup, mut cx) = self.catchup();
        catchup.take_snapshot(needed, &mut cx);
        self.carry_out_departures();
        let (catchup, mut cx) = self.catchup();
        catchup.pin_history(&mut cx);
    }

    #[inline(always)]
    fn act_on_verdicts(&mut self) {
        while let Some(verdict) =
            self.referee.next_verdict(&self.roster, &self.config, self.clock.awake())
        {
            self.act_on(verdict);
        }
    }

    fn act_on(&mut self, verdict: Verdict) {
        match verdict {
            Verdict::Diverged(divergence) => self.on_diverged(divergence),
            Verdict::Agreed { tick, checksum, ends_tie } => {
                if ends_tie {
                    self.outbox.event(Event::Decided { tick });
                }
                let donors = self.authority.donors_mut();
                if ends_tie | donors.is_some_and(|donors| donors.note_agreed(tick, checksum)) {
                    self.timers.fire(Timer::Upkeep);
                }
                self.sequencer.note_checksum(tick, checksum);
            }
            Verdict::Tied { tick, checksums } => {
                for peer in self.peers.admitted().filter(|peer| peer.seat().is_some()) {
                    peer.tell(&mut self.outbox, &ToClient::Undecided { tick });
                }
                self.outbox.event(Event::Undecided { tick, checksums });
                self.timers.fire(Timer::Upkeep);
            }
            Verdict::Overdue { seat, tick } => {
                self.outbox.event(Event::ChecksumTimeout { seat, tick })
            }
        }
    }

    #[cold]
    fn on_diverged(&mut self, Divergence { seat, tick, expected, actual, policy }: Divergence) {
        self.outbox.event(Event::Desync { seat, tick, expected, actual });
        self.timers.fire(Timer::Upkeep);
        if let Some(id) = self.peers.in_seat(seat) {
            self.peers[id].tell(&mut self.outbox, &ToClient::Desync { tick, expected, actual });
            let (catchup, mut cx) = self.catchup();
            catchup.on_diverged((id, seat), policy, &mut cx);
        } else if policy == DesyncPolicy::Remove && self.phase() != Phase::Finished {
            self.peers.queue(Departure::Unseat(seat, Reason::Desynced));
        }
        self.carry_out_departures();
    }

    fn advance_phase(&mut self) {
        let overdue = self.lifecycle.take_overdue(self.clock.awake());
        let all_came = || self.missing().next().is_none();
        match self.phase() {
            Phase::Lobby if self.config.auto_start && all_came() => self.begin(),
            Phase::Lobby if overdue && !all_came() => {
                self.outbox.event(Event::StillWaiting { missing: self.missing().collect() });
            }
            Phase::Draining if !self.sequencer.has_commands() && !self.roster.has_leavers() => {
                self.close()
            }
            Phase::Closing if overdue || self.all_have_finished() => self.finish(false),
            _ => {}
        }
    }

    fn begin(&mut self) {
        self.outbox.event(Event::Started);
        self.run();
        self.check_tick();
    }

    /// Runs on from the current tick: 0, or that of a checkpoint.
    fn run(&mut self) {
        self.lifecycle.become_running();
        self.sequencer.start_recording(&self.config);
        let takes_keyframes = match self.authority {
            Authority::World(_) => self.config.record || self.config.spectator_delay > 0,
            Authority::Players(_) => self.config.relay_keyframes,
        };
        self.catchup.take_keyframes_from(takes_keyframes.then(|| self.sequencer.tick()));
        self.timers.fire(Timer::Upkeep);
    }

    /// Takes no more commands, and ticks until those accepted have run.
    fn wind_down(&mut self, reason: Reason) {
        match self.phase() {
            Phase::Lobby => self.stop(reason),
            Phase::Running => {
                self.lifecycle.become_draining(reason);
                self.set_pace(Pace { paused: false, ..self.sequencer.pace() });
                self.timers.fire(Timer::Upkeep);
            }
            _ => {}
        }
    }

    /// The last frame is sealed: asks everyone for its checksum.
    fn close(&mut self) {
        let tick = self.tick();
        let reason =
            self.lifecycle.become_closing(self.clock.awake() + self.config.closing_timeout);
        self.outbox.event(Event::Ended { tick, reason });
        self.sequencer.lift_spectator_delay();
        self.catchup.take_keyframes_from(None);
        self.check_tick();
        self.peers.admitted().for_each(|peer| peer.announce_end(&mut self.outbox, tick));
        self.flush_frames();
        self.timers.fire(Timer::Upkeep);
    }

    /// Everyone stays until all are done: one of them may yet be needed as a donor. The host may
    /// yet settle a tie.
    fn all_have_finished(&self) -> bool {
        !self.roster.any(|state| state == SeatState::Disconnected)
            && !self.referee.is_tied()
            && self.peers.iter().all(|peer| peer.has_finished(self.tick()))
    }

    /// Finishes at once, with no closing phase.
    fn stop(&mut self, reason: Reason) {
        let handed_over = reason == Reason::HandedOver;
        self.outbox.event(Event::Ended { tick: self.tick(), reason });
        self.finish(handed_over);
    }

    fn finish(&mut self, handed_over: bool) {
        let farewell = self.lifecycle.become_finished(handed_over);
        if !handed_over {
            self.peers.lift_window();
            self.flush_frames();
        }
        self.for_each_peer(|room, id| _ = room.close_peer(id, Some(farewell.clone())));
        self.referee.expire(Awake::NEVER);
        self.act_on_verdicts();
        if let Some(recorder) = self.sequencer.recorder() {
            recorder.writer().end(handed_over);
        }
    }

    /// What must hold between the parts. The fault simulation and the fuzzers reach this.
    fn parts_agree(&self) -> bool {
        let seat_agrees = |seat| {
            let is_there =
                matches!(self.roster.state(seat), SeatState::Connected | SeatState::Reconnecting);
            match self.peers.in_seat(seat) {
                Some(id) => is_there && self.peers[id].seat() == Some(seat),
                None => !is_there || self.phase() == Phase::Finished,
            }
        };
        let mut ids = core::iter::successors(self.peers.next_after(None), |&id| {
            self.peers.next_after(Some(id))
        });
        self.roster.seats().all(seat_agrees)
            && ids.all(|id| self.catchup.agrees_with(id, &self.peers[id]))
            && self.sequencer.history().newest() == self.tick()
            && self.authority.runner().is_none_or(|world| world.tick() == self.tick())
    }
}

impl<S: Simulation> fmt::Debug for Room<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Room")
            .field("match_id", &self.config.match_id)
            .field("phase", &self.phase())
            .field("tick", &self.tick())
            .finish_non_exhaustive()
    }
}
