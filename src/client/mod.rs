//! A player's or spectator's side of a match.
//!
//! [`Client`] holds parts that own their state. Its steps are grouped by job: `connection` opens
//! and closes, `intake` takes in one message, and `play` steps the world and reports on it.

mod config;
mod connection;
mod dialer;
mod event;
mod intake;
mod pending;
mod play;
mod playout;
mod session;
mod stats;
mod uplink;

use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

pub use config::{ClientConfig, ClientConfigBuilder};
pub use event::{ClientEvent, ClientOutput};
pub use stats::{ClientStats, ClientStatus};

use crate::format::control::{Limits, Pace, Standing, Timeline};
use crate::ids::{Seat, Tick};
use crate::io::{Kind, Message};
use crate::queue::Queue;
use crate::reason::{CommandError, Reason};
use crate::runner::Runner;
use crate::simulation::{Setup, Simulation};
use crate::time::{Clock, LONGEST, nanos};
use crate::transport::outbox::{Duty, Outbox};
use connection::Life;
use dialer::{Dial, Dialer};
use pending::Pending;
use playout::Playout;
use session::Session;

/// A player or spectator: a state machine that owns a world and steps it.
///
/// It is driven like a [`Room`](crate::Room): [`handle`](Self::handle) what the transport did,
/// then [`poll`](Self::poll) until it says to wait. It asks for connections by itself, so the same
/// loop also reconnects.
pub struct Client<S: Simulation> {
    config: ClientConfig,
    clock: Clock,
    dialer: Dialer,
    session: Option<Session>,
    /// `None` until the first welcome.
    room: Option<RoomInfo>,
    limits: Limits,
    pace: Pace,
    /// As of the last welcome or snapshot, except for the delay, which frames keep up to date.
    standing: Standing,
    world: Runner<S>,
    /// Where the world comes from; `None` if it is unused or can't be trusted.
    timeline: Option<Timeline>,
    diverged: bool,
    /// Those that have arrived and are not yet stepped.
    frames: Queue<()>,
    newest: Tick,
    playout: Playout,
    /// Something has changed since the world was last stepped and the room last told.
    has_work: bool,
    /// Since the last wait.
    steps: u32,
    pending: Pending,
    last_tick: Option<Tick>,
    reached_end: bool,
    life: Life,
    outbox: Outbox<ClientEvent>,
    scratch: Vec<u8>,
    totals: ClientStats,
}

#[derive(Debug)]
struct RoomInfo {
    timeline: Timeline,
    seat: Option<Seat>,
    setup: Setup,
}

impl<S: Simulation> Client<S> {
    /// A client that has yet to connect. The world is [started](Simulation::start) when a room
    /// welcomes it.
    #[must_use]
    pub fn new(config: ClientConfig, world: S) -> Self {
        Self {
            clock: Clock::default(),
            dialer: Dialer::default(),
            session: None,
            room: None,
            limits: Limits::DEFAULT,
            pace: Pace::NORMAL,
            standing: Standing::default(),
            world: Runner::new(world),
            timeline: None,
            diverged: false,
            frames: Queue::default(),
            newest: 0,
            playout: Playout::new(&config),
            has_work: true,
            steps: 0,
            pending: Pending::default(),
            last_tick: None,
            reached_end: false,
            life: Life::Staying,
            outbox: Outbox::default(),
            scratch: Vec::new(),
            totals: ClientStats::default(),
            config,
        }
    }

    /// Takes in one thing that the transport did. A message for any connection but the one that the
    /// client last asked for is ignored.
    #[inline]
    pub fn handle(&mut self, message: Message<'_>) {
        self.outbox.recycle();
        self.has_work = true;
        let conn = message.conn;
        match message.kind {
            Kind::Connected => self.on_connected(conn),
            Kind::Received(lane, bytes) => self.on_bytes(conn, lane, bytes),
            Kind::DatagramSize(size) => self.on_datagram_size(conn, size),
            Kind::Rtt(_) => {}
            Kind::Disconnected => self.on_disconnected(conn),
        }
    }

