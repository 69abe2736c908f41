//! Takes in one message, and lets peers in and out. Whatever depends on the time waits for the next
//! poll.

use alloc::vec::Vec;

use super::catchup::Fallback;
use super::peer::Role;
use super::peers::{Departure, PeerId};
use super::sequencer::Refusal;
use super::services::Services;
use super::timers::Timer;
use super::{DesyncPolicy, Event, Phase, Room, RoomError};
use crate::format::control::Held;
use crate::format::extensions::Up;
use crate::format::input::Input;
use crate::format::messages::{Hello, ToClient, ToRoom, Welcome, hello_protocol};
use crate::format::protocol::{Feature, NEWEST_PROTOCOL};
use crate::format::v1;
use crate::ids::{ConnId, Seat, SeatState, Tick, Ticket};
use crate::io::{Kind, Lane, Message};
use crate::parts::Resync;
use crate::reason::{CommandError, Fault, Reason};
use crate::simulation::Simulation;

impl<S: Simulation> Room<S> {
    /// Takes in one thing that the transport did. A message for a connection that the room has
    /// closed, or never knew, is ignored.
    ///
    /// # Errors
    /// Only for [`Message::connected`], and only for the host's own mistakes:
    /// [`RoomError::ConnectionInUse`], or [`RoomError::Backlog`] if it has long stopped polling.
    /// Whatever a peer does wrong becomes an [`Event`].
    #[inline]
    pub fn handle(&mut self, message: Message<'_>) -> Result<(), RoomError> {
        self.outbox.recycle();
        match (message.kind, self.peers.find(message.conn)) {
            (Kind::Received(lane, bytes), Some(id)) => self.on_bytes(id, lane, bytes),
            (Kind::DatagramSize(size), Some(id)) => {
                self.peers[id].connection_mut().set_datagram_size(size)
            }
            (Kind::Rtt(rtt), Some(id)) => self.peers[id].connection_mut().set_rtt(rtt),
            (Kind::Connected, Some(_)) => return Err(RoomError::ConnectionInUse(message.conn)),
            (Kind::Connected, None) => self.on_connected(message.conn)?,
            (Kind::Disconnected, id) => {
                self.outbox.discard(message.conn);
                id.into_iter()
                    .for_each(|id| self.depart(Departure::Drop(id, Reason::ConnectionLost)));
            }
            (_, None) => {}
        }
        Ok(())
    }

    fn on_connected(&mut self, conn: ConnId) -> Result<(), RoomError> {
        self.check_backlog()?;
        let id = self.peers.insert(conn);
        if self.phase() == Phase::Finished {
            self.depart(Departure::Drop(id, self.lifecycle.farewell()));
        } else if let Some(oldest) = self.peers.stranger_over(self.config.strangers) {
            self.depart(Departure::Drop(oldest, Reason::Crowded));
        }
        Ok(())
    }

    /// Each connection can queue only so much between polls, so refusing new ones bounds it all.
    pub(super) fn check_backlog(&self) -> Result<(), RoomError> {
        match self.outbox.backlog() > (1 << 16) + 16 * self.config.strangers {
            true => Err(RoomError::Backlog),
            false => Ok(()),
        }
    }

    #[inline]
    fn on_bytes(&mut self, id: PeerId, lane: Lane, bytes: &[u8]) {
        let peer = self.peers.note_received(id, bytes.len());
        let result = match Input::starts(bytes, peer.connection().dialect()) {
            _ if peer.is_parting() => Ok(()),
            true => self.on_input(id, lane, bytes),
            false => self.on_control(id, lane, bytes),
        };
        if let Err(fault) = result {
            self.peers.queue(Departure::Drop(id, Reason::Fault(fault)));
        }
        self.carry_out_departures();
    }

