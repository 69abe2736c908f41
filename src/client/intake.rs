//! Takes in one message, and closes connections. Whatever depends on the time waits for the next
//! poll.

use alloc::string::ToString;
use alloc::vec::Vec;
use core::time::Duration;

use super::connection::Life;
use super::replica::Download;
use super::session::Wanted;
use super::{Client, ClientEvent, RoomInfo};
use crate::format::control::{Held, NORMAL_SPEED, Pace};
use crate::format::extensions::{Down, Up};
use crate::format::frames::Frames;
use crate::format::mail::{Bookmark, read_message};
use crate::format::messages::{ToClient, ToRoom, Welcome};
use crate::format::packing::Delta;
use crate::format::v1::MAX_PROFILE;
use crate::ids::{ConnId, SeatState, Tick};
use crate::io::{Kind, Lane, Message};
use crate::reason::{Fault, Reason};
use crate::request::RequestError;
use crate::simulation::Simulation;
use crate::transport::incoming::Incoming;

/// No honest room makes this many outputs pile up between two polls.
const MAX_BACKLOG: usize = 1 << 16;

impl<S: Simulation> Client<S> {
    /// Takes in one thing that the transport did. A message for any connection but the one that the
    /// client last asked for is ignored.
    #[inline]
    pub fn handle(&mut self, message: Message<'_>) {
        self.outbox.recycle();
        self.has_work = true;
        let conn = message.conn;
        match (message.kind, self.connection.session().filter(|session| session.conn() == conn)) {
            (Kind::Received(lane, bytes), Some(_)) => self.on_bytes(lane, bytes),
            (Kind::DatagramSize(size), Some(session)) => session.set_datagram_size(size),
            (Kind::Connected, _) => self.on_connected(conn),
            (Kind::Disconnected, _) => {
                self.outbox.discard(conn);
                if self.connection.id() == Some(conn) {
                    self.lose_connection(Reason::ConnectionLost);
                }
            }
            (Kind::Rtt(_), _) | (_, None) => {}
        }
    }

    fn on_connected(&mut self, conn: ConnId) {
        if self.connection.become_greeting(
            conn,
            (self.replica.held(), self.bookmark),
            &self.config,
            &mut self.outbox,
        ) {
            self.replica.await_welcome();
        }
    }

    #[inline]
    fn on_bytes(&mut self, lane: Lane, bytes: &[u8]) {
        self.bytes_received += bytes.len() as u64;
        let is_welcomed = self.connection.is_welcomed();
        // A datagram can overtake the welcome. The room repeats whatever it held.
        let Some(session) =
            self.connection.session().filter(|_| is_welcomed || lane == Lane::Reliable)
        else {
            return;
        };
        session.note_heard();
        let result = match Frames::starts(bytes) {
            true if is_welcomed => self.on_frames(lane, bytes),
            false if lane == Lane::Reliable => self.on_control(bytes),
            _ => Err(Fault::Unexpected),
        };
        if let Err(fault) = result {
            self.hang_up(Reason::Fault(fault));
        }
    }

    #[inline]
    fn on_frames(&mut self, lane: Lane, bytes: &[u8]) -> Result<(), Fault> {
        let session = self.connection.session().ok_or(Fault::Unexpected)?;
        let (mut tick, receipt, mut frames, last) = match Frames::read(bytes, session.dialect())? {
            Frames::Next(_) if lane == Lane::Datagram => return Err(Fault::Unexpected),
            Frames::Next(_) if self.replica.receiving().is_none() => return Ok(()),
            Frames::Next(frame) => {
                return self.replica.store(frame, self.config.max_buffered_bytes);
            }
            Frames::Run { first, receipt, frames } => (first, receipt, frames, None),
            Frames::Brief { first, earlier, last } => {
                (first, Some(session.implied_receipt(first.saturating_sub(1))), earlier, Some(last))
            }
        };
        if let Some(receipt) = receipt {
            session.note_receipt(receipt);
            self.commands.accept_below(receipt.next_command);
        }
        while self.replica.receiving().is_some() && !frames.is_empty() {
            self.on_frame(lane, tick, frames.bytes()?)?;
            tick += 1;
        }
        last.map_or(Ok(()), |frame| self.on_frame(lane, tick, frame))
    }

