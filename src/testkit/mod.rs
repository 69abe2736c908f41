//! Tools for testing a game on this crate, in virtual time.

mod determinism;
mod rng;

pub use determinism::{Determinism, Golden};
pub use rng::Rng;