    #[inline]
    fn on_input(&mut self, id: PeerId, lane: Lane, bytes: &[u8]) -> Result<(), Fault> {
        let mut input = Input::read(bytes)?;
        if input.ack > self.tick() {
            return Err(Fault::OutOfSequence);
        }
        let peer = &mut self.peers[id];
        match peer.role() {
            Some(Role::Player(seat)) => {
                peer.on_input(lane, &input, &self.limits, |tick, sum| {
                    self.referee.report(seat, tick, sum)
                })?;
                if self.lifecycle.is_ending() {
                    Ok(())
                } else {
                    self.take_commands(seat, &mut input)
                }
            }
            Some(Role::Spectator(_))
                if !input.has_commands()
                    && (input.checksums.is_empty() || peer.reports_checksums()) =>
            {
                let conn = peer.conn();
                let last =
                    (self.lifecycle.phase() == Phase::Closing).then(|| self.sequencer.tick());
                let report = |tick, sum| {
                    self.referee.report_for_spectator(conn, tick, sum, Some(tick) == last)
                };
                peer.on_input(lane, &input, &self.limits, report)
            }
            _ => Err(Fault::Unexpected),
        }
    }

    /// Takes each numbered command once.
    #[inline]
    fn take_commands(&mut self, seat: Seat, input: &mut Input<'_>) -> Result<(), Fault> {
        let expected = self.sequencer.next_command(seat);
        let first = input.first_command.unwrap_or(expected);
        let mut repeats = expected.checked_sub(first).ok_or(Fault::OutOfSequence)?;
        while input.has_commands() {
            let (target, bytes) = input.command()?;
            if repeats > 0 {
                repeats -= 1;
                continue;
            }
            if !self.roster.admits_command(seat, || self.sequencer.waiting_count(seat) > 0) {
                return Err(Fault::OutOfSequence);
            }
            if let Some(refusal) = self.sequencer.push(seat, input.ack, target, bytes)? {
                self.refuse_command(refusal)?;
            }
        }
        Ok(())
    }

    #[cold]
    pub(super) fn refuse_command(&mut self, refusal: Refusal) -> Result<(), Fault> {
        let Refusal { seat, error, .. } = refusal;
        self.outbox.event(Event::CommandRefused { seat, error });
        self.peers.in_seat(seat).map_or(Ok(()), |id| {
            let connection = self.peers[id].connection_mut();
            connection.tell_refusal(&mut self.outbox, refusal, self.sequencer.tick());
            // An honest player's orders can race with the world.
            if matches!(error, CommandError::Rejected { .. }) {
                Ok(())
            } else {
                connection.count_refusal()
            }
        })
    }

    #[cold]
    fn on_control(&mut self, id: PeerId, lane: Lane, bytes: &[u8]) -> Result<(), Fault> {
        let peer = &mut self.peers[id];
        let is_stranger = peer.role().is_none();
        if lane == Lane::Datagram {
            return Err(Fault::Unexpected);
        }
        let spoken = self.config.min_protocol..=NEWEST_PROTOCOL;
        if let Some(client) = hello_protocol(bytes).filter(|it| is_stranger && !spoken.contains(it))
        {
            self.peers.queue(Departure::Drop(
                id,
                Reason::ProtocolMismatch { room: NEWEST_PROTOCOL, client },
            ));
            return Ok(());
        }
        let Some(message) = ToRoom::read(bytes, peer.connection().dialect())? else {
            return Ok(());
        };
        let limit = self.limits.snapshot_bytes;
        match message {
            ToRoom::Hello(hello) if is_stranger => self.on_hello(id, hello),
            ToRoom::Hello(_) => return Err(Fault::Unexpected),
            _ if is_stranger => return Err(Fault::Unexpected),
            ToRoom::Leave => self.on_leave(id),
            ToRoom::Received { id: snapshot, bytes } => {
                peer.on_received(snapshot, bytes)?;
                if peer.is_downloading(snapshot) {
                    self.peers.schedule(id);
                }
            }
            ToRoom::Loaded { id: snapshot } => {
                self.with_catchup(|it, cx| it.on_loaded(id, snapshot, cx))
            }
            ToRoom::Rejected { id: snapshot } => {
                self.with_catchup(|it, cx| it.on_rejected(id, snapshot, cx))
            }
            ToRoom::Upload { id: snapshot, len, packing } => {
                if let Some(upload) = peer.answered_upload(snapshot) {
                    let newest = || self.catchup.snapshots().last().map(|it| it.state.clone());
                    upload.begin((len, packing), limit, || newest().unwrap_or_default())?;
                    self.peers.schedule(id);
                }
                self.timers.fire(Timer::Catchup);
            }
            ToRoom::Chunk { id, bytes } => {
                if let Some(upload) = peer.answered_upload(id) {
                    let bytes = upload.push(bytes)?;
                    if upload.is_done() {
                        self.timers.fire(Timer::Catchup);
                    }
                    peer.tell(&mut self.outbox, &ToClient::Received { id, bytes });
                }
            }
            ToRoom::UploadFailed { id } => {
                peer.on_upload_failed(id);
                self.timers.fire(Timer::Catchup);
            }
            ToRoom::Extension(message) => self.on_extension(id, message)?,
        }
        Ok(())
    }

