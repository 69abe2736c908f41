//! Fills in the defaults, and checks each setting against the others.

use alloc::vec::Vec;
use core::time::Duration;

use super::{
    LagPolicy, MAX_SETUP, MAX_SPECTATORS, MessageRules, PauseRules, RoomConfig, RoomConfigBuilder,
    ticks,
};
use crate::config_error::{ConfigError, within};
use crate::format::control::{
    COMMAND_OVERHEAD, Limits, MAX_BUILD_ID, MAX_COMMAND_DEPTH, MAX_SEATS, MAX_SNAPSHOT,
    MAX_TICK_RATE,
};
use crate::format::protocol::NEWEST_PROTOCOL;
use crate::format::requests::MAX_REQUEST;
use crate::parts::{DelayPolicy, InputLimits};
use crate::simulation::Setup;

const MAX_TICKS: u32 = 1_000_000;
const MAX_BYTES: usize = 1 << 30;
const INSTANT: Duration = Duration::from_millis(1);
const DAY: Duration = secs(24 * 3600);

const fn secs(secs: u64) -> Duration {
    Duration::from_secs(secs)
}

/// A setting or its default, once it is known to be in range.
macro_rules! checked {
    ($builder:ident.$field:ident or $default:expr, $range:expr $(, $note:literal)?) => {
        within(stringify!($field), $builder.$field.unwrap_or($default), $range, concat!($($note)?))?
    };
}

/// A switch that is off by default, and means nothing without `other`.
fn needs(
    field: &'static str,
    switch: Option<bool>,
    other: &str,
    is_on: bool,
) -> Result<bool, ConfigError> {
    match switch {
        Some(true) if !is_on => {
            Err(ConfigError::new(field, alloc::format!("needs `{other}(true)`")))
        }
        _ => Ok(switch.unwrap_or(false)),
    }
}

