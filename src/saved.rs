//! Saved games: a world, and what it takes to play on from it in a new match.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use crate::format::file::{FileError, ReadError};
use crate::format::saved::Saved;
use crate::ids::{SeatState, Tick};
use crate::simulation::{Setup, StateError};

/// A match at one tick, to be continued another day. It holds no ticket, so it is safe to share.
///
/// Get one from [`Client::save_game`](crate::Client::save_game) or
/// [`Room::save_game`](crate::Room::save_game), and give it to
/// [`RoomConfigBuilder::saved_game`](crate::RoomConfigBuilder::saved_game). Clones share the state.
#[derive(Clone, PartialEq, Eq)]
pub struct SavedGame(pub(crate) Box<Saved>);

impl SavedGame {
    /// Reads what [`Self::to_bytes`] wrote, in this release or an earlier one.
    ///
    /// # Errors
    /// When the bytes are another kind of file, are cut or damaged, or have a newer format.
    pub fn read(bytes: &[u8]) -> Result<Self, SavedGameError> {
        Saved::read(bytes).map(|saved| Self(Box::new(saved))).map_err(|error| match error {
            ReadError::NewerVersion(version) => SavedGameError::NewerVersion(version),
            ReadError::File(FileError::Short) if !bytes.is_empty() => SavedGameError::Cut,
            ReadError::File(FileError::Short | FileError::WrongMagic) => {
                SavedGameError::NotASavedGame
            }
            ReadError::File(FileError::Corrupt) => SavedGameError::Corrupt,
        })
    }

    /// The file's bytes.
    #[must_use]
    pub fn to_bytes(&self) -> Vec<u8> {
        self.0.write(false)
    }

    /// As [`Self::to_bytes`], with the world compressed. [`Self::read`] takes either.
    #[must_use]
    pub fn to_compressed_bytes(&self) -> Vec<u8> {
        let mut bytes = self.0.write(true);
        bytes.shrink_to_fit();
        bytes
    }

    /// The last tick that the world had executed. The new match counts on from it.
    #[must_use]
    pub fn tick(&self) -> Tick {
        self.0.tick
    }

    /// The build of the game that saved it.
    #[must_use]
    pub fn build_id(&self) -> &str {
        &self.0.build_id
    }

    /// What the worlds were started with, and will be again before they load the state.
    #[must_use]
    pub fn setup(&self) -> &Setup {
        &self.0.setup
    }

    /// What the world had been told of each seat, in order.
    #[must_use]
    pub fn seats(&self) -> &[SeatState] {
        &self.0.seats
    }

    /// The world, as [`Simulation::save`](crate::Simulation::save) wrote it.
    #[must_use]
    pub fn state(&self) -> &[u8] {
        &self.0.state
    }

    pub(crate) fn new(
        (build_id, setup): (&str, &Setup),
        (tick, checksum): (Tick, u64),
        seats: &[SeatState],
        state: Arc<Vec<u8>>,
    ) -> Self {
        let (build_id, setup, seats) = (String::from(build_id), setup.clone(), seats.to_vec());
        Self(Box::new(Saved { build_id, setup, tick, checksum, seats, state }))
    }
}

/// As the file's bytes.
#[cfg(feature = "serialize")]
impl serde::Serialize for SavedGame {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.to_bytes())
    }
}

impl fmt::Debug for SavedGame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SavedGame")
            .field("build_id", &self.build_id())
            .field("tick", &self.tick())
            .field("state_len", &self.state().len())
            .finish_non_exhaustive()
    }
}

/// Why a game could not be saved, or a saved game not be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SavedGameError {
    /// The bytes are empty, or another kind of file.
    #[error("this is not a saved game")]
    NotASavedGame,
    /// The bytes end too soon.
    #[error("the saved game is cut short")]
    Cut,
    /// The bytes are damaged.
    #[error("the saved game is damaged")]
    Corrupt,
    /// A later release wrote it.
    #[error("the saved game has format version {0}, which this release does not know")]
    NewerVersion(u16),
    /// The client's world is not built yet, has diverged, or awaits its first snapshot.
    #[error("there is no world that is fit to save")]
    NoWorld,
    /// The world's own `save` or `checksum` failed.
    #[error("the world could not be saved: {0}")]
    World(StateError),
}
