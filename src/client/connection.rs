//! The client's way to the room, from dialling to its last close. It never touches the world.

use super::config::ClientConfig;
use super::dialer::{Dial, Dialer};
use super::event::Outbox;
use super::session::Session;
use crate::format::control::{Held, Limits};
use crate::format::mail::Bookmark;
use crate::format::messages::{Hello, ToRoom};
use crate::format::protocol::{Dialect, PROTOCOLS};
use crate::ids::{ConnId, Tick};
use crate::reason::Reason;
use crate::time::{Awake, Nanos, SECOND};

/// How long a player who leaves goes on dialling, so that the room can free its seat.
const LEAVING_TIME: Nanos = 3 * SECOND;

/// How far the present connection has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    /// The hello is sent, and not answered.
    Greeting,
    Welcomed,
    /// The client has said that it leaves, and waits for the room to close.
    Parting,
}

/// How far a client is from finishing. It only moves down this list.
#[derive(Debug, Default, PartialEq)]
pub(super) enum Life {
    #[default]
    Staying,
    /// It tells the room so, if it can reach it.
    Leaving,
    /// It opens no more connections, and plays the frames that it has left.
    Stopping(Reason),
    Finished(Reason),
}

#[derive(Debug, Default)]
pub(super) struct Connection {
    open: Option<(Phase, Session)>,
    life: Life,
    dialer: Dialer,
    /// The older protocol that the room has asked for. It lasts until a welcome, since the next room
    /// may be a newer one.
    fallback: Option<u32>,
    /// A hello has been sent, so the room may be holding a seat.
    is_known: bool,
    /// When a client that is leaving stops dialling.
    leave_by: Option<Awake>,
}

impl Connection {
    #[inline]
    pub(super) fn life(&self) -> &Life {
        &self.life
    }

    #[inline]
    pub(super) fn is_finished(&self) -> bool {
        matches!(self.life, Life::Finished(_))
    }

    /// The connection that is open, or being opened.
    pub(super) fn id(&self) -> Option<ConnId> {
        self.open.as_ref().map(|open| open.1.conn()).or(self.dialer.dialing())
    }

    #[inline]
    pub(super) fn session(&mut self) -> Option<&mut Session> {
        self.open.as_mut().map(|open| &mut open.1)
    }

    #[inline]
    pub(super) fn is_open(&self) -> bool {
        self.open.is_some()
    }

    #[inline]
    pub(super) fn is_welcomed(&self) -> bool {
        matches!(self.open, Some((Phase::Welcomed | Phase::Parting, _)))
    }

    /// The session, while the client has things to send in it.
    #[inline]
    pub(super) fn sending(&mut self) -> Option<&mut Session> {
        self.open.as_mut().filter(|open| open.0 == Phase::Welcomed).map(|open| &mut open.1)
    }

    /// When the open connection next needs a poll.
    #[inline]
    pub(super) fn deadline(&self, limits: &Limits) -> Option<Awake> {
        let (phase, session) = self.open.as_ref()?;
        let next_send = if *phase == Phase::Welcomed { session.next_send() } else { Awake::NEVER };
        Some(session.silent_at(limits).min(next_send))
    }

    /// What to do about opening a connection; `None` if none is wanted.
    #[inline]
    pub(super) fn dial(&mut self, now: Awake, config: &ClientConfig) -> Option<Dial> {
        if self.is_open() || !self.is_active() {
            return None;
        }
        if self.life == Life::Leaving {
            let holds_seat = self.is_known && !config.spectator;
            self.leave_by.get_or_insert(if holds_seat { now + LEAVING_TIME } else { now });
        }
        Some(self.dialer.poll(now, self.leave_by.unwrap_or(Awake::NEVER), config))
    }

    /// Takes up the room's protocol, if this is a refusal of ours that the client can get round.
    pub(super) fn fall_back(&mut self, reason: &Reason, config: &ClientConfig) -> bool {
        let &Reason::ProtocolMismatch { room, .. } = reason else {
            return false;
        };
        let offered = self.fallback.unwrap_or(config.protocol);
        let can_speak = PROTOCOLS.contains(&room) && room <= config.protocol && room != offered;
        if can_speak {
            self.fallback = Some(room);
            // Going up again waits its turn, or two rooms that disagree could make the client spin.
            if room < offered {
                self.dial_at_once();
            }
        }
        can_speak
    }

