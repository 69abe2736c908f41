//! The host's own mistakes. A peer's are events.

use alloc::string::String;

use crate::ids::{ConnId, Seat};
use crate::reason::CommandError;
use crate::simulation::StateError;

/// A call to a [`Room`](crate::Room) that it can't carry out. The room is unchanged.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RoomError {
    /// Too many outputs wait. Poll until [`Output::Wait`](crate::Output::Wait), then try again.
    #[error("the room must be polled before it takes more")]
    Backlog,
    /// This id names a connection that is still open.
    #[error("connection {0} is open already")]
    ConnectionInUse(ConnId),
    /// The match has no such seat.
    #[error("there is no {0}")]
    NoSuchSeat(Seat),
    /// No seat is free, no seat may be taken any more, or too many spectators are invited.
    #[error("no place is free")]
    Full,
    /// The words of a kick are over 1,024 bytes.
    #[error("the reason is over 1,024 bytes")]
    ReasonTooLong,
    /// The speed is outside 10 to 1,600 percent.
    #[error("a speed of {0}% is outside 10 to 1,600")]
    Speed(u32),
    /// No tie is open in which this seat reported.
    #[error("{0} is in no open tie")]
    NoTie(Seat),
    /// A relay room has no player to get a snapshot from.
    #[error("no player could give a snapshot")]
    NoDonor,
    /// The match is ending or over.
    #[error("the match is ending or over")]
    Ended,
    /// The world could not be saved.
    #[error("the world could not be saved: {0}")]
    World(StateError),
    /// The match has not started.
    #[error("the match has not started")]
    NotStarted,
}

/// A checkpoint that a room can't carry on from.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RestoreError {
    /// The bytes are empty, or another kind of file.
    #[error("this is not a checkpoint")]
    NotACheckpoint,
    /// The bytes end too soon.
    #[error("the checkpoint is cut short")]
    Cut,
    /// The bytes are damaged.
    #[error("the checkpoint is damaged")]
    Corrupt,
    /// A later release wrote it.
    #[error("the checkpoint has format version {0}, which this release does not know")]
    NewerVersion(u16),
    /// The config is not that of the checkpoint's match.
    #[error("`{field}` is {checkpoint} in the checkpoint and {config} in the config")]
    Mismatch {
        /// The setting.
        field: &'static str,
        /// Its value in the checkpoint.
        checkpoint: String,
        /// Its value in the config.
        config: String,
    },
    /// A command that was waiting is past the config's limits.
    #[error("a waiting command does not fit the config: {0}")]
    Command(CommandError),
    /// The match has had this epoch before.
    #[error("epoch {0} is not fresh")]
    EpochReused(u64),
    /// The checkpoint is a relay room's, and has no snapshot to start a world from.
    #[error("the checkpoint holds no world")]
    NoWorld,
    /// The world would not start or load.
    #[error("the world could not be restored: {0}")]
    World(StateError),
}