    fn on_extension(&mut self, id: PeerId, message: Up) -> Result<(), Fault> {
        let role = self.peers[id].role().ok_or(Fault::Unexpected)?;
        match (message, role.seat()) {
            (Up::Request(request), _) => {
                let effect =
                    self.with_services(|services, cx| services.on_request((id, role), request, cx));
                self.apply(effect.ok_or(Fault::Unexpected)??);
            }
            (Up::Delta(message), _) => {
                if self.peers[id].on_delta(message, &mut self.outbox)? {
                    self.peers.schedule(id);
                }
            }
            (Up::ChecksQuickly, Some(seat)) => {
                _ = self.authority.donors_mut().map(|it| it.note_quick(seat))
            }
            (Up::FullChecksum { tick, checksum }, Some(seat)) => {
                self.authority
                    .donors_mut()
                    .into_iter()
                    .for_each(|it| it.note_full_checksum(seat, tick, checksum));
                self.timers.fire(Timer::Catchup);
            }
            (Up::Built, _) => self.peers[id].on_built(),
            (Up::AimsItself(aims), Some(seat)) => self.sequencer.set_aims_itself(seat, aims),
            (Up::Pong, Some(seat)) => {
                _ = self.with_services(|services, cx| services.on_pong(seat, cx))
            }
            (Up::WorldTooLarge { size }, Some(seat)) => {
                let limit = self.limits.snapshot_bytes;
                if size > limit.into()
                    && self
                        .authority
                        .donors_mut()
                        .is_some_and(|it| it.note_too_large(self.clock.awake()))
                {
                    self.outbox.event(Event::WorldTooLarge { seat, size, limit: limit as usize });
                }
            }
            // The rest mean nothing from a spectator.
            (_, None) => {}
        }
        Ok(())
    }

    fn on_hello(&mut self, id: PeerId, hello: Hello) {
        let dialect = if self.config.pack_snapshots {
            hello.dialect
        } else {
            hello.dialect.without(Feature::Packing)
        };
        self.peers[id].connection_mut().set_dialect(dialect);
        let role = if hello.build_id != self.config.build_id {
            Err(Reason::BuildMismatch {
                room: self.config.build_id.clone(),
                client: hello.build_id,
            })
        } else if hello.spectator {
            self.place_spectator(id, hello.ticket)
        } else {
            self.place_player(id, hello.ticket)
        };
        match role {
            Ok(role) => {
                self.welcome(id, role, hello.world);
                // Asking for its snapshot may have sent it away again.
                if self.peers.contains(id) {
                    self.with_services(|services, cx| {
                        services.note_welcome(id, hello.bookmark, cx)
                    });
                }
            }
            Err(reason) => self.peers.queue(Departure::Drop(id, reason)),
        }
    }

    fn place_player(&mut self, id: PeerId, ticket: Ticket) -> Result<Role, Reason> {
        if self.lifecycle.players_released() {
            return Err(Reason::Ended);
        }
        self.take_over(id, self.roster.find(ticket).and_then(|seat| self.peers.in_seat(seat)))?;
        // Found afresh: closing a connection that is under diagnosis can cost the seat.
        if let Some(seat) = self.roster.find(ticket) {
            return Ok(Role::Player(seat));
        }
        self.check_newcomer(ticket, self.config.open_to_play, false)?;
        let started = self.lifecycle.has_started();
        if started && !self.config.allows_late_join() {
            return Err(Reason::AlreadyStarted);
        }
        let seat = self.roster.free(started).ok_or(Reason::Full)?;
        self.reserve(seat, ticket, false);
        Ok(Role::Player(seat))
    }

