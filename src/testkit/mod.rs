//! Tools for testing a game on this crate, in virtual time.
//!
//! - [`Determinism`] property-tests a world, and [`Golden`] pins its checksums.
//! - [`Match`] plays a room and its clients over [`Link`]s that lose, delay and cut.

mod determinism;
mod driver;
mod faults;
mod harness;
mod link;
mod network;
mod rng;

pub use determinism::{Determinism, Golden};
pub use harness::Match;
pub use link::{Link, Trace, TraceError};
pub use rng::Rng;
