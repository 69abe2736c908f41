//! The real binary on loopback, with real players.

mod alone;
mod node;
mod requests;
mod starting;
