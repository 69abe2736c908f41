//! Packed bytes: blocks that are compressed, left as they are, or to be copied from what the reader has.

use alloc::vec::Vec;
use core::ops::Range;

use lz4_flex::block::{compress_into, decompress_into, get_maximum_output_size};

use super::bytes::{Reader, put_bytes, put_varint};
use super::protocol::{Dialect, Feature, Fields, put_field, put_field_with};
use crate::reason::Fault;

/// A chunk of a transfer brings at least this much of the state, unless it is the last.
pub(crate) const CHUNK: usize = 8 << 10;
/// The most that a packed chunk brings.
pub(crate) const MAX_CHUNK: usize = 256 << 10;
/// The most that one block holds. It fits in a message.
pub(crate) const BLOCK: usize = 16 << 10;
/// So many hashes make a message. One with fewer is the last.
pub(crate) const HASHES: usize = 1024;
/// So many of those messages may be unanswered.
pub(crate) const HASHES_WINDOW: usize = 4;

const RAW: u64 = 0;
const LZ4: u64 = 1;
const COPY: u64 = 2;

/// How a state travels.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Packing {
    #[default]
    Plain,
    Compressed,
    /// Compressed, after the receiver has said which pieces it has.
    Delta,
}

impl Packing {
    /// What is worth its cost. A delta takes a round trip more.
    pub(crate) fn best(len: usize, dialect: Dialect) -> Self {
        match len {
            _ if !dialect.has(Feature::Packing) => Self::Plain,
            ..1024 => Self::Plain,
            1024..65_536 => Self::Compressed,
            _ => Self::Delta,
        }
    }

    pub(super) fn write(self, out: &mut Vec<u8>, id: u64) {
        if self != Self::Plain {
            put_field(out, id, self as u64);
        }
    }

    pub(super) fn read(fields: Fields<'_>, id: u64) -> Result<Self, Fault> {
        let known = [Self::Plain, Self::Compressed, Self::Delta];
        let number = fields.number(id)?.unwrap_or(0);
        known.into_iter().find(|&it| it as u64 == number).ok_or(Fault::Malformed)
    }
}

/// What the two ends of a delta say before its chunks. Either end of a connection may be the receiver.
#[derive(Debug)]
pub(crate) enum Delta {
    /// The hashes of the receiver's next pieces.
    Pieces { id: u64, hashes: Vec<u64> },
    /// Answers those, unless they were the last.
    MorePieces { id: u64 },
}

impl Delta {
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        let (Self::Pieces { id, .. } | Self::MorePieces { id }) = *self;
        out.push(if let Self::Pieces { .. } = self { 0x20 } else { 0x21 });
        put_field(out, 1, id);
        if let Self::Pieces { hashes, .. } = self {
            put_field_with(out, 2, |value| {
                value.extend(hashes.iter().flat_map(|it| it.to_le_bytes()))
            });
        }
    }

    /// `None` for another message.
    pub(super) fn read(kind: u8, fields: Fields<'_>) -> Result<Option<Self>, Fault> {
        Ok(Some(match kind {
            0x20 => Self::Pieces {
                id: fields.required(1)?,
                hashes: fields.list(2, HASHES, Reader::u64)?,
            },
            0x21 => Self::MorePieces { id: fields.required(1)? },
            _ => return Ok(None),
        }))
    }
}

/// Appends up to a [`BLOCK`] of bytes, compressed if that is shorter.
pub(crate) fn put_block(out: &mut Vec<u8>, bytes: &[u8]) {
    let mut packed = [0; get_maximum_output_size(BLOCK)];
    // Its length takes up to two bytes more.
    match compress_into(bytes, &mut packed).ok().filter(|len| len + 2 < bytes.len()) {
        Some(len) => {
            put_varint(out, (bytes.len() as u64) << 2 | LZ4);
            put_bytes(out, &packed[..len]);
        }
        None => {
            put_varint(out, (bytes.len() as u64) << 2 | RAW);
            out.extend_from_slice(bytes);
        }
    }
}

/// Appends a block that stands for some of the reader's own pieces.
pub(crate) fn put_copy(out: &mut Vec<u8>, pieces: Range<usize>) {
    put_varint(out, (pieces.len() as u64) << 2 | COPY);
    put_varint(out, pieces.start as u64);
}

/// Appends what the blocks stand for, and refuses to make `out` longer than `max_len`.
pub(crate) fn unpack<'a>(
    blocks: &[u8],
    out: &mut Vec<u8>,
    max_len: usize,
    pieces: impl Fn(Range<usize>) -> Option<&'a [u8]>,
) -> Result<(), Fault> {
    let mut reader = Reader(blocks);
    while !reader.is_empty() {
        let head: u32 = reader.narrow()?;
        let (size, start) = ((head >> 2) as usize, out.len());
        let fits = |len| (1..=max_len - start).contains(&len);
        match u64::from(head & 3) {
            RAW if fits(size) => out.extend_from_slice(reader.take(size as u64)?),
            LZ4 if fits(size) && size <= BLOCK => {
                out.resize(start + size, 0);
                let len = decompress_into(reader.bytes()?, &mut out[start..]).ok();
                (len == Some(size)).then_some(()).ok_or(Fault::Malformed)?;
            }
            COPY => {
                let first: usize = reader.narrow()?;
                let bytes = pieces(first..first.saturating_add(size)).filter(|it| fits(it.len()));
                out.extend_from_slice(bytes.ok_or(Fault::Malformed)?);
            }
            _ => return Err(Fault::Malformed),
        }
    }
    Ok(())
}

/// Packs the bytes from `start` on where they lie, so that a large state is not held twice.
pub(super) fn pack_in_place(bytes: &mut Vec<u8>, start: usize) {
    let (mut written, mut waiting) = (start, Vec::new());
    for from in (start..bytes.len()).step_by(BLOCK) {
        let to = bytes.len().min(from + BLOCK);
        put_block(&mut waiting, &bytes[from..to]);
        let len = waiting.len().min(to - written);
        bytes[written..][..len].copy_from_slice(&waiting[..len]);
        waiting.drain(..len);
        written += len;
    }
    bytes.truncate(written);
    bytes.reserve_exact(waiting.len());
    bytes.extend(waiting);
}
