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
//! A [`Diff`] counts every difference and shows 32, or one for each field of a struct in which more
//! differ. It takes them from each part of the value in turn, so a cache that differs everywhere
//! does not hide the unit that differs once. Values are cut at 120 characters and paths at 240.
//! What lies more than 256 levels deep is not compared. It says so when it leaves anything out.

mod compare;
mod record;
mod sample;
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
use sample::Sample;

/// Compares two values through their `Serialize`.
#[must_use]
pub fn values<T: Serialize + ?Sized>(left: &T, right: &T) -> Diff {
    let mut recorder = Recorder::default();
    let (left, right) = (recorder.record(left), recorder.record(right));
    let Sample { mut shown, count, parts } = compare::tapes(&left, &right, &recorder.names);
    shown.sort_by_key(|&(place, _)| place);
    let differences = shown.into_iter().map(|(_, difference)| difference).collect();
    Diff { differences, count, parts, unread: recorder.unread, bytes_differ: left != right }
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
    count: usize,
    parts: Vec<Part>,
    /// Why a part could not be compared.
    unread: Option<String>,
    bytes_differ: bool,
}

impl Diff {
    const EQUAL: Self = Self {
        differences: Vec::new(),
        count: 0,
        parts: Vec::new(),
        unread: None,
        bytes_differ: false,
    };

    /// The differences that are shown, in the order of the left value's fields.
    #[must_use]
    pub fn differences(&self) -> &[Difference] {
        &self.differences
    }

    /// How many differences there are, with those that are not shown.
    #[must_use]
    pub fn count(&self) -> usize {
        self.count
    }

    /// The top-level parts that differ, each with its count. If only one does, and it has parts of its
    /// own, these are given instead. A list has no parts, and neither has a map in which over 32
    /// entries differ.
    #[must_use]
    pub fn parts(&self) -> &[Part] {
        &self.parts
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
        self.count > self.differences.len() || self.unread.is_some()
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
        if self.count > self.differences.len() {
            write!(f, "\n... and more differences, {} in all", self.count)?;
            self.parts.iter().try_for_each(|part| write!(f, "\n  {part}"))?;
        }
        match &self.unread {
            Some(why) => write!(f, "\n... and a part was not compared: {why}"),
            None => Ok(()),
        }
    }
}

/// A part of a value that differs, such as `812 in units`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Part {
    /// The way to it, with which the paths of its differences start.
    pub path: String,
    /// How many differences it has.
    pub count: usize,
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", self.count, self.path)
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
