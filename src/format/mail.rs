//! The bytes of the game's own messages, and of a client's place among them.

use alloc::vec::Vec;

use super::bytes::{Reader, put_varint};
use super::control::Timeline;
use super::protocol::{Dialect, Fields, put_bytes_field, put_field, put_field_with};
use super::v1::MAX_SEATS;
use crate::ids::Seat;
use crate::message::{GameMessage, Recipients, Sender};
use crate::reason::Fault;

/// What a message counts as in budgets and limits: about the memory that it takes.
pub(crate) fn cost(to: &Recipients, bytes: &[u8]) -> usize {
    bytes.len() + 2 * to.listed().len() + 64
}

/// How far a client has read. Messages carry no numbers, which would show an enemy when a team
/// talks: each end counts those for one seat, or for the spectators.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bookmark {
    pub(crate) timeline: Timeline,
    pub(crate) seat: Option<Seat>,
    pub(crate) count: u64,
}

impl Bookmark {
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        put_varint(out, self.timeline.match_id);
        put_varint(out, self.timeline.epoch);
        put_seat(out, self.seat);
        put_varint(out, self.count);
    }

    pub(super) fn read(mut reader: Reader<'_>) -> Result<Self, Fault> {
        let timeline = Timeline { match_id: reader.varint()?, epoch: reader.varint()? };
        Ok(Self { timeline, seat: read_seat(&mut reader)?, count: reader.varint()? })
    }
}

/// Writes 0 for none, and otherwise one more than the seat's number.
pub(super) fn put_seat(out: &mut Vec<u8>, seat: Option<Seat>) {
    put_varint(out, seat.map_or(0, |seat| u64::from(seat.0) + 1));
}

pub(super) fn read_seat(reader: &mut Reader<'_>) -> Result<Option<Seat>, Fault> {
    Ok(reader.narrow::<u16>()?.checked_sub(1).map(Seat))
}

pub(crate) fn put_message(out: &mut Vec<u8>, message: &GameMessage) {
    put_field_with(out, 1, |value| match message.from {
        Sender::Host => value.push(0),
        Sender::Player(seat) => [1, seat.0.into()].into_iter().for_each(|it| put_varint(value, it)),
        Sender::Spectator(number) => [2, number].into_iter().for_each(|it| put_varint(value, it)),
    });
    put_bytes_field(out, 2, &message.bytes);
    put_recipients(out, &message.to);
}

/// Reads what [`put_message`] wrote, in a match with so many seats.
pub(crate) fn read_message(bytes: &[u8], seats: u16) -> Result<GameMessage, Fault> {
    let fields = Fields::read(bytes, Dialect::of(2))?;
    let mut sender = fields.get(1).ok_or(Fault::Malformed)?;
    let from = match sender.varint()? {
        0 => Sender::Host,
        1 => Sender::Player(Seat(sender.narrow()?)),
        2 => Sender::Spectator(sender.varint()?),
        _ => return Err(Fault::Malformed),
    };
    let to = read_recipients(fields)?.ok_or(Fault::Malformed)?;
    // Games index by these.
    let is_valid = to.listed().iter().all(|seat| seat.0 < seats)
        && !matches!(from, Sender::Player(seat) if seat.0 >= seats);
    is_valid
        .then(|| GameMessage { from, to, bytes: fields.bytes(2).to_vec() })
        .ok_or(Fault::Malformed)
}

pub(super) fn put_recipients(out: &mut Vec<u8>, to: &Recipients) {
    let kind = match to {
        Recipients::Host => 0,
        Recipients::Everyone => 1,
        Recipients::Players => 2,
        Recipients::Spectators => 3,
        Recipients::Seats(_) => 4,
    };
    put_field(out, 3, kind);
    if let Recipients::Seats(seats) = to {
        put_field_with(out, 4, |value| {
            seats.iter().for_each(|seat| put_varint(value, seat.0.into()))
        });
    }
}

/// `None` for recipients of a later release.
pub(super) fn read_recipients(fields: Fields<'_>) -> Result<Option<Recipients>, Fault> {
    Ok(Some(match fields.required(3)? {
        0 => Recipients::Host,
        1 => Recipients::Everyone,
        2 => Recipients::Players,
        3 => Recipients::Spectators,
        4 => Recipients::Seats(fields.list(4, MAX_SEATS.into(), |it| it.narrow().map(Seat))?)
            .sorted(),
        _ => return Ok(None),
    }))
}
