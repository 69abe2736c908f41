//! The values that control messages and checkpoints carry, and their ranges.

use alloc::vec::Vec;

use serde::{Deserialize, Serialize};

use super::bytes::MAX_TICK;
pub(crate) use super::v1::{MAX_SEATS, MAX_TICK_RATE};
use crate::ids::Tick;
use crate::reason::CommandError;
use crate::time::{MS, Nanos};

pub(crate) const MAX_BUILD_ID: usize = 128;
pub(crate) const MAX_COMMAND_DEPTH: u32 = 256;
pub(crate) const MAX_SNAPSHOT: usize = 1 << 30;
pub(crate) const MIN_SPEED: u32 = 10;
pub(crate) const MAX_SPEED: u32 = 1600;
pub(crate) const NORMAL_SPEED: u32 = 100;
/// What a command costs beyond its bytes, in budgets and limits: about its share of a frame.
pub(crate) const COMMAND_OVERHEAD: usize = 4;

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

    /// Appends a command's bytes to `out`, and says whether a room would take them.
    #[inline]
    pub(crate) fn encode_command<C: Serialize + serde::de::DeserializeOwned>(
        &self,
        command: &C,
        out: &mut Vec<u8>,
    ) -> Result<(), CommandError> {
        let start = out.len();
        // The limits of commands decide below, and name the error, not those of states.
        if crate::codec::encode(command, out).is_err_and(|error| !error.is_unloadable()) {
            return Err(CommandError::Malformed);
        }
        let bytes = &out[start..];
        if bytes.len() > self.command_bytes as usize {
            return Err(CommandError::TooLarge {
                size: bytes.len() as u64,
                limit: self.command_bytes.into(),
            });
        }
        crate::codec::decode_bounded::<C>(bytes, self.command_depth)?;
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
    pub(super) fn is_valid(&self) -> bool {
        self.tick <= MAX_TICK && self.next_command <= MAX_TICK && self.waiting <= self.next_command
    }
}
