//! Takes in one message, and closes connections. Whatever depends on the time waits for the next
//! poll.

use alloc::string::ToString;
use core::time::Duration;

use super::replica::Download;
use super::{Client, ClientEvent, RoomInfo};
use crate::format::control::{Held, NORMAL_SPEED, Pace};
use crate::format::frames::Frames;
use crate::format::messages::{ToClient, ToRoom, Welcome};
use crate::ids::{ConnId, Tick};
use crate::io::{Kind, Lane, Message};
use crate::reason::{Fault, Reason};
use crate::simulation::{Setup, Simulation};
use crate::transport::chunks::Incoming;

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
            self.replica.held(),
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
        let max_bytes = self.config.max_buffered_bytes;
        match Frames::read(bytes)? {
            Frames::Next(_) if lane == Lane::Datagram => return Err(Fault::Unexpected),
            Frames::Next(_) if self.replica.receiving().is_none() => {}
            Frames::Next(frame) => self.replica.store(frame, max_bytes)?,
            Frames::Run { first: mut tick, receipt, mut frames } => {
                if let (Some(receipt), Some(session)) = (receipt, self.connection.session()) {
                    session.note_receipt(receipt);
                    self.commands.accept_below(receipt.next_command);
                }
                while let Some(newest) = self.replica.receiving().filter(|_| !frames.is_empty()) {
                    let frame = frames.bytes()?;
                    if tick == newest + 1 {
                        self.replica.store(frame, max_bytes)?;
                    } else if tick > newest && lane == Lane::Reliable {
                        return Err(Fault::OutOfSequence);
                    }
                    tick += 1;
                }
            }
        }
        Ok(())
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
                self.rtt = rtt_ms.map(|ms| Duration::from_millis(ms.into()))
            }
            ToClient::Pace(pace) => {
                self.set_pace(pace, self.replica.newest().max(self.commands.known_up_to()))
            }
            ToClient::Snapshot { id, tick, len, checksum, standing, is_donated } => {
                let chunks = Incoming::new(len, self.limits.snapshot_bytes).ok_or(Fault::Flood)?;
                let timeline = self.room.as_ref().ok_or(Fault::Unexpected)?.timeline;
                session.forget_world(self.replica.last_tick());
                self.replica.begin_download(Download {
                    id,
                    timeline,
                    tick,
                    checksum,
                    is_donated,
                    chunks,
                });
                self.commands.skip_to(&standing);
                self.set_pace(self.pace, standing.tick);
            }
            ToClient::Chunk { id, bytes } => {
                let bytes = self.replica.push_chunk(id, bytes)?;
                session.tell(&mut self.outbox, &ToRoom::Received { id, bytes });
            }
            ToClient::Probe { tick, upload } => session.push_probe(tick, upload)?,
            ToClient::Received { id, bytes } => session.on_received(id, bytes)?,
            ToClient::StopUpload => session.stop_upload(),
            ToClient::CommandRefused { error, number } => {
                self.commands.refuse(number, error.into(), &mut self.outbox)
            }
            ToClient::FellBehind { ticks } => self.outbox.event(ClientEvent::FellBehind { ticks }),
            ToClient::FinalChecksum(checksum) => self.replica.note_final_checksum(checksum),
            ToClient::Desync { tick, expected, actual } => {
                self.replica.note_diverged();
                self.outbox.event(ClientEvent::Desync { tick, expected, actual });
            }
            ToClient::Undecided { tick } => self.outbox.event(ClientEvent::Undecided { tick }),
            ToClient::Farewell { next_command } => self.commands.retire_below(next_command),
            ToClient::End { tick } => {
                self.replica.note_last_tick(tick);
                session.push_probe(tick, None)?;
            }
        }
        Ok(())
    }

    fn on_welcome(&mut self, welcome: Welcome) -> Result<(), Fault> {
        let Welcome { timeline, seat, limits, pace, standing, snapshot, dialect, .. } = welcome;
        let setup = Setup::from(welcome.setup);
        let differs =
            |room: &RoomInfo| room.timeline.match_id != timeline.match_id || room.setup != setup;
        let is_other_match = self.room.as_ref().is_some_and(differs);
        let can_take_frames = !is_other_match && self.replica.held() != Held::Spoiled;
        if (!snapshot && !can_take_frames) || seat.is_none() != self.config.spectator {
            return Err(Fault::Unexpected);
        }
        if is_other_match {
            self.commands.abandon(&mut self.outbox);
        }
        if (self.room.is_none() || is_other_match)
            && let Err(error) = self.replica.start(&setup, limits.command_depth, timeline)
        {
            self.abort(Reason::WorldFailed(error.to_string()));
            return Ok(());
        }
        (self.room, self.limits) = (Some(RoomInfo { timeline, seat, setup }), limits);
        self.replica.note_welcome((!snapshot).then_some(timeline));
        self.connection.become_welcomed(self.replica.tick(), dialect);
        self.outbox.event(ClientEvent::Welcomed { seat, snapshot });
        self.set_pace(pace, standing.tick);
        if welcome.inherits_numbers {
            self.commands.start_over(standing.next_command, &mut self.outbox);
        }
        self.commands.realign(&standing, &mut self.outbox);
        Ok(())
    }

    /// The frames after `tick` come at this pace.
    fn set_pace(&mut self, pace: Pace, tick: Tick) {
        if let Some(room) = &self.room {
            self.playout.restart(tick, pace.interval(room.setup.tick_rate));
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
    pub(super) fn abort(&mut self, reason: Reason) {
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
