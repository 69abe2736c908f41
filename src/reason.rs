//! Why a connection closed, a seat was lost or a command was refused.
//!
//! Users may have stored these by variant number, so new variants go last.

use alloc::string::String;

use serde::{Deserialize, Serialize};

/// Why a connection closed, a player lost its seat or a match ended. The end that closes
/// tells the other, if it can.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Reason {
    /// The two ends run different versions of the protocol.
    #[error("the room speaks protocol {room} and the client {client}")]
    ProtocolMismatch {
        /// The room's version.
        room: u32,
        /// The client's version.
        client: u32,
    },
    /// The two ends run different builds of the game.
    #[error("the room runs build {room:?} and the client {client:?}")]
    BuildMismatch {
        /// The room's build id.
        room: String,
        /// The client's build id.
        client: String,
    },
    /// The room does not know this ticket in this role, and takes no strangers.
    #[error("the ticket is unknown")]
    UnknownTicket,
    /// Every seat, or every spectator place, is taken.
    #[error("the room has no free place")]
    Full,
    /// The match has started, and allows no late join.
    #[error("the match has already started")]
    AlreadyStarted,
    /// The host removed the player, with these words.
    #[error("kicked: {0}")]
    Kicked(String),
    /// The player stayed away for longer than its seat is held.
    #[error("the seat was held too long and expired")]
    Expired,
    /// The player chose to leave.
    #[error("the player left")]
    Left,
    /// The player's world diverged, and the desync policy allows no further repair.
    #[error("the world diverged and is not being repaired")]
    Desynced,
    /// A relay room found no player to give a correct snapshot.
    #[error("no player could give a correct snapshot")]
    NoDonor,
    /// The room's world gave no snapshot that the client could use.
    #[error("the room has no usable snapshot")]
    NoSnapshot,
    /// A newer connection presented the same ticket.
    #[error("a newer connection took over")]
    Superseded,
    /// The match is over.
    #[error("the match is over")]
    Ended,
    /// The match carries on in another room.
    #[error("the match moved to another room")]
    HandedOver,
    /// Nothing arrived for too long.
    #[error("the peer went silent")]
    Silent,
    /// A snapshot was moving below the minimum rate.
    #[error("a snapshot transfer stalled")]
    TransferStalled,
    /// Too many newer connections were waiting to say hello.
    #[error("too many connections were waiting")]
    Crowded,
    /// The peer broke the protocol.
    #[error("protocol fault: {0}")]
    Fault(Fault),
    /// The transport closed the connection.
    #[error("the connection was lost")]
    ConnectionLost,
    /// The client gave up connecting.
    #[error("the room could not be reached")]
    Unreachable,
    /// The client's own world failed to start or to give a checksum.
    #[error("the world failed: {0}")]
    WorldFailed(String),
    /// The player's machine fell too far behind, under
    /// [`LagPolicy::Remove`](crate::LagPolicy::Remove).
    #[error("the machine is too slow for the match")]
    TooSlow,
    /// No player was connected for as long as
    /// [`abandon_after`](crate::RoomConfigBuilder::abandon_after) allows.
    #[error("nobody was connected for too long")]
    Abandoned,
}

impl Reason {
    /// Whether a client that meets this tries again.
    pub(crate) fn is_passing(&self) -> bool {
        matches!(
            self,
            Self::HandedOver
                | Self::Silent
                | Self::TransferStalled
                | Self::Crowded
                | Self::Fault(_)
                | Self::ConnectionLost
        )
    }
}

/// How a peer broke the protocol. The connection closes, and a player's seat is held as usual.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Fault {
    /// The bytes are no message.
    #[error("bytes that are no message")]
    Malformed,
    /// The message is out of place: before the hello, on the wrong lane, or not for this role.
    #[error("a message that is out of place")]
    Unexpected,
    /// The message skips commands or frames, or speaks of some that were never sent.
    #[error("a message that is out of sequence")]
    OutOfSequence,
    /// The peer sent more than may wait to be handled.
    #[error("more data than may wait")]
    Flood,
    /// Too many of the peer's commands were refused.
    #[error("too many refused commands")]
    TooManyRefusals,
}

/// Why one command was not taken. Those after it are not affected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum CommandError {
    /// It encodes to more bytes than one command may have.
    #[error("the command is {size} bytes, over the limit of {limit}")]
    TooLarge {
        /// The command's encoded size.
        size: u64,
        /// The limit.
        limit: u64,
    },
    /// It nests deeper than a command may.
    #[error("the command nests too deep")]
    TooDeep,
    /// It does not encode, or its bytes do not decode.
    #[error("the command does not survive encoding")]
    Malformed,
    /// It is aimed too many ticks ahead.
    #[error("the command is aimed too far ahead")]
    TooFarAhead,
    /// The issuer's waiting commands are at their limit. Try again after some have run.
    #[error("too many commands are waiting")]
    QueueFull,
    /// The issuer has no seat.
    #[error("the issuer has no seat")]
    NoSeat,
    /// The match is ending, or the issuer is leaving it.
    #[error("the match takes no more commands")]
    Ended,
    /// The host's [filter](crate::RoomConfigBuilder::command_filter), or its world's
    /// [`check_command`](crate::Simulation::check_command), said no.
    #[error("the game rejected the command, with code {code}")]
    Rejected {
        /// The game's own reason.
        code: u16,
    },
}
