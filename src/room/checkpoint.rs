//! Writes a room's checkpoint, and opens one: checks it against the config, and rebuilds its world.

use alloc::collections::BTreeSet;
use alloc::format;
use alloc::vec::Vec;
use core::fmt::Debug;

use super::catchup::Catchup;
use super::config::{DesyncPolicy, RoomConfig};
use super::error::RestoreError;
use super::lifecycle::{Epochs, Lifecycle};
use super::pacer::Pacer;
use super::referee::Referee;
use super::roster::Roster;
use super::sequencer::Sequencer;

use crate::format::checkpoint::{Checkpoint, Extras, SavedSnapshot, SeatNote};
use crate::format::control::Pace;
use crate::format::file::{FileError, ReadError};
use crate::format::frame::{Entries, Entry};
use crate::format::services::SavedServices;
use crate::ids::{Seat, SeatState, Tick};
use crate::runner::Runner;
use crate::simulation::{SeatChange, Simulation};

/// What a checkpoint is made from.
pub(super) struct Parts<'a> {
    pub(super) config: &'a RoomConfig,
    pub(super) epochs: &'a Epochs,
    pub(super) lifecycle: &'a Lifecycle,
    pub(super) roster: &'a Roster,
    pub(super) sequencer: &'a Sequencer,
    pub(super) referee: &'a Referee,
    pub(super) catchup: &'a Catchup,
    pub(super) pacer: &'a Pacer,
}

impl Parts<'_> {
    /// `world` is the tick, checksum and state of the room's own, as of now.
    pub(super) fn write(
        &self,
        world: Option<(Tick, u64, Vec<u8>)>,
        services: Option<SavedServices>,
    ) -> Vec<u8> {
        let (config, history) = (self.config, self.sequencer.history());
        // Beside the room's own world, older snapshots are of use only to delayed spectators.
        let kept = self.catchup.snapshots().filter(|kept| {
            world.as_ref().is_none_or(|world| config.spectator_delay > 0 && kept.tick < world.0)
        });
        let snapshots = kept.filter(|snapshot| history.continues(snapshot.tick));
        // Under that policy, the next room removes whoever is saved as diverged.
        let removes = config.desync_policy == DesyncPolicy::Remove;
        let save_seat = |seat| {
            let diverged = if removes {
                self.catchup.is_condemned(seat)
            } else {
                self.referee.has_diverged(seat)
            };
            self.roster.save(seat, self.sequencer.next_command(seat), diverged)
        };
        let is_condemned = |&seat: &Seat| !removes && self.catchup.is_condemned(seat);
        let condemned =
            self.roster.seats().filter(is_condemned).map(|seat| (seat, SeatNote::Condemned));
        let replaced = self.roster.seats().filter_map(|seat| Some((seat, self.roster.note(seat)?)));
        let rejections = |seat| self.sequencer.rejections(seat).map(move |it| (seat, it.0, it.1));
        let checkpoint = Checkpoint {
            services,
            extras: Extras {
                first_tick: config.first_tick,
                is_foreign: config.is_foreign,
                profiles: config.setup.profiles.clone(),
                is_loading: self.lifecycle.is_loading(),
                late_join: config.late_join_now,
                rejections: self.roster.seats().flat_map(rejections).collect(),
            },
            notes: replaced.chain(condemned).collect(),
            timeline: self.epochs.timeline(),
            forks: self.epochs.forks().to_vec(),
            build_id: config.build_id.clone(),
            setup: config.setup.clone().into(),
            command_depth: config.limits.command_depth,
            started: self.lifecycle.has_started(),
            tick: self.sequencer.tick(),
            pace: Pace { speed: self.pacer.host_speed(), ..self.sequencer.pace() },
            seats: self.roster.seats().map(save_seat).collect(),
            delays: self.roster.seats().map(|seat| self.sequencer.delay(seat)).collect(),
            barred: self
                .roster
                .barred()
                .map(|(ticket, why)| (*ticket, why.clone().into()))
                .collect(),
            spectator_tickets: self.roster.invited_spectators(),
            open_to_play: config.open_to_play,
            open_to_watch: config.open_to_watch,
            commands: self.sequencer.waiting(),
            frames: (history.oldest()..=self.sequencer.tick())
                .filter_map(|tick| history.get(tick))
                .collect(),
            snapshots: snapshots
                .map(|it| SavedSnapshot { tick: it.tick, checksum: it.checksum, state: &it.state })
                .collect(),
        };
        checkpoint.write(world, config.compress_files)
    }
}

