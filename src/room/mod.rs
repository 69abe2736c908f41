//! The server's side of a match.
//!
//! [`Room`] holds parts that own their state. Its steps are grouped by job:
//!
//! | File | Steps |
//! | --- | --- |
//! | `intake` | takes in one message |
//! | `admission` | lets clients in and out |
//! | `tick` | seals and sends one frame |
//! | `upkeep` | acts on the time |
//! | `verdicts`, `ties` | act on checksums |
//! | `supply`, `donors` | get snapshots to those who need them |
//! | `phase` | starts and ends the match |
//! | `host`, `checkpoint` | the host's own calls |

mod admission;
mod backoff;
mod checkpoint;
mod config;
mod delays;
mod donors;
mod error;
mod event;
mod feed;
mod holds;
mod host;
mod intake;
mod lineage;
mod link;
mod links;
mod phase;
mod recorder;
mod relay;
mod schedule;
mod seats;
mod snapshots;
mod stats;
mod supply;
mod tick;
mod ties;
mod transfers;
mod upkeep;
mod verdicts;

use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

pub use config::{DesyncPolicy, RoomConfig, RoomConfigBuilder};
pub use error::{RestoreError, RoomError};
pub use event::{Event, Output};
pub use phase::Phase;
pub use relay::NoWorld;
pub use stats::{PlayerStats, RoomStats};

use crate::ids::{Seat, SeatState, Tick};
use crate::io::{Kind, Message};
use crate::parts::{FrameHistory, HashAgg, InputBuf};
use crate::runner::Runner;
use crate::simulation::{Simulation, StateError};
use crate::time::Clock;
use crate::transport::outbox::{Duty, Outbox};
use delays::Delays;
use donors::Donors;
use holds::Holds;
use lineage::Lineage;
use links::Links;
use recorder::Recorder;
use schedule::Schedule;
use seats::Seats;
use snapshots::Snapshots;
use ties::Ties;
use upkeep::Agenda;

/// The server of one match: a state machine with no sockets and no clock.
///
/// Give it what the transport did with [`handle`](Self::handle), then call [`poll`](Self::poll)
/// until it says to wait. The [crate guide](crate) shows the loop. Calls may come in any order,
/// and the same calls always give the same bytes.
pub struct Room<S: Simulation> {
    config: RoomConfig,
    lineage: Lineage,
    phase: Phase,
    clock: Clock,
    agenda: Agenda,
    schedule: Schedule,
    links: Links,
    seats: Seats,
    holds: Holds,
    inputs: InputBuf,
    delays: Delays,
    history: FrameHistory,
    hashes: HashAgg,
    ties: Ties,
    snapshots: Snapshots,
    donors: Donors,
    /// `None` in a relay room.
    world: Option<Runner<S>>,
    recorder: Option<Recorder>,
    outbox: Outbox<Event>,
    /// For the frame being sealed, or the host's command being encoded.
    scratch: Vec<u8>,
    totals: RoomStats,
}

impl<S: Simulation> Room<S> {
    /// A room that steps `world` itself, and judges every player's checksums against it.
    ///
    /// # Errors
    /// When the world's [`start`](Simulation::start) fails.
    pub fn new(config: RoomConfig, world: S) -> Result<Self, StateError> {
        Self::with(config, Some(world))
    }

    pub(crate) fn with(config: RoomConfig, world: Option<S>) -> Result<Self, StateError> {
        let mut world = world.map(Runner::new);
        if let Some(world) = &mut world {
            world.start(&config.setup, config.limits.command_depth)?;
        }
        Ok(Self::assemble(config, world))
    }

    fn assemble(config: RoomConfig, world: Option<Runner<S>>) -> Self {
        let seats = config.setup.seats;
        Self {
            lineage: Lineage::new(config.match_id),
            phase: Phase::Lobby,
            clock: Clock::default(),
            agenda: Agenda::new(&config),
            schedule: Schedule::new(config.setup.tick_rate, config.max_delay),
            links: Links::default(),
            seats: Seats::new(seats, &config.tickets),
            holds: Holds::new(config.limbo),
            inputs: InputBuf::new(seats, config.inputs),
            delays: Delays::new(&config, &[]),
            history: config.history_after(0),
            hashes: HashAgg::new(seats, config.checksum_slots, config.checksum_timeout),
            ties: Ties::default(),
            snapshots: Snapshots::default(),
            donors: Donors::default(),
            world,
            recorder: None,
            outbox: Outbox::default(),
            scratch: Vec::new(),
            totals: RoomStats::default(),
            config,
        }
    }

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
        let conn = message.conn;
        match message.kind {
            Kind::Connected => self.on_connected(conn)?,
            Kind::Received(lane, bytes) => self.on_bytes(conn, lane, bytes),
            Kind::DatagramSize(size) => self.on_datagram_size(conn, size),
            Kind::Rtt(rtt) => self.on_rtt(conn, rtt),
            Kind::Disconnected => self.on_disconnected(conn),
        }
        Ok(())
    }

    /// Moves the room to `now` and returns the next duty. Call it again, with the same `now`, until
    /// it returns [`Output::Wait`] or [`Output::Finished`].
    ///
    /// `now` is the time since any epoch that the host likes. If it goes backwards, no time passes.
    pub fn poll(&mut self, now: Duration) -> Output<'_> {
        self.clock.advance(now);
        self.outbox.recycle();
        self.take_in();
        while self.outbox.is_empty() && !self.has_record() {
            if self.phase == Phase::Finished {
                return Output::Finished;
            } else if self.needs_upkeep() {
                self.upkeep();
            } else if self.is_tick_due() {
                self.seal_tick();
            } else {
                let idle = self.idle_time();
                return Output::Wait(self.clock.wait(now, idle));
            }
        }
        match self.outbox.pop() {
            Some(Duty::Send(transmit)) => Output::Send(transmit),
            Some(Duty::Close(conn)) => Output::Close(conn),
            Some(Duty::Event(event)) => Output::Event(event),
            None => Output::Record(self.recorder.as_mut().map_or(&[], Recorder::output)),
        }
    }

    /// The room's own world, or `None` in a relay room.
    #[must_use]
    pub fn world(&self) -> Option<&S> {
        self.world.as_ref().map(Runner::world)
    }

    /// Gives up the room for its world, or `None` in a relay room.
    #[must_use]
    pub fn into_world(self) -> Option<S> {
        self.world.map(Runner::into_world)
    }

    #[cfg(feature = "testkit")]
    pub(crate) fn runner_mut(&mut self) -> Option<&mut Runner<S>> {
        self.world.as_mut()
    }

    /// The last tick that was sealed.
    #[must_use]
    #[inline]
    pub fn tick(&self) -> Tick {
        self.inputs.sealed()
    }

    /// How far the match has come.
    #[must_use]
    pub fn phase(&self) -> Phase {
        self.phase
    }

    /// The settings.
    #[must_use]
    pub fn config(&self) -> &RoomConfig {
        &self.config
    }

    /// The seats that have no connected player, and have not been given up.
    pub fn missing(&self) -> impl Iterator<Item = Seat> {
        self.seats.missing()
    }

    #[inline]
    fn has_record(&self) -> bool {
        self.recorder.as_ref().is_some_and(Recorder::has_output)
    }
}

impl<S: Simulation> fmt::Debug for Room<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Room")
            .field("match_id", &self.config.match_id)
            .field("phase", &self.phase)
            .field("tick", &self.tick())
            .finish_non_exhaustive()
    }
}