impl RoomConfigBuilder {
    /// Checks the settings.
    ///
    /// # Errors
    /// Names the first setting that is out of range, and the range.
    pub fn build(mut self) -> Result<RoomConfig, ConfigError> {
        let profiles = self.take_saved_setup()?;
        let rate = checked!(self.tick_rate or 30, 1..=MAX_TICK_RATE);
        let scaled = |ticks_at_30_hz: u32| (ticks_at_30_hz * rate).div_ceil(30);
        let (seats, spectators) = self.places()?;
        let limits = self.limits()?;

        let (at_least, at_most) = (self.min_delay.unwrap_or(1), self.max_delay.unwrap_or(u32::MAX));
        let max_delay = checked!(self.max_delay or scaled(15).max(2).max(at_least), 1..=MAX_TICKS);
        let min_delay = checked!(self.min_delay or scaled(2).max(2).min(at_most), 1..=max_delay, "up to `max_delay`");
        let start_delay = scaled(3).clamp(min_delay, max_delay);
        let start_delay = checked!(self.start_delay or start_delay, min_delay..=max_delay, "`min_delay` to `max_delay`");
        let delay_policy = self.delay_policy.unwrap_or_default();
        let longest_delay = match delay_policy {
            DelayPolicy::Fixed(delay) => within("delay_policy", delay, 1..=MAX_TICKS, "ticks")?,
            _ => max_delay,
        };

        let history_frames = scaled(200).max(self.resync_frames.unwrap_or(0).min(MAX_TICKS));
        let history_frames = checked!(self.history_frames or history_frames, 1..=MAX_TICKS);
        let spectator_delay =
            checked!(self.spectator_delay or Duration::ZERO, Duration::ZERO..=secs(1800));

        let keyframe_interval = checked!(self.keyframe_interval or secs(30), INSTANT..=DAY);
        let relay_keyframes = self.relay_keyframes.unwrap_or(!spectator_delay.is_zero());
        let budget = checked!(self.command_bytes_per_second or 32 << 10, rate as usize..=MAX_BYTES, "at least a byte a tick");
        // What so many ticks' frames take when the players and the host all use their whole budget.
        let busy = |ticks: u64| {
            let frame = (u64::from(seats) + 1) * budget as u64 / u64::from(rate) + 8;
            ticks.saturating_mul(frame).min(MAX_BYTES as u64) as usize
        };
        let kept = match relay_keyframes || !spectator_delay.is_zero() {
            true => spectator_delay + 2 * keyframe_interval,
            false => Duration::ZERO,
        };
        let history_bytes = busy(u64::from(history_frames) + ticks(kept, rate)).max(8 << 20);
        let window = busy((u64::from(rate) * 3).div_ceil(4)).max(256 << 10);

        within("build_id", self.build_id.len(), 0..=MAX_BUILD_ID, "bytes")?;
        within("setup_data", self.setup_data.len(), 0..=MAX_SETUP, "bytes")?;

        let saved_game = self.saved_game.clone().filter(|saved| saved.tick() > 0);
        let is_foreign = saved_game.as_ref().is_some_and(|saved| saved.build_id() != self.build_id);
        let state_bytes = saved_game.as_ref().map_or(0, |saved| saved.state().len());
        within(
            "saved_game",
            state_bytes,
            0..=limits.snapshot_bytes as usize,
            "bytes of state, up to `max_snapshot_bytes`",
        )?;
        let lobby = self.lobby.unwrap_or(false);
        let oldest_protocol = if lobby || is_foreign || !profiles.is_empty() { 2 } else { 1 };
        let world_wait = checked!(self.max_world_wait or secs(90), INSTANT..=DAY);
        let end_on_result = self.end_on_result.unwrap_or(false);
        let results = self.results.unwrap_or(end_on_result);
        Ok(RoomConfig {
            match_id: self.match_id,
            limits,
            first_tick: saved_game.as_ref().map_or(0, |saved| saved.tick()),
            is_foreign,
            messages: self.message_rules()?,
            lobby,
            lobby_leader: needs("lobby_leader", self.lobby_leader, "lobby", lobby)?,
            world_wait: self
                .wait_for_worlds
                .unwrap_or(lobby || saved_game.is_some())
                .then_some(world_wait),
            pauses: self.pause_rules()?,
            results,
            end_on_result: needs("end_on_result", self.end_on_result, "results", results)?,
            saved_game,
            inputs: InputLimits {
                command_bytes: limits.command_bytes as usize,
                bytes_per_tick: budget / rate as usize,
                waiting_bytes: limits.waiting_bytes as usize,
                ticks_ahead: checked!(self.max_ticks_ahead or scaled(256).max(longest_delay), longest_delay..=MAX_TICKS, "at least the largest input delay"),
            },
            open_to_play: self.open.unwrap_or(self.tickets.is_none()),
            open_to_watch: self
                .open
                .unwrap_or(self.tickets.is_none() && self.spectator_tickets.is_none()),
            auto_start: self.auto_start.unwrap_or(true),
            late_join: self.late_join.unwrap_or(false),
            late_join_now: None,
            spectators,
            spectator_delay: ticks(spectator_delay, rate),
            strangers: usize::from(seats)
                + spectators
                + checked!(self.spare_connections or 64, 0..=100_000),
            min_protocol: checked!(self.min_protocol or oldest_protocol, oldest_protocol..=NEWEST_PROTOCOL),
            lag_policy: self.checked_lag_policy()?,
            delay_policy,
            per_player_delay: self.per_player_delay.unwrap_or(false),
            min_delay,
            max_delay,
            start_delay,
            delay_check_interval: checked!(self.delay_check_interval or scaled(20), 1..=MAX_TICKS),
            checksum_slots: checked!(self.checksum_slots or scaled(100), 1..=MAX_TICKS) as usize,
            checksum_timeout: checked!(self.checksum_timeout or secs(2), INSTANT..=secs(600)),
            desync_policy: self.desync_policy.unwrap_or_default(),
            diagnose: self.diagnose.unwrap_or(false),
            max_repairs: checked!(self.max_repairs or 3, 1..=1000) as usize,
            repair_span: checked!(self.repair_span or secs(60), INSTANT..=DAY),
            limbo: checked!(self.limbo or secs(30), Duration::ZERO..=DAY),
            load_timeout: checked!(self.load_timeout or secs(120), INSTANT..=DAY),
            abandon_after: self
                .abandon_after
                .map(|time| within("abandon_after", time, INSTANT..=365 * DAY, ""))
                .transpose()?,
            hello_timeout: checked!(self.hello_timeout or secs(10), INSTANT..=DAY),
            lobby_patience: checked!(self.lobby_patience or secs(30), INSTANT..=DAY),
            closing_timeout: checked!(self.closing_timeout or secs(5), Duration::ZERO..=DAY),
            max_lag: checked!(self.max_lag or secs(5), Duration::from_millis(100)..=secs(600)),
            history_frames,
            history_bytes: checked!(self.history_bytes or history_bytes, 1024..=MAX_BYTES),
            resync_frames: checked!(self.resync_frames or scaled(100).min(history_frames), 0..=history_frames, "up to `history_frames`"),
            min_transfer_rate: checked!(self.min_transfer_rate or 4 << 10, 1..=MAX_BYTES as u32),
            max_unacked_bytes: checked!(self.max_unacked_bytes or window, 1024..=MAX_BYTES),
            transfer_bytes: checked!(self.transfer_bytes or 256 << 20, 0..=usize::MAX),
            pack_snapshots: self.pack_snapshots.unwrap_or(true),
            compress_files: self.compress_files.unwrap_or(false),
            record: self.record.unwrap_or(false),
            keyframe_interval,
            keyframe_bytes: checked!(self.keyframe_bytes or 256 << 20, 0..=usize::MAX),
            relay_keyframes,
            setup: Setup {
                seed: self.seed.unwrap_or(self.match_id),
                seats,
                tick_rate: rate,
                data: self.setup_data,
                profiles,
            },
            command_filter: self.command_filter,
            build_id: self.build_id,
            tickets: self.tickets.unwrap_or_default(),
            spectator_tickets: self.spectator_tickets.unwrap_or_default(),
        })
    }

