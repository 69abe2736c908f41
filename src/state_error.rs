//! What a world's own calls fail with.

use alloc::string::{String, ToString};
use core::fmt;

/// A world could not be started, saved or loaded.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct StateError(String);

impl StateError {
    /// Keeps the text of a message, or of another error.
    pub fn new(cause: impl fmt::Display) -> Self {
        Self(cause.to_string())
    }
}
