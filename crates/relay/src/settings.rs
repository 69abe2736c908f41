//! The body of `POST /matches`: a room's settings, under the names of its builder.

use std::time::Duration;

use lockstep_room::{
    DelayPolicy, DesyncPolicy, LagPolicy, RoomConfig, RoomConfigBuilder, SavedGame, Ticket,
};
use serde::{Deserialize, Serialize};

use crate::refusal::Refusal;

/// Declares each setting that goes straight to the builder's method.
macro_rules! settings {
    (
        plain { $($plain:ident: $type:ty,)+ }
        times { $($field:ident => $time:ident,)+ }
    ) => {
        #[derive(Clone, Debug, Serialize, Deserialize)]
        #[serde(deny_unknown_fields, expecting = "an object such as {\"seats\": 2}")]
        pub struct Settings {
            /// How many of the seats get a ticket at once.
            #[serde(skip_serializing_if = "Option::is_none")]
            reserved: Option<u16>,
            #[serde(default, skip_serializing_if = "String::is_empty")]
            build_id: String,
            #[serde(default, with = "hex", skip_serializing_if = "Vec::is_empty")]
            setup_data: Vec<u8>,
            #[serde(default, with = "hex", skip_serializing_if = "Vec::is_empty")]
            saved_game: Vec<u8>,
            $(
                #[serde(skip_serializing_if = "Option::is_none")]
                $plain: Option<$type>,
            )+
            $(
                #[serde(skip_serializing_if = "Option::is_none")]
                $field: Option<u64>,
            )+
        }

        impl Settings {
            #[allow(clippy::useless_conversion, reason = "only the policies need it")]
            fn apply(&self, mut builder: RoomConfigBuilder) -> RoomConfigBuilder {
                $(if let Some(value) = self.$plain.clone() {
                    builder = builder.$plain(value.into());
                })+
                $(if let Some(ms) = self.$field {
                    builder = builder.$time(Duration::from_millis(ms));
                })+
                builder
            }
        }
    };
}

settings! {
    plain {
        seats: u16, tick_rate: u32, seed: u64, open: bool, auto_start: bool, late_join: bool,
        spectators: usize, min_protocol: u32, lag_policy: Lag, lobby: bool, lobby_leader: bool,
        wait_for_worlds: bool, player_pauses: u32, results: bool, end_on_result: bool, messages: bool,
        max_message_bytes: usize, message_bytes_per_second: usize, spectators_reach_players: bool,
        delay_policy: Delay, per_player_delay: bool, min_delay: u32, max_delay: u32, start_delay: u32,
        delay_check_interval: u32, checksum_interval: u32, checksum_slots: u32, desync_policy: Desync,
        max_repairs: u32, spare_connections: usize, history_frames: u32, history_bytes: usize, resync_frames: u32,
        max_snapshot_bytes: usize, min_transfer_rate: u32, max_unacked_bytes: usize, transfer_bytes: usize,
        max_command_bytes: usize, max_command_depth: u32, command_bytes_per_second: usize,
        max_waiting_bytes: usize, max_ticks_ahead: u32, record: bool, keyframe_bytes: usize, relay_keyframes: bool,
        pack_snapshots: bool, compress_files: bool,
    }
    times {
        spectator_delay_ms => spectator_delay, max_world_wait_ms => max_world_wait, min_pause_ms => min_pause,
        max_pause_ms => max_pause, checksum_timeout_ms => checksum_timeout, repair_span_ms => repair_span,
        limbo_ms => limbo, silence_timeout_ms => silence_timeout, load_timeout_ms => load_timeout,
        abandon_after_ms => abandon_after, hello_timeout_ms => hello_timeout,
        closing_timeout_ms => closing_timeout, max_lag_ms => max_lag, keyframe_interval_ms => keyframe_interval,
    }
}

impl Settings {
    /// Fills in what the relay wants otherwise than the builder does.
    pub fn or_defaults(mut self, abandon_after: Duration) -> Self {
        self.abandon_after_ms.get_or_insert(abandon_after.as_millis() as u64);
        self.record.get_or_insert(true);
        self.results.get_or_insert(true);
        self
    }

    pub fn keep_keyframes(&mut self) {
        self.relay_keyframes.get_or_insert(true);
    }

    /// Checks all the settings, and returns how many tickets the match starts with.
    pub fn ticket_count(&self) -> Result<u16, Refusal> {
        if self.seats.is_none() && self.saved_game.is_empty() {
            return Err(Refusal::bad_request("missing field `seats`"));
        }
        let seats = self.builder(0)?.build().map_err(Refusal::bad_request)?.setup().seats;
        match self.reserved.unwrap_or(seats) {
            count if count <= seats => Ok(count),
            count => Err(Refusal::bad_request(format!(
                "`reserved` is {count}, and there are {seats} seats"
            ))),
        }
    }

    pub fn config(&self, match_id: u64, tickets: &[Ticket]) -> Result<RoomConfig, Refusal> {
        self.builder(match_id)?
            .tickets(tickets.iter().copied())
            .build()
            .map_err(Refusal::bad_request)
    }

    fn builder(&self, match_id: u64) -> Result<RoomConfigBuilder, Refusal> {
        let builder = self
            .apply(RoomConfig::builder(match_id))
            .build_id(&self.build_id)
            .setup_data(self.setup_data.clone());
        if self.saved_game.is_empty() {
            return Ok(builder);
        }
        let saved = SavedGame::read(&self.saved_game);
        Ok(builder.saved_game(
            saved.map_err(|error| Refusal::bad_request(format!("`saved_game`: {error}")))?,
        ))
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Delay {
    Steady,
    Plain,
    Soonest,
    Fixed(u32),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Desync {
    Repair,
    Report,
    Remove,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Lag {
    CatchUp,
    RemoveAfterMs(u64),
    SlowToMedian(u32),
    SlowToSlowest(u32),
}

impl From<Delay> for DelayPolicy {
    fn from(policy: Delay) -> Self {
        match policy {
            Delay::Steady => Self::Steady,
            Delay::Plain => Self::Plain,
            Delay::Soonest => Self::Soonest,
            Delay::Fixed(ticks) => Self::Fixed(ticks),
        }
    }
}

impl From<Desync> for DesyncPolicy {
    fn from(policy: Desync) -> Self {
        match policy {
            Desync::Repair => Self::Repair,
            Desync::Report => Self::Report,
            Desync::Remove => Self::Remove,
        }
    }
}

impl From<Lag> for LagPolicy {
    fn from(policy: Lag) -> Self {
        match policy {
            Lag::CatchUp => Self::CatchUp,
            Lag::RemoveAfterMs(ms) => Self::Remove(Duration::from_millis(ms)),
            Lag::SlowToMedian(floor) => Self::SlowToMedian { floor },
            Lag::SlowToSlowest(floor) => Self::SlowToSlowest { floor },
        }
    }
}
