//! Names for ticks, connections and people.

use alloc::format;
use alloc::string::String;
use core::fmt;
use core::str::FromStr;

use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

/// A step of the match. Tick 0 is the starting world, and frame 1 is the first to be stepped.
pub type Tick = u64;

/// Names one connection. A room's host picks these; a [`Client`](crate::Client) picks its own.
pub type ConnId = u64;

/// A player's place in the match, counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Seat(pub u16);

impl Seat {
    /// The seat's number, for indexing.
    #[must_use]
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for Seat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "seat {}", self.0)
    }
}

/// Who is in a seat.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum SeatState {
    /// Nobody has taken it.
    #[default]
    Vacant,
    /// It is kept for a ticket that has not come yet.
    Reserved,
    /// Its player is there.
    Connected,
    /// Its player dropped, and it is held.
    Disconnected,
    /// Its player is back, and catching up.
    Reconnecting,
    /// Its player is gone for good.
    Left,
}

impl SeatState {
    /// Whether the seat has a player in the match, connected or not.
    pub(crate) fn is_taken(self) -> bool {
        matches!(self, Self::Connected | Self::Disconnected | Self::Reconnecting)
    }
}

/// Who gave a command. The connection decides this, never the command's bytes.
///
/// The order is that of a frame: players by seat, then the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Issuer {
    /// The player in this seat.
    Player(Seat),
    /// The room's host, through [`Room::submit`](crate::Room::submit).
    Host,
}

impl Issuer {
    /// The player's seat, or `None` for the host.
    #[must_use]
    #[inline]
    pub const fn seat(self) -> Option<Seat> {
        match self {
            Self::Player(seat) => Some(seat),
            Self::Host => None,
        }
    }
}

impl From<Seat> for Issuer {
    #[inline]
    fn from(seat: Seat) -> Self {
        Self::Player(seat)
    }
}

impl fmt::Display for Issuer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Player(seat) => seat.fmt(f),
            Self::Host => f.write_str("the host"),
        }
    }
}

/// The secret that a client presents on every connection. Whoever holds it holds the seat.
///
/// Make it with a matchmaker or the operating system's random source, and send it only over an
/// encrypted transport. Tickets compare in constant time, and `Debug` hides them.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Ticket([u8; 16]);

impl Ticket {
    /// Wraps 16 secret bytes.
    #[must_use]
    pub const fn new(secret: [u8; 16]) -> Self {
        Self(secret)
    }

    /// The secret, for storing it or passing it to its owner.
    #[must_use]
    pub const fn to_bytes(self) -> [u8; 16] {
        self.0
    }

    /// The secret as 32 hex digits, which `parse` reads.
    #[must_use]
    pub fn to_hex(self) -> String {
        format!("{:032x}", u128::from_be_bytes(self.0))
    }
}

impl FromStr for Ticket {
    type Err = ParseTicketError;

    /// Takes 32 hex digits of either case, and ignores white space round them.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let digits = Some(text.trim()).filter(|it| it.len() == 32 && !it.starts_with('+'));
        let secret = digits.and_then(|digits| u128::from_str_radix(digits, 16).ok());
        secret.map(|secret| Self(secret.to_be_bytes())).ok_or(ParseTicketError)
    }
}

/// The text is no [`Ticket`]. The error leaves it out, since it may be most of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a ticket is 32 hex digits")]
#[non_exhaustive]
pub struct ParseTicketError;

impl From<[u8; 16]> for Ticket {
    fn from(secret: [u8; 16]) -> Self {
        Self(secret)
    }
}

impl PartialEq for Ticket {
    fn eq(&self, other: &Self) -> bool {
        u128::from_le_bytes(self.0).ct_eq(&u128::from_le_bytes(other.0)).into()
    }
}

impl Eq for Ticket {}

impl core::hash::Hash for Ticket {
    fn hash<H: core::hash::Hasher>(&self, state: &mut H) {
        self.0.hash(state);
    }
}

impl fmt::Debug for Ticket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Ticket(..)")
    }
}

/// A ticket as the key of an ordered map. Keys are ordered by a digest first, so the time that a
/// look-up takes says nothing of the secret's bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TicketKey(u64, [u8; 16]);

impl TicketKey {
    pub(crate) fn ticket(self) -> Ticket {
        Ticket(self.1)
    }
}

impl From<Ticket> for TicketKey {
    fn from(ticket: Ticket) -> Self {
        Self(twox_hash::XxHash3_64::oneshot(&ticket.0), ticket.0)
    }
}

impl fmt::Debug for TicketKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.ticket().fmt(f)
    }
}
