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
mod barrier;
mod catchup;
mod checkpoint;
mod config;
mod error;
mod event;
mod intake;
mod lifecycle;
mod no_world;
mod outcome;
mod pacer;
mod peer;
mod peers;
mod referee;
mod roster;
mod sequencer;
mod services;
mod snapshots;
mod stats;
#[cfg(test)]
mod testing;
mod timers;

use alloc::boxed::Box;
use alloc::string::ToString;
use alloc::sync::Arc;
use core::fmt;
use core::time::Duration;

pub use config::{DesyncPolicy, LagPolicy, RoomConfig, RoomConfigBuilder};
pub use error::{RestoreError, RoomError};
pub use event::{Event, Output};
pub use lifecycle::Phase;
pub use no_world::NoWorld;
pub use outcome::Outcome;
pub use stats::{PlayerStats, RoomStats};

use crate::allowance::{Allowance, REST};
use crate::format::checkpoint::SavedSnapshot;
use crate::format::control::{Limits, NORMAL_SPEED, Pace};
use crate::format::messages::ToClient;
use crate::ids::{Seat, SeatState, Tick};
use crate::prefetch::prefetch;
use crate::reason::Reason;
use crate::runner::Runner;
use crate::simulation::{Simulation, StateError};
use crate::time::{Awake, Clock, MS, Nanos, Real, nanos};
use crate::transport::outbox::Duty;
use crate::workload::Workload;
use authority::Authority;
use barrier::Progress;
use catchup::{Catchup, Context, Fallback};
use event::Outbox;
use lifecycle::{Epochs, Lifecycle};
use pacer::Pacer;
use peer::Peer;
use peers::{Departure, PeerId, Peers};
use referee::{Divergence, Mismatch, Referee, Verdict};
use roster::Roster;
use sequencer::Sequencer;
use services::{Effect, Facts, Services};
use timers::{Timer, Timers};

/// Going through every peer takes time, so timeouts are checked only this often.
const ROUND: Nanos = 250 * MS;

/// A room that can't keep time falls no further behind its clock than this.
const OVERLOAD_LAG: Nanos = 150 * MS;

/// What a poll has come to.
enum Next {
    /// The outbox or the recorder has something for the host.
    Duty,
    Wait(Nanos),
    Finished,
}

#[derive(Clone, Copy, PartialEq)]
enum Effort {
    Full,
    /// It calls no world, and leaves to the next tick what can wait for it.
    Least,
}

/// The server of one match: a state machine with no sockets and no clock.
///
/// Give it what the transport did with [`handle`](Self::handle), then call [`poll`](Self::poll)
/// until it says to wait. The [crate guide](crate) shows the loop. Calls may come in any order,
/// and the same calls always give the same bytes.
pub struct Room<S: Simulation> {
    config: Arc<RoomConfig>,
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
    catchup: Box<Catchup>,
    pacer: Box<Pacer>,
    services: Option<Box<Services>>,
    workload: Workload,
    /// For the transfers of spectators, and for those of players, which a crowd must not slow down.
    allowances: [Allowance; 2],
    outbox: Outbox,
    next_heartbeat: Awake,
}

impl<S: Simulation> Room<S> {
    fn assemble(mut config: RoomConfig, world: Option<Runner<S>>) -> Self {
        let roster = Roster::new(&config);
        let saved = config.saved_game.take().filter(|_| world.is_none());
        let snapshot = saved.as_ref().map(|it| SavedSnapshot {
            tick: it.tick(),
            checksum: it.0.checksum,
            state: it.state(),
        });
        Self {
            catchup: Box::new(Catchup::restore(&config, snapshot.as_slice(), |_| roster.sealed())),
            services: Services::new(&config, None),
            limits: config.limits,
            clock: Clock::default(),
            timers: Timers::new(),
            lifecycle: Lifecycle::new(Awake::default() + config.lobby_patience),
            epochs: Epochs::new(config.match_id),
            roster,
            peers: Peers::new(&config),
            sequencer: Sequencer::new(&config),
            referee: Referee::new(&config),
            authority: Authority::new(world, &config),
            pacer: Box::new(Pacer::new(&config, NORMAL_SPEED)),
            workload: Workload::default(),
            allowances: Default::default(),
            outbox: Outbox::default(),
            next_heartbeat: Awake::default(),
            config: Arc::new(config),
        }
    }