    #[inline(always)]
    fn on_frame(&mut self, lane: Lane, tick: Tick, frame: &[u8]) -> Result<(), Fault> {
        match self.replica.receiving() {
            Some(newest) if tick == newest + 1 => {
                self.replica.store(frame, self.config.max_buffered_bytes)
            }
            Some(newest) if tick > newest && lane == Lane::Reliable => Err(Fault::OutOfSequence),
            _ => Ok(()),
        }
    }

    #[cold]
    fn on_control(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        let is_welcomed = self.connection.is_welcomed();
        let session = self.connection.session().ok_or(Fault::Unexpected)?;
        if self.outbox.backlog() > MAX_BACKLOG {
            return Err(Fault::Flood);
        }
        let Some(message) = ToClient::read(bytes, session.dialect())? else {
            return Ok(());
        };
        match message {
            ToClient::Close { reason, exact } => {
                self.hang_up(exact.unwrap_or_else(|| reason.into()))
            }
            ToClient::Welcome(welcome) if !is_welcomed => self.on_welcome(welcome)?,
            ToClient::Welcome(_) => return Err(Fault::Unexpected),
            _ if !is_welcomed => return Err(Fault::Unexpected),
            ToClient::Heartbeat { rtt_ms } => {
                self.rtt = rtt_ms.map(|ms| Duration::from_millis(ms.into()));
                self.predictor.iter_mut().for_each(|predictor| predictor.note_rtt(self.rtt));
            }
            ToClient::Pace(pace) => {
                self.set_pace(pace, self.replica.newest().max(self.commands.known_up_to()))
            }
            ToClient::Snapshot {
                id,
                tick,
                len,
                checksum,
                standing,
                is_donated,
                mut seats,
                is_foreign,
                packing,
            } => {
                let chunks = Incoming::new(id, len, packing, self.limits.snapshot_bytes)
                    .ok_or(Fault::Flood)?;
                let room = self.room.as_ref().filter(|room| room.revision.is_none());
                let RoomInfo { timeline, ref setup, .. } = *room.ok_or(Fault::Unexpected)?;
                seats.resize(setup.seats.into(), SeatState::Connected);
                // Protocol 1 names no seats, but a newcomer's arrival is in the room's next frame at the latest.
                let joined_by = if session.dialect().has_fields() { 0 } else { standing.tick + 1 };
                let checksum = (!is_foreign).then_some(checksum);
                session.forget_world(self.replica.last_tick());
                self.replica.begin_download(Download {
                    timeline,
                    tick,
                    checksum,
                    seats,
                    joined_by,
                    is_donated,
                    chunks,
                });
                self.commands.skip_to(&standing, &mut self.outbox);
                self.set_pace(self.pace, standing.tick);
            }
            ToClient::Chunk { id, bytes } => {
                let bytes = self.replica.download(id)?.push(bytes)?;
                session.tell(&mut self.outbox, &ToRoom::Received { id, bytes });
            }
            ToClient::Probe { tick, upload } => {
                session.push_probe(tick, upload.map_or(Wanted::Checksum, Wanted::State))?
            }
            ToClient::Received { id, bytes } => session.on_received(id, bytes)?,
            ToClient::StopUpload => session.stop_upload(),
            ToClient::CommandRefused { error, number, exact } => {
                self.commands.refuse(number, exact.unwrap_or(error.into()), &mut self.outbox)
            }
            ToClient::Extension(message) => self.on_extension(message)?,
            ToClient::Desync { tick, expected, actual } => {
                self.replica.note_diverged();
                self.outbox.event(ClientEvent::Desync { tick, expected, actual });
            }
            ToClient::Undecided { tick } => self.outbox.event(ClientEvent::Undecided { tick }),
            ToClient::Farewell { next_command } => {
                self.commands.retire_below(next_command, None, &mut self.outbox)
            }
            ToClient::End { tick } => {
                self.replica.note_last_tick(tick);
                session.push_probe(tick, Wanted::Checksum)?;
            }
        }
        Ok(())
    }

