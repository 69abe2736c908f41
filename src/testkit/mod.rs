//! Tools for testing a game on this crate, in virtual time.
//!
//! - [`Determinism`] property-tests a world, and [`Golden`] pins its checksums.
//! - [`Match`] plays a room and its clients over [`Link`]s that lose, delay and cut, on
//!   [`Machine`]s that may be slow.

mod determinism;
mod driver;
mod ends;
mod faults;
mod harness;
mod link;
mod machine;
mod network;
mod process;
mod rng;
mod timers;

pub use determinism::{Determinism, Golden};
pub use harness::Match;
pub use link::{Link, Trace, TraceError};
pub use machine::Machine;
pub use rng::Rng;
