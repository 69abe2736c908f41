//! Writes a room down, and carries on from that in another.

use alloc::format;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt::Debug;

use super::delays::Delays;
use super::lineage::Lineage;
use super::seats::{Seats, Tenure};
use super::snapshots::Snapshot;
use super::{Phase, RestoreError, Room, RoomConfig, RoomError, SeatState};
use crate::format::checkpoint::{Checkpoint, ReadError, SavedSnapshot};
use crate::format::file::FileError;
use crate::ids::{Issuer, Seat, Ticket};
use crate::parts::InputBuf;
use crate::reason::Reason;
use crate::runner::Runner;
use crate::simulation::Simulation;

impl<S: Simulation> Room<S> {
    /// Writes all that another room needs to carry on from this tick, in case this one crashes.
    /// The match goes on.
    ///
    /// **The bytes hold every ticket.** Keep them as secret as those.
    ///
    /// # Errors
    /// When the match is ending, or the world can't be saved.
    pub fn checkpoint(&mut self) -> Result<Vec<u8>, RoomError> {
        if self.phase > Phase::Running {
            return Err(RoomError::Ended);
        }
        let world = self.save_world(0).map_err(RoomError::World)?;
        let kept = self.snapshots.iter().filter(|kept| match &world {
            Some(world) => self.config.spectator_delay > 0 && kept.tick < world.tick,
            None => true,
        });
        let snapshots = kept.chain(&world).filter(|s| self.history.continues(s.tick));
        let seats = self.seats.iter().map(|(seat, _)| seat);
        let waiting = |issuer: Issuer| {
            self.inputs.waiting(issuer).map(move |(at, bytes)| (issuer.into(), at, bytes))
        };
        let ticks = self.history.oldest()..=self.tick();
        let checkpoint = Checkpoint {
            timeline: self.lineage.timeline,
            forks: self.lineage.forks.clone(),
            build_id: self.config.build_id.clone(),
            setup: self.config.setup.clone().into(),
            command_depth: self.config.limits.command_depth,
            started: self.phase == Phase::Running,
            tick: self.tick(),
            pace: self.schedule.pace(),
            seats: self.seats.iter().map(|(_, player)| player.tenure.save()).collect(),
            delays: seats.clone().map(|seat| self.delays.current(seat)).collect(),
            barred: self
                .seats
                .barred
                .iter()
                .cloned()
                .map(|(ticket, why)| (ticket, why.into()))
                .collect(),
            spectator_tickets: self.config.spectator_tickets.clone(),
            open_to_play: self.config.open_to_play,
            open_to_watch: self.config.open_to_watch,
            commands: seats.map(Issuer::Player).chain([Issuer::Host]).flat_map(waiting).collect(),
            frames: ticks.filter_map(|tick| self.history.get(tick)).collect(),
            snapshots: snapshots
                .map(|s| SavedSnapshot { tick: s.tick, checksum: s.checksum, state: &s.state })
                .collect(),
        };
        Ok(checkpoint.write())
    }

    /// Writes a [`checkpoint`](Self::checkpoint) and stops, so that no command is lost or doubled.
    /// Clients are told to connect again. Poll until [`Output::Finished`](crate::Output::Finished).
    ///
    /// # Errors
    /// As [`Self::checkpoint`]; the match then goes on here.
    pub fn hand_over(&mut self) -> Result<Vec<u8>, RoomError> {
        let checkpoint = self.checkpoint()?;
        self.stop(Reason::HandedOver);
        Ok(checkpoint)
    }

    /// Carries on from a checkpoint, with a fresh `world` and any clock. Every player's seat starts
    /// out held.
    ///
    /// `config` must have the match's id, build id, seats, tick rate and command depth. The seed,
    /// the setup data, the tickets and whether the room is open come from the checkpoint.
    /// `epoch` must be a number that no
    /// room of this match has had, even one restored from the same checkpoint; the first has 0.
    ///
    /// # Errors
    /// When the bytes are not a whole checkpoint of this match, the epoch is known not to be
    /// fresh, or the world won't load.
    pub fn restore(
        config: RoomConfig,
        world: S,
        checkpoint: &[u8],
        epoch: u64,
    ) -> Result<Self, RestoreError> {
        Self::restore_with(config, Some(world), checkpoint, epoch)
    }

