//! The calls that differ between a room with a world and a relay room.

use lockstep_room::{
    CommandError, NoWorld, RestoreError, Room, RoomConfig, Simulation, StateError,
};

use super::world::{Command, World};

/// A relay room drops the world that it is given.
pub trait Hosted: Simulation + Sized {
    const IS_RELAY: bool;

    fn create(config: RoomConfig, world: World) -> Result<Room<Self>, StateError>;
    fn restore(
        config: RoomConfig,
        world: World,
        bytes: &[u8],
        epoch: u64,
    ) -> Result<Room<Self>, RestoreError>;
    fn submit(room: &mut Room<Self>, command: &Command) -> Result<(), CommandError>;
}

impl Hosted for World {
    const IS_RELAY: bool = false;

    fn create(config: RoomConfig, world: World) -> Result<Room<Self>, StateError> {
        Room::new(config, world)
    }

    fn restore(
        config: RoomConfig,
        world: World,
        bytes: &[u8],
        epoch: u64,
    ) -> Result<Room<Self>, RestoreError> {
        Room::restore(config, world, bytes, epoch)
    }

    fn submit(room: &mut Room<Self>, command: &Command) -> Result<(), CommandError> {
        room.submit(command)
    }
}

impl Hosted for NoWorld {
    const IS_RELAY: bool = true;

    fn create(config: RoomConfig, _: World) -> Result<Room<Self>, StateError> {
        Ok(Room::relay(config))
    }

    fn restore(
        config: RoomConfig,
        _: World,
        bytes: &[u8],
        epoch: u64,
    ) -> Result<Room<Self>, RestoreError> {
        Room::restore_relay(config, bytes, epoch)
    }

    fn submit(room: &mut Room<Self>, command: &Command) -> Result<(), CommandError> {
        room.submit_any(command)
    }
}
