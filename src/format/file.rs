//! The container of replays, checkpoints and saved games: a preamble, then checksummed records.
//!
//! A length has its own checksum, so a flipped byte never looks like a cut file.

use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use super::bytes::Reader;
use super::packing::unpack;
use crate::codec;

pub(crate) type Magic = [u8; 8];

/// Magic, version, checksum.
pub(crate) const PREAMBLE_LEN: usize = 8 + 2 + CHECK_LEN;
/// Kind, length, checksum.
pub(crate) const HEAD_LEN: usize = 1 + 8 + CHECK_LEN;
pub(crate) const CHECK_LEN: usize = 4;
/// The kind of the empty record that shows a checkpoint or a saved game to be whole.
pub(crate) const END: u8 = 0;
/// The kind of a record that holds another, compressed: its kind, its length, and its payload as blocks.
pub(crate) const PACKED: u8 = 16;
/// LZ4 makes no more than so many bytes of one.
const MAX_RATIO: usize = 255;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FileError {
    /// The bytes end too soon; more may follow.
    Short,
    WrongMagic,
    Corrupt,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum ReadError {
    File(FileError),
    NewerVersion(u16),
}

impl From<FileError> for ReadError {
    fn from(error: FileError) -> Self {
        Self::File(error)
    }
}

/// The records of a file that is all in memory.
pub(crate) struct Records<'a>(&'a [u8]);

impl<'a> Records<'a> {
    /// Returns the version too.
    pub(crate) fn open(
        bytes: &'a [u8],
        magic: &Magic,
        newest: u16,
    ) -> Result<(u16, Self), ReadError> {
        match read_preamble(bytes, magic)? {
            version if version > newest => Err(ReadError::NewerVersion(version)),
            version => Ok((version, Self(&bytes[PREAMBLE_LEN..]))),
        }
    }

    pub(crate) fn next(&mut self) -> Result<Record<'a>, FileError> {
        read_record(self.0).inspect(|record| self.0 = &self.0[record.size()..])
    }

    pub(crate) fn next_before_end(&mut self) -> Result<Option<Record<'a>>, FileError> {
        Ok(Some(self.next()?).filter(|record| record.kind != END))
    }

    /// Refuses bytes after the last record.
    pub(crate) fn finish(self) -> Result<(), FileError> {
        if self.0.is_empty() { Ok(()) } else { Err(FileError::Corrupt) }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Record<'a> {
    pub(crate) kind: u8,
    pub(crate) payload: &'a [u8],
}

impl<'a> Record<'a> {
    /// Reads what [`write_value`] wrote.
    pub(crate) fn value<T: Deserialize<'a>>(&self) -> Result<T, FileError> {
        super::get(self.payload).map_err(|_| FileError::Corrupt)
    }

    /// The length of its payload, once that is [unpacked](Self::unpacked).
    pub(crate) fn unpacked_len(&self) -> Result<u64, FileError> {
        match self.kind {
            PACKED => self.packed().map(|packed| packed.1),
            _ => Ok(self.payload.len() as u64),
        }
    }

    /// The record that it holds, in `buffer`, or else itself.
    pub(crate) fn unpacked(self, buffer: &'a mut Vec<u8>) -> Result<Self, FileError> {
        if self.kind != PACKED {
            return Ok(self);
        }
        let (kind, len, blocks) = self.packed()?;
        let len = usize::try_from(len).ok().filter(|len| len / MAX_RATIO <= blocks.len());
        let len = len.ok_or(FileError::Corrupt)?;
        buffer.clear();
        buffer.try_reserve_exact(len).map_err(|_| FileError::Corrupt)?;
        let is_whole = unpack(blocks, buffer, len, |_| None).is_ok() && buffer.len() == len;
        is_whole.then_some(Self { kind, payload: buffer }).ok_or(FileError::Corrupt)
    }

    fn packed(&self) -> Result<(u8, u64, &'a [u8]), FileError> {
        let mut reader = Reader(self.payload);
        let (kind, len) = reader.byte().ok().zip(reader.varint().ok()).ok_or(FileError::Corrupt)?;
        Ok((kind, len, reader.0))
    }

    /// The bytes it takes in the file.
    pub(crate) fn size(&self) -> usize {
        HEAD_LEN + self.payload.len() + CHECK_LEN
    }
}

pub(crate) fn write_preamble(out: &mut Vec<u8>, magic: &Magic, version: u16) {
    write_checked(out, &[magic, &version.to_le_bytes()]);
}

pub(crate) fn write_record(out: &mut Vec<u8>, kind: u8, payload: &[&[u8]]) {
    write_head(out, kind, payload.iter().map(|part| part.len() as u64).sum());
    write_checked(out, payload);
}

pub(super) fn write_head(out: &mut Vec<u8>, kind: u8, len: u64) {
    write_checked(out, &[&[kind], &len.to_le_bytes()]);
}

/// Writes a record that holds one of the crate's own types.
pub(crate) fn write_value(out: &mut Vec<u8>, kind: u8, value: &impl Serialize) {
    let mut payload = Vec::new();
    super::put(&mut payload, value);
    write_record(out, kind, &[&payload]);
}

/// Returns the version.
pub(crate) fn read_preamble(bytes: &[u8], magic: &Magic) -> Result<u16, FileError> {
    if bytes.iter().zip(magic).any(|(found, want)| found != want) {
        return Err(FileError::WrongMagic);
    }
    let preamble = read_checked(bytes, PREAMBLE_LEN - CHECK_LEN)?;
    Ok(u16::from_le_bytes([preamble[8], preamble[9]]))
}

/// Returns the kind of the record at the front, and the length of its payload.
pub(crate) fn read_head(bytes: &[u8]) -> Result<(u8, u64), FileError> {
    let head = read_checked(bytes, HEAD_LEN - CHECK_LEN)?;
    let len = head[1..].try_into().map_err(|_| FileError::Corrupt)?;
    Ok((head[0], u64::from_le_bytes(len)))
}

pub(crate) fn read_record(bytes: &[u8]) -> Result<Record<'_>, FileError> {
    let (kind, len) = read_head(bytes)?;
    let len = usize::try_from(len).map_err(|_| FileError::Short)?;
    let payload = read_checked(&bytes[HEAD_LEN..], len)?;
    Ok(Record { kind, payload })
}

fn check(bytes: &[u8]) -> [u8; CHECK_LEN] {
    check_of(codec::checksum(bytes))
}

pub(super) fn check_of(hash: u64) -> [u8; CHECK_LEN] {
    (hash as u32).to_le_bytes()
}

fn write_checked(out: &mut Vec<u8>, parts: &[&[u8]]) {
    let start = out.len();
    for part in parts {
        out.extend_from_slice(part);
    }
    let check = check(&out[start..]);
    out.extend_from_slice(&check);
}

fn read_checked(bytes: &[u8], len: usize) -> Result<&[u8], FileError> {
    let (body, rest) = bytes.split_at_checked(len).ok_or(FileError::Short)?;
    match rest.first_chunk() {
        None => Err(FileError::Short),
        Some(found) if *found == check(body) => Ok(body),
        Some(_) => Err(FileError::Corrupt),
    }
}
