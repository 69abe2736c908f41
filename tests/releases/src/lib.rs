//! Runs rooms and clients of the last release and of today's source in one match.
//!
//! Today's types are the common language: `adapter` and `ends` translate for the release.

mod adapter;
mod ends;
mod stage;
mod wires;

pub use adapter::Released;
pub use ends::{AnyClient, AnyRoom, Duty, Note};
pub use stage::{Peer, Stage};
pub use wires::{Link, Traffic};
