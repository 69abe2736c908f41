//! The records of a replay.
//!
//! A replay is one or more segments, one for each room that hosted the match. A segment is a
//! preamble, a header, any number of batches and keyframes, and an end record. Format 2 adds late
//! keyframes, fields after the header, and records of unknown kinds, which a reader skips.

use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use super::bytes::{MAX_TICK, Reader, put_bytes, put_varint};
use super::control::MAX_COMMAND_DEPTH;
use super::file::{self, Magic};
use super::long_record::LongRecord;
use super::protocol::{Dialect, Fields, put_profiles};
use super::v1;
use crate::allowance::Allowance;
use crate::codec;
use crate::ids::Tick;
use crate::reason::Fault;

pub(crate) const MAGIC: Magic = *b"LSREPLAY";
pub(crate) const FORMAT_1: u16 = 1;
pub(crate) const FORMAT_2: u16 = 2;

/// A postcard [`Header`], and in format 2 its fields.
pub(crate) const HEADER: u8 = 1;
/// Varint first tick; byte string of checksums (varint tick, as a distance from the one before it
/// in this batch, and a `u64`); then frames as byte strings. A relay room agrees on a checksum
/// after its frame, so that may come in a later batch.
pub(crate) const BATCH: u8 = 2;
/// Varint tick, `u64` checksum, then the state. It follows the batch that ends with its tick.
pub(crate) const KEYFRAME: u8 = 3;
/// Varint last tick, then one byte: 1 if the match was handed over to another room, else 0.
pub(crate) const END: u8 = 4;
/// As [`KEYFRAME`], for any tick that the segment has reached, from that of the late keyframe before
/// it on. Format 2 only.
pub(crate) const LATE_KEYFRAME: u8 = 5;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Header {
    pub(crate) match_id: u64,
    pub(crate) build_id: String,
    pub(crate) setup: v1::Setup,
    pub(crate) command_depth: u32,
    /// Only ticks that are multiples of this have a checksum, and the last tick.
    pub(crate) checksum_interval: u32,
    /// The tick that the segment starts from: 0, or that of a checkpoint or a saved game.
    pub(crate) tick: Tick,
    /// Those of the setup.
    #[serde(skip)]
    pub(crate) profiles: Vec<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Options {
    /// Keyframes come from players, some time after their tick.
    pub(crate) late_keyframes: bool,
    pub(crate) compress: bool,
}

/// Writes one segment.
#[derive(Debug, Default)]
pub(crate) struct Writer {
    /// Whole records. They are ready to be stored, unless a keyframe that comes before them is unfinished.
    pub(crate) out: Vec<u8>,
    unfinished: Option<LongRecord>,
    compress: bool,
    /// The last tick that a written batch holds.
    written: Tick,
    tick: Tick,
    frames: Vec<u8>,
    checksums: Vec<u8>,
    /// The last tick in `checksums`.
    checked: Tick,
    /// The lowest tick that a late keyframe may have, or `None` if keyframes are not late.
    late_from: Option<Tick>,
    scratch: Vec<u8>,
}

impl Writer {
    /// Starts a segment in format 1, which every release reads, unless it needs more.
    pub(crate) fn new(header: &Header, Options { late_keyframes, compress }: Options) -> Self {
        let needs_more = late_keyframes || compress || !header.profiles.is_empty();
        let (tick, late_from) = (header.tick, late_keyframes.then_some(header.tick));
        let mut writer = Self { written: tick, tick, late_from, compress, ..Self::default() };
        super::put(&mut writer.scratch, header);
        put_profiles(&mut writer.scratch, 1, &header.profiles);
        file::write_preamble(&mut writer.out, &MAGIC, if needs_more { FORMAT_2 } else { FORMAT_1 });
        file::write_record(&mut writer.out, HEADER, &[&writer.scratch]);
        writer
    }

    /// The bytes that wait for [`Self::flush`].
    pub(crate) fn unwritten(&self) -> usize {
        self.frames.len() + self.checksums.len()
    }

    pub(crate) fn frame(&mut self, frame: &[u8]) {
        self.tick += 1;
        put_bytes(&mut self.frames, frame);
    }

    /// Ticks must rise from call to call.
    pub(crate) fn checksum(&mut self, tick: Tick, checksum: u64) {
        put_varint(&mut self.checksums, tick - self.checked);
        self.checksums.extend_from_slice(&checksum.to_le_bytes());
        self.checked = tick;
    }

    /// Ends the batch.
    pub(crate) fn flush(&mut self) {
        if self.unwritten() == 0 {
            return;
        }
        self.scratch.clear();
        put_varint(&mut self.scratch, self.written + 1);
        put_bytes(&mut self.scratch, &self.checksums);
        file::write_record(&mut self.out, BATCH, &[&self.scratch, &self.frames]);
        self.frames.clear();
        self.checksums.clear();
        self.checked = 0;
        self.written = self.tick;
    }

    /// Begins a keyframe, and finishes a small one. `tick` is the latest, unless keyframes are late. A late one is
    /// left out if its tick is outside the segment, or below that of the one before it.
    pub(crate) fn keyframe(&mut self, tick: Tick, checksum: u64, state: Arc<Vec<u8>>) {
        let kind = match &mut self.late_from {
            None => KEYFRAME,
            Some(from) if (*from..=self.tick).contains(&tick) => {
                *from = tick;
                LATE_KEYFRAME
            }
            Some(_) => return,
        };
        self.start_record(tick);
        self.scratch.extend(checksum.to_le_bytes());
        let before = core::mem::take(&mut self.out);
        self.unfinished =
            Some(LongRecord::new(before, kind, (&self.scratch, state), self.compress));
        self.advance(Some(&mut Allowance::default()));
    }

    pub(crate) fn is_unfinished(&self) -> bool {
        self.unfinished.is_some()
    }

    /// Goes on with an unfinished keyframe: to its end, if there is no allowance.
    pub(crate) fn advance(&mut self, allowance: Option<&mut Allowance>) {
        if let Some(record) = self.unfinished.take_if(|record| record.advance(allowance)) {
            self.out = record.finish(&self.out);
        }
    }

    pub(crate) fn end(&mut self, handed_over: bool) {
        self.start_record(self.tick);
        file::write_record(&mut self.out, END, &[&self.scratch, &[handed_over.into()]]);
    }

    fn start_record(&mut self, tick: Tick) {
        self.advance(None);
        self.flush();
        self.scratch.clear();
        put_varint(&mut self.scratch, tick);
    }
}

/// A record's payload, checked as far as it can be without those before it.
#[derive(Debug)]
pub(crate) enum Payload<'a> {
    Header(Header),
    Batch(Batch<'a>),
    Keyframe(Keyframe<'a>),
    LateKeyframe(Keyframe<'a>),
    End { tick: Tick, handed_over: bool },
    Unknown,
}

impl<'a> Payload<'a> {
    pub(crate) fn read(record: file::Record<'a>, version: u16) -> Result<Self, Fault> {
        let mut reader = Reader(record.payload);
        Ok(match record.kind {
            HEADER => Self::Header(Header::read(record.payload, version)?),
            BATCH => Self::Batch(Batch::read(reader)?),
            KEYFRAME => Self::Keyframe(Keyframe::read(reader)?),
            LATE_KEYFRAME => Self::LateKeyframe(Keyframe::read(reader)?),
            END => match (reader.tick()?, reader.0) {
                (tick, &[flag @ (0 | 1)]) => Self::End { tick, handed_over: flag == 1 },
                _ => return Err(Fault::Malformed),
            },
            _ => Self::Unknown,
        })
    }
}

impl Header {
    /// Refuses what no room writes: worlds size and divide by the setup, and the depth is all that
    /// keeps a recursive command from overflowing the stack.
    fn read(payload: &[u8], version: u16) -> Result<Self, Fault> {
        let (mut header, rest): (Self, _) =
            codec::decode_prefix(payload).ok_or(Fault::Malformed)?;
        header.profiles = Fields::read(rest, Dialect::of(version.into()))?.profiles(1)?;
        let possible = header.setup.is_valid()
            && header.setup.fits(&header.profiles)
            && header.command_depth <= MAX_COMMAND_DEPTH
            && header.tick <= MAX_TICK;
        possible.then_some(header).ok_or(Fault::Malformed)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Keyframe<'a> {
    pub(crate) tick: Tick,
    pub(crate) checksum: u64,
    pub(crate) state: &'a [u8],
}

impl<'a> Keyframe<'a> {
    fn read(mut reader: Reader<'a>) -> Result<Self, Fault> {
        Ok(Self { tick: reader.tick()?, checksum: reader.u64()?, state: reader.0 })
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Batch<'a> {
    /// The tick before its first frame.
    pub(crate) after: Tick,
    /// The tick of its last frame, or `after` if it has none.
    pub(crate) last: Tick,
    /// Byte strings, one for each tick.
    frames: &'a [u8],
    checksums: &'a [u8],
}

impl<'a> Batch<'a> {
    fn read(mut reader: Reader<'a>) -> Result<Self, Fault> {
        let after = reader.tick()?.checked_sub(1).ok_or(Fault::Malformed)?;
        let mut batch = Self { after, last: after, checksums: reader.bytes()?, frames: reader.0 };
        while !reader.is_empty() {
            reader.bytes()?;
            batch.last += 1;
        }
        batch.each_checksum(|_, _| {})?;
        Ok(batch)
    }

    /// The frames of the ticks after `tick`, as byte strings.
    pub(crate) fn frames_after(&self, tick: Tick) -> &'a [u8] {
        let mut reader = Reader(self.frames);
        for _ in self.after..tick.min(self.last) {
            // `read` has been through the same bytes.
            _ = reader.bytes();
        }
        reader.0
    }

    /// Shows each tick and its checksum to `visit`, in order.
    pub(crate) fn each_checksum(&self, mut visit: impl FnMut(Tick, u64)) -> Result<(), Fault> {
        let mut reader = Reader(self.checksums);
        let mut tick = 0;
        while !reader.is_empty() {
            tick += reader.tick()?;
            if tick > self.last {
                return Err(Fault::Malformed);
            }
            visit(tick, reader.u64()?);
        }
        Ok(())
    }
}
