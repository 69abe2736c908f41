//! Deterministic lockstep for game servers and clients.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod client;
mod clock;
pub mod codec;
mod config_error;
pub mod diff;
mod ids;
mod io;
mod outbox;
mod queue;
mod reason;
pub mod replay;
mod room;
mod runner;
mod simulation;
#[cfg(feature = "testkit")]
pub mod testkit;
mod wire;

pub use client::{
    Client, ClientConfig, ClientConfigBuilder, ClientEvent, ClientOutput, ClientStats, ClientStatus,
};
pub use config_error::ConfigError;
pub use ids::{ConnId, Issuer, Seat, Tick, Ticket};
pub use io::{Lane, Message, Transmit, Wait};
pub use reason::{CommandError, Fault, Reason};
pub use room::parts::{self, DelayPolicy, Resync};
pub use room::{
    DesyncPolicy, Event, NoWorld, Output, Phase, PlayerStats, RestoreError, Room, RoomConfig,
    RoomConfigBuilder, RoomError, RoomStats, SeatState,
};
pub use simulation::{Frame, SeatChange, Setup, Simulation, StateError};
