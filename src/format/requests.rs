//! What a client asks of a room beside its commands, and the room's answers.

use alloc::vec::Vec;

use super::bytes::{Reader, put_varint};
use super::mail::{put_recipients, read_recipients};
use super::protocol::{Fields, put_bytes_field, put_field};
use super::v1::MAX_PROFILE;
use crate::message::Recipients;
use crate::reason::Fault;
use crate::request::RequestError;

/// A client has at most so many requests unanswered, so a room remembers no more answers.
pub(crate) const IN_FLIGHT: usize = 64;
/// Of a result, a leader's setup, and the most that a room may allow a message.
pub(crate) const MAX_REQUEST: usize = 16 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Request {
    Message(Recipients, Vec<u8>),
    Profile(Vec<u8>),
    /// With the revision of the setup that the player agrees to.
    Ready(u64),
    Unready,
    Setup(Vec<u8>),
    Start,
    Pause,
    Resume,
    Result(Vec<u8>),
    /// Of a later release. It is answered too, so that both ends count alike.
    Unknown,
}

impl Request {
    pub(crate) fn bytes(&self) -> &[u8] {
        match self {
            Self::Message(_, bytes)
            | Self::Profile(bytes)
            | Self::Setup(bytes)
            | Self::Result(bytes) => bytes,
            _ => &[],
        }
    }

    /// What it counts as in budgets and limits: about the memory that it takes.
    pub(crate) fn cost(&self) -> usize {
        match self {
            Self::Message(to, bytes) => super::mail::cost(to, bytes),
            other => super::mail::cost(&Recipients::Host, other.bytes()),
        }
    }

    /// The most bytes that it may have, where a message may have `message_bytes`.
    pub(crate) fn limit(&self, message_bytes: usize) -> usize {
        match self {
            Self::Message(..) => message_bytes,
            Self::Profile(_) => MAX_PROFILE,
            _ => MAX_REQUEST,
        }
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        let kind = match self {
            Self::Unknown => 0,
            Self::Message(..) => 1,
            Self::Profile(_) => 2,
            Self::Ready(_) => 3,
            Self::Unready => 4,
            Self::Setup(_) => 5,
            Self::Start => 6,
            Self::Pause => 7,
            Self::Resume => 8,
            Self::Result(_) => 9,
        };
        put_field(out, 1, kind);
        if !self.bytes().is_empty() {
            put_bytes_field(out, 2, self.bytes());
        }
        match self {
            Self::Message(to, _) => put_recipients(out, to),
            Self::Ready(revision) => put_field(out, 3, *revision),
            _ => {}
        }
    }

    pub(super) fn read(fields: Fields<'_>) -> Result<Self, Fault> {
        let bytes = || fields.bytes(2).to_vec();
        Ok(match fields.required(1)? {
            1 => read_recipients(fields)?.map_or(Self::Unknown, |to| Self::Message(to, bytes())),
            2 => Self::Profile(bytes()),
            3 => Self::Ready(fields.required(3)?),
            4 => Self::Unready,
            5 => Self::Setup(bytes()),
            6 => Self::Start,
            7 => Self::Pause,
            8 => Self::Resume,
            9 => Self::Result(bytes()),
            _ => Self::Unknown,
        })
    }
}

/// A room's refusals, numbered from 1. A client knows the sizes of a `TooLarge` itself.
const REFUSALS: [RequestError; 10] = [
    RequestError::NotAllowed,
    RequestError::TooLarge { size: 0, limit: 0 },
    RequestError::TooFast,
    RequestError::Muted,
    RequestError::NoSuchSeat,
    RequestError::NotLeader,
    RequestError::NotReady,
    RequestError::Outdated,
    RequestError::NotNow,
    RequestError::NoPausesLeft,
];

/// An answer is one byte: 0 for yes.
pub(crate) fn write_answer(answer: Result<(), RequestError>) -> u8 {
    answer.err().map_or(0, |error| {
        let is_it = |known: &RequestError| {
            core::mem::discriminant(known) == core::mem::discriminant(&error)
        };
        REFUSALS.iter().position(is_it).unwrap_or(0) as u8 + 1
    })
}

/// A refusal of a later release reads as `NotAllowed`.
pub(crate) fn read_answer(code: u8) -> Result<(), RequestError> {
    code.checked_sub(1)
        .map_or(Ok(()), |at| Err(*REFUSALS.get(usize::from(at)).unwrap_or(&REFUSALS[0])))
}

/// What a welcome says of requests. A room that takes none leaves it out.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Terms {
    /// `None` if the room passes no messages.
    pub(crate) message_bytes: Option<usize>,
    /// How many requests the room has had of this client's seat or ticket.
    pub(crate) taken: u64,
    /// The answers to the last of them, which the last connection may have lost.
    pub(crate) answers: Vec<u8>,
}

impl Terms {
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        put_varint(out, self.message_bytes.unwrap_or(0) as u64);
        put_varint(out, self.taken);
        super::bytes::put_bytes(out, &self.answers);
    }

    pub(super) fn read(mut reader: Reader<'_>) -> Result<Self, Fault> {
        let message_bytes =
            Some(reader.varint()?.min(MAX_REQUEST as u64) as usize).filter(|&it| it > 0);
        Ok(Self { message_bytes, taken: reader.tick()?, answers: reader.bytes()?.to_vec() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_refusal_reads_as_itself_and_a_newer_one_as_not_allowed() {
        for answer in REFUSALS.map(Err).into_iter().chain([Ok(())]) {
            assert_eq!(read_answer(write_answer(answer)), answer);
        }
        assert_eq!(read_answer(200), Err(RequestError::NotAllowed));
    }
}
