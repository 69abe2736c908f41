//! Figures for the host to show or log.

use core::time::Duration;

use crate::ids::{SeatState, Tick};

/// Totals since this room was made or restored.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serialize", derive(serde::Serialize))]
#[non_exhaustive]
pub struct RoomStats {
    /// Spectators now.
    pub spectators: usize,
    /// The latest tick whose true checksum is known, and that checksum.
    pub checksum: Option<(Tick, u64)>,
    /// Commands sealed into frames, the host's included.
    pub commands: u64,
    /// Commands that came after their tick was sealed, and ran in a later one.
    pub late_commands: u64,
    /// Times that a new input delay took effect.
    pub delay_changes: u64,
    /// Checked ticks with a verdict on every player expected.
    pub verified_ticks: u64,
    /// Checked ticks without.
    pub unverified_ticks: u64,
    /// Checksums that came too late to be compared.
    pub unverified_reports: u64,
    /// Divergences.
    pub desyncs: u64,
    /// Times that a player returned by frames.
    pub frame_resyncs: u64,
    /// Snapshots that players loaded: to return, to join late, to continue a saved game, or as a repair.
    pub snapshot_resyncs: u64,
    /// Times that the room saved its world or fetched a donor's, checkpoints aside.
    pub snapshots_taken: u64,
    /// Bytes given out to send, counted for each recipient.
    pub bytes_sent: u64,
    /// Bytes handled.
    pub bytes_received: u64,
}

/// One seat's state, and its totals since its player took it in this room.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serialize", derive(serde::Serialize))]
#[non_exhaustive]
pub struct PlayerStats {
    /// Who is there.
    pub state: SeatState,
    /// The smoothed round-trip time, once it has been measured.
    pub rtt: Option<Duration>,
    /// How many ticks its world is behind the room, as far as the room has heard. That includes a
    /// round trip. `None` while it is away or has no world.
    pub ticks_behind: Option<u64>,
    /// True from an [`Event::Lagging`](crate::Event::Lagging) to its
    /// [`KeepingUp`](crate::Event::KeepingUp).
    pub lagging: bool,
    /// The input delay in force, in ticks.
    pub delay: u32,
    /// Commands sealed into frames.
    pub commands: u64,
    /// Commands that came after their tick was sealed.
    pub late_commands: u64,
    /// Commands that wait for their tick.
    pub waiting_commands: usize,
    /// Divergences.
    pub desyncs: u64,
    /// The latest checksum that the player reported, right or wrong, and its tick.
    pub checksum: Option<(Tick, u64)>,
    /// Bytes sent to the player.
    pub bytes_sent: u64,
    /// Bytes received from the player.
    pub bytes_received: u64,
}
