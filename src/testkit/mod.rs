//! Tools for testing a game on this crate, in virtual time.

mod rng;

pub use rng::Rng;
