//! Messages and files, and their bytes. `docs/formats.md` is the specification.

pub(crate) mod board;
pub(crate) mod bytes;
pub(crate) mod checkpoint;
pub(crate) mod control;
pub(crate) mod extensions;
pub(crate) mod file;
pub(crate) mod frame;
pub(crate) mod frames;
pub(crate) mod input;
pub(crate) mod long_record;
pub(crate) mod mail;
pub(crate) mod messages;
pub(crate) mod packing;
pub(crate) mod protocol;
pub(crate) mod replay;
pub(crate) mod requests;
pub(crate) mod saved;
pub(crate) mod services;
pub(crate) mod v1;

use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use crate::codec;
use crate::reason::Fault;

/// A reliable message takes no more frames or commands once it is this long.
pub(crate) const BATCH: usize = 16 << 10;

/// Appends one of the crate's own types.
pub(crate) fn put(out: &mut Vec<u8>, value: &impl Serialize) {
    let result = codec::encode(value, out);
    debug_assert!(result.is_ok(), "derived types always encode");
}

/// Reads one of the crate's own types. None is recursive, so they need no depth limit.
pub(crate) fn get<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, Fault> {
    codec::decode_bounded(bytes, u32::MAX).map_err(|_| Fault::Malformed)
}
