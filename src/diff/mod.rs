//! Where two states differ, field by field.
//!
//! ```
//! use lockstep_room::diff;
//!
//! #[derive(serde::Serialize)]
//! struct World { units: Vec<Unit> }
//! #[derive(serde::Serialize)]
//! struct Unit { hp: u32 }
//!
//! let ours = World { units: vec![Unit { hp: 7 }, Unit { hp: 40 }] };
//! let theirs = World { units: vec![Unit { hp: 7 }, Unit { hp: 39 }] };
//! assert_eq!(diff::values(&ours, &theirs).to_string(), "units[1].hp: 40 != 39");
//! ```
//!
//! Maps are compared by key and floats by their bits. Serde shows a set as a sequence, so the order
//! of a `HashSet` counts.
//!
//! A [`Diff`] holds the first 32 differences, with values cut at 120 characters and paths at 240.
//! What lies more than 256 levels deep is not compared. It says so when it leaves anything out.

mod compare;
mod record;
mod show;
mod tape;
#[cfg(test)]
mod tests;
#[cfg(feature = "testkit")]
pub(crate) mod unordered;

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::codec;
use crate::state_error::StateError;
use record::Recorder;

/// Compares two values through their `Serialize`.
#[must_use]
pub fn values<T: Serialize + ?Sized>(left: &T, right: &T) -> Diff {
    let mut recorder = Recorder::default();
    let (left, right) = (recorder.record(left), recorder.record(right));
    let (differences, more) = compare::tapes(&left, &right, &recorder.names);
    Diff { differences, more, unread: recorder.unread, bytes_differ: left != right }
}

/// Compares two states of type `T` that [`codec::encode`] wrote.
///
/// # Errors
/// When either is not a `T`. The error says which.
pub fn states<T: Serialize + DeserializeOwned>(
    left: &[u8],
    right: &[u8],
) -> Result<Diff, StateError> {
    let decode = |side, bytes| {
        codec::decode::<T>(bytes)
            .map_err(|error| StateError::new(format_args!("the {side} state: {error}")))
    };
    let left_value = decode("left", left)?;
    if left == right {
        // Decoding twice would shuffle a hash set, and show differences that aren't there.
        return Ok(Diff::EQUAL);
    }
    Ok(Diff { bytes_differ: true, ..values(&left_value, &decode("right", right)?) })
}

/// The differences between two values. `Display` writes one on each line.
#[derive(Clone, Debug)]
pub struct Diff {
    differences: Vec<Difference>,
    more: bool,
    /// Why a part could not be compared.
    unread: Option<String>,
    bytes_differ: bool,
}

impl Diff {
    const EQUAL: Self =
        Self { differences: Vec::new(), more: false, unread: None, bytes_differ: false };

    /// The differences, in the order of the left value's fields.
    #[must_use]
    pub fn differences(&self) -> &[Difference] {
        &self.differences
    }

    /// Whether every field was compared, and none differs. Equal values may still encode to
    /// different bytes, as hash maps do; `Display` then says so.
    #[must_use]
    pub fn is_equal(&self) -> bool {
        self.differences.is_empty() && !self.is_cut()
    }

    /// Whether the list may be incomplete: there were too many differences, or a part was too deep
    /// or failed to serialize.
    #[must_use]
    pub fn is_cut(&self) -> bool {
        self.more || self.unread.is_some()
    }
}

impl fmt::Display for Diff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.differences.split_first() {
            Some((first, rest)) => {
                write!(f, "{first}")?;
                rest.iter().try_for_each(|next| write!(f, "\n{next}"))?;
            }
            None if self.bytes_differ && self.is_equal() => {
                f.write_str("no field differs, but the bytes do: is a map saved in hash order?")?;
            }
            None => f.write_str("no field differs")?,
        }
        if self.more {
            f.write_str("\n... and more differences")?;
        }
        match &self.unread {
            Some(why) => write!(f, "\n... and a part was not compared: {why}"),
            None => Ok(()),
        }
    }
}

/// One field that differs, such as `units[17].hp: 40 != 39`. The text is for people, and its form
/// may change.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// The way to the field; empty when the values differ as a whole.
    pub path: String,
    /// The left value, or `(absent)`.
    pub left: String,
    /// The right value, or `(absent)`.
    pub right: String,
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_empty() {
            write!(f, "{}: ", self.path)?;
        }
        write!(f, "{} != {}", self.left, self.right)
    }
}
