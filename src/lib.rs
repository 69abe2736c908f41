//! Deterministic lockstep for game servers and clients.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

pub mod codec;
pub mod diff;
mod ids;
mod reason;
pub mod replay;
mod runner;
mod simulation;
#[cfg(feature = "testkit")]
pub mod testkit;
mod wire;

pub use ids::{ConnId, Issuer, Seat, Tick, Ticket};
pub use reason::{CommandError, Fault, Reason};
pub use simulation::{Frame, SeatChange, Setup, Simulation, StateError};