    pub(super) fn dial_at_once(&mut self) {
        self.dialer.skip_wait();
    }

    /// Says hello, if this is the connection that was being opened. Returns whether it is.
    pub(super) fn become_greeting(
        &mut self,
        conn: ConnId,
        (world, bookmark): (Held, Option<Bookmark>),
        config: &ClientConfig,
        outbox: &mut Outbox,
    ) -> bool {
        if self.dialer.dialing() != Some(conn) {
            return false;
        }
        self.dialer.note_answer();
        self.is_known = true;
        let protocol = self.fallback.unwrap_or(config.protocol);
        let dialect = Dialect::of(protocol);
        let (_, session) = self.open.insert((Phase::Greeting, Session::new(conn, dialect)));
        let (build_id, ticket, spectator) =
            (config.build_id.clone(), config.ticket, config.spectator);
        session.tell(
            outbox,
            &ToRoom::Hello(Hello {
                protocol,
                build_id,
                ticket,
                spectator,
                world,
                bookmark,
                dialect,
            }),
        );
        true
    }

    /// `tick` is that of the world, which is the first to be checked.
    pub(super) fn become_welcomed(&mut self, tick: Tick, dialect: Dialect) {
        self.fallback = None;
        self.dialer.note_welcome();
        if let Some((phase, session)) = &mut self.open {
            *phase = Phase::Welcomed;
            session.set_dialect(dialect);
            session.check_from(tick);
        }
    }

    pub(super) fn become_parting(&mut self, outbox: &mut Outbox) {
        if let Some((phase, session)) = &mut self.open {
            *phase = Phase::Parting;
            session.tell(outbox, &ToRoom::Leave);
        }
    }

    pub(super) fn become_closed(&mut self) {
        self.dialer.note_answer();
        self.open = None;
    }

    pub(super) fn leave(&mut self) {
        if self.life == Life::Staying {
            self.life = Life::Leaving;
            self.dial_at_once();
        }
    }

    /// The first reason stands.
    pub(super) fn stop(&mut self, reason: Reason) {
        if self.is_active() {
            self.life = Life::Stopping(reason);
        }
    }

    /// Finishes, if the client is stopping, and returns why.
    #[inline]
    pub(super) fn finish(&mut self) -> Option<Reason> {
        let Life::Stopping(reason) = &self.life else {
            return None;
        };
        let reason = reason.clone();
        self.life = Life::Finished(reason.clone());
        Some(reason)
    }

    #[inline]
    fn is_active(&self) -> bool {
        matches!(self.life, Life::Staying | Life::Leaving)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ids::Ticket;
    use crate::testing::at;

    fn config() -> ClientConfig {
        ClientConfig::builder(Ticket::new([1; 16])).build().unwrap()
    }

    #[test]
    fn only_the_connection_that_was_asked_for_is_greeted() {
        let (mut connection, mut outbox) = (Connection::default(), Outbox::default());
        assert_eq!(connection.dial(at(0), &config()), Some(Dial::Connect(1)));
        assert!(!connection.become_greeting(2, (Held::Fresh, None), &config(), &mut outbox));
        assert!(connection.become_greeting(1, (Held::Fresh, None), &config(), &mut outbox));
        assert!(connection.dial(at(0), &config()).is_none() && connection.sending().is_none());
    }

    #[test]
    fn a_stopped_client_dials_no_more_and_keeps_its_first_reason() {
        let mut connection = Connection::default();
        connection.stop(Reason::Full);
        connection.stop(Reason::Ended);
        connection.leave();
        assert_eq!(connection.dial(at(0), &config()), None);
        assert_eq!((connection.finish(), connection.finish()), (Some(Reason::Full), None));
    }

    #[test]
    fn a_client_falls_back_once_and_only_to_a_protocol_that_it_has() {
        let mut connection = Connection::default();
        let mut falls_back =
            |room| connection.fall_back(&Reason::ProtocolMismatch { room, client: 2 }, &config());
        assert_eq!([0, 3, 2, 1, 1].map(&mut falls_back), [false, false, false, true, false]);
    }
}