    pub(crate) fn restore_with(
        mut config: RoomConfig,
        world: Option<S>,
        checkpoint: &[u8],
        epoch: u64,
    ) -> Result<Self, RestoreError> {
        let saved = Checkpoint::read(checkpoint).map_err(|error| match error {
            ReadError::NewerVersion(version) => RestoreError::NewerVersion(version),
            ReadError::File(FileError::Short) if !checkpoint.is_empty() => RestoreError::Cut,
            ReadError::File(FileError::Corrupt) => RestoreError::Corrupt,
            ReadError::File(_) => RestoreError::NotACheckpoint,
        })?;
        saved.check_against(&config)?;
        let world = world.map(|world| saved.restore_world(world)).transpose()?;
        let inputs = saved.restore_inputs(&config)?;
        config.setup = saved.setup.into();
        (config.open_to_play, config.open_to_watch) = (saved.open_to_play, saved.open_to_watch);
        config.spectator_tickets = saved.spectator_tickets;

        let mut room = Self::assemble(config, world);
        room.lineage = Lineage { timeline: saved.timeline, forks: saved.forks }
            .fork(epoch, saved.tick)
            .ok_or(RestoreError::EpochReused(epoch))?;
        room.inputs = inputs;
        room.delays = Delays::new(&room.config, &saved.delays);
        room.set_pace(saved.pace);
        room.restore_seats(
            saved.seats.into_iter().map(Tenure::restore).collect(),
            saved.barred.into_iter().map(|(ticket, why)| (ticket, why.into())).collect(),
        );
        room.history = room.config.history_after(saved.tick - saved.frames.len() as u64);
        room.history.pin_after(Some(0));
        saved.frames.iter().for_each(|frame| room.history.push(frame));
        // A checkpoint holds a world of any size, but a client takes no snapshot over the limit.
        let limit = room.config.limits.snapshot_bytes as usize;
        for SavedSnapshot { tick, checksum, state } in
            saved.snapshots.into_iter().filter(|s| s.state.len() <= limit)
        {
            let (id, state) =
                (room.snapshots.begin(room.clock.awake_time()), Arc::new(state.to_vec()));
            room.keep_snapshot(Snapshot { id, tick, checksum, state });
        }
        if saved.started {
            room.run();
        }
        Ok(room)
    }

    fn restore_seats(&mut self, tenures: Vec<Tenure>, barred: Vec<(Ticket, Reason)>) {
        self.seats = Seats::from_tenures(tenures.into_iter());
        self.seats.barred = barred.into();
        for seat in (0..self.config.setup.seats).map(Seat) {
            if self.seats[seat].state().is_taken() {
                self.seats.set_state(seat, SeatState::Disconnected);
                self.holds.hold(seat);
            }
        }
    }
}

impl Checkpoint<'_> {
    fn check_against(&self, config: &RoomConfig) -> Result<(), RestoreError> {
        same("match_id", &self.timeline.match_id, &config.match_id)?;
        same("build_id", &self.build_id, &config.build_id)?;
        same("seats", &self.setup.seats, &config.setup.seats)?;
        same("tick_rate", &self.setup.tick_rate, &config.setup.tick_rate)?;
        same("max_command_depth", &self.command_depth, &config.limits.command_depth)
    }

    /// Loads the newest snapshot. A relay room's is older than the checkpoint, so frames follow.
    fn restore_world<S: Simulation>(&self, world: S) -> Result<Runner<S>, RestoreError> {
        let mut world = Runner::new(world);
        world.start(&self.setup.clone().into(), self.command_depth).map_err(RestoreError::World)?;
        if let Some(&SavedSnapshot { tick, checksum, state }) = self.snapshots.last() {
            world.load(tick, state, checksum).map_err(RestoreError::World)?;
        }
        let behind = usize::try_from(self.tick - world.tick()).ok();
        let first = behind.and_then(|behind| self.frames.len().checked_sub(behind));
        for frame in &self.frames[first.ok_or(RestoreError::NoWorld)?..] {
            world.run(frame, |_| {}).map_err(|_| RestoreError::Corrupt)?;
        }
        Ok(world)
    }

    fn restore_inputs(&self, config: &RoomConfig) -> Result<InputBuf, RestoreError> {
        let mut inputs = InputBuf::starting_after(self.tick, self.setup.seats, config.inputs);
        for (issuer, target, bytes) in &self.commands {
            inputs.push(issuer.clone().into(), *target, bytes).map_err(RestoreError::Command)?;
        }
        Ok(inputs)
    }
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
