//! The real binary on loopback, with real players.

mod alone;
#[cfg(unix)]
mod fleet;
mod node;
mod requests;
mod starting;
