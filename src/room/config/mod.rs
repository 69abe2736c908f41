//! A room's settings, checked once.

mod builder;
mod check;
mod rules;

use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

pub use builder::RoomConfigBuilder;
pub(crate) use rules::{CommandFilter, MessageRules, PauseRules};

use crate::format::control::Limits;
use crate::format::requests::MAX_REQUEST;
use crate::format::v1::MAX_PROFILE;
use crate::ids::{Tick, Ticket};
use crate::parts::{DelayPolicy, FrameHistory, InputLimits};
use crate::saved::SavedGame;
use crate::simulation::Setup;

/// Of places, and of tickets for them.
pub(super) const MAX_SPECTATORS: usize = 100_000;
pub(super) const MAX_SETUP: usize = 1 << 20;

/// What a room does with a player whose world has diverged.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DesyncPolicy {
    /// Sends a snapshot, and removes a player who keeps diverging.
    #[default]
    Repair,
    /// Reports it and no more. The player's checksums are ignored until it gets a snapshot, by
    /// [`Room::repair`](crate::Room::repair) or by reconnecting.
    Report,
    /// Removes the player.
    Remove,
}

/// What a room does about a player whose machine can't step as fast as the match runs.
///
/// It goes by the frames that a machine has and has not stepped, so a slow link alone sets nothing
/// off. A spectator is always caught up, and never slows the match.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LagPolicy {
    /// Sends a snapshot to a player who is four seconds behind and won't soon catch up. That does
    /// not count as a repair.
    #[default]
    CatchUp,
    /// Removes a player who is this far behind and makes up no ground, with
    /// [`Reason::TooSlow`](crate::Reason::TooSlow).
    Remove(Duration),
    /// Slows the match to what half of the players can hold, and speeds it up again when they can.
    /// Anyone slower is caught up.
    SlowToMedian {
        /// The slowest pace, in percent of the host's speed, from 10 to 100.
        floor: u32,
    },
    /// Slows the match to what every player can hold, and speeds it up again when they can. Anyone
    /// too slow for the floor is caught up.
    SlowToSlowest {
        /// The slowest pace, in percent of the host's speed, from 10 to 100. Any player can hold the
        /// match down to it on purpose.
        floor: u32,
    },
}

/// The checked settings of one match.
///
/// ```
/// let config = lockstep_room::RoomConfig::builder(42).seats(8).tick_rate(20).build()?;
/// assert_eq!(config.setup().seats, 8);
/// # Ok::<(), lockstep_room::ConfigError>(())
/// ```
#[derive(Clone, Debug)]
pub struct RoomConfig {
    pub(crate) match_id: u64,
    pub(crate) build_id: String,
    pub(crate) setup: Setup,
    pub(crate) limits: Limits,
    pub(crate) inputs: InputLimits,
    pub(crate) command_filter: Option<CommandFilter>,

    /// Only until a room has been made from it.
    pub(crate) saved_game: Option<SavedGame>,
    /// That of the saved game, or 0. A game that was saved at tick 0 simply starts again.
    pub(crate) first_tick: Tick,
    /// Another build of the game saved it, and no world of the room's has loaded it.
    pub(crate) is_foreign: bool,

    pub(crate) messages: Option<MessageRules>,
    pub(crate) lobby: bool,
    pub(crate) lobby_leader: bool,
    /// For how long the first tick waits for the worlds, if it does.
    pub(crate) world_wait: Option<Duration>,
    pub(crate) pauses: PauseRules,
    pub(crate) results: bool,
    pub(crate) end_on_result: bool,

    pub(crate) tickets: Vec<Ticket>,
    pub(crate) spectator_tickets: Vec<Ticket>,
    pub(crate) open_to_play: bool,
    pub(crate) open_to_watch: bool,
    pub(crate) auto_start: bool,
    pub(crate) late_join: bool,
    /// What the host has since made of that.
    pub(crate) late_join_now: Option<bool>,
    pub(crate) spectators: usize,
    /// In ticks.
    pub(crate) spectator_delay: u64,
    pub(crate) strangers: usize,
    pub(crate) min_protocol: u32,
    pub(crate) lag_policy: LagPolicy,

    pub(crate) delay_policy: DelayPolicy,
    pub(crate) per_player_delay: bool,
    pub(crate) min_delay: u32,
    pub(crate) max_delay: u32,
    pub(crate) start_delay: u32,
    pub(crate) delay_check_interval: u32,

