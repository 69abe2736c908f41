//! What a client sends every tick, on either lane: an acknowledgement, checksums and commands.

use alloc::vec::Vec;

use super::bytes::{Reader, put_varint};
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
/// Starts the usual input on a working datagram lane, and stands for its flags and its lag.
const BRIEF: u8 = 0x70;
/// Its last checksum is not of the acknowledged tick, but of the one before.
const BRIEF_BEHIND: u8 = 0x08;
/// The rest of the byte counts its checksums after the first.
const BRIEF_MORE: u8 = 0x07;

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
        match bytes.first() {
            Some(INPUT..) => true,
            Some(BRIEF..) => dialect.has(Feature::BriefDatagrams),
            Some(&PROGRESS) => dialect.has(Feature::Progress),
            _ => false,
        }
    }

    #[inline(always)]
    pub(crate) fn read(bytes: &'a [u8]) -> Result<Self, Fault> {
        let mut reader = Reader(bytes);
        let (flags, prefix) = match reader.byte()? {
            PROGRESS => {
                let prefix = (reader.varint()?, reader.varint()?);
                (reader.byte()?, Some(prefix))
            }
            flags => (flags, None),
        };
        let ack = reader.tick()?;
        let (count, lag) = match flags {
            INPUT.. => {
                let count = u64::from(flags) & MAX_CHECKSUMS as u64;
                (count, if count > 0 { reader.varint()? } else { 0 })
            }
            BRIEF.. if prefix.is_none() => {
                let more = u64::from(flags & BRIEF_MORE);
                (more + 1, more + u64::from(flags & BRIEF_BEHIND != 0))
            }
            _ => return Err(Fault::Malformed),
        };
        let first_checked = ack.checked_sub(lag).ok_or(Fault::OutOfSequence)?;
        let checksums = reader.take(count * 8)?.as_chunks().0;
        let is_numbered = if flags < INPUT { !reader.is_empty() } else { flags & NUMBERED != 0 };
        Ok(Self {
            progress: prefix
                .map(|(behind, held_ms)| Progress { stepped: ack.saturating_sub(behind), held_ms }),
            ack,
            hears_datagrams: flags < INPUT || flags & HEARS_DATAGRAMS != 0,
            first_checked,
            checksums,
            first_command: if is_numbered { Some(reader.varint()?) } else { None },
            commands: reader,
        })
    }

    #[inline]
    pub(crate) fn has_commands(&self) -> bool {
        !self.commands.is_empty()
    }

    /// The next command, and the tick that it is aimed at.
    #[inline(always)]
    pub(crate) fn command(&mut self) -> Result<(Tick, &'a [u8]), Fault> {
        let target = self.ack.saturating_add(self.commands.varint()?);
        Ok((target, self.commands.bytes()?))
    }
}

/// What an [`Input`] says, apart from its checksums and commands.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Head {
    pub(crate) progress: Option<Progress>,
    pub(crate) ack: Tick,
    pub(crate) hears_datagrams: bool,
    pub(crate) first_command: Option<u64>,
    /// It is a datagram, and the room reads brief ones.
    pub(crate) may_be_brief: bool,
}

/// Writes an [`Input`].
pub(crate) struct InputWriter<'a> {
    out: &'a mut Vec<u8>,
    start: usize,
    ack: Tick,
}

impl<'a> InputWriter<'a> {
    /// Writes all but the commands. There may be up to [`MAX_CHECKSUMS`], each with its tick.
    #[inline(always)]
    pub(crate) fn new(
        out: &'a mut Vec<u8>,
        head: Head,
        mut checksums: impl ExactSizeIterator<Item = (Tick, u64)>,
    ) -> Self {
        let Head { progress, ack, hears_datagrams, first_command, may_be_brief } = head;
        if let Some(Progress { stepped, held_ms }) = progress {
            out.push(PROGRESS);
            put_varint(out, ack.saturating_sub(stepped));
            put_varint(out, held_ms);
        }
        let (start, count, first) = (out.len(), checksums.len() as u8, checksums.next());
        let lag = first.map_or(0, |(tick, _)| ack.saturating_sub(tick));
        let brief = match may_be_brief && hears_datagrams && progress.is_none() {
            true => brief_byte(count, lag),
            false => None,
        };
        let hears = if hears_datagrams { HEARS_DATAGRAMS } else { 0 };
        out.push(brief.unwrap_or(INPUT | hears | first_command.map_or(0, |_| NUMBERED) | count));
        put_varint(out, ack);
        if let Some((_, checksum)) = first {
            if brief.is_none() {
                put_varint(out, lag);
            }
            out.extend_from_slice(&checksum.to_le_bytes());
            for (_, checksum) in checksums {
                out.extend_from_slice(&checksum.to_le_bytes());
            }
        }
        if let Some(number) = first_command {
            put_varint(out, number);
        }
        Self { out, start, ack }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.out.len() - self.start
    }

    /// A target that has passed is written as the acknowledged tick, which is just as late.
    #[inline(always)]
    pub(crate) fn command(&mut self, target: Tick, bytes: &[u8]) {
        match (target.saturating_sub(self.ack), bytes.len()) {
            (ahead @ ..0x80, len @ ..0x80) => self.out.extend_from_slice(&[ahead as u8, len as u8]),
            (ahead, len) => [ahead, len as u64].into_iter().for_each(|n| put_varint(self.out, n)),
        }
        self.out.extend_from_slice(bytes);
    }
}

/// The first byte of a brief input, if one can say this.
#[inline]
fn brief_byte(checksums: u8, lag: u64) -> Option<u8> {
    let more = checksums.checked_sub(1).filter(|&more| more <= BRIEF_MORE)?;
    match lag.checked_sub(more.into())? {
        0 => Some(BRIEF | more),
        1 => Some(BRIEF | BRIEF_BEHIND | more),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn a_brief_input_reads_as_the_long_one(
            (count, lag) in (0..12usize, 0..12u64),
            hears_datagrams: bool,
            first_command: Option<u64>,
            progress in prop::option::of(Just(Progress { stepped: 3, held_ms: 4 })),
        ) {
            let [long, brief] = [false, true].map(|may_be_brief| {
                let head = Head { progress, ack: 20, hears_datagrams, first_command, may_be_brief };
                let checksums = (0..count).map(|index| (20 - lag + index as u64, 7));
                let mut out = Vec::new();
                let mut writer = InputWriter::new(&mut out, head, checksums);
                first_command.into_iter().for_each(|_| writer.command(23, &[9]));
                out
            });
            prop_assert_eq!(long.len() - brief.len(), usize::from(brief[0] & 0xf0 == BRIEF));
            let read = |bytes| alloc::format!("{:?}", Input::read(bytes).unwrap());
            prop_assert_eq!(read(&long), read(&brief));
        }
    }
}
