//! Opens a checkpoint for a room: checks it against the config, and rebuilds its world.

use alloc::format;
use core::fmt::Debug;

use super::config::RoomConfig;
use super::error::RestoreError;
use crate::format::checkpoint::{Checkpoint, ReadError, SavedSnapshot};
use crate::format::file::FileError;
use crate::runner::Runner;
use crate::simulation::Simulation;

/// Reads a checkpoint of the config's match, and gives the config what the checkpoint decides.
pub(super) fn open<'a>(
    bytes: &'a [u8],
    config: &mut RoomConfig,
) -> Result<Checkpoint<'a>, RestoreError> {
    let saved = Checkpoint::read(bytes).map_err(|error| match error {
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
    config.setup = saved.setup.clone().into();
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
    world.start(&config.setup, saved.command_depth).map_err(RestoreError::World)?;
    if let Some(&SavedSnapshot { tick, checksum, state }) = saved.snapshots.last() {
        world.load(tick, state, checksum).map_err(RestoreError::World)?;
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
