//! The messages that are not sent every tick. All are postcard, on the reliable lane.

use alloc::string::String;
use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use super::bytes::{MAX_TICK, Reader};
use super::v1;
pub(crate) use super::v1::{MAX_SEATS, MAX_TICK_RATE};
use crate::ids::{Seat, Tick, Ticket};
use crate::reason::{CommandError, Fault};
use crate::time::{MS, Nanos};

/// In every version, a hello starts with 0 and its version, and a refusal of the version is
/// `Close(ProtocolMismatch)`. All else may change with this number.
pub(crate) const PROTOCOL: u32 = 1;

pub(crate) const MAX_BUILD_ID: usize = 128;
pub(crate) const MAX_COMMAND_DEPTH: u32 = 256;
pub(crate) const MAX_SNAPSHOT: usize = 1 << 30;
pub(crate) const MIN_SPEED: u32 = 10;
pub(crate) const MAX_SPEED: u32 = 1600;
pub(crate) const NORMAL_SPEED: u32 = 100;
/// What a command costs beyond its bytes, in budgets and limits: about its share of a frame.
pub(crate) const COMMAND_OVERHEAD: usize = 4;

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
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum ToClient<'a> {
    Close(v1::Reason),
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
    CommandRefused(v1::CommandError),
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
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Hello {
    pub(crate) protocol: u32,
    pub(crate) build_id: String,
    pub(crate) ticket: Ticket,
    pub(crate) spectator: bool,
    pub(crate) world: Held,
}

/// The world that a client brings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Held {
    /// Never started, so `start` makes it the world of tick 0.
    Fresh,
    /// Good for nothing but loading a snapshot into.
    Spoiled,
    At {
        timeline: Timeline,
        tick: Tick,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Timeline {
    pub(crate) match_id: u64,
    pub(crate) epoch: u64,
}

#[derive(Debug, Serialize, Deserialize)]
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
}

/// The part of the room's config that clients must follow.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Limits {
    pub(crate) command_bytes: u32,
    pub(crate) command_depth: u32,
    pub(crate) waiting_bytes: u32,
    pub(crate) snapshot_bytes: u32,
    pub(crate) checksum_interval: u32,
    pub(crate) silence_ms: u32,
}

impl Limits {
    pub(crate) const DEFAULT: Self = Self {
        command_bytes: 16 << 10,
        command_depth: 64,
        waiting_bytes: 256 << 10,
        snapshot_bytes: 64 << 20,
        checksum_interval: 1,
        silence_ms: 10_000,
    };

    #[inline]
    pub(crate) fn silence(&self) -> Nanos {
        Nanos::from(self.silence_ms) * MS
    }

    /// How often each end shows life.
    #[inline]
    pub(crate) fn heartbeat(&self) -> Nanos {
        (self.silence() / 4).min(1000 * MS)
    }

    #[inline]
    pub(crate) fn is_checked(&self, tick: Tick) -> bool {
        // Saves a division on the default.
        self.checksum_interval == 1 || tick.is_multiple_of(self.checksum_interval.into())
    }

    /// The first tick after `tick` that has a checksum.
    #[inline]
    pub(crate) fn next_checked(&self, tick: Tick) -> Tick {
        match u64::from(self.checksum_interval) {
            1 => tick + 1,
            interval => (tick / interval + 1) * interval,
        }
    }

    /// Puts a command's bytes in `out`, if a room would take them.
    #[inline]
    pub(crate) fn encode_command<C: Serialize + serde::de::DeserializeOwned>(
        &self,
        command: &C,
        out: &mut Vec<u8>,
    ) -> Result<(), CommandError> {
        out.clear();
        // The limits of commands decide below, and name the error, not those of states.
        if crate::codec::encode(command, out).is_err_and(|error| !error.is_unloadable()) {
            return Err(CommandError::Malformed);
        }
        if out.len() > self.command_bytes as usize {
            return Err(CommandError::TooLarge {
                size: out.len() as u64,
                limit: self.command_bytes.into(),
            });
        }
        crate::codec::decode_bounded::<C>(out, self.command_depth)?;
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Pace {
    /// Percent of the tick rate.
    pub(crate) speed: u32,
    pub(crate) paused: bool,
}

impl Pace {
    pub(crate) const NORMAL: Self = Self { speed: NORMAL_SPEED, paused: false };

    pub(crate) fn is_valid(self) -> bool {
        (MIN_SPEED..=MAX_SPEED).contains(&self.speed)
    }

    /// The time between ticks, rounded down.
    pub(crate) fn interval(self, tick_rate: u32) -> Nanos {
        Nanos::from(NORMAL_SPEED) * 1000 * MS / Nanos::from(tick_rate * self.speed)
    }
}

/// Where a player stands at one tick. Later frames tell it the rest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Standing {
    pub(crate) tick: Tick,
    /// The input delay in force.
    pub(crate) delay: u32,
    /// The number of the next command that the room expects.
    pub(crate) next_command: u64,
    /// How many before it have yet to be sealed.
    pub(crate) waiting: u64,
}

impl Standing {
    fn is_valid(&self) -> bool {
        self.tick <= MAX_TICK && self.next_command <= MAX_TICK && self.waiting <= self.next_command
    }
}

/// The protocol version of a hello, which is readable even when the rest is not.
pub(crate) fn hello_protocol(bytes: &[u8]) -> Option<u32> {
    let version = Reader(bytes.strip_prefix(&[0])?).varint().ok()?;
    version.try_into().ok()
}

impl<'a> ToRoom<'a> {
    pub(crate) fn read(bytes: &'a [u8]) -> Result<Self, Fault> {
        match super::get(bytes)? {
            Self::Hello(hello) if hello.build_id.len() > MAX_BUILD_ID => Err(Fault::Malformed),
            message => Ok(message),
        }
    }
}

impl<'a> ToClient<'a> {
    /// Also checks every number that the client goes on to compute with.
    pub(crate) fn read(bytes: &'a [u8]) -> Result<Self, Fault> {
        let message = super::get(bytes)?;
        let valid = match &message {
            Self::Welcome(welcome) => welcome.is_valid(),
            Self::Pace(pace) => pace.is_valid(),
            Self::Snapshot { tick, standing, .. } => *tick <= standing.tick && standing.is_valid(),
            _ => true,
        };
        valid.then_some(message).ok_or(Fault::Malformed)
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
