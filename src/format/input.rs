//! What a client sends every tick, on either lane: an acknowledgement, checksums and commands.

use alloc::vec::Vec;

use super::bytes::{Reader, put_bytes, put_varint};
use super::protocol::{Dialect, Feature};
use crate::ids::Tick;
use crate::reason::Fault;

/// Control messages start with a lower byte.
const INPUT: u8 = 0x80;
/// Starts an input that has a [`Progress`] in front.
const PROGRESS: u8 = 0x08;
const HEARS_DATAGRAMS: u8 = 0x40;
const NUMBERED: u8 = 0x20;
/// The rest of the first byte counts the checksums.
pub(crate) const MAX_CHECKSUMS: usize = 0x1f;

/// What an input's checksums don't show of the client's machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Progress {
    /// The world's tick.
    pub(crate) stepped: Tick,
    /// For how many milliseconds, at most, stepping has held this acknowledgement back.
    pub(crate) held_ms: u64,
}

#[derive(Debug)]
pub(crate) struct Input<'a> {
    pub(crate) progress: Option<Progress>,
    /// The client has every frame up to this.
    pub(crate) ack: Tick,
    pub(crate) hears_datagrams: bool,
    /// The tick of the first checksum. The others are of the checked ticks that follow it.
    pub(crate) first_checked: Tick,
    pub(crate) checksums: &'a [[u8; 8]],
    /// The number of the first command. Left out where only the reliable lane is used, since it
    /// is then always the one that the room expects.
    pub(crate) first_command: Option<u64>,
    commands: Reader<'a>,
}

impl<'a> Input<'a> {
    #[inline]
    pub(crate) fn starts(bytes: &[u8], dialect: Dialect) -> bool {
        let starts =
            |&byte: &u8| byte & INPUT != 0 || (byte == PROGRESS && dialect.has(Feature::Progress));
        bytes.first().is_some_and(starts)
    }

    #[inline]
    pub(crate) fn read(bytes: &'a [u8]) -> Result<Self, Fault> {
        let mut reader = Reader(bytes);
        let (flags, prefix) = match reader.byte()? {
            PROGRESS => {
                let prefix = (reader.varint()?, reader.varint()?);
                (reader.byte()?, Some(prefix))
            }
            flags => (flags, None),
        };
        if flags & INPUT == 0 {
            return Err(Fault::Malformed);
        }
        let ack = reader.tick()?;
        let count = u64::from(flags) & MAX_CHECKSUMS as u64;
        let lag = if count > 0 { reader.varint()? } else { 0 };
        Ok(Self {
            progress: prefix
                .map(|(behind, held_ms)| Progress { stepped: ack.saturating_sub(behind), held_ms }),
            ack,
            hears_datagrams: flags & HEARS_DATAGRAMS != 0,
            first_checked: ack.checked_sub(lag).ok_or(Fault::OutOfSequence)?,
            checksums: reader.take(count * 8)?.as_chunks().0,
            first_command: match flags & NUMBERED {
                0 => None,
                _ => Some(reader.varint()?),
            },
            commands: reader,
        })
    }

    #[inline]
    pub(crate) fn has_commands(&self) -> bool {
        !self.commands.is_empty()
    }

    /// The next command, and the tick that it is aimed at.
    #[inline]
    pub(crate) fn command(&mut self) -> Result<(Tick, &'a [u8]), Fault> {
        let target = self.ack.saturating_add(self.commands.varint()?);
        Ok((target, self.commands.bytes()?))
    }
}

/// Writes an [`Input`]: checksums first, then commands.
pub(crate) struct InputWriter<'a> {
    out: &'a mut Vec<u8>,
    start: usize,
    ack: Tick,
}

impl<'a> InputWriter<'a> {
    #[inline(always)]
    pub(crate) fn new(
        out: &'a mut Vec<u8>,
        ack: Tick,
        hears_datagrams: bool,
        progress: Option<Progress>,
    ) -> Self {
        if let Some(Progress { stepped, held_ms }) = progress {
            out.push(PROGRESS);
            put_varint(out, ack.saturating_sub(stepped));
            put_varint(out, held_ms);
        }
        let start = out.len();
        out.push(INPUT | if hears_datagrams { HEARS_DATAGRAMS } else { 0 });
        put_varint(out, ack);
        Self { out, start, ack }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.out.len() - self.start
    }

    /// At most [`MAX_CHECKSUMS`] times.
    #[inline]
    pub(crate) fn checksum(&mut self, tick: Tick, checksum: u64) {
        if usize::from(self.out[self.start]) & MAX_CHECKSUMS == 0 {
            put_varint(self.out, self.ack.saturating_sub(tick));
        }
        self.out[self.start] += 1;
        self.out.extend_from_slice(&checksum.to_le_bytes());
    }

    #[inline]
    pub(crate) fn number_commands(&mut self, first: u64) {
        self.out[self.start] |= NUMBERED;
        put_varint(self.out, first);
    }

    /// A target that has passed is written as the acknowledged tick, which is just as late.
    #[inline]
    pub(crate) fn command(&mut self, target: Tick, bytes: &[u8]) {
        put_varint(self.out, target.saturating_sub(self.ack));
        put_bytes(self.out, bytes);
    }
}