    /// Takes the setup from the saved game, if there is one, and returns its profiles.
    fn take_saved_setup(&mut self) -> Result<Vec<Vec<u8>>, ConfigError> {
        let Some(setup) = self.saved_game.as_ref().map(|saved| saved.setup().clone()) else {
            return Ok(Vec::new());
        };
        let conflicts = [
            ("seats", self.seats.replace(setup.seats).is_some_and(|it| it != setup.seats)),
            (
                "tick_rate",
                self.tick_rate.replace(setup.tick_rate).is_some_and(|it| it != setup.tick_rate),
            ),
            ("seed", self.seed.replace(setup.seed).is_some_and(|it| it != setup.seed)),
            ("setup_data", !self.setup_data.is_empty() && self.setup_data != setup.data),
        ];
        self.setup_data = setup.data;
        match conflicts.into_iter().find(|conflict| conflict.1) {
            Some((field, _)) => Err(ConfigError::new(field, "is not that of the saved game")),
            None => Ok(setup.profiles),
        }
    }

    fn message_rules(&self) -> Result<Option<MessageRules>, ConfigError> {
        let (default, on) = (MessageRules::default(), self.messages.unwrap_or(false));
        let rules = MessageRules {
            bytes: checked!(self.max_message_bytes or default.bytes, 1..=MAX_REQUEST),
            bytes_per_second: checked!(self.message_bytes_per_second or default.bytes_per_second, 1..=1 << 20),
            screened: needs("screen_messages", self.screen_messages, "messages", on)?,
            spectators_reach_players: needs(
                "spectators_reach_players",
                self.spectators_reach_players,
                "messages",
                on,
            )?,
        };
        Ok(on.then_some(rules))
    }

    fn pause_rules(&self) -> Result<PauseRules, ConfigError> {
        let longest = checked!(self.max_pause or secs(120), INSTANT..=365 * DAY);
        Ok(PauseRules {
            count: self.player_pauses.unwrap_or(0),
            shortest: checked!(self.min_pause or secs(10).min(longest), Duration::ZERO..=longest, "up to `max_pause`"),
            longest,
        })
    }

    /// How many seats and spectator places there are.
    fn places(&self) -> Result<(u16, usize), ConfigError> {
        let tickets = self.tickets.as_deref().unwrap_or_default();
        let reserved = within("tickets", tickets.len(), 0..=MAX_SEATS.into(), "tickets")? as u16;
        let watching = self.spectator_tickets.as_ref().map_or(0, Vec::len);
        within("spectator_tickets", watching, 0..=MAX_SPECTATORS, "tickets")?;
        if (1..tickets.len()).any(|at| tickets[..at].contains(&tickets[at])) {
            return Err(ConfigError::new("tickets", "has the same ticket twice"));
        }
        let seats = if reserved > 0 { reserved } else { 2 };
        Ok((
            checked!(self.seats or seats, reserved.max(1)..=MAX_SEATS, "at least one for each ticket"),
            checked!(self.spectators or watching, 0..=MAX_SPECTATORS),
        ))
    }

    fn checked_lag_policy(&self) -> Result<LagPolicy, ConfigError> {
        let policy = self.lag_policy.unwrap_or_default();
        match policy {
            LagPolicy::CatchUp => {}
            LagPolicy::Remove(lag) => _ = within("lag_policy", lag, secs(1)..=DAY, "the lag")?,
            LagPolicy::SlowToMedian { floor } | LagPolicy::SlowToSlowest { floor } => {
                within("lag_policy", floor, 10..=100, "the floor, in percent")?;
            }
        }
        Ok(policy)
    }

    fn limits(&self) -> Result<Limits, ConfigError> {
        let default = Limits::DEFAULT;
        let command =
            checked!(self.max_command_bytes or default.command_bytes as usize, 1..=16 << 20);
        let one_command = command + COMMAND_OVERHEAD;
        let waiting = one_command.max(default.waiting_bytes as usize);
        Ok(Limits {
            command_bytes: command as u32,
            command_depth: checked!(self.max_command_depth or default.command_depth, 1..=MAX_COMMAND_DEPTH),
            waiting_bytes: checked!(self.max_waiting_bytes or waiting, one_command..=MAX_BYTES, "at least `max_command_bytes` + 4")
                as u32,
            snapshot_bytes: checked!(self.max_snapshot_bytes or default.snapshot_bytes as usize, 1..=MAX_SNAPSHOT)
                as u32,
            checksum_interval: checked!(self.checksum_interval or 1, 1..=MAX_TICKS),
            silence_ms: checked!(self.silence_timeout or crate::time::duration(default.silence()), secs(1)..=DAY)
                .as_millis() as u32,
        })
    }
}
