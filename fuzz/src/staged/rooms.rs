//! The calls that differ between a room with a world and a relay room.

use lockstep_room::{CommandError, NoWorld, RestoreError, Room, Simulation};

use super::options::Options;
use super::world::{Command, World};

pub trait Hosted: Simulation + Sized {
    fn create(options: Options) -> Room<Self>;
    fn restore(options: Options, bytes: &[u8], epoch: u64) -> Result<Room<Self>, RestoreError>;
    fn submit(room: &mut Room<Self>, command: &Command) -> Result<(), CommandError>;
}

impl Hosted for World {
    fn create(options: Options) -> Room<Self> {
        Room::new(options.room(), options.world()).unwrap()
    }

    fn restore(options: Options, bytes: &[u8], epoch: u64) -> Result<Room<Self>, RestoreError> {
        Room::restore(options.room(), options.world(), bytes, epoch)
    }

    fn submit(room: &mut Room<Self>, command: &Command) -> Result<(), CommandError> {
        room.submit(command)
    }
}

impl Hosted for NoWorld {
    fn create(options: Options) -> Room<Self> {
        Room::relay(options.room())
    }

    fn restore(options: Options, bytes: &[u8], epoch: u64) -> Result<Room<Self>, RestoreError> {
        Room::restore_relay(options.room(), bytes, epoch)
    }

    fn submit(room: &mut Room<Self>, command: &Command) -> Result<(), CommandError> {
        room.submit_any(command)
    }
}