    /// Moves the room to `now` and returns the next duty. Call it again, with the same `now`, until
    /// it returns [`Output::Wait`] or [`Output::Finished`].
    ///
    /// `now` is the time since any epoch that the host likes. If it goes backwards, no time passes.
    pub fn poll(&mut self, now: Duration) -> Output<'_> {
        self.poll_beside(now, None)
    }

    /// As [`Self::poll`], but gives `None` where that might call the world, which can take long. An async
    /// host can call this after each message, and leave the rest to a thread that may block.
    ///
    /// [`Self::handle`] calls the world only in [`Phase::Lobby`], to start it.
    pub fn try_poll(&mut self, now: Duration) -> Option<Output<'_>> {
        let next = self.work(now, None, Effort::Least)?;
        Some(self.output(next, now))
    }

    /// Starts loading the memory that a tick needs, and changes nothing.
    ///
    /// It is for a host of thousands of rooms, each of which has left the processor's cache by its next tick. Call
    /// it on the next room before you serve this one, and the two overlap. For a room that is still in the cache it
    /// only costs a little time. It has an effect on x86 and AArch64, with the `std` feature.
    pub fn prefetch(&self) {
        prefetch(self);
        self.peers.prefetch();
        self.referee.prefetch();
        self.sequencer.prefetch();
        self.outbox.prefetch();
        self.roster.prefetch();
        prefetch(&self.config.command_filter);
        self.authority.runner().into_iter().for_each(Runner::prefetch);
        self.sequencer.prefetch_deeper();
    }

    /// Polls a relay room that shares its thread with a client, whose world is `local`. That world has
    /// a say in which commands run, and its steps count as the room's own work.
    #[inline(always)]
    pub(crate) fn poll_beside(&mut self, now: Duration, local: Option<&Runner<S>>) -> Output<'_> {
        let next = self.work(now, local, Effort::Full).unwrap_or(Next::Finished);
        self.output(next, now)
    }

    /// Does all that is due. Gives `None` if that is a timer or a tick, and so might call the world when it may not.
    #[inline(always)]
    fn work(&mut self, now: Duration, local: Option<&Runner<S>>, effort: Effort) -> Option<Next> {
        let may_work = effort == Effort::Full || self.world().is_none();
        if let Some(wake) = self.clock.advance(now) {
            self.workload.note_wake(wake);
            self.authority.note_overslept(
                wake.overslept,
                self.clock.awake(),
                self.sequencer.interval(),
            );
        }
        self.outbox.settle();
        if self.peers.any_touched() {
            self.take_in();
        }
        self.act_on_verdicts();
        while self.outbox.is_empty() && !self.sequencer.has_record() {
            if let Some(id) = self.peers.pop_scheduled() {
                self.serve(id);
            } else if self.phase() == Phase::Finished {
                return Some(Next::Finished);
            } else if self.timers.any_due(self.clock.awake())
                && (effort == Effort::Full || !self.timers_can_wait())
            {
                may_work.then_some(())?;
                self.run_timers();
            } else {
                let until_tick = self.next_tick().map(|due| due - self.clock.real());
                if until_tick.is_none_or(|time| time > 0) || !self.workload.may_step(u32::MAX) {
                    let idle = self.timers.deadline() - self.clock.awake();
                    self.workload.note_wait();
                    return Some(Next::Wait(until_tick.map_or(idle, |it| it.min(idle))));
                }
                may_work.then_some(())?;
                self.run_tick(local);
            }
        }
        Some(Next::Duty)
    }

    /// Heartbeats then leave in the same write as a frame.
    fn timers_can_wait(&mut self) -> bool {
        self.timers.deadline() > self.clock.awake()
            && self.next_tick().is_some_and(|due| due > self.clock.real())
    }

    #[inline(always)]
    fn output(&mut self, next: Next, now: Duration) -> Output<'_> {
        match next {
            Next::Wait(time) => return Output::Wait(self.clock.wait(now, time)),
            Next::Finished => return Output::Finished,
            Next::Duty => {}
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
        let (now, is_closing) = (self.clock.awake(), self.lifecycle.phase() == Phase::Closing);
        self.peers.visit_touched(|peer| {
            let newest = self.sequencer.horizon(peer.seat());
            // An overloaded room reads late, which is no fault of the link's.
            if let Some((seat, rtt)) = peer.stamp(now, newest, &self.sequencer)
                && !self.workload.is_overloaded(self.sequencer.interval())
            {
                self.sequencer.note_rtt(seat, rtt);
            }
            if peer.become_live_if_caught_up()
                && let Some(seat) = peer.seat()
            {
                if self.roster.note_caught_up(seat) {
                    self.outbox.event(Event::Reconnected { seat });
                }
                self.catchup.revisit(&mut self.timers);
            }
            if self.lifecycle.is_loading()
                || (is_closing && peer.has_finished(self.sequencer.tick()))
            {
                self.timers.fire(Timer::Phase);
            }
            peer.lacks_frames(newest)
        });
    }

    /// Sends one peer what it is owed.
    #[inline(never)]
    fn serve(&mut self, id: PeerId) {
        if !self.peers[id].is_parting() {
            let (now, peer) = (self.clock.awake(), &mut self.peers[id]);
            let allowance = self.allowances[usize::from(peer.seat().is_some())].refill(now);
            if peer.send_bulk(now, allowance, &self.config, &mut self.outbox) {
                self.timers.hasten(Timer::Bulk, now + REST);
            }
            return self.send_frames(id);
        }
        let reason = self.lifecycle.farewell();
        if reason == Reason::Ended {
            _ = self.peers.send_frames(id, &self.sequencer, self.clock.awake(), &mut self.outbox);
        }
        self.peers.remove(id, Some(reason), &mut self.outbox);
    }

    #[inline]
    fn next_tick(&mut self) -> Option<Real> {
        let is_ticking = match self.phase() {
            Phase::Running | Phase::Draining => !self.lifecycle.is_loading(),
            Phase::Closing => self.sequencer.withholds_frames(),
            Phase::Lobby | Phase::Finished => false,
        };
        is_ticking.then(|| self.sequencer.next_due(self.clock.real()))?
    }

    #[inline(never)]
    fn run_tick(&mut self, local: Option<&Runner<S>>) {
        if self.workload.is_overloaded(self.sequencer.interval())
            && self.sequencer.slip(self.clock.real(), OVERLOAD_LAG)
        {
            self.pacer.note_overload(self.clock.awake(), &mut self.outbox);
        }
        if self.phase() == Phase::Closing {
            return self.reveal_frame();
        }
        let (world, filter) = (self.authority.runner_mut(), self.config.command_filter.as_ref());
        let judge = local.filter(|world| world.tick() == self.sequencer.tick());
        let check = |seat: Seat, command: &[u8]| {
            filter.map_or(Ok(()), |filter| filter.check(seat, command))?;
            judge.map_or(Ok(()), |world| world.admit(seat.into(), command).map(drop))
        };
        for refusal in
            self.sequencer.seal(&self.clock, &mut self.roster, world, check, &mut self.outbox)
        {
            if let (Err(fault), Some(id)) =
                (self.refuse_command(refusal), self.peers.in_seat(refusal.seat))
            {
                self.depart(Departure::Drop(id, Reason::Fault(fault)));
            }
        }
        self.broadcast();
        if self.authority.runner_mut().map(Runner::step).is_some() || local.is_some() {
            self.workload.note_step();
        }
        if self.limits.is_checked(self.tick()) && self.referee.wants(self.tick()) {
            self.check_tick();
        }
        self.referee.expire(self.clock.awake());
        self.take_keyframe_if_due();
        if self.phase() == Phase::Draining {
            self.timers.fire(Timer::Phase);
        }
    }

    #[inline]
    fn broadcast(&mut self) {
        for id in self.peers.broadcast(&self.sequencer, self.clock.awake(), &mut self.outbox) {
            // Its own request may end the match, and take other peers with it.
            if self.peers.contains(id) {
                self.with_catchup(|catchup, cx| catchup.request(id, Fallback::None, cx));
            }
        }
    }

    /// Plays one more tick of a match that is over to its delayed spectators.
    #[cold]
    fn reveal_frame(&mut self) {
        self.sequencer.reveal(&self.clock);
        self.broadcast();
        if !self.sequencer.withholds_frames() {
            self.announce_end(|peer| peer.seat().is_none());
        }
    }

    /// Has every world's checksum of this tick judged.
    #[inline(always)]
    fn check_tick(&mut self) {
        let (tick, truth) = (self.tick(), self.authority.checksum(&mut self.outbox));
        self.referee.open(tick, truth, self.clock.awake());
        if let Some(truth) = truth {
            self.sequencer.note_checksum(tick, truth);
        }
    }

    #[inline(always)]
    fn take_keyframe_if_due(&mut self) {
        if self.sequencer.take_keyframe_due(&self.config) {
            self.with_catchup(Catchup::owe_keyframe);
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

    /// Runs one of catching up's steps, and carries out the departures after it.
    #[inline(never)]
    fn with_catchup<T>(&mut self, step: impl FnOnce(&mut Catchup, &mut Context<'_, S>) -> T) -> T {
        let mut cx = Context {
            now: self.clock.awake(),
            config: &self.config,
            roster: &self.roster,
            pacer: &self.pacer,
            peers: &mut self.peers,
            sequencer: &mut self.sequencer,
            referee: &mut self.referee,
            authority: &mut self.authority,
            timers: &mut self.timers,
            outbox: &mut self.outbox,
        };
        let result = step(&mut self.catchup, &mut cx);
        self.carry_out_departures();
        result
    }

    /// Runs one of the services' steps, if the room has any.
    fn with_services<T>(
        &mut self,
        step: impl FnOnce(&mut Services, &mut services::Context<'_>) -> T,
    ) -> Option<T> {
        let Self { config, lifecycle, roster, sequencer, peers, timers, outbox, .. } = self;
        let (now, timeline, facts) = (
            self.clock.awake(),
            self.epochs.timeline(),
            Facts { config, lifecycle, roster, sequencer },
        );
        Some(step(
            self.services.as_mut()?,
            &mut services::Context { now, timeline, facts, peers, timers, outbox },
        ))
    }

    /// Carries out what a player has asked for, or the services have decided.
    fn apply(&mut self, effect: Option<Effect>) {
        match effect {
            Some(Effect::ChangeSetup(seat, data)) => {
                self.change_setup(data, Some(seat));
                self.outbox.event(Event::SetupChanged { seat });
            }
            Some(Effect::Start) => self.begin(),
            Some(Effect::SetPaused(paused)) => self.set_pace(paused),
            Some(Effect::End) => self.wind_down(Reason::Ended),
            None => {}
        }
    }

    /// Sends a peer the frames that it lacks, or has it wait for a snapshot if they are gone.
    #[inline]
    fn send_frames(&mut self, id: PeerId) {
        if self
            .peers
            .send_frames(id, &self.sequencer, self.clock.awake(), &mut self.outbox)
            .is_err()
        {
            self.with_catchup(|catchup, cx| catchup.request(id, Fallback::None, cx));
        }
    }

    #[inline(never)]
    fn run_timers(&mut self) {
        let now = self.clock.awake();
        if self.timers.take(Timer::Round, now) {
            self.timers.set(Timer::Round, Some(now + ROUND));
            self.go_round(now);
        }
        if self.timers.take(Timer::Hold, now) && !self.lifecycle.players_released() {
            while let Some(seat) = self.roster.pop_expired(now, self.is_paused()) {
                self.depart(Departure::Unseat(seat, Reason::Expired));
            }
            self.timers.set(Timer::Hold, self.roster.next_expiry());
        }
        if self.timers.take(Timer::Pace, now) {
            self.announce_pace();
        }
        if self.timers.take(Timer::Catchup, now) {
            self.with_catchup(Catchup::step);
        }
        if self.timers.take(Timer::Phase, now) {
            self.advance_phase();
            let effect = self.with_services(Services::review).flatten();
            self.apply(effect);
        }
        if self.timers.take(Timer::Services, now) {
            self.with_services(Services::step);
        }
        if self.timers.take(Timer::Bulk, now) {
            if self.sequencer.recorder().is_some_and(|recorder| recorder.advance(now)) {
                self.timers.set(Timer::Bulk, Some(now + REST));
            }
            self.for_each_peer(|room, id| {
                if room.peers[id].has_download() || room.peers[id].upload().is_some() {
                    room.peers.schedule(id);
                }
            });
        }
    }

    /// Makes the checks that visit every peer.
    fn go_round(&mut self, now: Awake) {
        debug_assert!(self.parts_agree(), "{self:?}");
        self.pacer.poll(now, &self.peers, &self.sequencer, &self.config, &mut self.outbox);
        self.set_pace(self.is_paused());
        self.for_each_peer(|room, id| {
            room.peers[id].stop_upload_if_stalled(now, &room.config, &mut room.outbox);
            match room.peers[id].timeout(now, &room.config) {
                Some(reason) => room.peers.queue(Departure::Drop(id, reason)),
                None => room.apply_lag_policy(id, now),
            }
        });
        if now >= self.next_heartbeat {
            self.next_heartbeat = now + self.limits.heartbeat();
            self.peers
                .admitted()
                .for_each(|peer| peer.connection_mut().send_heartbeat(&mut self.outbox));
        }
        self.referee.expire(now);
        self.referee.review_spectators();
        self.act_on_verdicts();

        self.with_catchup(|catchup, cx| catchup.release_frames(cx));
        let worlds = self.peers.iter().filter_map(Peer::world_tick);
        self.referee.forget_before(worlds.fold(self.sequencer.history().oldest() - 1, Tick::min));
        let is_choked =
            !self.lifecycle.is_ending() && self.peers.all_are_choked(&self.sequencer, &self.config);
        self.sequencer.hold_commands(is_choked);
        if let Some(recorder) = self.sequencer.recorder() {
            recorder.flush_if_due(now);
        }
        self.outbox.shrink();
        self.catchup.revisit(&mut self.timers);
        self.timers.fire(Timer::Phase);
    }

    fn apply_lag_policy(&mut self, id: PeerId, now: Awake) {
        let (peer, interval) = (&mut self.peers[id], self.sequencer.interval());
        if !peer.is_playing() {
            return;
        }
        if let (LagPolicy::Remove(limit), Some(_)) = (self.config.lag_policy, peer.seat()) {
            if peer.lag_mut().is_hopeless(now, nanos(limit), interval) {
                self.peers.dismiss(id, Reason::TooSlow);
            }
        } else if peer.lag_mut().needs_snapshot(now, interval) {
            self.with_catchup(|catchup, cx| catchup.help_laggard(id, cx));
        }
    }

    /// Runs at the pacer's speed from now on, or not at all.
    fn set_pace(&mut self, paused: bool) {
        let rtts =
            self.peers.players().filter_map(|(seat, peer)| Some((seat, peer.connection().rtt()?)));
        if self.sequencer.set_pace(Pace { speed: self.pacer.speed(), paused }, rtts) {
            self.timers.fire(Timer::Pace);
            self.timers.fire(Timer::Hold);
        }
    }

    /// Pauses or resumes at the host's word, which ends any pause of a player's.
    fn overrule_pause(&mut self, paused: bool) {
        if self.with_services(|services, _| services.overrule_pause()).is_some() {
            self.timers.fire(Timer::Phase);
        }
        self.set_pace(paused);
    }

    fn announce_pace(&mut self) {
        let pace = self.sequencer.pace();
        if pace.paused {
            // No further tick will repeat a frame that was lost.
            self.for_each_peer(|room, id| {
                room.peers[id].fence_frames(&room.sequencer);
                room.send_frames(id);
            });
        }
        self.peers.admitted().for_each(|peer| peer.tell(&mut self.outbox, &ToClient::Pace(pace)));
    }

    #[inline(always)]
    fn act_on_verdicts(&mut self) {
        while let Some(verdict) =
            self.referee.next_verdict(&self.roster, &self.config, self.clock.awake())
        {
            self.act_on(verdict);
        }
    }

    #[inline(never)]
    fn act_on(&mut self, verdict: Verdict) {
        match verdict {
            Verdict::Diverged(divergence) => self.on_diverged(divergence),
            Verdict::SpectatorDiverged(Mismatch { conn, tick, expected, actual }, policy) => {
                self.outbox.event(Event::SpectatorDesync { conn, tick, expected, actual });
                if let Some(id) = self.peers.find(conn) {
                    self.peers[id]
                        .tell(&mut self.outbox, &ToClient::Desync { tick, expected, actual });
                    if self.peers[id].is_playing() {
                        self.with_catchup(|catchup, cx| catchup.apply(policy, id, cx));
                    }
                }
            }
            Verdict::Agreed { tick, checksum, ends_tie } => {
                if ends_tie {
                    self.outbox.event(Event::Decided { tick });
                }
                if ends_tie
                    | self.authority.donors_mut().is_some_and(|it| it.note_agreed(tick, checksum))
                {
                    self.catchup.revisit(&mut self.timers);
                }
                self.sequencer.note_checksum(tick, checksum);
            }
            Verdict::Tied { tick, checksums } => {
                for peer in self.peers.admitted().filter(|peer| peer.seat().is_some()) {
                    peer.tell(&mut self.outbox, &ToClient::Undecided { tick });
                }
                self.outbox.event(Event::Undecided { tick, checksums });
                self.catchup.revisit(&mut self.timers);
            }
            Verdict::Overdue { seat, tick } => {
                self.outbox.event(Event::ChecksumTimeout { seat, tick })
            }
            Verdict::StandsAlone { tick } => self.outbox.event(Event::StandsAlone { tick }),
        }
    }

    #[cold]
    fn on_diverged(&mut self, Divergence { seat, tick, expected, actual, policy }: Divergence) {
        self.outbox.event(Event::Desync { seat, tick, expected, actual });
        let id = self.peers.in_seat(seat);
        id.into_iter().for_each(|id| {
            self.peers[id].tell(&mut self.outbox, &ToClient::Desync { tick, expected, actual })
        });
        match id {
            _ if self.lifecycle.players_released() => {}
            Some(id) => {
                self.with_catchup(|catchup, cx| catchup.on_diverged((id, seat), policy, cx))
            }
            None if policy == DesyncPolicy::Remove => {
                self.depart(Departure::Unseat(seat, Reason::Desynced))
            }
            None => {}
        }
    }

    /// What must hold between the parts. The fault simulation and the fuzzers reach this.
    fn parts_agree(&self) -> bool {
        let seat_agrees = |seat| {
            let is_there =
                matches!(self.roster.state(seat), SeatState::Connected | SeatState::Reconnecting);
            match self.peers.in_seat(seat) {
                Some(id) => is_there && self.peers[id].seat() == Some(seat),
                None => !is_there || self.lifecycle.players_released(),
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

/// From the lobby to the end.
impl<S: Simulation> Room<S> {
    fn advance_phase(&mut self) {
        let now = self.clock.awake();
        let empty_for = self.lifecycle.note_players(self.peers.players().next().is_some(), now);
        if empty_for
            .zip(self.config.abandon_after)
            .is_some_and(|(time, limit)| time >= nanos(limit))
        {
            self.wind_down(Reason::Abandoned);
        }
        let overdue = self.lifecycle.take_overdue(now);
        let all_came = || self.missing().next().is_none();
        let lobby = self.services.as_ref().filter(|_| self.config.lobby);
        let all_are_ready = || lobby.is_none_or(|lobby| lobby.are_ready(&self.roster));
        match self.phase() {
            Phase::Lobby if self.config.auto_start && all_came() && all_are_ready() => self.begin(),
            Phase::Lobby if overdue && !all_came() => {
                self.outbox.event(Event::StillWaiting { missing: self.missing().collect() });
            }
            Phase::Running => self.advance_loading(overdue),
            Phase::Draining if !self.sequencer.has_commands() && !self.roster.has_leavers() => {
                self.close()
            }
            Phase::Closing => self.advance_closing(overdue),
            _ => {}
        }
    }

    fn advance_loading(&mut self, overdue: bool) {
        let tick = self.tick();
        let Some(barrier) = self.lifecycle.barrier_mut() else {
            return;
        };
        let progress = barrier.poll(tick, &self.roster, &self.peers, &self.referee);
        let (seats, is_checking) = (barrier.awaited().to_vec(), barrier.is_checking());
        if progress == Progress::Built || (overdue && !is_checking) {
            self.check_tick();
            for peer in
                self.peers.admitted().filter(|peer| peer.seat().is_some() && peer.is_playing())
            {
                peer.ask_for_checksum(&mut self.outbox, tick);
            }
        }
        if overdue && !seats.is_empty() {
            self.outbox.event(Event::StartedWithout { seats });
        }
        if overdue || progress == Progress::Agreed {
            self.lifecycle.become_running();
            self.outbox.event(Event::Started);
        }
    }

    fn advance_closing(&mut self, overdue: bool) {
        if self.sequencer.withholds_frames() && self.has_audience() {
            if overdue || self.have_finished(|peer| peer.seat().is_some()) {
                self.release_players();
            }
            return;
        }
        self.sequencer.lift_spectator_delay();
        let has_download = self.peers.players().any(|(_, peer)| peer.has_download());
        if overdue && has_download && !self.lifecycle.players_released() {
            self.release_players();
            self.lifecycle.set_deadline(self.clock.awake() + self.config.load_timeout);
        } else if overdue || self.have_finished(|_| true) {
            self.finish(Reason::Ended);
        }
    }

    /// Ends the lobby.
    fn begin(&mut self) {
        if let Err(error) = self.build_world() {
            self.outbox.event(Event::WorldFailed(error.clone()));
            return self.stop(Reason::WorldFailed(error.to_string()), Reason::Ended);
        }
        let is_loading = self.config.world_wait.is_some();
        self.outbox.event(if is_loading { Event::Loading } else { Event::Started });
        self.run(is_loading);
        self.with_catchup(Catchup::release_lobby);
        if !is_loading {
            self.check_tick();
        }
    }

    /// Makes a lobby's setup final, and starts the room's own world from it.
    fn build_world(&mut self) -> Result<(), StateError> {
        let Some(services) = self.services.as_ref().filter(|_| self.config.defers_worlds()) else {
            return Ok(());
        };
        Arc::make_mut(&mut self.config).setup.profiles = services.profiles();
        let world = self.authority.runner_mut();
        world.map_or(Ok(()), |world| world.start(&self.config.setup, self.limits.command_depth))
    }

    /// Runs on from the current tick: the first, or that of a checkpoint.
    fn run(&mut self, is_loading: bool) {
        match self.config.world_wait.filter(|_| is_loading) {
            Some(time) => self.lifecycle.become_loading(self.clock.awake() + time),
            None => self.lifecycle.become_running(),
        }
        if self.services.is_some() {
            self.timers.fire(Timer::Phase);
        }
        self.sequencer.start(&self.config, self.authority.donors().is_some());
        self.with_catchup(Catchup::record_saved_game);
        self.take_keyframe_if_due();
    }

    /// Takes no more commands, and ticks until those accepted have run.
    fn wind_down(&mut self, reason: Reason) {
        match self.phase() {
            Phase::Lobby => self.stop(reason, Reason::Ended),
            Phase::Running if self.lifecycle.is_loading() => self.stop(reason, Reason::Ended),
            Phase::Running => {
                self.lifecycle.become_draining(reason);
                self.sequencer.hold_commands(false);
                self.overrule_pause(false);
                self.timers.fire(Timer::Phase);
            }
            _ => {}
        }
    }

    /// The last frame is sealed.
    fn close(&mut self) {
        let reason = self.lifecycle.become_closing();
        self.outbox.event(Event::Ended { tick: self.tick(), reason });
        self.check_tick();
        if !self.has_audience() {
            self.sequencer.lift_spectator_delay();
        }
        let is_delayed = self.sequencer.withholds_frames();
        self.announce_end(|peer| peer.seat().is_some() || !is_delayed);
        // A slow machine would not get to the last tick in time to have it checked.
        let in_time = (nanos(self.config.closing_timeout) / 3 / self.sequencer.interval()) as u64;
        self.for_each_peer(|room, id| {
            if room.peers[id].is_playing() && room.peers[id].lag().machine() > in_time.max(2) {
                room.with_catchup(|catchup, cx| catchup.help_laggard(id, cx));
            }
        });
    }

    /// Asks some of the peers for their last checksum, and starts the time that they have for it.
    fn announce_end(&mut self, is_told: impl Fn(&Peer) -> bool) {
        self.lifecycle.set_deadline(self.clock.awake() + self.config.closing_timeout);
        self.timers.fire(Timer::Phase);
        self.for_each_peer(|room, id| {
            let peer = &mut room.peers[id];
            if peer.role().is_some() && is_told(peer) {
                peer.announce_end(&mut room.outbox, room.sequencer.tick());
                room.peers.schedule(id);
            }
        });
    }

    fn has_audience(&self) -> bool {
        self.peers.spectators() > 0 || self.lifecycle.expects_spectators(self.clock.awake())
    }

    /// Everyone stays until all are done: one of them may yet be needed as a donor. The host may
    /// yet settle a tie.
    fn have_finished(&mut self, counts: impl Fn(&Peer) -> bool) -> bool {
        let last = self.tick();
        self.referee.review_end(last);
        self.referee.review_spectators();
        self.act_on_verdicts();
        self.peers.all(|peer| !counts(peer) || peer.has_finished(last))
            && (self.lifecycle.players_released()
                || !(self.referee.is_tied()
                    || self.catchup.owes_save()
                    || self
                        .services
                        .as_ref()
                        .is_some_and(|it| it.awaits_results(&self.peers, &self.config))
                    || self.roster.any(|state| state == SeatState::Disconnected)))
    }

    /// Gives the last verdicts, ends the replay and lets the players go. One with a snapshot on its
    /// way stays, since it has no other way to the last tick.
    fn release_players(&mut self) {
        if self.lifecycle.release_players() {
            self.with_services(Services::conclude);
            self.catchup.give_up_save(&mut self.outbox);
            self.for_each_peer(|room, id| {
                if room.peers[id].seat().is_some() && !room.peers[id].has_download() {
                    room.part_with(id);
                }
            });
            self.referee.expire(Awake::NEVER);
            self.act_on_verdicts();
            if let Some(recorder) = self.sequencer.recorder() {
                recorder.end(self.lifecycle.farewell() == Reason::HandedOver);
            }
        }
    }

    /// Finishes at once, with no closing phase. The host is told `reason`, and the clients `farewell`.
    fn stop(&mut self, reason: Reason, farewell: Reason) {
        self.outbox.event(Event::Ended { tick: self.tick(), reason });
        self.finish(farewell);
    }

    fn finish(&mut self, farewell: Reason) {
        self.lifecycle.become_finished(farewell);
        self.release_players();
        self.with_services(Services::conclude);
        self.for_each_peer(Self::part_with);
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
