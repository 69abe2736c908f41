//! The game's own messages, which travel beside the frames and never touch the world.

use alloc::vec::Vec;
use core::fmt;

use crate::ids::Seat;

/// Bytes from one participant to others: a line of chat, a map ping, a vote.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serialize", derive(serde::Serialize))]
#[non_exhaustive]
pub struct GameMessage {
    /// Who sent it. The connection decides this, never the bytes.
    pub from: Sender,
    /// Whom it is for. Nobody else's machine gets it.
    pub to: Recipients,
    /// The game's own bytes. They come from a peer.
    pub bytes: Vec<u8>,
}

/// Who sent a [`GameMessage`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serialize", derive(serde::Serialize))]
#[non_exhaustive]
pub enum Sender {
    /// The room's host.
    Host,
    /// The player in this seat.
    Player(Seat),
    /// A spectator, by a number that stays with its ticket across reconnects and handovers.
    Spectator(u64),
}

impl From<Seat> for Sender {
    fn from(seat: Seat) -> Self {
        Self::Player(seat)
    }
}

impl fmt::Display for Sender {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host => f.write_str("the host"),
            Self::Player(seat) => seat.fmt(f),
            Self::Spectator(number) => write!(f, "spectator #{number}"),
        }
    }
}

/// Whom a [`GameMessage`] is for. A client that is among them gets its own message back, in the
/// same order as the others do.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serialize", derive(serde::Serialize))]
#[non_exhaustive]
pub enum Recipients {
    /// The host alone.
    Host,
    /// The host, the players and the spectators.
    Everyone,
    /// Every seat.
    Players,
    /// Every spectator.
    Spectators,
    /// These seats, such as a team. Recipients get the list sorted, with each seat once.
    Seats(Vec<Seat>),
}

impl Recipients {
    pub(crate) fn has_host(&self) -> bool {
        matches!(self, Self::Host | Self::Everyone)
    }

    pub(crate) fn has_spectators(&self) -> bool {
        matches!(self, Self::Spectators | Self::Everyone)
    }

    pub(crate) fn has_players(&self) -> bool {
        !matches!(self, Self::Host | Self::Spectators)
    }

    /// For a list that is [sorted](Self::sorted).
    pub(crate) fn has_seat(&self, seat: Seat) -> bool {
        match self {
            Self::Seats(seats) => seats.binary_search(&seat).is_ok(),
            _ => self.has_players(),
        }
    }

    /// The seats that are named one by one.
    pub(crate) fn listed(&self) -> &[Seat] {
        if let Self::Seats(seats) = self { seats } else { &[] }
    }

    /// Those that are meant, of a match's `seats`.
    pub(crate) fn among(&self, seats: u16) -> impl Iterator<Item = Seat> {
        let all = if matches!(self, Self::Everyone | Self::Players) { seats } else { 0 };
        (0..all).map(Seat).chain(self.listed().iter().copied())
    }

    pub(crate) fn sorted(mut self) -> Self {
        if let Self::Seats(seats) = &mut self {
            seats.sort_unstable();
            seats.dedup();
        }
        self
    }
}

impl From<Seat> for Recipients {
    fn from(seat: Seat) -> Self {
        Self::Seats(alloc::vec![seat])
    }
}

impl<const N: usize> From<[Seat; N]> for Recipients {
    fn from(seats: [Seat; N]) -> Self {
        Self::Seats(seats.into())
    }
}

impl FromIterator<Seat> for Recipients {
    fn from_iter<I: IntoIterator<Item = Seat>>(seats: I) -> Self {
        Self::Seats(seats.into_iter().collect())
    }
}