    fn on_extension(&mut self, message: Down<'_>) -> Result<(), Fault> {
        let (room, session) =
            self.room.as_mut().zip(self.connection.session()).ok_or(Fault::Unexpected)?;
        match message {
            Down::Audit { tick } => session.push_probe(tick, Wanted::FullChecksum)?,
            Down::Delta(Delta::Pieces { id, hashes }) => {
                session.on_pieces(id, &hashes, &mut self.outbox)?
            }
            Down::Delta(Delta::MorePieces { id }) => self.replica.download(id)?.on_more_pieces()?,
            Down::FellBehind { ticks } => self.outbox.event(ClientEvent::FellBehind { ticks }),
            Down::FinalChecksum(checksum) => self.replica.note_final_checksum(checksum),
            Down::Answers(answers) => self
                .requests
                .as_mut()
                .ok_or(Fault::Unexpected)?
                .on_answers(answers, &mut self.outbox)?,
            Down::MessagesFrom { count, missed } => {
                self.bookmark = Some(Bookmark { timeline: room.timeline, seat: room.seat, count });
                if missed > 0 {
                    self.outbox.event(ClientEvent::MessagesMissed { count: missed });
                }
            }
            Down::Message(bytes) => {
                let bookmark = self.bookmark.as_mut().ok_or(Fault::Unexpected)?;
                bookmark.count = bookmark.count.saturating_add(1);
                self.outbox.event(ClientEvent::Message(read_message(bytes, room.setup.seats)?));
            }
            Down::Board(update) => {
                let mut lobby = self.lobby.take().unwrap_or_default();
                update.apply(&mut lobby, room.setup.seats)?;
                self.lobby = Some(lobby);
                self.outbox.event(ClientEvent::LobbyChanged);
            }
            Down::Ping => self.tell(Up::Pong),
            Down::Setup { .. } | Down::Build { .. } if room.revision.is_none() => {
                return Err(Fault::Unexpected);
            }
            Down::Setup { revision, data } => {
                (room.revision, room.setup.data) = (Some(revision), data.to_vec());
                self.outbox.event(ClientEvent::SetupChanged);
            }
            Down::Build { is_saved_game, profiles } => self.on_build(is_saved_game, profiles)?,
        }
        Ok(())
    }

    pub(super) fn tell(&mut self, message: Up) {
        if let Some(session) = self.connection.sending() {
            session.tell(&mut self.outbox, &ToRoom::Extension(message));
        }
    }

    fn on_welcome(&mut self, welcome: Welcome) -> Result<(), Fault> {
        let Welcome { timeline, seat, limits, pace, standing, snapshot, dialect, revision, .. } =
            welcome;
        let (setup, in_lobby) = (welcome.setup.with_profiles(welcome.profiles), revision.is_some());
        let built_for =
            self.room.as_ref().filter(|room| room.revision.is_none()).map(|room| &room.setup);
        let (was_in_lobby, takes_requests) = (built_for.is_none(), welcome.terms.is_some());
        let stale = built_for.filter(|&old| !in_lobby && *old != setup);
        // A crash can go back to a lobby, which may then end in another setup, but with the same seed.
        let is_other_match =
            self.room.as_ref().is_some_and(|room| room.timeline.match_id != timeline.match_id)
                || stale.is_some_and(|old| !takes_requests || old.seed != setup.seed);
        let is_other_world = is_other_match || stale.is_some();
        let must_build = !in_lobby && (built_for.is_none() || is_other_world);
        if is_other_world || in_lobby {
            self.replica.disown();
        }
        let takes_frames = !snapshot && !in_lobby;
        if (takes_frames && self.replica.held() == Held::Spoiled)
            || seat.is_none() != self.config.spectator
        {
            return Err(Fault::Unexpected);
        }
        if is_other_match {
            self.commands.abandon(&mut self.outbox);
            self.abandon_requests(RequestError::Ended);
            self.lobby = None;
        }
        // A lobby forgets whoever leaves it, so its count of this client's requests may have started again.
        if was_in_lobby && matches!(self.connection.life(), Life::Leaving) {
            self.requests.iter_mut().for_each(|it| it.abandon_sent(&mut self.outbox));
        }
        match (&self.room, &mut self.requests, revision) {
            (None, Some(requests), Some(revision)) => requests.agree_to(revision),
            (Some(old), _, Some(_)) if old.setup.data != setup.data => {
                self.outbox.event(ClientEvent::SetupChanged)
            }
            _ => {}
        }
        let room = RoomInfo { timeline, seat, setup, revision, takes_requests };
        self.limits = limits;
        if must_build && !self.build_world(&room) {
            return Ok(());
        }
        self.room = Some(room);
        self.replica.note_welcome(takes_frames.then_some(timeline));
        self.connection.become_welcomed(self.replica.tick(), dialect);
        self.outbox.event(ClientEvent::Welcomed { seat, snapshot });
        if self.predictor.is_some() {
            self.tell(Up::AimsItself(true));
        }
        if !in_lobby {
            self.tell_of_quick_checksum();
        }
        self.set_pace(pace, standing.tick);
        if welcome.inherits_numbers {
            self.commands.start_over(standing.next_command, &mut self.outbox);
        }
        self.commands.note_rejections(&welcome.rejections, &standing, &mut self.outbox);
        self.commands.realign(&standing, &mut self.outbox);
        match &welcome.terms {
            Some(terms) => self.requests.get_or_insert_default().realign(terms, &mut self.outbox),
            None => self.abandon_requests(RequestError::NotAllowed),
        }
        Ok(())
    }

