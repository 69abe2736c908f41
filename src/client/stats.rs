//! Figures for the game to show.

use core::time::Duration;

use crate::ids::Tick;
use crate::reason::Reason;

/// What a client is doing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serialize", derive(serde::Serialize))]
#[non_exhaustive]
pub enum ClientStatus {
    /// It is trying to reach the room.
    Connecting,
    /// It waits for a snapshot, or is receiving one.
    Loading {
        /// The bytes that have come.
        received: usize,
        /// The snapshot's size; 0 until that is known.
        total: usize,
    },
    /// It is in the room, and no frame has come yet.
    Lobby,
    /// Frames are flowing.
    Playing,
    /// The match is paused.
    Paused,
    /// It has stopped for good.
    Closed(Reason),
}

/// A client's figures. Counts are totals since it was made.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serialize", derive(serde::Serialize))]
#[non_exhaustive]
pub struct ClientStats {
    /// The round-trip time, as the room measures it for a player.
    pub rtt: Option<Duration>,
    /// The input delay in force, in ticks.
    pub delay: u32,
    /// The latest tick that was checked, and its checksum.
    pub checksum: Option<(Tick, u64)>,
    /// How much latency the jitter buffer aims to add.
    pub jitter_buffer: Duration,
    /// Frames that have arrived and are not yet stepped. It keeps growing on a CPU that is too slow.
    pub buffered_frames: usize,
    /// Commands that were submitted and have not yet been seen to run.
    pub waiting_commands: usize,
    /// Times that over two tick intervals passed without a step, because no frame had come.
    pub network_stalls: u64,
    /// Times that they did because the client was polled late, or stepping took that long.
    pub cpu_stalls: u64,
    /// Snapshots loaded.
    pub snapshots: u64,
    /// Bytes given out to send.
    pub bytes_sent: u64,
    /// Bytes handled.
    pub bytes_received: u64,
    /// Times that the predicted world was corrected. This and the next two count from
    /// [`predict`](crate::Client::predict).
    pub rollbacks: u64,
    /// Steps of the predicted world, repeats included.
    pub predicted_steps: u64,
    /// Times that over two tick intervals passed in which the predicted world did not move on.
    pub predicted_stalls: u64,
}