    fn place_spectator(&mut self, id: PeerId, ticket: Ticket) -> Result<Role, Reason> {
        // For a delayed spectator, a match that is ending has much still to come.
        let allowed = self.config.open_to_watch || self.roster.may_watch(ticket);
        self.check_newcomer(ticket, allowed, self.config.spectator_delay > 0)?;
        self.take_over(id, self.peers.watching(ticket))?;
        let has_place = self.peers.spectators() < self.config.spectators;
        has_place.then_some(Role::Spectator(ticket)).ok_or(Reason::Full)
    }

    /// Of two connections with one ticket the newer wins, even if the older one's hello is later.
    fn take_over(&mut self, id: PeerId, holder: Option<PeerId>) -> Result<(), Reason> {
        match holder {
            Some(holder) if self.peers.is_newer(holder, id) => return Err(Reason::Superseded),
            Some(holder) => self.depart(Departure::Drop(holder, Reason::Superseded)),
            None => {}
        }
        Ok(())
    }

    fn check_newcomer(
        &self,
        ticket: Ticket,
        allowed: bool,
        even_at_the_end: bool,
    ) -> Result<(), Reason> {
        match self.roster.why_barred(ticket) {
            Some(reason) => Err(reason.clone()),
            None if !allowed => Err(Reason::UnknownTicket),
            None if self.lifecycle.is_ending() && !even_at_the_end => Err(Reason::Ended),
            None => Ok(()),
        }
    }

    /// Gives a seat to a new player, of whom no part knows anything yet.
    pub(super) fn reserve(&mut self, seat: Seat, ticket: Ticket, invited: bool) {
        let had_player = self.roster.state(seat) == SeatState::Left && self.lifecycle.has_started();
        self.roster.reserve(seat, ticket, invited, self.sequencer.waiting_count(seat) > 0);
        self.peers.reset_seat(seat);
        self.sequencer.reset_seat(seat);
        self.referee.reset_seat(seat, had_player.then(|| self.sequencer.tick()));
        self.catchup.reset_seat(seat);
        self.pacer.reset_seat(seat);
        self.with_services(|services, _| services.reset_seat(seat));
    }

    fn welcome(&mut self, id: PeerId, role: Role, world: Held) {
        let (seat, tick, dialect) =
            (role.seat(), self.tick(), self.peers[id].connection().dialect());
        let is_fresh = world == Held::Fresh;
        let executed = if is_fresh { Some(0) } else { self.epochs.executed(world) };
        let executed =
            executed.filter(|_| !seat.is_some_and(|seat| self.referee.has_diverged(seat)));
        let in_lobby = self.config.lobby && !self.lifecycle.has_started();
        let resume =
            executed.filter(|&executed| !in_lobby && self.takes_frames(seat, executed, is_fresh));
        let needs_snapshot = resume.is_none() && !in_lobby;
        let (config, setup) = (&self.config, &self.config.setup);
        let welcome = Welcome {
            timeline: self.epochs.timeline(),
            seat,
            setup: v1::Setup {
                seed: setup.seed,
                seats: setup.seats,
                tick_rate: setup.tick_rate,
                data: Vec::new(),
            },
            limits: self.limits,
            pace: self.sequencer.pace(),
            standing: self.sequencer.standing(seat, dialect),
            snapshot: needs_snapshot,
            terms: self.services.as_ref().map(|services| services.terms(role, config)),
            revision: self.services.as_deref().filter(|_| in_lobby).map(Services::revision),
            profiles: Vec::new(),
            rejections: seat.into_iter().flat_map(|seat| self.sequencer.rejections(seat)).collect(),
            inherits_numbers: seat.is_some_and(|seat| {
                !self.roster.state(seat).is_taken() && self.sequencer.next_command(seat) > 0
            }),
            dialect,
        };
        self.peers.admit(id, role);
        let peer = &mut self.peers[id];
        peer.become_welcomed(role, welcome, is_fresh, config.clone(), &mut self.outbox);
        if let Some(tick) = resume {
            peer.become_resuming(tick, &self.sequencer);
            self.sequencer.also_keep_frames_after(tick);
        }
        if self.lifecycle.phase() == Phase::Closing && self.sequencer.horizon(seat) == tick {
            peer.announce_end(&mut self.outbox, tick);
        }
        if let Some(seat) = seat.filter(|_| dialect.has(Feature::NumberedRefusals)) {
            self.sequencer
                .gaps(seat)
                .for_each(|gap| peer.connection_mut().tell_refusal(&mut self.outbox, gap, tick));
        }
        let conn = peer.conn();
        match seat {
            Some(seat) => {
                self.take_seat(
                    seat,
                    conn,
                    if needs_snapshot { Resync::Snapshot } else { Resync::Frames },
                );
                if in_lobby && self.roster.note_caught_up(seat) {
                    self.outbox.event(Event::Reconnected { seat });
                }
            }
            None => self.outbox.event(Event::SpectatorJoined { conn }),
        }
        match resume {
            Some(_) => self.peers.schedule(id),
            None if in_lobby => {}
            None => {
                // A fresh client of protocol 1 forgets, when it dials again, that its world is unused.
                let executed = executed.filter(|_| !is_fresh || dialect.has_fields());
                let fallback = executed.map_or(Fallback::None, Fallback::Frames);
                self.with_catchup(|catchup, cx| catchup.request(id, fallback, cx));
            }
        }
    }

