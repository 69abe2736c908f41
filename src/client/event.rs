//! What a client tells its game.

use core::fmt;

use super::fate::{CommandId, Fate};
use crate::ids::{ConnId, Seat, Tick};
use crate::io::{Transmit, Wait};
use crate::message::GameMessage;
use crate::reason::{CommandError, Reason};
use crate::request::{RequestError, RequestId};
use crate::simulation::StateError;

/// Where every part of a client puts what the game is to do or to know.
pub(super) type Outbox = crate::transport::outbox::Outbox<ClientEvent>;

/// The game's next duty to its client. It is exhaustive on purpose: none may be skipped.
#[derive(Debug)]
#[must_use = "each output is a duty"]
pub enum ClientOutput<'a> {
    /// Open a connection to the room. Answer, now or later, with
    /// [`Message::connected`](crate::Message::connected) or
    /// [`Message::disconnected`](crate::Message::disconnected) for this id. The client asks again,
    /// with back-off, whenever it needs to.
    Connect(ConnId),
    /// Send these bytes.
    Send(Transmit<'a>),
    /// Close this connection, or stop opening it. The client has forgotten it.
    Close(ConnId),
    /// Something happened, for the game to show or log.
    Event(ClientEvent),
    /// Nothing is left to do. Poll again at the deadline, or after the next message or command.
    Wait(Wait),
    /// The client will do nothing more. [`Client::status`](crate::Client::status) says why.
    Finished,
}

/// Something that happened to a client. Its `Display` is a line for a log.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serialize", derive(serde::Serialize))]
#[non_exhaustive]
pub enum ClientEvent {
    /// The room let the client in, for the first time or again.
    Welcomed {
        /// Its seat, or `None` for a spectator.
        seat: Option<Seat>,
        /// Whether a snapshot follows, and not just frames.
        snapshot: bool,
    },
    /// The connection closed or could not be opened, and the client will try again.
    Disconnected {
        /// Why.
        reason: Reason,
    },
    /// The world stepped, and stays at that tick until the next poll. It comes only with
    /// [`step_events`](crate::ClientConfigBuilder::step_events).
    Stepped {
        /// The world's tick now.
        tick: Tick,
    },
    /// The world was replaced. Anything that the game derived from it is out of date.
    SnapshotLoaded {
        /// The world's tick now, which may be earlier than before.
        tick: Tick,
    },
    /// A snapshot would not load, or had the wrong checksum. The room sends another.
    SnapshotRejected {
        /// What was wrong.
        error: StateError,
    },
    /// A new input delay was announced. A later announcement cancels it if it is not yet in force.
    DelayAnnounced {
        /// The delay, in ticks.
        delay: u32,
        /// The tick at which it takes effect.
        at: Tick,
    },
    /// The match was paused or resumed, or its speed changed.
    PaceChanged {
        /// Whether it is paused.
        paused: bool,
        /// The speed, in percent of the tick rate.
        speed: u32,
    },
    /// The room refused one command.
    CommandRefused {
        /// Why.
        error: CommandError,
    },
    /// Commands that `submit` took are not known to have run, and will not be sent again: the
    /// client is finishing, or the room went back to a checkpoint from before them.
    CommandsLost {
        /// How many.
        count: u64,
    },
    /// The world has diverged. The room's policy decides what follows.
    Desync {
        /// The first tick that is known to be wrong.
        tick: Tick,
        /// The true checksum.
        expected: u64,
        /// This client's.
        actual: u64,
    },
    /// The snapshot that was just loaded has put a diverged world right.
    Repaired,
    /// The players disagree, and the room can't tell who is right.
    Undecided {
        /// The first such tick.
        tick: Tick,
    },
    /// The world has stepped the last frame of the match.
    Ended {
        /// The last tick.
        tick: Tick,
    },
    /// The client has stopped for good. It is the last event.
    Closed {
        /// Why.
        reason: Reason,
    },
    /// The machine is too far behind to catch up soon, so the room sends a snapshot.
    FellBehind {
        /// How far behind, in ticks.
        ticks: u64,
    },
    /// What became of a command of [`submit_tracked`](crate::Client::submit_tracked).
    CommandSettled {
        /// Which.
        id: CommandId,
        /// Its fate.
        fate: Fate,
    },
    /// A message for this client has come.
    Message(GameMessage),
    /// Messages were sent to this client that the room could not keep until it could have them.
    MessagesMissed {
        /// How many.
        count: u64,
    },
    /// [`Client::lobby`](crate::Client::lobby) has changed.
    LobbyChanged,
    /// The lobby has new [`Client::setup`](crate::Client::setup) data, so nobody is ready any more.
    SetupChanged,
    /// The room has carried out a request. For a message, that says nothing of who has read it.
    RequestDone {
        /// Which.
        id: RequestId,
    },
    /// A request was not carried out.
    RequestRefused {
        /// Which.
        id: RequestId,
        /// Why.
        error: RequestError,
    },
    /// The predicted world stepped, and stays at that tick until the next poll. It comes only with
    /// [`step_events`](crate::ClientConfigBuilder::step_events).
    Predicted {
        /// The predicted world's tick now.
        tick: Tick,
        /// Whether it had been at this tick before a correction.
        is_repeat: bool,
    },
    /// The predicted world is thrown away, and made again from the confirmed one before the next wait.
    Corrected {
        /// The confirmed tick, after which all that was predicted is undone.
        tick: Tick,
        /// How many ticks are stepped again.
        depth: u64,
    },
    /// The predicted world would not start or be copied into. The client plays on without it.
    PredictionFailed {
        /// What was wrong.
        error: StateError,
    },
}

