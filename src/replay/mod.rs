//! Plays back what a room recorded.
//!
//! A [`Reader`] takes the bytes from a [`Source`], and tells what match they hold and how long it
//! is. A [`Player`] steps a world through them, verifies the recorded checksums, and seeks.
//!
//! ```
//! use lockstep_room::Simulation;
//! use lockstep_room::replay::{Error, Player, Reader};
//!
//! fn final_world<S: Simulation>(recording: &[u8], world: S) -> Result<S, Error> {
//!     let mut player = Player::new(Reader::new(recording), "my-game 1.4", world)?;
//!     while let Some(tick) = player.step()? {
//!         // Draw `player.world()`.
//!     }
//!     Ok(player.into_world())
//! }
//! ```
//!
//! Any bytes are safe to read. Memory depends on the largest record, which
//! [`Reader::with_record_limit`] caps, and not on the length of the match.

mod error;
mod keyframes;
mod player;
mod reader;
mod search;
mod source;
#[cfg(test)]
mod tests;
mod verifier;
mod walk;

pub use error::Error;
pub use player::Player;
pub use reader::{Ending, Header, Reader, Summary};
#[cfg(feature = "std")]
pub use source::IoSource;
pub use source::{Feed, Source};
