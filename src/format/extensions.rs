//! The messages that protocol 2 adds. Each is a first byte and fields, so a reader skips what it
//! doesn't know.

use alloc::vec::Vec;

use super::board::Update;
use super::packing::Delta;
use super::protocol::{Fields, put_bytes_field, put_field, put_profiles};
use super::requests::Request;
use crate::ids::Tick;
use crate::reason::Fault;

/// From a client.
#[derive(Debug)]
pub(crate) enum Up {
    /// The world saves to more bytes than a snapshot may have.
    WorldTooLarge {
        size: u64,
    },
    Request(Request),
    Pong,
    /// Answers a `Build`, once the world has started.
    Built,
    /// Whether the client aims its commands by its own round trip, and so has no use for the input delay.
    AimsItself(bool),
    /// Its world has a quick checksum, so the room should ask for full ones to check a snapshot by.
    ChecksQuickly,
    /// Answers an `Audit`.
    FullChecksum {
        tick: Tick,
        checksum: u64,
    },
    Delta(Delta),
}

/// From a room.
#[derive(Debug)]
pub(crate) enum Down<'a> {
    /// The client is too far behind to catch up soon, so a snapshot follows.
    FellBehind {
        ticks: u64,
    },
    /// The true checksum of the last tick, for a client that has not reported it yet.
    FinalChecksum(u64),
    /// To the oldest requests that have had none on this connection, one byte each.
    Answers(&'a [u8]),
    /// A game's message, as [`put_message`](super::mail::put_message) writes it.
    Message(&'a [u8]),
    /// So many messages came before the next, and the client will never get `missed` of them.
    MessagesFrom {
        count: u64,
        missed: u64,
    },
    Board(Update),
    /// Measures the round trip while no frames flow.
    Ping,
    /// A lobby's setup has changed.
    Setup {
        revision: u64,
        data: &'a [u8],
    },
    /// The lobby is over. A snapshot follows if the match continues a saved game, or if the client's
    /// world has been used before.
    Build {
        is_saved_game: bool,
        profiles: Vec<Vec<u8>>,
    },
    /// Asks for the full checksum of this tick.
    Audit {
        tick: Tick,
    },
    Delta(Delta),
}

impl Up {
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::WorldTooLarge { size } => put_field(first(out, 0x10), 1, *size),
            Self::Request(request) => request.write(first(out, 0x11)),
            Self::Pong => out.push(0x12),
            Self::Built => out.push(0x13),
            Self::AimsItself(aims) => put_field(first(out, 0x14), 1, (*aims).into()),
            Self::ChecksQuickly => out.push(0x15),
            Self::FullChecksum { tick, checksum } => {
                put_field(first(out, 0x16), 1, *tick);
                put_field(out, 2, *checksum);
            }
            Self::Delta(message) => message.write(out),
        }
    }

    /// `None` for a message of a later release.
    pub(super) fn read(kind: u8, fields: Fields<'_>) -> Result<Option<Self>, Fault> {
        Ok(Some(match kind {
            0x10 => Self::WorldTooLarge { size: fields.required(1)? },
            0x11 => Self::Request(Request::read(fields)?),
            0x12 => Self::Pong,
            0x13 => Self::Built,
            0x14 => Self::AimsItself(fields.required(1)? == 1),
            0x15 => Self::ChecksQuickly,
            0x16 => Self::FullChecksum { tick: fields.required(1)?, checksum: fields.required(2)? },
            _ => return Ok(Delta::read(kind, fields)?.map(Self::Delta)),
        }))
    }
}

impl<'a> Down<'a> {
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        match self {
            Self::FellBehind { ticks } => put_field(first(out, 0x10), 1, *ticks),
            Self::FinalChecksum(checksum) => put_field(first(out, 0x11), 1, *checksum),
            Self::Answers(answers) => put_bytes_field(first(out, 0x12), 1, answers),
            Self::Message(fields) => first(out, 0x13).extend_from_slice(fields),
            Self::MessagesFrom { count, missed } => {
                put_field(first(out, 0x14), 1, *count);
                put_field(out, 2, *missed);
            }
            Self::Board(update) => update.write(first(out, 0x15)),
            Self::Ping => out.push(0x16),
            Self::Setup { revision, data } => {
                put_field(first(out, 0x17), 1, *revision);
                put_bytes_field(out, 2, data);
            }
            Self::Build { is_saved_game, profiles } => {
                put_field(first(out, 0x18), 1, (*is_saved_game).into());
                put_profiles(out, 2, profiles);
            }
            Self::Audit { tick } => put_field(first(out, 0x19), 1, *tick),
            Self::Delta(message) => message.write(out),
        }
    }

    /// `None` for a message of a later release.
    pub(super) fn read(kind: u8, fields: Fields<'a>) -> Result<Option<Self>, Fault> {
        Ok(Some(match kind {
            0x10 => Self::FellBehind { ticks: fields.required(1)? },
            0x11 => Self::FinalChecksum(fields.required(1)?),
            0x12 => Self::Answers(fields.bytes(1)),
            0x13 => Self::Message(fields.all()),
            0x14 => Self::MessagesFrom { count: fields.required(1)?, missed: fields.required(2)? },
            0x15 => Self::Board(Update::read(fields)?),
            0x16 => Self::Ping,
            0x17 => Self::Setup { revision: fields.required(1)?, data: fields.bytes(2) },
            0x18 => Self::Build {
                is_saved_game: fields.required(1)? == 1,
                profiles: fields.profiles(2)?,
            },
            0x19 => Self::Audit { tick: fields.required(1)? },
            _ => return Ok(Delta::read(kind, fields)?.map(Self::Delta)),
        }))
    }
}

fn first(out: &mut Vec<u8>, kind: u8) -> &mut Vec<u8> {
    out.push(kind);
    out
}