    pub(crate) checksum_slots: usize,
    pub(crate) checksum_timeout: Duration,
    pub(crate) desync_policy: DesyncPolicy,
    pub(crate) diagnose: bool,
    pub(crate) max_repairs: usize,
    pub(crate) repair_span: Duration,

    pub(crate) limbo: Duration,
    pub(crate) hello_timeout: Duration,
    pub(crate) lobby_patience: Duration,
    pub(crate) closing_timeout: Duration,
    pub(crate) max_lag: Duration,
    pub(crate) load_timeout: Duration,
    pub(crate) abandon_after: Option<Duration>,

    pub(crate) history_frames: u32,
    pub(crate) history_bytes: usize,
    pub(crate) resync_frames: u32,
    pub(crate) min_transfer_rate: u32,
    pub(crate) max_unacked_bytes: usize,
    pub(crate) transfer_bytes: usize,
    pub(crate) pack_snapshots: bool,
    pub(crate) compress_files: bool,

    pub(crate) record: bool,
    pub(crate) keyframe_interval: Duration,
    pub(crate) keyframe_bytes: usize,
    pub(crate) relay_keyframes: bool,
}

impl RoomConfig {
    /// Starts from the defaults. Give each match an id of its own: it is how a client's world is
    /// known to belong here.
    pub fn builder(match_id: u64) -> RoomConfigBuilder {
        RoomConfigBuilder::new(match_id)
    }

    /// The match's id.
    #[must_use]
    pub fn match_id(&self) -> u64 {
        self.match_id
    }

    /// The game's own version.
    #[must_use]
    pub fn build_id(&self) -> &str {
        &self.build_id
    }

    /// What every world starts from. In a lobby it is not final, and has no profiles yet.
    #[must_use]
    pub fn setup(&self) -> &Setup {
        &self.setup
    }

    /// Whether the room gives out a replay.
    #[must_use]
    pub fn records(&self) -> bool {
        self.record
    }

    /// No honest client sends a longer message, so a transport may refuse one before it reads it.
    #[must_use]
    pub fn max_client_message(&self) -> usize {
        // A client that has not been welcomed yet takes commands by the default limit.
        let command = self.limits.command_bytes.max(Limits::DEFAULT.command_bytes);
        crate::format::BATCH + command as usize + 64
    }

    /// The room sends no longer message. With the default limits it is under 4 MiB for up to 200
    /// seats.
    #[must_use]
    pub fn max_room_message(&self) -> usize {
        // A tick's budget, one command over it, their heads, and the seat's other entries.
        let issuer = self
            .inputs
            .bytes_per_tick
            .saturating_mul(2)
            .saturating_add(self.inputs.command_bytes + 64);
        let frame = issuer.saturating_mul(usize::from(self.setup.seats) + 1);
        let seats = usize::from(self.setup.seats);
        let data = if self.lobby { MAX_SETUP } else { self.setup.data.len() };
        let profiles = match self.shows_lobby() || !self.setup.profiles.is_empty() {
            true => seats * (MAX_PROFILE + 32),
            false => 0,
        };
        let message = self.messages.map_or(0, |_| MAX_REQUEST);
        frame.max(data + profiles).max(message).saturating_add(crate::format::BATCH)
    }

    pub(crate) fn allows_late_join(&self) -> bool {
        self.late_join_now.unwrap_or(self.late_join)
    }

    /// Whether clients are told who is there.
    pub(crate) fn shows_lobby(&self) -> bool {
        self.lobby || self.world_wait.is_some() || self.pauses.count > 0
    }

    /// Whether no world is built until the lobby is over. A saved game's setup is final from the start.
    pub(crate) fn defers_worlds(&self) -> bool {
        self.lobby && self.first_tick == 0
    }

    /// A history that is long enough for the spectators too.
    pub(crate) fn history_after(&self, tick: Tick) -> FrameHistory {
        let frames = self.history_frames as usize + self.spectator_delay as usize;
        FrameHistory::starting_after(tick, frames, self.history_bytes)
    }

    /// How many ticks cover `time`, rounded up.
    pub(crate) fn ticks(&self, time: Duration) -> u64 {
        ticks(time, self.setup.tick_rate)
    }
}

fn ticks(time: Duration, tick_rate: u32) -> u64 {
    (time.as_nanos() * u128::from(tick_rate)).div_ceil(1_000_000_000) as u64
}
