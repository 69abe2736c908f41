//! Why a value doesn't encode or decode.

use alloc::boxed::Box;
use alloc::string::{String, ToString};
use core::fmt;

/// A type's own message may quote the input, which can be of any length.
const MAX_MESSAGE_CHARS: usize = 200;

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("it nests more than {0} levels deep")]
    TooDeep(u32),
    #[error("it has over {0} more elements than bytes")]
    TooManyElements(u64),
    #[error("`skip_serializing_if` left out `{0}::{1}`, and fields are found by position")]
    SkippedField(&'static str, &'static str),
    #[error("a map or sequence doesn't give its length, as with serde's `flatten`")]
    UnknownLength,
    #[error(
        "the type needs bytes that describe themselves, as serde's `untagged`, `tag` and `flatten` do"
    )]
    NotSelfDescribing,
    #[error("they end too soon: cut short, or a field is left out, as by `skip_serializing`")]
    End,
    #[error(
        "{0} are left over: another type, or a field is not read, as with `skip_deserializing`"
    )]
    LeftOver(usize),
    #[error("invalid {0}")]
    Invalid(&'static str),
    #[error("{0}")]
    Custom(String),
}

/// Boxed, since every call of the encoder and the decoder returns one.
#[derive(Debug)]
pub(super) struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    cause: Cause,
    /// The innermost struct or enum that was being read.
    within: Option<&'static str>,
}

/// An error that says nothing, for where nobody is told why. It takes no allocation, and leaves the
/// value in a `Result` whole, which the optimiser would otherwise take apart and put together again.
#[derive(Debug, thiserror::Error)]
#[error("the bytes don't decode")]
pub(super) struct Unexplained;

/// What a decoder can fail with.
pub(super) trait Failure: From<Cause> + serde::de::Error {
    /// Names the struct or enum that was being read.
    fn within(self, name: &'static str) -> Self;
}

impl Failure for Error {
    #[cold]
    fn within(mut self, name: &'static str) -> Self {
        self.0.within.get_or_insert(name);
        self
    }
}

impl Failure for Unexplained {
    #[inline]
    fn within(self, _: &'static str) -> Self {
        self
    }
}

impl From<Cause> for Unexplained {
    #[inline]
    fn from(_: Cause) -> Self {
        Self
    }
}

impl serde::de::Error for Unexplained {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self
    }
}

impl Error {
    #[cold]
    fn from_message(message: &dyn fmt::Display) -> Self {
        Cause::Custom(message.to_string().chars().take(MAX_MESSAGE_CHARS).collect()).into()
    }
}

impl From<Cause> for Error {
    #[cold]
    fn from(cause: Cause) -> Self {
        Self(Box::new(Details { cause, within: None }))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.cause.fmt(f)?;
        self.0.within.map_or(Ok(()), |name| write!(f, " (in `{name}`)"))
    }
}

impl core::error::Error for Error {}

impl serde::ser::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::from_message(&message)
    }
}

impl serde::de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::from_message(&message)
    }
}
