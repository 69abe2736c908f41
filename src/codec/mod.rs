//! One-line `save` and `load` for serde worlds, in the encoding that commands use.
//!
//! The bytes are [postcard](https://postcard.jamesmunns.com/wire-format). It is not
//! self-describing, so serde's `untagged`, `tag`, `flatten` and `skip_serializing_if` don't work.

mod bounded;

use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::state_error::StateError;
use bounded::{Bounded, Budget};

/// Deep enough for any tree a game keeps, and shallow enough for a small stack.
const MAX_STATE_DEPTH: u32 = 256;

/// Appends `value` to `out`.
///
/// # Errors
/// When its `Serialize` fails, or writes a sequence of unknown length.
#[inline]
pub fn encode<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Result<(), StateError> {
    postcard::serialize_with_flavor(value, Append(out)).map_err(StateError::new)
}

/// Reads what [`encode`] wrote. It is safe on hostile bytes: time, memory and stack are bounded by
/// their length.
///
/// # Errors
/// When the bytes are not exactly one `T`, or it nests more than 256 deep.
pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, StateError> {
    decode_bounded(bytes, MAX_STATE_DEPTH).map_err(StateError::new)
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

#[inline]
pub(crate) fn decode_bounded<'a, T: Deserialize<'a>>(
    bytes: &'a [u8],
    max_depth: u32,
) -> Result<T, DecodeError> {
    let budget = Budget::new(max_depth, bytes.len());
    let mut postcard = postcard::Deserializer::from_bytes(bytes);
    match T::deserialize(Bounded::new(&mut postcard, &budget)) {
        Ok(value) if matches!(postcard.finalize(), Ok([])) => Ok(value),
        _ if budget.went_too_deep() => Err(DecodeError::TooDeep),
        _ => Err(DecodeError::Malformed),
    }
}

/// Postcard's own vector output takes the vector by value, and loses it on an error.
struct Append<'a>(&'a mut Vec<u8>);

impl postcard::ser_flavors::Flavor for Append<'_> {
    type Output = ();

    #[inline]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    #[inline]
    fn try_extend(&mut self, bytes: &[u8]) -> postcard::Result<()> {
        // Most varints are one byte, which is not worth a call to `memcpy`.
        match bytes {
            [byte] => self.0.push(*byte),
            _ => self.0.extend_from_slice(bytes),
        }
        Ok(())
    }

    fn finalize(self) -> postcard::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloc::boxed::Box;
    use alloc::collections::BTreeMap;
    use alloc::string::String;
    use alloc::vec;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Tree {
        Leaf,
        Boxed(Box<Tree>),
        Pair(u8, Option<Box<Tree>>),
        Named { children: BTreeMap<String, Tree> },
    }

    fn chain(depth: usize) -> Vec<u8> {
        let mut bytes = vec![1; depth - 1];
        bytes.push(0);
        bytes
    }

    #[test]
    fn every_shape_survives() {
        let children = BTreeMap::from([("a".into(), Tree::Pair(7, Some(Box::new(Tree::Leaf))))]);
        let tree = Tree::Boxed(Box::new(Tree::Named { children }));
        let value = (tree, vec![(); 3], -5i128, 1.5f32, 'é');
        let mut bytes = Vec::new();
        encode(&value, &mut bytes).unwrap();
        assert_eq!(decode(&bytes), Ok(value));
    }

    #[test]
    fn the_depth_limit_is_exact() {
        assert!(decode_bounded::<Tree>(&chain(64), 64).is_ok());
        for depth in [65, 1_000_000] {
            let result = decode_bounded::<Tree>(&chain(depth), 64);
            assert_eq!(result, Err(DecodeError::TooDeep));
        }
    }

    #[test]
    fn a_huge_claimed_length_is_refused_at_once() {
        let huge = [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f];
        assert!(decode::<Vec<()>>(&huge).is_err());
        assert!(decode::<BTreeMap<(), ()>>(&huge).is_err());
        assert!(decode::<Vec<u64>>(&huge).is_err());
        assert!(decode::<String>(&huge).is_err());
    }

    #[test]
    fn trailing_bytes_leave_the_value_alone() {
        let mut value = 9u8;
        assert!(decode_into(&mut value, &[1, 2]).is_err());
        assert_eq!(value, 9);
    }
}