    /// The lobby is over.
    fn on_build(&mut self, is_saved_game: bool, profiles: Vec<Vec<u8>>) -> Result<(), Fault> {
        let fits = |room: &mut RoomInfo| {
            profiles.len() <= room.setup.seats.into()
                && profiles.iter().all(|it| it.len() <= MAX_PROFILE)
        };
        let mut room = self.room.take_if(fits).ok_or(Fault::Malformed)?;
        (room.revision, room.setup.profiles) = (None, profiles);
        let takes_frames = self.replica.held() == Held::Fresh && !is_saved_game;
        if self.build_world(&room) {
            self.replica.note_welcome(takes_frames.then_some(room.timeline));
            self.tell(Up::Built);
            self.tell_of_quick_checksum();
        }
        self.room = Some(room);
        Ok(())
    }

    fn tell_of_quick_checksum(&mut self) {
        if self.replica.has_quick_checksum() {
            self.tell(Up::ChecksQuickly);
        }
    }

    /// Returns false if the world won't start, which is the end of this client.
    fn build_world(&mut self, room: &RoomInfo) -> bool {
        let result = self.replica.start(&room.setup, self.limits.command_depth, room.timeline);
        let is_built =
            result.map_err(|error| self.abort(Reason::WorldFailed(error.to_string()))).is_ok();
        if let Some(predictor) = self.predictor.as_mut().filter(|_| is_built) {
            let result = predictor.start(&room.setup, self.limits.command_depth);
            self.check_prediction(result);
        }
        is_built
    }

    pub(super) fn abandon_requests(&mut self, error: RequestError) {
        self.requests.iter_mut().for_each(|requests| requests.abandon(error, &mut self.outbox));
    }

    /// The frames after `tick` come at this pace.
    fn set_pace(&mut self, pace: Pace, tick: Tick) {
        if let Some(room) = &self.room {
            let before = self.playout.interval();
            self.playout.restart(tick, pace.interval(room.setup.tick_rate));
            if let Some(predictor) = &mut self.predictor {
                predictor.set_pace(
                    pace.paused,
                    (before, self.playout.interval()),
                    self.replica.tick(),
                );
            }
            let two_seconds =
                2 * room.setup.tick_rate * pace.speed.max(NORMAL_SPEED) / NORMAL_SPEED;
            self.step_budget = self.config.max_steps_per_poll.unwrap_or(two_seconds);
        }
        if core::mem::replace(&mut self.pace, pace) != pace {
            let Pace { paused, speed } = pace;
            self.outbox.event(ClientEvent::PaceChanged { paused, speed });
        }
    }

    /// Closes the connection, if there is one.
    #[cold]
    pub(super) fn hang_up(&mut self, reason: Reason) {
        if let Some(conn) = self.connection.id() {
            self.outbox.close(conn);
            self.lose_connection(reason);
        }
    }

    fn lose_connection(&mut self, reason: Reason) {
        let falls_back =
            !self.connection.is_welcomed() && self.connection.fall_back(&reason, &self.config);
        self.connection.become_closed();
        let has_every_frame = self.replica.detach();
        if falls_back {
            // The game need not know.
        } else if !reason.is_passing() {
            self.stop(reason);
        } else if has_every_frame {
            self.stop(Reason::Ended);
        } else {
            self.outbox.event(ClientEvent::Disconnected { reason });
        }
    }

    /// Stops for a reason of the client's own.
    #[cold]
    pub(crate) fn abort(&mut self, reason: Reason) {
        self.hang_up(reason.clone());
        self.stop(reason);
    }

    /// Opens no more connections. The frames of a match that ended are still played out.
    fn stop(&mut self, reason: Reason) {
        if reason != Reason::Ended {
            self.replica.drop_frames();
        }
        self.connection.stop(reason);
    }
}
