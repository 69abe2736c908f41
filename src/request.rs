//! What a client can ask of a room, beside running its commands, and why the room may say no.

use core::fmt;

/// Names one request of one client, in the event that answers it. Later requests have higher ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serialize", derive(serde::Serialize))]
pub struct RequestId(pub(crate) u64);

impl fmt::Display for RequestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "request {}", self.0)
    }
}

/// Why a message, or another request, was not carried out. Those after it are not affected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
#[cfg_attr(feature = "serialize", derive(serde::Serialize))]
#[non_exhaustive]
pub enum RequestError {
    /// The room's settings don't allow it, or not for this role.
    #[error("the room does not allow that")]
    NotAllowed,
    /// It has more bytes than it may.
    #[error("that is {size} bytes, over the limit of {limit}")]
    TooLarge {
        /// Its size.
        size: usize,
        /// The limit.
        limit: usize,
    },
    /// The sender has used up its budget. Try again in a moment.
    #[error("too much was sent too quickly")]
    TooFast,
    /// The host has muted the sender.
    #[error("the host has muted the sender")]
    Muted,
    /// It names a seat that the match doesn't have, or that has no player.
    #[error("there is no such seat")]
    NoSuchSeat,
    /// Only the lobby's leader may do that.
    #[error("only the leader may do that")]
    NotLeader,
    /// Some player is not ready, or is away.
    #[error("not everyone is ready")]
    NotReady,
    /// The setup has changed since the player saw it.
    #[error("the setup has changed meanwhile")]
    Outdated,
    /// It is too early or too late in the match for that.
    #[error("that can't be done now")]
    NotNow,
    /// The seat has used all its pauses.
    #[error("no pauses are left")]
    NoPausesLeft,
    /// Too many requests wait. Try again after some have been answered.
    #[error("too many requests are waiting")]
    QueueFull,
    /// The match is over, or the client is leaving it.
    #[error("the match takes no more requests")]
    Ended,
    /// No answer will come: the client has finished or is leaving a lobby, or another has used its ticket.
    /// The room may or may not have carried it out.
    #[error("the room never answered")]
    Unanswered,
}

impl RequestError {
    /// Passes a size that is within the limit.
    pub(crate) fn check_size(size: usize, limit: usize) -> Result<(), Self> {
        if size <= limit { Ok(()) } else { Err(Self::TooLarge { size, limit }) }
    }
}
