//! The control messages: those that are not sent every tick. All take the reliable lane.
//!
//! What serde sees of these types is protocol 1, and never changes. What it skips is written as
//! fields, and only for a peer that can read them.

use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use super::board::{read_state, write_state};
use super::bytes::{Reader, put_varint};
use super::control::{
    Held, Limits, MAX_BUILD_ID, MAX_COMMAND_DEPTH, MAX_SNAPSHOT, Pace, Standing, Timeline,
};
use super::extensions::{Down, Up};
use super::mail::Bookmark;
use super::packing::Packing;
use super::protocol::{
    Dialect, EXTENSIONS, Feature, Fields, put_field, put_field_with, put_profiles,
};
use super::requests::Terms;
use super::v1;
use crate::codec;
use crate::ids::{Seat, SeatState, Tick, Ticket};
use crate::reason::{CommandError, Fault, Reason};

/// A room remembers so many of a seat's rejected commands, for a client that may not have heard.
pub(crate) const MAX_REJECTIONS: usize = 1024;

/// Reasons that protocol 1 lacks, by their number in a `Close`.
const NEWER_REASONS: [Reason; 1] = [Reason::TooSlow];

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum ToRoom<'a> {
    Hello(Hello),
    Leave,
    /// How much of a download has arrived.
    Received {
        id: u64,
        bytes: u64,
    },
    Loaded {
        id: u64,
    },
    /// The download would not load, or had the wrong checksum.
    Rejected {
        id: u64,
    },
    /// Answers a request for the state. Chunks follow.
    Upload {
        id: u64,
        len: u64,
        #[serde(skip)]
        packing: Packing,
    },
    Chunk {
        id: u64,
        bytes: &'a [u8],
    },
    UploadFailed {
        id: u64,
    },
    #[serde(skip)]
    Extension(Up),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum ToClient<'a> {
    Close {
        reason: v1::Reason,
        /// The true reason, where `reason` only stands in for it.
        #[serde(skip)]
        exact: Option<Reason>,
    },
    Welcome(Welcome),
    /// Shows life when no frames flow, and tells the client its round-trip time.
    Heartbeat {
        rtt_ms: Option<u32>,
    },
    Pace(Pace),
    /// Starts a download. Chunks follow, and so do the frames after `tick`.
    Snapshot {
        id: u64,
        tick: Tick,
        len: u64,
        checksum: u64,
        standing: Standing,
        /// A player gave it, so it may be wrong.
        #[serde(skip)]
        is_donated: bool,
        /// What the world has been told of each seat. Empty if all are connected, and in protocol 1.
        #[serde(skip)]
        seats: Vec<SeatState>,
        /// Another build of the game saved it, so the world that it loads as has another checksum.
        #[serde(skip)]
        is_foreign: bool,
        #[serde(skip)]
        packing: Packing,
    },
    Chunk {
        id: u64,
        bytes: &'a [u8],
    },
    /// Asks for the checksum of `tick`, and for its state too if `upload` gives an id.
    Probe {
        tick: Tick,
        upload: Option<u64>,
    },
    /// How much of an upload has arrived.
    Received {
        id: u64,
        bytes: u64,
    },
    StopUpload,
    CommandRefused {
        error: v1::CommandError,
        #[serde(skip)]
        number: Option<u64>,
        /// The true error, where `error` only stands in for it.
        #[serde(skip)]
        exact: Option<CommandError>,
    },
    Desync {
        tick: Tick,
        expected: u64,
        actual: u64,
    },
    Undecided {
        tick: Tick,
    },
    /// No frame will follow `tick`, whose checksum is wanted.
    End {
        tick: Tick,
    },
    /// Tells a player who leaves that its commands below this number will still run.
    Farewell {
        next_command: u64,
    },
    #[serde(skip)]
    Extension(Down<'a>),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Hello {
    pub(crate) protocol: u32,
    pub(crate) build_id: String,
    pub(crate) ticket: Ticket,
    pub(crate) spectator: bool,
    pub(crate) world: Held,
    #[serde(skip)]
    pub(crate) bookmark: Option<Bookmark>,
    /// Set by reading: what both ends can say.
    #[serde(skip)]
    pub(crate) dialect: Dialect,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Welcome {
    pub(crate) timeline: Timeline,
    /// `None` for a spectator.
    pub(crate) seat: Option<Seat>,
    pub(crate) setup: v1::Setup,
    pub(crate) limits: Limits,
    pub(crate) pace: Pace,
    pub(crate) standing: Standing,
    /// A snapshot will come. Otherwise frames follow on from the client's own tick.
    pub(crate) snapshot: bool,
    /// The player is new to the room, and the commands that `standing` counts are the seat's last player's.
    #[serde(skip)]
    pub(crate) inherits_numbers: bool,
    #[serde(skip)]
    pub(crate) terms: Option<Terms>,
    /// In a lobby, the revision of the setup. No world is built, and nothing follows, until a `Build`.
    #[serde(skip)]
    pub(crate) revision: Option<u64>,
    #[serde(skip)]
    pub(crate) profiles: Vec<Vec<u8>>,
    /// The numbers and codes of the seat's latest commands that the game rejected.
    #[serde(skip)]
    pub(crate) rejections: Vec<(u64, u16)>,
    /// Set by reading: what both ends can say.
    #[serde(skip)]
    pub(crate) dialect: Dialect,
}

/// The message that turns a client away for this reason, for a host that has no room to do so: the match
/// is unknown, over or elsewhere. Send it on the reliable lane, and close. Clients of every release read it.
#[must_use]
pub fn refusal(reason: Reason) -> Vec<u8> {
    let mut bytes = Vec::new();
    ToClient::close(reason).write(Dialect::default(), &mut bytes);
    bytes
}

/// The protocol version of a hello, which is readable even when the rest is not.
pub(crate) fn hello_protocol(bytes: &[u8]) -> Option<u32> {
    let version = Reader(bytes.strip_prefix(&[0])?).varint().ok()?;
    version.try_into().ok()
}

impl<'a> ToRoom<'a> {
    /// Writes nothing if the room would not know the message.
    pub(crate) fn write(&self, dialect: Dialect, out: &mut Vec<u8>) {
        match self {
            Self::Extension(message) if dialect.has_fields() => message.write(out),
            Self::Extension(_) => {}
            _ => super::put(out, self),
        }
        if let Self::Upload { packing, .. } = self {
            packing.write(out, 1);
        } else if let Self::Hello(hello) = self
            && dialect.has_fields()
        {
            put_field(out, 1, dialect.features());
            if let Some(bookmark) = hello.bookmark {
                put_field_with(out, 2, |value| bookmark.write(value));
            }
        }
    }

    /// `None` for a message of a later release.
    pub(crate) fn read(bytes: &'a [u8], dialect: Dialect) -> Result<Option<Self>, Fault> {
        if let Some((kind, fields)) = extension(bytes, dialect)? {
            return Ok(Up::read(kind, fields)?.map(Self::Extension));
        }
        let (mut message, rest) = codec::decode_prefix(bytes).ok_or(Fault::Malformed)?;
        match &mut message {
            Self::Hello(hello) if hello.build_id.len() > MAX_BUILD_ID => {
                return Err(Fault::Malformed);
            }
            Self::Hello(hello) => {
                let offered = Dialect::of(hello.protocol);
                let fields = Fields::read(rest, offered)?;
                hello.dialect = offered.shared_with(fields.number(1)?.unwrap_or(0));
                hello.bookmark = fields.get(2).map(Bookmark::read).transpose()?;
            }
            Self::Upload { packing, .. } => {
                *packing = Packing::read(Fields::read(rest, dialect)?, 1)?
            }
            _ => _ = Fields::read(rest, dialect)?,
        }
        Ok(Some(message))
    }
}

impl<'a> ToClient<'a> {
    pub(crate) fn close(reason: Reason) -> Self {
        let exact = NEWER_REASONS.contains(&reason).then(|| reason.clone());
        Self::Close { reason: reason.into(), exact }
    }

    pub(crate) fn refusal(number: u64, error: CommandError) -> Self {
        Self::CommandRefused { error: error.into(), number: Some(number), exact: Some(error) }
    }

    /// Maps the message down to what the client can read, which may be nothing.
    pub(crate) fn write(&self, dialect: Dialect, out: &mut Vec<u8>) {
        if !matches!(self, Self::Extension(_)) {
            super::put(out, self);
        }
        if dialect.has_fields() {
            self.write_fields(dialect, out);
        }
    }

    fn write_fields(&self, dialect: Dialect, out: &mut Vec<u8>) {
        match self {
            Self::Extension(message) => message.write(out),
            Self::Close { exact: Some(exact), .. } => {
                if let Some(number) = NEWER_REASONS.iter().position(|it| it == exact) {
                    put_field(out, 1, number as u64);
                }
            }
            Self::Welcome(welcome) => welcome.write_fields(dialect, out),
            Self::Snapshot { is_donated, seats, is_foreign, packing, .. } => {
                put_flag(out, 1, *is_donated);
                if seats.iter().any(|&state| state != SeatState::Connected) {
                    put_field_with(out, 2, |value| {
                        value.extend(seats.iter().copied().map(write_state))
                    });
                }
                put_flag(out, 3, *is_foreign);
                packing.write(out, 4);
            }
            Self::CommandRefused { number, exact, .. } => {
                if let Some(number) = number.filter(|_| dialect.has(Feature::NumberedRefusals)) {
                    put_field(out, 1, number);
                }
                if let Some(CommandError::Rejected { code }) = *exact {
                    put_field(out, 2, code.into());
                }
            }
            _ => {}
        }
    }

    /// Also checks every number that the client goes on to compute with. `None` for a message of a
    /// later release.
    pub(crate) fn read(bytes: &'a [u8], dialect: Dialect) -> Result<Option<Self>, Fault> {
        if let Some((kind, fields)) = extension(bytes, dialect)? {
            return Ok(Down::read(kind, fields)?.map(Self::Extension));
        }
        let (mut message, rest) = codec::decode_prefix(bytes).ok_or(Fault::Malformed)?;
        let fields = Fields::read(rest, dialect)?;
        match &mut message {
            Self::Close { exact, .. } => {
                let number = fields.number(1)?.and_then(|number| usize::try_from(number).ok());
                *exact = number.and_then(|number| NEWER_REASONS.get(number).cloned());
            }
            Self::Welcome(welcome) => welcome.read_fields(dialect, fields)?,
            Self::CommandRefused { number, exact, .. } => {
                *number = fields.number(1)?;
                let code = fields.get(2).map(|mut value| value.narrow()).transpose()?;
                *exact = code.map(|code| CommandError::Rejected { code });
            }
            Self::Snapshot { is_donated, seats, is_foreign, packing, .. } => {
                *is_donated = fields.number(1)? == Some(1);
                *seats = fields.list(2, v1::MAX_SEATS.into(), read_state)?;
                *is_foreign = fields.number(3)? == Some(1);
                *packing = Packing::read(fields, 4)?;
            }
            _ => {}
        }
        let valid = match &message {
            Self::Welcome(welcome) => welcome.is_valid(),
            Self::Pace(pace) => pace.is_valid(),
            Self::Snapshot { tick, standing, .. } => *tick <= standing.tick && standing.is_valid(),
            _ => true,
        };
        valid.then_some(Some(message)).ok_or(Fault::Malformed)
    }
}

/// A flag that is not set is left out.
fn put_flag(out: &mut Vec<u8>, id: u64, is_set: bool) {
    if is_set {
        put_field(out, id, 1);
    }
}

fn extension(bytes: &[u8], dialect: Dialect) -> Result<Option<(u8, Fields<'_>)>, Fault> {
    match bytes.split_first() {
        Some((&kind, rest)) if dialect.has_fields() && EXTENSIONS.contains(&kind) => {
            Ok(Some((kind, Fields::read(rest, dialect)?)))
        }
        _ => Ok(None),
    }
}

impl Welcome {
    fn write_fields(&self, dialect: Dialect, out: &mut Vec<u8>) {
        put_field(out, 1, dialect.features());
        put_flag(out, 2, self.inherits_numbers);
        if let Some(terms) = &self.terms {
            put_field_with(out, 3, |value| terms.write(value));
        }
        if let Some(revision) = self.revision {
            put_field(out, 4, revision);
        }
        put_profiles(out, 5, &self.profiles);
        if !self.rejections.is_empty() {
            let numbers = self.rejections.iter().flat_map(|&(number, code)| [number, code.into()]);
            put_field_with(out, 6, |value| numbers.for_each(|number| put_varint(value, number)));
        }
    }

    fn read_fields(&mut self, dialect: Dialect, fields: Fields<'_>) -> Result<(), Fault> {
        self.dialect = dialect.shared_with(fields.number(1)?.unwrap_or(0));
        self.inherits_numbers = fields.number(2)? == Some(1);
        self.terms = fields.get(3).map(Terms::read).transpose()?;
        self.revision = fields.number(4)?;
        self.profiles = fields.profiles(5)?;
        self.rejections = fields.list(6, MAX_REJECTIONS, |it| Ok((it.varint()?, it.narrow()?)))?;
        Ok(())
    }

    fn is_valid(&self) -> bool {
        self.setup.is_valid()
            && self.setup.fits(&self.profiles)
            && self.seat.is_none_or(|seat| seat.0 < self.setup.seats)
            && self.limits.command_depth <= MAX_COMMAND_DEPTH
            && self.limits.snapshot_bytes as usize <= MAX_SNAPSHOT
            && self.limits.checksum_interval >= 1
            && self.limits.silence_ms >= 1000
            && self.pace.is_valid()
            && self.standing.is_valid()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(message: &ToClient<'_>, version: u32) -> Vec<u8> {
        let mut bytes = Vec::new();
        message.write(Dialect::of(version), &mut bytes);
        bytes
    }

    #[test]
    fn an_old_client_gets_a_final_reason_that_it_knows_in_place_of_a_new_one() {
        let [old, new] = [1, 2].map(|version| {
            let bytes = written(&ToClient::close(Reason::TooSlow), version);
            match ToClient::read(&bytes, Dialect::of(version)) {
                Ok(Some(ToClient::Close { reason, exact })) => exact.unwrap_or(reason.into()),
                other => panic!("{other:?}"),
            }
        });
        assert!(matches!(old, Reason::Kicked(_)) && new == Reason::TooSlow);
    }

    #[test]
    fn an_old_client_gets_no_extension() {
        assert_eq!(written(&ToClient::Extension(Down::FellBehind { ticks: 9 }), 1), []);
        assert_eq!(
            written(&ToClient::Extension(Down::FellBehind { ticks: 9 }), 2),
            [0x10, 1, 1, 9]
        );
    }
}
