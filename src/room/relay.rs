//! Rooms that have no world.

use alloc::vec::Vec;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{RestoreError, Room, RoomConfig};
use crate::reason::CommandError;
use crate::simulation::{Frame, Simulation, StateError};

/// The world type of a relay room, and its command type. It has no values.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum NoWorld {}

impl Simulation for NoWorld {
    type Command = Self;

    fn step(&mut self, _: &Frame<'_, Self>) {
        match *self {}
    }

    fn save(&self, _: &mut Vec<u8>) -> Result<(), StateError> {
        match *self {}
    }

    fn load(&mut self, _: &[u8]) -> Result<(), StateError> {
        match *self {}
    }
}

impl Room<NoWorld> {
    /// A room that only relays. It takes commands as opaque bytes, judges checksums by the
    /// majority of the players, and gets snapshots from one of them. Clients need not know.
    #[must_use]
    pub fn relay(config: RoomConfig) -> Self {
        Self::assemble(config, None)
    }

    /// [`Room::restore`] for a relay room.
    ///
    /// # Errors
    /// When the bytes are not a whole checkpoint of this match, or the epoch is not fresh.
    pub fn restore_relay(
        config: RoomConfig,
        checkpoint: &[u8],
        epoch: u64,
    ) -> Result<Self, RestoreError> {
        Self::restore_with(config, None, checkpoint, epoch)
    }

    /// [`Room::submit`] for a relay room, which does not know the game's command type. `C` must be
    /// that type: clients read the bytes as one.
    ///
    /// # Errors
    /// As [`Room::submit`].
    pub fn submit_any<C>(&mut self, command: &C) -> Result<(), CommandError>
    where
        C: Serialize + DeserializeOwned,
    {
        self.queue_host_command(command)
    }
}
