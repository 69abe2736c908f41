//! Who is in the room, as everyone sees it.

use alloc::vec::Vec;
use core::time::Duration;

use crate::ids::{Seat, SeatState};

/// What a lobby screen, a loading screen or a pause menu shows. It is kept up to date for the whole
/// match.
///
/// It changes at other times than the world does, so never let it decide anything in `step`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serialize", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Lobby {
    /// How far the match is from its first tick.
    pub stage: Stage,
    /// The player who may change the setup and start the match.
    pub leader: Option<Seat>,
    /// The player whose pause this is. `None` in play, and in a pause of the host's.
    pub paused_by: Option<Seat>,
    /// One for each seat, in order.
    pub members: Vec<Member>,
}

impl Lobby {
    /// The seats that have a player, connected or not.
    pub fn players(&self) -> impl Iterator<Item = (Seat, &Member)> {
        (0..).map(Seat).zip(&self.members).filter(|(_, member)| member.state.is_taken())
    }
}

/// How far a match is from its first tick.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serialize", derive(serde::Serialize))]
#[non_exhaustive]
pub enum Stage {
    /// Players are coming, choosing and getting ready.
    #[default]
    Open,
    /// The setup is final, and the room waits for the worlds to be built.
    Loading,
    /// The clock has started.
    Playing,
}

/// One seat of a [`Lobby`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serialize", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Member {
    /// Who is there.
    pub state: SeatState,
    /// The round trip to the room, to within a tenth or 5 ms. `None` until it is measured, and while
    /// the player is away.
    pub ping: Option<Duration>,
    /// Whether the player has agreed to the present setup.
    pub ready: bool,
    /// Whether the first tick waits for this player's world.
    pub loading: bool,
    /// How many more times this seat may pause.
    pub pauses_left: u32,
    /// The game's own bytes: a name, a team, a faction. They come from a peer.
    pub profile: Vec<u8>,
}
