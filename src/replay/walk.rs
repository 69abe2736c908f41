//! Goes through a file record by record, and checks that each follows from those before it.

use alloc::vec::Vec;

use super::{Ending, Error, Source};
use crate::format::file::{self, CHECK_LEN, FileError, HEAD_LEN, PREAMBLE_LEN};
use crate::format::replay::{Batch, FORMAT_1, FORMAT_2, Header, Keyframe, MAGIC, Payload};
use crate::ids::Tick;

/// What every walk through one file shares.
pub(super) struct Input<R> {
    pub(super) source: R,
    pub(super) record_limit: usize,
    /// That of the first segment, once it has been read.
    pub(super) header: Option<Header>,
}

/// A place between two records, with all that it takes to read on from there.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Position {
    pub(super) offset: u64,
    /// The tick that the records so far lead to.
    pub(super) tick: Tick,
    /// How many keyframes came before, without the late ones that were no newer than the rest.
    pub(super) keyframes: u64,
    /// The highest tick among those keyframes.
    newest_keyframe: Option<Tick>,
    /// The lowest tick that a late keyframe may have, or `None` in a segment of format 1.
    late_from: Option<Tick>,
    pub(super) checksum_interval: u32,
    after: After,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum After {
    #[default]
    Nothing,
    Preamble,
    Record,
    End(Ending),
}

pub(super) enum Item<'a> {
    /// A preamble, a header, an end record, or a record of an unknown kind.
    Other,
    Batch(Batch<'a>),
    Keyframe(Keyframe<'a>),
    /// A player's state, which nobody has checked, of a tick that the walk may have passed.
    LateKeyframe(Keyframe<'a>),
    /// The end of a whole file.
    Finished(Ending),
}

#[derive(Default)]
pub(super) struct Walk {
    at: Position,
    /// As much of a record as has arrived. It grows with the bytes, never with a claimed length.
    buffer: Vec<u8>,
    buffer_offset: u64,
    /// The payload of the last record, if that was compressed.
    unpacked: Vec<u8>,
}

impl Walk {
    pub(super) fn new(at: Position) -> Self {
        Self { at, ..Self::default() }
    }

    pub(super) fn position(&self) -> Position {
        self.at
    }

    /// Reads one item. After an error it stays where it was, so the call can be repeated.
    pub(super) fn next(&mut self, input: &mut Input<impl Source>) -> Result<Item<'_>, Error> {
        if self.buffer_offset != self.at.offset {
            self.buffer_offset = self.at.offset;
            self.buffer.clear();
        }
        self.fill(&mut input.source, 1)?;
        match (self.at.after, self.buffer.first()) {
            (After::Nothing, None) => Err(Error::Empty),
            (After::End(ending), None) => Ok(Item::Finished(ending)),
            (After::Nothing | After::End(_), _) => self.preamble(&mut input.source),
            // A room that crashed wrote no end record. No record's kind is the magic's first byte.
            (After::Record, Some(&byte)) if byte == MAGIC[0] => self.preamble(&mut input.source),
            (After::Preamble | After::Record, _) => self.record(input),
        }
    }

    /// Buffers `len` bytes, or all that the file has.
    fn fill(&mut self, source: &mut impl Source, len: usize) -> Result<(), Error> {
        while self.buffer.len() < len {
            let bytes = source.bytes_at(self.at.offset + self.buffer.len() as u64)?;
            if bytes.is_empty() {
                break;
            }
            let take = bytes.len().min(len - self.buffer.len());
            self.buffer.extend_from_slice(&bytes[..take]);
        }
        Ok(())
    }

    fn preamble(&mut self, source: &mut impl Source) -> Result<Item<'_>, Error> {
        self.fill(source, PREAMBLE_LEN)?;
        let offset = self.at.offset;
        match file::read_preamble(&self.buffer, &MAGIC) {
            Ok(version @ (FORMAT_1 | FORMAT_2)) => {
                self.at.offset += PREAMBLE_LEN as u64;
                self.at.late_from = (version == FORMAT_2).then_some(self.at.tick);
                self.at.after = After::Preamble;
                Ok(Item::Other)
            }
            Ok(0) => Err(Error::Malformed { offset }),
            Ok(found) => Err(Error::NewerVersion { found, supported: FORMAT_2 }),
            Err(FileError::WrongMagic) if offset == 0 && !only_magic_is_damaged(&self.buffer) => {
                Err(Error::NotAReplay)
            }
            Err(error) => Err(self.at.explain(error)),
        }
    }

    fn record(&mut self, input: &mut Input<impl Source>) -> Result<Item<'_>, Error> {
        let (offset, limit) = (self.at.offset, input.record_limit);
        self.fill(&mut input.source, HEAD_LEN)?;
        let (_, len) = file::read_head(&self.buffer).map_err(|error| self.at.explain(error))?;
        let size = usize::try_from(len)
            .ok()
            .filter(|&len| len <= limit)
            .and_then(|len| len.checked_add(HEAD_LEN + CHECK_LEN))
            .ok_or(Error::RecordTooLarge { offset, len, limit })?;
        self.fill(&mut input.source, size)?;
        let record = file::read_record(&self.buffer).map_err(|error| self.at.explain(error))?;
        let version = if self.at.late_from.is_some() { FORMAT_2 } else { FORMAT_1 };
        let mut inner = record;
        if version == FORMAT_2 {
            let len = record.unpacked_len().map_err(|_| Error::Malformed { offset })?;
            if len > limit as u64 {
                return Err(Error::RecordTooLarge { offset, len, limit });
            }
            inner = record.unpacked(&mut self.unpacked).map_err(|_| Error::Malformed { offset })?;
        }
        let payload = Payload::read(inner, version).map_err(|_| Error::Malformed { offset })?;
        let item = self.at.take_in(payload, &mut input.header)?;
        self.at.offset += record.size() as u64;
        Ok(item)
    }
}

