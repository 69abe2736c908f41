//! Opens and closes connections, and ends the client.

use super::session::Session;
use super::{Client, ClientEvent};
use crate::ids::ConnId;
use crate::reason::Reason;
use crate::simulation::Simulation;
use crate::wire::control::{Held, Hello, PROTOCOL, ToRoom};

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

    pub(super) fn give_up(&mut self) {
        self.hang_up(Reason::Unreachable);
        self.stop(Reason::Unreachable);
    }

    /// Opens no more connections. The frames of a match that ended are still played out.
    fn stop(&mut self, reason: Reason) {
        if reason != Reason::Ended {
            self.frames.clear();
        }
        self.outcome.get_or_insert(reason);
        self.check_for_end();
    }

    pub(super) fn fail(&mut self, error: &crate::StateError) {
        let reason = Reason::WorldFailed(alloc::string::ToString::to_string(error));
        self.hang_up(reason.clone());
        self.stop(reason);
    }

    #[inline]
    pub(super) fn check_for_end(&mut self) {
        if self.last_tick == Some(self.tick())
            && !self.said_ended
            && self.session.as_ref().map_or(self.timeline.is_some(), Session::is_playing)
        {
            self.said_ended = true;
            self.outbox.event(ClientEvent::Ended { tick: self.tick() });
        }
        if self.leaving && self.session.is_none() && !self.finished {
            self.leaving = false;
            self.hang_up(Reason::Left);
            self.frames.clear();
            self.outcome.get_or_insert(Reason::Left);
        }
        if let Some(reason) =
            self.outcome.clone().filter(|_| self.frames.is_empty() && !self.finished)
        {
            self.finished = true;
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
