//! A frame's bytes: a list of entries, and nothing at all for an idle tick.

use alloc::vec::Vec;

use super::bytes::{Reader, put_varint};
use crate::ids::{Issuer, Seat};
use crate::reason::Fault;
use crate::simulation::SeatChange;

/// What keeping a frame costs beyond its bytes, so that empty frames count too.
pub(crate) const FRAME_OVERHEAD: usize = 8;

const COMMAND: u64 = 0;
const SEAT: u64 = 1;
const DELAY: u64 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Entry<'a> {
    Command(Issuer, &'a [u8]),
    Seat(Seat, SeatChange),
    Delay(DelayEntry),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct DelayEntry {
    /// `None` for everyone.
    pub(crate) seat: Option<Seat>,
    pub(crate) delay: u32,
    /// Ticks until it takes effect: 0 when it does so with this frame.
    pub(crate) notice: u32,
}

impl Entry<'_> {
    #[inline(always)]
    pub(crate) fn write(self, out: &mut Vec<u8>) {
        let head = |seat: Option<Seat>, kind| seat.map_or(0, |s| u64::from(s.0) + 1) << 2 | kind;
        match self {
            Self::Command(issuer, bytes) => {
                match (head(issuer.seat(), COMMAND), bytes.len()) {
                    (head @ ..0x80, len @ ..0x80) => out.extend([head as u8, len as u8]),
                    (head, len) => [head, len as u64].into_iter().for_each(|n| put_varint(out, n)),
                }
                out.extend_from_slice(bytes);
            }
            Self::Seat(seat, change) => {
                put_varint(out, head(Some(seat), SEAT));
                out.push(match change {
                    SeatChange::Joined => 0,
                    SeatChange::Disconnected => 1,
                    SeatChange::Reconnecting => 2,
                    SeatChange::Reconnected => 3,
                    SeatChange::Left => 4,
                });
            }
            Self::Delay(entry) => {
                put_varint(out, head(entry.seat, DELAY));
                put_varint(out, entry.delay.into());
                put_varint(out, entry.notice.into());
            }
        }
    }
}

/// Reads a frame. It refuses seats that the match doesn't have, since worlds index by them.
pub(crate) struct Entries<'a> {
    reader: Reader<'a>,
    seats: u16,
}

impl<'a> Entries<'a> {
    #[inline]
    pub(crate) fn new(frame: &'a [u8], seats: u16) -> Self {
        Self { reader: Reader(frame), seats }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.reader.is_empty()
    }

    /// Reads the next entry if it is a player's command with a head and a length of one byte each, as most are.
    #[inline]
    pub(crate) fn read_short_command(&mut self) -> Option<(Seat, &'a [u8])> {
        let &[head @ 4..0x80, len @ ..0x80, ref rest @ ..] = self.reader.0 else { return None };
        let (seat, (bytes, rest)) = (u16::from(head >> 2) - 1, rest.split_at_checked(len.into())?);
        (u64::from(head & 3) == COMMAND && seat < self.seats).then(|| {
            self.reader.0 = rest;
            (Seat(seat), bytes)
        })
    }

    #[inline]
    pub(crate) fn read(&mut self) -> Result<Entry<'a>, Fault> {
        let head = self.reader.varint()?;
        let seat = match head >> 2 {
            0 => None,
            who if who <= self.seats.into() => Some(Seat(who as u16 - 1)),
            _ => return Err(Fault::Malformed),
        };
        Ok(match (head & 3, seat) {
            (COMMAND, _) => {
                let issuer = seat.map_or(Issuer::Host, Issuer::Player);
                Entry::Command(issuer, self.reader.bytes()?)
            }
            (SEAT, Some(seat)) => Entry::Seat(seat, self.seat_change()?),
            (DELAY, _) => {
                Entry::Delay(DelayEntry { seat, delay: self.ticks()?, notice: self.ticks()? })
            }
            _ => return Err(Fault::Malformed),
        })
    }

    #[inline]
    fn seat_change(&mut self) -> Result<SeatChange, Fault> {
        Ok(match self.reader.byte()? {
            0 => SeatChange::Joined,
            1 => SeatChange::Disconnected,
            2 => SeatChange::Reconnecting,
            3 => SeatChange::Reconnected,
            4 => SeatChange::Left,
            _ => return Err(Fault::Malformed),
        })
    }

    #[inline]
    fn ticks(&mut self) -> Result<u32, Fault> {
        u32::try_from(self.reader.varint()?).map_err(|_| Fault::Malformed)
    }
}