impl Position {
    /// The lowest tick that a keyframe from here on can have.
    pub(super) fn keyframes_from(&self) -> Tick {
        self.late_from.filter(|_| self.after == After::Record).unwrap_or(self.tick)
    }

    /// Whether a keyframe of `tick` would be newer than all before here.
    pub(super) fn is_newest(&self, tick: Tick) -> bool {
        Some(tick) > self.newest_keyframe
    }

    fn explain(&self, error: FileError) -> Error {
        let &Self { offset, tick, .. } = self;
        match error {
            FileError::Short => Error::Cut { tick, offset },
            FileError::WrongMagic | FileError::Corrupt => Error::Corrupt { offset },
        }
    }

    fn take_in<'a>(
        &mut self,
        payload: Payload<'a>,
        first: &mut Option<Header>,
    ) -> Result<Item<'a>, Error> {
        match (self.after, payload) {
            (After::Preamble, Payload::Header(header)) => {
                if let Some(first) = first {
                    self.check_sequel(first, &header)?;
                }
                self.tick = header.tick;
                self.late_from = self.late_from.and(Some(header.tick));
                self.checksum_interval = header.checksum_interval;
                self.after = After::Record;
                first.get_or_insert(header);
                Ok(Item::Other)
            }
            (After::Record, Payload::Batch(batch)) if batch.after == self.tick => {
                self.tick = batch.last;
                Ok(Item::Batch(batch))
            }
            (After::Record, Payload::Keyframe(keyframe)) if keyframe.tick == self.tick => {
                self.count_keyframe(keyframe.tick);
                Ok(Item::Keyframe(keyframe))
            }
            (After::Record, Payload::LateKeyframe(keyframe))
                if self
                    .late_from
                    .is_some_and(|from| (from..=self.tick).contains(&keyframe.tick)) =>
            {
                self.late_from = Some(keyframe.tick);
                if self.is_newest(keyframe.tick) {
                    self.count_keyframe(keyframe.tick);
                }
                Ok(Item::LateKeyframe(keyframe))
            }
            (After::Record, Payload::Unknown) if self.late_from.is_some() => Ok(Item::Other),
            (After::Record, Payload::End { tick, handed_over }) if tick == self.tick => {
                self.after = After::End(match handed_over {
                    true => Ending::HandedOver,
                    false => Ending::Ended,
                });
                Ok(Item::Other)
            }
            _ => Err(Error::Malformed { offset: self.offset }),
        }
    }

    fn count_keyframe(&mut self, tick: Tick) {
        self.keyframes += 1;
        self.newest_keyframe = Some(tick);
    }

    /// Checks that the segment whose header is here carries the match on.
    fn check_sequel(&self, first: &Header, next: &Header) -> Result<(), Error> {
        let offset = self.offset - PREAMBLE_LEN as u64;
        if next.match_id != first.match_id
            || next.setup != first.setup
            || next.profiles != first.profiles
            || next.command_depth != first.command_depth
        {
            Err(Error::OtherMatch { offset })
        } else if next.build_id != first.build_id {
            Err(Error::OtherBuild {
                recorded: next.build_id.clone(),
                expected: first.build_id.clone(),
            })
        } else if next.tick != self.tick {
            Err(Error::Discontinuous { offset, expected: self.tick, found: next.tick })
        } else {
            Ok(())
        }
    }
}

/// The preamble's checksum covers the magic, so it tells a damaged replay from another file.
fn only_magic_is_damaged(preamble: &[u8]) -> bool {
    let rest = preamble.get(MAGIC.len()..).unwrap_or_default();
    file::read_preamble(&[&MAGIC, rest].concat(), &MAGIC).is_ok()
}
