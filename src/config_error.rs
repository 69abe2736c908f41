//! The error of both config builders.

use alloc::format;
use alloc::string::String;
use core::fmt::Debug;
use core::ops::RangeInclusive;

/// A setting is out of range, by itself or beside another.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{field}` {problem}")]
pub struct ConfigError {
    field: &'static str,
    problem: String,
}

impl ConfigError {
    /// The name of the builder method at fault.
    #[must_use]
    pub fn field(&self) -> &'static str {
        self.field
    }

    pub(crate) fn new(field: &'static str, problem: impl Into<String>) -> Self {
        Self { field, problem: problem.into() }
    }
}

/// Passes `value` through if it is allowed. `note` says what sets the range or what is counted.
pub(crate) fn within<T: PartialOrd + Debug>(
    field: &'static str,
    value: T,
    allowed: RangeInclusive<T>,
    note: &str,
) -> Result<T, ConfigError> {
    if allowed.contains(&value) {
        return Ok(value);
    }
    let (min, max) = allowed.into_inner();
    let mut problem = format!("is {value:?}, and must be from {min:?} to {max:?}");
    if !note.is_empty() {
        problem += &format!(" ({note})");
    }
    Err(ConfigError::new(field, problem))
}