    /// Moves the client to `now`, steps the frames that are due, and returns the next duty. Call it
    /// again, with the same `now`, until it returns [`ClientOutput::Wait`] or
    /// [`ClientOutput::Finished`].
    ///
    /// `now` is the time since any epoch that the game likes. If it goes backwards, no time passes.
    pub fn poll(&mut self, now: Duration) -> ClientOutput<'_> {
        if let Some(overslept) = self.clock.advance(now) {
            self.playout.note_overslept(overslept);
            self.has_work = true;
        }
        self.outbox.recycle();
        if self.has_work {
            self.take_in();
            if self.outbox.is_empty() && !matches!(self.life, Life::Finished(_)) {
                self.has_work = false;
                self.load_snapshot();
                self.step_frames();
                self.send();
            }
        }
        let mut idle = LONGEST;
        if self.session.is_none() && matches!(self.life, Life::Leaving) {
            self.abort(Reason::Left);
        }
        if self.session.is_none() && self.outbox.is_empty() && self.life.is_active() {
            match self.dialer.poll(self.clock.awake_time(), &self.config) {
                Dial::Connect(conn) => return ClientOutput::Connect(conn),
                Dial::TimedOut => self.hang_up(Reason::Silent),
                Dial::GiveUp => self.abort(Reason::Unreachable),
                Dial::Wait(time) => idle = nanos(time),
            }
        }
        self.announce_end();
        if self.outbox.is_empty() && !matches!(self.life, Life::Finished(_)) {
            let idle = idle.min(self.idle_time());
            (self.steps, self.has_work) = (0, true);
            return ClientOutput::Wait(self.clock.wait(now, idle));
        }
        match self.outbox.pop() {
            Some(Duty::Send(transmit)) => ClientOutput::Send(transmit),
            Some(Duty::Close(conn)) => ClientOutput::Close(conn),
            Some(Duty::Event(event)) => ClientOutput::Event(event),
            None => ClientOutput::Finished,
        }
    }

    /// Queues a command, which goes out with the next poll. It runs exactly once, in order, on
    /// every world. While the client has no connection, it waits.
    ///
    /// # Errors
    /// When the command is past one of the room's limits (the default ones, before the first
    /// welcome), the client is a spectator, or the match is over for it. Nothing is queued then.
    #[inline]
    pub fn submit(&mut self, command: &S::Command) -> Result<(), CommandError> {
        if self.config.spectator {
            return Err(CommandError::NoSeat);
        }
        if !matches!(self.life, Life::Staying) || self.last_tick.is_some() {
            return Err(CommandError::Ended);
        }
        self.has_work = true;
        self.limits.encode_command(command, &mut self.scratch)?;
        self.pending.push(&self.scratch, self.limits.waiting_bytes)
    }

    /// Gives up the seat for good. Poll on until [`ClientOutput::Finished`].
    ///
    /// With a connection, the commands that were submitted still run. Without one the client
    /// finishes at once, and the room holds the seat until it expires.
    pub fn leave(&mut self) {
        if self.life.is_active() {
            (self.life, self.has_work) = (Life::Leaving, true);
        }
    }

    /// Drops the connection and opens another at once, as when the network has changed.
    pub fn reconnect(&mut self) {
        self.hang_up(Reason::ConnectionLost);
        self.dialer.skip_wait();
    }

    /// The world, as of [`Self::tick`]. It is as it was given until the first welcome.
    #[must_use]
    pub fn world(&self) -> &S {
        self.world.world()
    }

    /// Gives up the client for its world.
    #[must_use]
    pub fn into_world(self) -> S {
        self.world.into_world()
    }

    #[cfg(feature = "testkit")]
    pub(crate) fn runner_mut(&mut self) -> &mut Runner<S> {
        &mut self.world
    }

    /// The last tick that the world has executed.
    #[must_use]
    pub fn tick(&self) -> Tick {
        self.world.tick()
    }

    /// Whether the world has stepped the last frame of the match. A client that was away at the end
    /// finishes without, and its world is then not the final one.
    #[must_use]
    pub fn reached_end(&self) -> bool {
        self.reached_end
    }

    /// How far the last poll was from the last step to the next, from 0 to 1. Draw the world that
    /// far between its previous state and its present one.
    #[must_use]
    pub fn tick_fraction(&self) -> f32 {
        self.playout.fraction(self.clock.real())
    }

    /// The player's seat, once a room has welcomed it.
    #[must_use]
    #[inline]
    pub fn seat(&self) -> Option<Seat> {
        self.room.as_ref()?.seat
    }

    /// What the world was started from, once a room has welcomed the client.
    #[must_use]
    pub fn setup(&self) -> Option<&Setup> {
        self.room.as_ref().map(|room| &room.setup)
    }
}

impl<S: Simulation> fmt::Debug for Client<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("seat", &self.seat())
            .field("status", &self.status())
            .field("tick", &self.tick())
            .finish_non_exhaustive()
    }
}
