//! Writes a record that ends in a world's state, which may be too large to hold twice or to copy in one go.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::hash::Hasher;

use twox_hash::XxHash3_64;

use super::bytes::put_varint;
use super::file::{self, CHECK_LEN, HEAD_LEN, PACKED};
use super::packing::{BLOCK, pack_in_place, put_block};
use crate::allowance::Allowance;

/// A record that has been begun at the end of a file, and whose head is yet to be filled in.
struct Opening {
    kind: u8,
    /// Where its head is, and where the bytes that may be packed begin.
    head: usize,
    body: usize,
}

impl Opening {
    fn new(file: &mut Vec<u8>, kind: u8, len: usize, compress: bool) -> Self {
        let head = file.len();
        file.resize(head + HEAD_LEN, 0);
        if compress {
            file.push(kind);
            put_varint(file, len as u64);
        }
        Self { kind: if compress { PACKED } else { kind }, head, body: file.len() }
    }

    fn payload<'a>(&self, file: &'a [u8]) -> &'a [u8] {
        &file[self.head + HEAD_LEN..]
    }

    /// `hash` is that of the payload.
    fn close(self, file: &mut Vec<u8>, hash: u64, after: &[u8]) {
        let mut head = Vec::new();
        file::write_head(&mut head, self.kind, self.payload(file).len() as u64);
        file[self.head..][..HEAD_LEN].copy_from_slice(&head);
        file.reserve_exact(CHECK_LEN + after.len());
        file.extend(file::check_of(hash));
        file.extend_from_slice(after);
    }
}

/// A whole file: `before`, a record of the `parts` and `last`, and `after`. It is built in the memory of `last`.
pub(super) fn write_file(
    (mut before, after): (Vec<u8>, &[u8]),
    kind: u8,
    (parts, last): (&[&[u8]], Vec<u8>),
    compress: bool,
) -> Vec<u8> {
    let parts_len: usize = parts.iter().map(|part| part.len()).sum();
    let opening = Opening::new(&mut before, kind, parts_len + last.len(), compress);
    let (mut file, shift) = (last, before.len() + parts_len);
    let last_len = file.len();
    file.reserve_exact(shift + CHECK_LEN + after.len());
    file.resize(shift + last_len, 0);
    file.copy_within(..last_len, shift);
    let mut written = 0;
    for part in [&before[..]].iter().chain(parts) {
        file[written..][..part.len()].copy_from_slice(part);
        written += part.len();
    }
    if compress {
        pack_in_place(&mut file, opening.body);
    }
    let hash = XxHash3_64::oneshot(opening.payload(&file));
    opening.close(&mut file, hash, after);
    file
}

/// A record that is written a little at a time.
pub(super) struct LongRecord {
    file: Vec<u8>,
    opening: Opening,
    state: Arc<Vec<u8>>,
    written: usize,
    hasher: XxHash3_64,
}

impl LongRecord {
    /// It follows the bytes of `file`. Its payload is `start`, which is short, and `state`.
    pub(super) fn new(
        mut file: Vec<u8>,
        kind: u8,
        (start, state): (&[u8], Arc<Vec<u8>>),
        compress: bool,
    ) -> Self {
        let opening = Opening::new(&mut file, kind, start.len() + state.len(), compress);
        // With room for the heads of blocks, and for the records that come meanwhile.
        file.reserve_exact(state.len() + state.len() / 64 + 64);
        let mut record = Self { hasher: XxHash3_64::new(), file, opening, state, written: 0 };
        record.hasher.write(record.opening.payload(&record.file));
        record.append(start);
        record
    }

    /// Returns whether it is whole. With no allowance it goes on until then.
    pub(super) fn advance(&mut self, mut allowance: Option<&mut Allowance>) -> bool {
        for block in self.state.clone()[self.written..].chunks(BLOCK) {
            if allowance.as_ref().is_some_and(|it| it.is_spent()) {
                return false;
            }
            allowance.iter_mut().for_each(|it| it.spend(block.len()));
            self.append(block);
            self.written += block.len();
        }
        true
    }

    /// The file, with the whole record and then `after`.
    pub(super) fn finish(mut self, after: &[u8]) -> Vec<u8> {
        self.advance(None);
        self.opening.close(&mut self.file, self.hasher.finish(), after);
        self.file
    }

    fn append(&mut self, block: &[u8]) {
        let start = self.file.len();
        match self.opening.kind {
            PACKED => put_block(&mut self.file, block),
            _ => self.file.extend_from_slice(block),
        }
        self.hasher.write(&self.file[start..]);
    }
}

impl fmt::Debug for LongRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LongRecord").field("written", &self.written).finish_non_exhaustive()
    }
}
