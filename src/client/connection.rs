//! Opens and closes connections, and ends the client.

use alloc::string::ToString;

use super::session::Session;
use super::{Client, ClientEvent};
use crate::format::control::{Held, Hello, PROTOCOL, ToRoom};
use crate::ids::ConnId;
use crate::reason::Reason;
use crate::simulation::{Simulation, StateError};

/// How far a client is from finishing. It only moves down this list.
#[derive(Debug, PartialEq)]
pub(super) enum Life {
    Staying,
    /// It tells the room so, if it has a connection.
    Leaving,
    /// It has no connection, and plays the frames that it has left.
    Stopping(Reason),
    Finished(Reason),
}

impl Life {
    #[inline]
    pub(super) fn is_active(&self) -> bool {
        matches!(self, Self::Staying | Self::Leaving)
    }
}

impl<S: Simulation> Client<S> {
    pub(super) fn on_connected(&mut self, conn: ConnId) {
        if self.dialer.dialing() != Some(conn) {
            return;
        }
        self.dialer.note_answer();
        // The hello names the world's tick, so the world must stay there.
        self.frames.clear();
        self.newest = self.tick();
        let world = match (self.timeline, &self.room) {
            (Some(timeline), _) => Held::At { timeline, tick: self.tick() },
            (None, Some(_)) => Held::Spoiled,
            (None, None) => Held::Fresh,
        };
        let hello = ToRoom::Hello(Hello {
            protocol: PROTOCOL,
            build_id: self.config.build_id.clone(),
            ticket: self.config.ticket,
            spectator: self.config.spectator,
            world,
        });
        let session = Session { conn, timed: self.newest, ..Session::default() };
        self.session.insert(session).tell(&mut self.outbox, &hello);
    }

    pub(super) fn on_datagram_size(&mut self, conn: ConnId, size: usize) {
        if let Some(session) = self.session.as_mut().filter(|session| session.conn == conn) {
            session.uplink.set_datagram_size(size);
        }
    }

    pub(super) fn on_disconnected(&mut self, conn: ConnId) {
        self.outbox.discard(conn);
        if self.conn() == Some(conn) {
            self.lose_connection(Reason::ConnectionLost);
        }
    }

    /// The connection that is open, or being opened.
    fn conn(&self) -> Option<ConnId> {
        self.session.as_ref().map(|session| session.conn).or(self.dialer.dialing())
    }

    /// Closes the connection, if there is one.
    pub(super) fn hang_up(&mut self, reason: Reason) {
        if let Some(conn) = self.conn() {
            self.outbox.close(conn);
            self.lose_connection(reason);
        }
    }

    fn lose_connection(&mut self, reason: Reason) {
        self.dialer.note_answer();
        let session = self.session.take().unwrap_or_default();
        if !session.is_playing() {
            self.frames.clear();
        }
        let has_every_frame = session.is_playing() && self.last_tick == Some(self.newest);
        if !reason.is_passing() {
            self.stop(reason);
        } else if has_every_frame && self.timeline.is_some() {
            self.stop(Reason::Ended);
        } else {
            self.outbox.event(ClientEvent::Disconnected { reason });
        }
    }

    /// Stops for a reason of the client's own.
    pub(super) fn abort(&mut self, reason: Reason) {
        self.hang_up(reason.clone());
        self.stop(reason);
    }

    pub(super) fn fail(&mut self, error: &StateError) {
        self.abort(Reason::WorldFailed(error.to_string()));
    }

    /// Opens no more connections. The frames of a match that ended are still played out.
    fn stop(&mut self, reason: Reason) {
        if reason != Reason::Ended {
            self.frames.clear();
        }
        if self.life.is_active() {
            self.life = Life::Stopping(reason);
        }
    }

    /// Tells the game when its world reaches the last tick, and when the client is done.
    #[inline]
    pub(super) fn announce_end(&mut self) {
        if self.last_tick == Some(self.tick())
            && !self.reached_end
            && self.session.as_ref().map_or(self.timeline.is_some(), Session::is_playing)
        {
            self.reached_end = true;
            self.outbox.event(ClientEvent::Ended { tick: self.tick() });
        }
        if let (Life::Stopping(reason), true) = (&self.life, self.frames.is_empty()) {
            let reason = reason.clone();
            self.life = Life::Finished(reason.clone());
            self.abandon_commands();
            self.outbox.event(ClientEvent::Closed { reason });
        }
    }

    pub(super) fn abandon_commands(&mut self) {
        let count = core::mem::take(&mut self.pending).len() as u64;
        self.report_lost(count);
    }

    pub(super) fn report_lost(&mut self, count: u64) {
        if count > 0 {
            self.outbox.event(ClientEvent::CommandsLost { count });
        }
    }
}
