//! What a world's own calls fail with.

use alloc::string::{String, ToString};
use core::fmt;

/// A world could not be started, saved or loaded.
#[derive(Clone, PartialEq, Eq, thiserror::Error)]
#[error("{text}")]
pub struct StateError {
    text: String,
    unloadable: bool,
}

impl StateError {
    /// Keeps the text of a message, or of another error.
    pub fn new(cause: impl fmt::Display) -> Self {
        Self { text: cause.to_string(), unloadable: false }
    }

    /// For a value that was written whole, in bytes that won't load.
    pub(crate) fn unloadable(cause: impl fmt::Display) -> Self {
        Self { unloadable: true, ..Self::new(cause) }
    }

    pub(crate) fn is_unloadable(&self) -> bool {
        self.unloadable
    }
}

/// As its text.
#[cfg(feature = "serialize")]
impl serde::Serialize for StateError {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl fmt::Debug for StateError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("StateError").field(&self.text).finish()
    }
}
