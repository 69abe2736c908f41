//! The messages that carry frames to a client.

use alloc::vec::Vec;

use super::bytes::{Reader, put_bytes, put_varint};
use super::protocol::{Dialect, Feature};
use crate::ids::Tick;
use crate::reason::Fault;

/// Control messages start with a lower byte.
const NEXT: u8 = 0x80;
const RUN: u8 = 0x81;
const DATAGRAM: u8 = 0x82;
const DATAGRAM_HEARING: u8 = 0x83;
/// The low bits count the frames before the last.
const BRIEF: u8 = 0xc0;

pub(crate) const MAX_BRIEF_FRAMES: u64 = 64;
/// The most that a brief run has beside its frames and their lengths.
pub(crate) const BRIEF_HEAD: usize = 8;

/// What the room has of a client's datagrams, so that the client can stop repeating it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Receipt {
    pub(crate) hears_datagrams: bool,
    pub(crate) next_command: u64,
    pub(crate) next_checked: Tick,
}

#[derive(Debug)]
pub(crate) enum Frames<'a> {
    /// The frame after the last, for a connection with no datagram lane. It names no tick and no
    /// recipient, so it is as short as can be and the same for everyone.
    Next(&'a [u8]),
    /// Consecutive frames as byte strings. A datagram has a receipt, and may have no frames.
    Run { first: Tick, receipt: Option<Receipt>, frames: Reader<'a> },
    /// A datagram that stands for its own receipt: the room hears datagrams, and has taken one that
    /// acknowledged the frame before `first`. So it is the same for all who lack the same frames.
    Brief { first: Tick, earlier: Reader<'a>, last: &'a [u8] },
}

impl<'a> Frames<'a> {
    #[inline]
    pub(crate) fn starts(bytes: &[u8]) -> bool {
        bytes.first().is_some_and(|&byte| byte >= NEXT)
    }

    #[inline(always)]
    pub(crate) fn read(bytes: &'a [u8], dialect: Dialect) -> Result<Self, Fault> {
        let mut reader = Reader(bytes);
        let receipt = match reader.byte()? {
            NEXT => return Ok(Self::Next(reader.0)),
            kind @ BRIEF.. if dialect.has(Feature::BriefDatagrams) => {
                let (first, all) = (reader.tick()?, reader.0);
                for _ in BRIEF..kind {
                    reader.bytes()?;
                }
                let earlier = Reader(&all[..all.len() - reader.0.len()]);
                return Ok(Self::Brief { first, earlier, last: reader.0 });
            }
            RUN => None,
            kind @ (DATAGRAM | DATAGRAM_HEARING) => Some(Receipt {
                hears_datagrams: kind == DATAGRAM_HEARING,
                next_command: reader.varint()?,
                next_checked: reader.varint()?,
            }),
            _ => return Err(Fault::Malformed),
        };
        Ok(Self::Run { first: reader.tick()?, receipt, frames: reader })
    }
}

#[inline]
pub(crate) fn write_next(out: &mut Vec<u8>, frame: &[u8]) {
    out.push(NEXT);
    out.extend_from_slice(frame);
}

/// There may be up to [`MAX_BRIEF_FRAMES`] in all.
#[inline]
pub(crate) fn write_brief<'a>(
    out: &mut Vec<u8>,
    first: Tick,
    earlier: impl ExactSizeIterator<Item = &'a [u8]>,
    last: &[u8],
) {
    out.push(BRIEF + earlier.len() as u8);
    put_varint(out, first);
    earlier.for_each(|frame| put_bytes(out, frame));
    out.extend_from_slice(last);
}

#[inline]
pub(crate) fn write_run<'a>(
    out: &mut Vec<u8>,
    receipt: Option<Receipt>,
    first: Tick,
    frames: impl Iterator<Item = &'a [u8]>,
) {
    match receipt {
        None => out.push(RUN),
        Some(receipt) => {
            out.push(DATAGRAM + u8::from(receipt.hears_datagrams));
            put_varint(out, receipt.next_command);
            put_varint(out, receipt.next_checked);
        }
    }
    put_varint(out, first);
    for frame in frames {
        put_bytes(out, frame);
    }
}
