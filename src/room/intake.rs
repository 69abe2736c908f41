//! Takes in one message, and lets peers in and out. Whatever depends on the time waits for the next
//! poll.

use super::peer::{Peer, Role};
use super::peers::{Departure, PeerId};
use super::timers::Timer;
use super::{DesyncPolicy, Event, Phase, Room, RoomError};
use crate::format::control::{Held, Hello, PROTOCOL, ToClient, ToRoom, Welcome, hello_protocol};
use crate::format::input::Input;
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
            (Kind::DatagramSize(size), Some(id)) => self.peers[id].set_datagram_size(size),
            (Kind::Rtt(rtt), Some(id)) => self.peers[id].set_rtt(rtt),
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
        if let Some(reason) = self.lifecycle.farewell() {
            self.depart(Departure::Drop(id, reason));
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
        self.peers.note_received(id, bytes.len());
        let result = match Input::starts(bytes) {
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
        peer.note_input(lane, &input);
        let seat = match peer.role() {
            Some(Role::Player(seat)) => seat,
            Some(Role::Spectator(_)) if input.checksums.is_empty() && !input.has_commands() => {
                return Ok(());
            }
            _ => return Err(Fault::Unexpected),
        };
        if peer.is_playing() {
            let mut tick = input.first_checked;
            for &checksum in input.checksums {
                if tick > input.ack {
                    return Err(Fault::OutOfSequence);
                }
                if peer.accept_checksum(tick) {
                    self.referee.report(seat, tick, u64::from_le_bytes(checksum));
                }
                tick = self.limits.next_checked(tick);
            }
        }
        if self.lifecycle.is_ending() { Ok(()) } else { self.take_commands(seat, &mut input) }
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
            match self.sequencer.push(seat, target, bytes) {
                Ok(()) => {}
                Err(CommandError::QueueFull) => return Err(Fault::Flood),
                Err(error) => self.refuse_command(seat, error)?,
            }
        }
        Ok(())
    }

    #[cold]
    pub(super) fn refuse_command(&mut self, seat: Seat, error: CommandError) -> Result<(), Fault> {
        self.outbox.event(Event::CommandRefused { seat, error });
        let id = self.peers.in_seat(seat);
        id.map_or(Ok(()), |id| self.peers[id].refuse_command(&mut self.outbox, error))
    }

    #[cold]
    fn on_control(&mut self, id: PeerId, lane: Lane, bytes: &[u8]) -> Result<(), Fault> {
        let is_stranger = self.peers[id].role().is_none();
        if lane == Lane::Datagram {
            return Err(Fault::Unexpected);
        }
        if is_stranger && let Some(client) = hello_protocol(bytes).filter(|&v| v != PROTOCOL) {
            self.peers
                .queue(Departure::Drop(id, Reason::ProtocolMismatch { room: PROTOCOL, client }));
            return Ok(());
        }
        self.timers.fire(Timer::Upkeep);
        let (catchup, mut cx) = self.catchup();
        let peer = &mut cx.peers[id];
        match ToRoom::read(bytes)? {
            ToRoom::Hello(hello) if is_stranger => self.on_hello(id, hello),
            ToRoom::Hello(_) => return Err(Fault::Unexpected),
            _ if is_stranger => return Err(Fault::Unexpected),
            ToRoom::Leave => self.on_leave(id),
            ToRoom::Received { id, bytes } => peer.on_received(id, bytes)?,
            ToRoom::Loaded { id: snapshot } => catchup.on_loaded(id, snapshot, &mut cx),
            ToRoom::Rejected { id: snapshot } => catchup.on_rejected(id, snapshot, &mut cx),
            ToRoom::Upload { id, len } => {
                peer.on_upload(id, len, cx.config.limits.snapshot_bytes)?
            }
            ToRoom::Chunk { id, bytes } => peer.on_chunk(id, bytes, cx.outbox)?,
            ToRoom::UploadFailed { id } => peer.on_upload_failed(id),
        }
        Ok(())
    }

    fn on_hello(&mut self, id: PeerId, hello: Hello) {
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
            Ok(role) => self.welcome(id, role, hello.world),
            Err(reason) => self.peers.queue(Departure::Drop(id, reason)),
        }
    }

    fn place_player(&mut self, id: PeerId, ticket: Ticket) -> Result<Role, Reason> {
        self.take_over(id, self.roster.find(ticket).and_then(|seat| self.peers.in_seat(seat)))?;
        // Found afresh: closing a connection that is under diagnosis can cost the seat.
        if let Some(seat) = self.roster.find(ticket) {
            return Ok(Role::Player(seat));
        }
        self.check_newcomer(ticket, self.config.open_to_play)?;
        let started = self.lifecycle.has_started();
        if started && !self.config.late_join {
            return Err(Reason::AlreadyStarted);
        }
        let seat = self.roster.free(started).ok_or(Reason::Full)?;
        self.reserve(seat, ticket, false);
        Ok(Role::Player(seat))
    }

    fn place_spectator(&mut self, id: PeerId, ticket: Ticket) -> Result<Role, Reason> {
        self.check_newcomer(ticket, self.config.open_to_watch || self.roster.may_watch(ticket))?;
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

    fn check_newcomer(&self, ticket: Ticket, allowed: bool) -> Result<(), Reason> {
        match self.roster.why_barred(ticket) {
            Some(reason) => Err(reason.clone()),
            None if !allowed => Err(Reason::UnknownTicket),
            None if self.lifecycle.is_ending() => Err(Reason::Ended),
            None => Ok(()),
        }
    }

    /// Gives a seat to a new player, of whom no part knows anything yet.
    pub(super) fn reserve(&mut self, seat: Seat, ticket: Ticket, invited: bool) {
        self.roster.reserve(seat, ticket, invited);
        self.peers.reset_seat(seat);
        self.sequencer.reset_seat(seat);
        self.referee.reset_seat(seat);
        self.catchup.reset_seat(seat);
    }

    fn welcome(&mut self, id: PeerId, role: Role, world: Held) {
        let (seat, conn) = (role.seat(), self.peers[id].conn());
        let resume = self.resume_point(seat, world);
        let welcome = Welcome {
            timeline: self.epochs.timeline(),
            seat,
            setup: self.config.setup.clone().into(),
            limits: self.limits,
            pace: self.sequencer.pace(),
            standing: self.sequencer.standing(seat),
            snapshot: resume.is_none(),
        };
        self.peers.admit(id, role);
        self.peers[id].become_welcomed(role, welcome, resume, &self.sequencer, &mut self.outbox);
        if self.phase() == Phase::Closing {
            self.peers[id].announce_end(&mut self.outbox, self.sequencer.tick());
        }
        match seat {
            Some(seat) => {
                self.take_seat(seat, conn, resume.map_or(Resync::Snapshot, |_| Resync::Frames))
            }
            None => self.outbox.event(Event::SpectatorJoined { conn }),
        }
        if resume.is_some() {
            self.send_frames(id);
        } else {
            let (catchup, mut cx) = self.catchup();
            catchup.request(id, &mut cx);
        }
    }

    /// The tick from which frames bring this world up to date; `None` if it needs a snapshot.
    fn resume_point(&mut self, seat: Option<Seat>, world: Held) -> Option<Tick> {
        // With nobody to give a snapshot, any number of frames is better than no way back.
        let last_resort = self.catchup().1.lacks_donors();
        let goal = self.sequencer.horizon(seat);
        let executed = match world {
            _ if seat.is_some_and(|seat| self.referee.has_diverged(seat)) => None,
            Held::Fresh => (goal == 0 || last_resort).then_some(0),
            _ => self.epochs.executed(world),
        };
        let max_behind = if last_resort { Tick::MAX } else { self.config.resync_frames.into() };
        let by = Resync::decide(executed, goal, max_behind, self.sequencer.history());
        executed.filter(|_| by == Resync::Frames)
    }

    fn take_seat(&mut self, seat: Seat, conn: ConnId, by: Resync) {
        match by {
            Resync::Frames => self.referee.expect(seat),
            Resync::Snapshot => self.referee.pardon_up_to(seat, self.sequencer.tick()),
        }
        if !self.roster.occupy(seat) {
            return self.outbox.event(Event::Joined { seat, conn });
        }
        if by == Resync::Frames {
            self.catchup.note_frame_resync();
        }
        self.outbox.event(Event::Reconnecting { seat, conn, by });
    }

    fn on_leave(&mut self, id: PeerId) {
        if let Some(seat) = self.peers[id].seat().filter(|_| self.lifecycle.has_started()) {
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
                Departure::Drop(id, reason) => self.drop_peer(id, reason),
                Departure::Unseat(seat, reason) => self.unseat(seat, reason),
            }
        }
    }

    #[cold]
    fn drop_peer(&mut self, id: PeerId, reason: Reason) {
        let is_lost = reason == Reason::ConnectionLost;
        let Some(peer) = self.close_peer(id, (!is_lost).then(|| reason.clone())) else {
            return;
        };
        let conn = peer.conn();
        match peer.role() {
            None if is_lost => {}
            None => self.outbox.event(Event::Refused { conn, reason }),
            Some(Role::Spectator(_)) => self.outbox.event(Event::SpectatorLeft { conn, reason }),
            Some(Role::Player(seat)) => {
                self.roster.hold(seat);
                self.outbox.event(Event::Disconnected { seat, conn, reason });
                if self.catchup.abandon_diagnosis(seat, &mut self.outbox)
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
        if let Some(id) = self.peers.in_seat(seat) {
            self.close_peer(id, Some(reason.clone()));
        }
        let started = self.lifecycle.has_started();
        // Someone who is thrown out gives no more orders. Anyone else's accepted ones still run.
        if !started || matches!(reason, Reason::Kicked(_)) {
            self.sequencer.discard_commands(seat);
        }
        self.catchup.reset_seat(seat);
        self.roster.vacate(seat, reason.clone(), started);
        self.outbox.event(Event::Left { seat, reason: reason.clone() });
        self.timers.fire(Timer::Upkeep);
        let is_deserted = match started {
            true => !self.config.late_join && !self.roster.any(SeatState::is_taken),
            false => !self.roster.any(|state| state != SeatState::Left),
        };
        if is_deserted {
            self.wind_down(reason);
        }
    }

    /// Takes a peer out of every part. With a `reason` it is told, and its connection is closed.
    pub(super) fn close_peer(&mut self, id: PeerId, reason: Option<Reason>) -> Option<Peer> {
        let peer = self.peers.remove(id, reason, &mut self.outbox)?;
        self.catchup.forget(id);
        if let Some(seat) = peer.seat() {
            self.referee.excuse(seat);
            self.sequencer.forget_rtt(seat);
        }
        if peer.role().is_some() {
            self.timers.fire(Timer::Upkeep);
        }
        Some(peer)
    }
}