    /// Whether a world at tick `executed` is brought up to date by frames, and not by a snapshot.
    fn takes_frames(&mut self, seat: Option<Seat>, executed: Tick, is_fresh: bool) -> bool {
        let is_recalled = seat.is_some_and(|seat| self.catchup.is_recalled(seat));
        let max_behind = match is_recalled || self.with_catchup(|_, cx| cx.lacks_donors()) {
            // With nobody to give a snapshot, any number of frames is better than no way back.
            true => Tick::MAX,
            false if is_fresh => 0,
            false => self.config.resync_frames.into(),
        };
        let (goal, history) = (self.sequencer.horizon(seat), self.sequencer.history());
        Resync::decide(Some(executed), goal, max_behind, history) == Resync::Frames
    }

    fn take_seat(&mut self, seat: Seat, conn: ConnId, by: Resync) {
        match by {
            Resync::Frames => self.referee.expect(seat, self.sequencer.tick()),
            Resync::Snapshot => self.referee.pardon_up_to(seat, self.sequencer.tick()),
        }
        let returns = self.roster.occupy(seat);
        self.lifecycle.barrier_mut().into_iter().for_each(|barrier| barrier.note_arrival());
        self.catchup.note_return(seat, returns && by == Resync::Frames);
        self.outbox.event(if returns {
            Event::Reconnecting { seat, conn, by }
        } else {
            Event::Joined { seat, conn }
        });
        self.timers.fire(Timer::Phase);
    }

    fn on_leave(&mut self, id: PeerId) {
        self.with_services(Services::send_answers);
        if let Some(seat) = self.peers[id].seat().filter(|_| self.lifecycle.is_under_way()) {
            let next_command = self.sequencer.next_command(seat);
            self.peers[id].tell(&mut self.outbox, &ToClient::Farewell { next_command });
        }
        self.peers.dismiss(id, Reason::Left);
    }

    /// For a departure that is a step of its own.
    pub(super) fn depart(&mut self, departure: Departure) {
        self.peers.queue(departure);
        self.carry_out_departures();
    }

    /// The only place where a match loses a peer or a player.
    #[inline]
    pub(super) fn carry_out_departures(&mut self) {
        while let Some(departure) = self.peers.pop_departure() {
            match departure {
                Departure::Drop(id, reason) => self.drop_peer(id, reason, false),
                Departure::Recall(id) => self.drop_peer(id, Reason::TransferStalled, true),
                Departure::Unseat(seat, reason) => self.unseat(seat, reason),
            }
        }
    }

