//! One-line `save` and `load` for serde worlds, in the encoding that commands use.
//!
//! The bytes are [postcard](https://postcard.jamesmunns.com/wire-format). They don't describe
//! themselves, so serde's `untagged`, `tag`, `flatten` and `skip_serializing_if` don't work.
//! [`encode`] reports the last two, and [`decode`] the first two.
//!
//! # Limits
//!
//! [`encode`] and [`decode`] hold a value to the same limits. Commands have tighter ones.
//!
//! - It nests up to 640 levels deep. Each struct, enum, tuple, array, `Option`, sequence and map is
//!   a level, and a `Box` is none. So a node of a linked list takes two.
//! - Its sequences and maps together have up to 65,536 more elements than it has bytes. That
//!   restricts only elements that take no bytes, such as unit structs.

mod decoder;
mod encoder;
mod error;
mod limits;
#[cfg(test)]
mod tests;

use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::state_error::StateError;
use decoder::Decoder;
use error::{Error, Unexplained};
use limits::Limits;

/// Appends `value` to `out`.
///
/// # Errors
/// When its `Serialize` fails, or writes a sequence or map of unknown length.
///
/// Also when [`decode`] couldn't read it back, because it skips a field or is over the
/// [limits](self#limits). All its bytes are written even then, and the default
/// [`checksum`](crate::Simulation::checksum) uses them.
#[inline]
pub fn encode<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Result<(), StateError> {
    match encoder::write(value, out) {
        Ok(None) => Ok(()),
        Ok(Some(flaw)) => {
            Err(StateError::unloadable(format_args!("the value would not decode: {flaw}")))
        }
        Err(error) => Err(StateError::new(format_args!("the value can't be encoded: {error}"))),
    }
}

/// Reads what [`encode`] wrote. It is safe on hostile bytes: time and memory are bounded by their
/// length, and the stack by the depth limit.
///
/// # Errors
/// When the bytes are not exactly one `T`, or it is over the [limits](self#limits). The error names
/// the cause, and the struct or enum that was being read.
pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, StateError> {
    Decoder::<Error>::new(bytes, Limits::STATE)
        .read()
        .map_err(|error| StateError::new(format_args!("{}: {error}", DecodeError::Malformed)))
}

/// Replaces `value` with what [`encode`] wrote.
///
/// # Errors
/// As [`decode`]; `value` is then unchanged.
pub fn decode_into<'a, T: Deserialize<'a>>(
    value: &mut T,
    bytes: &'a [u8],
) -> Result<(), StateError> {
    *value = decode(bytes)?;
    Ok(())
}

/// XXH3-64 of `bytes`, for a world that overrides
/// [`Simulation::checksum`](crate::Simulation::checksum).
#[must_use]
#[inline]
pub fn checksum(bytes: &[u8]) -> u64 {
    twox_hash::XxHash3_64::oneshot(bytes)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum DecodeError {
    #[error("the bytes are not a value of this type")]
    Malformed,
    #[error("the value nests too deep")]
    TooDeep,
}

/// Reads a command. Which ones fail is part of what a frame means, so it can never change.
#[inline]
pub(crate) fn decode_bounded<'a, T: Deserialize<'a>>(
    bytes: &'a [u8],
    max_depth: u32,
) -> Result<T, DecodeError> {
    read_command(&mut Decoder::new(bytes, Limits::command(max_depth)))
}

/// Reads one of the crate's own types, and returns the bytes after it.
pub(crate) fn decode_prefix<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<(T, &'a [u8])> {
    let mut decoder = Decoder::<Unexplained>::new(bytes, Limits::command(u32::MAX));
    Some((T::deserialize(&mut decoder).ok()?, decoder.rest()))
}

/// Reads a command that is in no frame yet. It also refuses a length of over 32 bits, which no
/// encoder writes, and for which release 0.1 skips a command on wasm32 alone.
#[inline]
pub(crate) fn decode_unsealed<'a, T: Deserialize<'a>>(
    bytes: &'a [u8],
    max_depth: u32,
) -> Result<T, DecodeError> {
    let mut decoder = Decoder::new(bytes, Limits::command(max_depth));
    match read_command(&mut decoder) {
        Ok(_) if decoder.read_wide_length() => Err(DecodeError::Malformed),
        result => result,
    }
}

#[inline(always)]
fn read_command<'a, T: Deserialize<'a>>(
    decoder: &mut Decoder<'a, Unexplained>,
) -> Result<T, DecodeError> {
    decoder.read().map_err(|_| match decoder.went_too_deep() {
        true => DecodeError::TooDeep,
        false => DecodeError::Malformed,
    })
}
