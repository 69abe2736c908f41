//! The control messages: those that are not sent every tick. All take the reliable lane.
//!
//! What serde sees of these types is protocol 1, and never changes. What it skips is written as
//! fields, and only for a peer that can read them.

use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use super::bytes::Reader;
use super::control::{
    Held, Limits, MAX_BUILD_ID, MAX_COMMAND_DEPTH, MAX_SNAPSHOT, Pace, Standing, Timeline,
};
use super::protocol::{Dialect, EXTENSIONS, Feature, Fields, put_field};
use super::v1;
use crate::codec;
use crate::ids::{Seat, Tick, Ticket};
use crate::reason::{Fault, Reason};

// The first bytes of the extensions.
const WORLD_TOO_LARGE: u8 = 0x10;
const FELL_BEHIND: u8 = 0x10;
const FINAL_CHECKSUM: u8 = 0x11;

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
    },
    Chunk {
        id: u64,
        bytes: &'a [u8],
    },
    UploadFailed {
        id: u64,
    },
    /// The world saves to more bytes than a snapshot may have.
    #[serde(skip)]
    WorldTooLarge {
        size: u64,
    },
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
    /// The client is too far behind to catch up soon, so a snapshot follows.
    #[serde(skip)]
    FellBehind {
        ticks: u64,
    },
    /// The true checksum of the last tick, for a client that has not reported it yet.
    #[serde(skip)]
    FinalChecksum(u64),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Hello {
    pub(crate) protocol: u32,
    pub(crate) build_id: String,
    pub(crate) ticket: Ticket,
    pub(crate) spectator: bool,
    pub(crate) world: Held,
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
    /// Set by reading: what both ends can say.
    #[serde(skip)]
    pub(crate) dialect: Dialect,
}

/// The protocol version of a hello, which is readable even when the rest is not.
pub(crate) fn hello_protocol(bytes: &[u8]) -> Option<u32> {
    let version = Reader(bytes.strip_prefix(&[0])?).varint().ok()?;
    version.try_into().ok()
}

impl<'a> ToRoom<'a> {
    /// Writes nothing if the room would not know the message.
    pub(crate) fn write(&self, dialect: Dialect, out: &mut Vec<u8>) {
        match *self {
            Self::WorldTooLarge { size } => put_extension(out, dialect, WORLD_TOO_LARGE, size),
            _ => super::put(out, self),
        }
        if matches!(self, Self::Hello(_)) && dialect.has_fields() {
            put_field(out, 1, dialect.features());
        }
    }

    /// `None` for a message of a later release.
    pub(crate) fn read(bytes: &'a [u8], dialect: Dialect) -> Result<Option<Self>, Fault> {
        if let Some((kind, fields)) = extension(bytes, dialect)? {
            return Ok(match kind {
                WORLD_TOO_LARGE => Some(Self::WorldTooLarge { size: fields.required(1)? }),
                _ => None,
            });
        }
        let (mut message, rest) = codec::decode_prefix(bytes).ok_or(Fault::Malformed)?;
        match &mut message {
            Self::Hello(hello) if hello.build_id.len() > MAX_BUILD_ID => {
                return Err(Fault::Malformed);
            }
            Self::Hello(hello) => {
                let offered = Dialect::of(hello.protocol);
                let features = Fields::read(rest, offered)?.number(1)?;
                hello.dialect = offered.shared_with(features.unwrap_or(0));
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

    /// Maps the message down to what the client can read, which may be nothing.
    pub(crate) fn write(&self, dialect: Dialect, out: &mut Vec<u8>) {
        match *self {
            Self::FellBehind { ticks } => put_extension(out, dialect, FELL_BEHIND, ticks),
            Self::FinalChecksum(checksum) => put_extension(out, dialect, FINAL_CHECKSUM, checksum),
            _ => super::put(out, self),
        }
        let field = match self {
            Self::Close { exact: Some(exact), .. } => {
                NEWER_REASONS.iter().position(|it| it == exact).map(|number| number as u64)
            }
            Self::Welcome(_) => Some(dialect.features()),
            Self::Snapshot { is_donated: true, .. } => Some(1),
            Self::CommandRefused { number, .. } => {
                number.filter(|_| dialect.has(Feature::NumberedRefusals))
            }
            _ => None,
        };
        if let Some(number) = field.filter(|_| dialect.has_fields()) {
            put_field(out, 1, number);
        }
        if let Self::Welcome(Welcome { inherits_numbers: true, .. }) = self
            && dialect.has_fields()
        {
            put_field(out, 2, 1);
        }
    }

    /// Also checks every number that the client goes on to compute with. `None` for a message of a
    /// later release.
    pub(crate) fn read(bytes: &'a [u8], dialect: Dialect) -> Result<Option<Self>, Fault> {
        if let Some((kind, fields)) = extension(bytes, dialect)? {
            return Ok(match kind {
                FELL_BEHIND => Some(Self::FellBehind { ticks: fields.required(1)? }),
                FINAL_CHECKSUM => Some(Self::FinalChecksum(fields.required(1)?)),
                _ => None,
            });
        }
        let (mut message, rest) = codec::decode_prefix(bytes).ok_or(Fault::Malformed)?;
        let fields = Fields::read(rest, dialect)?;
        match &mut message {
            Self::Close { exact, .. } => {
                let number = fields.number(1)?.and_then(|number| usize::try_from(number).ok());
                *exact = number.and_then(|number| NEWER_REASONS.get(number).cloned());
            }
            Self::Welcome(welcome) => {
                welcome.dialect = dialect.shared_with(fields.number(1)?.unwrap_or(0));
                welcome.inherits_numbers = fields.number(2)? == Some(1);
            }
            Self::CommandRefused { number, .. } => *number = fields.number(1)?,
            Self::Snapshot { is_donated, .. } => *is_donated = fields.number(1)? == Some(1),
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

/// Writes an extension whose one field is a number, if the peer can read extensions.
fn put_extension(out: &mut Vec<u8>, dialect: Dialect, kind: u8, number: u64) {
    if dialect.has_fields() {
        out.push(kind);
        put_field(out, 1, number);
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
    fn is_valid(&self) -> bool {
        self.setup.is_valid()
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
        assert_eq!(written(&ToClient::FellBehind { ticks: 9 }, 1), []);
        assert_eq!(written(&ToClient::FellBehind { ticks: 9 }, 2), [0x10, 1, 1, 9]);
    }
}