    #[cold]
    fn drop_peer(&mut self, id: PeerId, reason: Reason, is_recalled: bool) {
        let is_lost = reason == Reason::ConnectionLost;
        let peer = self.peers.remove(id, (!is_lost).then(|| reason.clone()), &mut self.outbox);
        let Some(peer) = peer.filter(|peer| !peer.is_parting()) else {
            return;
        };
        let conn = peer.conn();
        self.stop_counting_on(id, peer.role(), conn);
        match peer.role() {
            None if is_lost => {}
            None => self.outbox.event(Event::Refused { conn, reason }),
            Some(Role::Spectator(_)) => {
                if reason.is_passing() {
                    self.lifecycle.expect_spectators_until(self.clock.awake() + self.config.limbo);
                }
                self.outbox.event(Event::SpectatorLeft { conn, reason });
            }
            Some(Role::Player(seat)) => {
                self.roster.hold(seat, is_recalled);
                self.timers.fire(Timer::Hold);
                self.outbox.event(Event::Disconnected { seat, conn, reason });
                if self.catchup.note_drop(seat, peer.world_tick(), &mut self.outbox)
                    == Some(DesyncPolicy::Remove)
                {
                    self.peers.queue(Departure::Unseat(seat, Reason::Desynced));
                }
            }
        }
    }

    #[cold]
    fn unseat(&mut self, seat: Seat, reason: Reason) {
        if self.roster.state(seat) == SeatState::Left {
            return;
        }
        if let Some(id) = self.peers.in_seat(seat)
            && let Some(peer) = self.peers.remove(id, Some(reason.clone()), &mut self.outbox)
        {
            self.stop_counting_on(id, peer.role(), peer.conn());
        }
        let started = self.lifecycle.has_started();
        // Someone who is thrown out gives no more orders. Anyone else's accepted ones still run.
        if (!self.lifecycle.is_under_way() || matches!(reason, Reason::Kicked(_)))
            && !self.roster.awaits_predecessor(seat)
        {
            self.sequencer.discard_commands(seat);
        }
        self.catchup.reset_seat(seat);
        self.pacer.reset_seat(seat);
        self.catchup.revisit(&mut self.timers);
        self.with_services(|services, _| services.note_left(seat, started));
        if started || !self.config.lobby || matches!(reason, Reason::Kicked(_)) {
            self.roster.vacate(
                seat,
                reason.clone(),
                started,
                self.sequencer.waiting_count(seat) > 0,
            );
        } else if let Some(invited) = self.roster.step_out(seat) {
            self.reserve(seat, invited, true);
        }
        self.outbox.event(Event::Left { seat, reason: reason.clone() });
        self.timers.fire(Timer::Phase);
        let is_deserted = match started {
            true => !self.config.allows_late_join() && !self.roster.any(SeatState::is_taken),
            false => !self.roster.any(|state| state != SeatState::Left),
        };
        if is_deserted {
            self.wind_down(reason);
        }
    }

    /// Has a peer sent its last frames and closed, because the room is done with it.
    pub(super) fn part_with(&mut self, id: PeerId) {
        if self.peers[id].is_parting() {
            return;
        }
        let (tick, has_ended) = (self.tick(), self.lifecycle.farewell() == Reason::Ended);
        let last = self.referee.truth(tick).filter(|_| has_ended).map(|truth| (tick, truth));
        self.peers[id].become_parting(last, &mut self.outbox);
        self.peers.schedule(id);
        self.stop_counting_on(id, self.peers[id].role(), self.peers[id].conn());
        self.peers[id].seat().into_iter().for_each(|seat| self.catchup.reset_seat(seat));
    }

    /// Takes a peer that is going out of the other parts.
    fn stop_counting_on(&mut self, id: PeerId, role: Option<Role>, conn: ConnId) {
        self.catchup.forget(id);
        self.with_services(|services, _| services.forget(id, role.and_then(Role::seat)));
        match role {
            Some(Role::Player(seat)) => {
                self.referee.excuse(seat);
                self.sequencer.forget_rtt(seat);
                self.catchup.revisit(&mut self.timers);
            }
            Some(Role::Spectator(_)) => self.referee.forget_spectator(conn),
            None => return,
        }
        self.timers.fire(Timer::Phase);
    }
}