/// Reads a checkpoint of the config's match, and gives the config what the checkpoint decides.
pub(super) fn open<'a>(
    bytes: &'a [u8],
    buffer: &'a mut Vec<u8>,
    config: &mut RoomConfig,
) -> Result<Checkpoint<'a>, RestoreError> {
    let saved = Checkpoint::read(bytes, buffer).map_err(|error| match error {
        ReadError::NewerVersion(version) => RestoreError::NewerVersion(version),
        ReadError::File(FileError::Short) if !bytes.is_empty() => RestoreError::Cut,
        ReadError::File(FileError::Short | FileError::WrongMagic) => RestoreError::NotACheckpoint,
        ReadError::File(FileError::Corrupt) => RestoreError::Corrupt,
    })?;
    same("match_id", &saved.timeline.match_id, &config.match_id)?;
    same("build_id", &saved.build_id, &config.build_id)?;
    same("seats", &saved.setup.seats, &config.setup.seats)?;
    same("tick_rate", &saved.setup.tick_rate, &config.setup.tick_rate)?;
    same("max_command_depth", &saved.command_depth, &config.limits.command_depth)?;
    let extras = &saved.extras;
    config.setup = saved.setup.clone().with_profiles(extras.profiles.clone());
    (config.saved_game, config.first_tick, config.is_foreign) =
        (None, extras.first_tick, extras.is_foreign);
    config.late_join_now = extras.late_join;
    if extras.is_foreign || !extras.profiles.is_empty() {
        config.min_protocol = config.min_protocol.max(2);
    }
    (config.open_to_play, config.open_to_watch) = (saved.open_to_play, saved.open_to_watch);
    config.spectator_tickets = saved.spectator_tickets.clone();
    Ok(saved)
}

/// Loads the newest snapshot. A relay room's is older than the checkpoint, so frames follow.
pub(super) fn world<S: Simulation>(
    world: S,
    saved: &Checkpoint<'_>,
    config: &RoomConfig,
) -> Result<Runner<S>, RestoreError> {
    let mut world = Runner::new(world);
    if config.defers_worlds() && !saved.started {
        return Ok(world);
    }
    world.start(&config.setup, saved.command_depth).map_err(RestoreError::World)?;
    if let Some(&SavedSnapshot { tick, checksum, state }) = saved.snapshots.last() {
        let is_foreign = config.is_foreign && tick == config.first_tick;
        world
            .load_as(tick, state, (!is_foreign).then_some(checksum))
            .map_err(RestoreError::World)?;
    }
    let behind = usize::try_from(saved.tick - world.tick()).ok();
    let first = behind.and_then(|behind| saved.frames.len().checked_sub(behind));
    for frame in &saved.frames[first.ok_or(RestoreError::NoWorld)?..] {
        world.run(frame, |_| {}).map_err(|_| RestoreError::Corrupt)?;
    }
    Ok(world)
}

fn same<T: PartialEq + Debug>(
    field: &'static str,
    saved: &T,
    config: &T,
) -> Result<(), RestoreError> {
    if saved == config {
        return Ok(());
    }
    Err(RestoreError::Mismatch {
        field,
        checkpoint: format!("{saved:?}"),
        config: format!("{config:?}"),
    })
}

/// Takes `seats` back from the checkpoint's tick to an earlier one. Frames don't say what a change replaced, so
/// only who was in play is exact.
pub(super) fn seats_at(
    tick: Tick,
    saved: &Checkpoint<'_>,
    mut seats: Vec<SeatState>,
) -> Vec<SeatState> {
    let mut undone = BTreeSet::new();
    let later = saved.frames.len().saturating_sub(saved.tick.saturating_sub(tick) as usize);
    for frame in &saved.frames[later..] {
        let mut entries = Entries::new(frame, saved.setup.seats);
        while let Ok(entry) = entries.read() {
            if let Entry::Seat(seat, change) = entry
                && undone.insert(seat)
            {
                seats[seat.index()] = match change {
                    SeatChange::Joined => SeatState::Vacant,
                    SeatChange::Disconnected | SeatChange::Left => SeatState::Connected,
                    SeatChange::Reconnecting => SeatState::Disconnected,
                    SeatChange::Reconnected => SeatState::Reconnecting,
                };
            }
        }
    }
    seats
}