impl fmt::Display for ClientEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Welcomed { seat, snapshot } => {
                match seat {
                    Some(seat) => write!(f, "welcomed to {seat}")?,
                    None => f.write_str("welcomed as a spectator")?,
                }
                f.write_str(if *snapshot { "; a snapshot follows" } else { "" })
            }
            Self::Disconnected { reason } => write!(f, "disconnected, and trying again: {reason}"),
            Self::Stepped { tick } => write!(f, "stepped to tick {tick}"),
            Self::SnapshotLoaded { tick } => write!(f, "loaded the snapshot of tick {tick}"),
            Self::FellBehind { ticks } => write!(f, "a {ticks}-tick lag; a snapshot follows"),
            Self::SnapshotRejected { error } => write!(f, "rejected a snapshot: {error}"),
            Self::DelayAnnounced { delay, at } => {
                write!(f, "input delay will be {delay} from tick {at}")
            }
            Self::PaceChanged { paused: true, .. } => f.write_str("paused"),
            Self::PaceChanged { speed, .. } => write!(f, "running at {speed}% speed"),
            Self::CommandRefused { error } => write!(f, "a command was refused: {error}"),
            Self::CommandsLost { count } => write!(f, "commands lost: {count}"),
            Self::Desync { tick, expected, actual } => {
                write!(f, "diverged at tick {tick}: {actual:016x}, not {expected:016x}")
            }
            Self::Repaired => f.write_str("repaired"),
            Self::Undecided { tick } => write!(f, "the players disagree from tick {tick}"),
            Self::Ended { tick } => write!(f, "the match ended at tick {tick}"),
            Self::Closed { reason } => write!(f, "closed: {reason}"),
            Self::CommandSettled { id, fate } => write!(f, "{id} {fate}"),
            Self::Message(GameMessage { from, bytes, .. }) => {
                write!(f, "a {}-byte message from {from}", bytes.len())
            }
            Self::MessagesMissed { count } => write!(f, "messages missed: {count}"),
            Self::LobbyChanged => f.write_str("the lobby changed"),
            Self::SetupChanged => f.write_str("the setup changed"),
            Self::RequestDone { id } => write!(f, "{id} is done"),
            Self::Predicted { tick, .. } => write!(f, "predicted tick {tick}"),
            Self::Corrected { tick, depth } => {
                write!(f, "the prediction was corrected from tick {tick}, to a depth of {depth}")
            }
            Self::PredictionFailed { error } => write!(f, "prediction is off: {error}"),
            Self::RequestRefused { id, error } => write!(f, "{id} was refused: {error}"),
        }
    }
}
