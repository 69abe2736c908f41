//! Writes a room down, and carries on from that in another.
//!
//! These structs are the format. A change to them, or to a type in them, is a new version.

use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt::Debug;

use serde::{Deserialize, Serialize};

use super::delays::Delays;
use super::lineage::Lineage;
use super::seats::{Seats, Tenure};
use super::snapshots::Snapshot;
use super::{Phase, RestoreError, Room, RoomConfig, RoomError, SeatState};
use crate::format::bytes::MAX_TICK;
use crate::format::control::Pace;
use crate::format::file::{self, FileError, Magic};
use crate::ids::{Issuer, Seat, Tick, Ticket};
use crate::parts::InputBuf;
use crate::reason::Reason;
use crate::runner::Runner;
use crate::simulation::{Setup, Simulation};

const MAGIC: Magic = *b"LSCHKPNT";
const VERSION: u16 = 1;
const BODY: u8 = 1;

#[derive(Serialize, Deserialize)]
struct Checkpoint<'a> {
    lineage: Lineage,
    build_id: String,
    setup: Setup,
    command_depth: u32,
    started: bool,
    tick: Tick,
    pace: Pace,
    seats: Vec<Tenure>,
    /// By seat.
    delays: Vec<u32>,
    barred: Vec<(Ticket, Reason)>,
    spectator_tickets: Vec<Ticket>,
    /// Whether unknown tickets may play, and may watch.
    open: (bool, bool),
    #[serde(borrow)]
    commands: Vec<(Issuer, Tick, &'a [u8])>,
    /// The last of them is that of `tick`.
    frames: Vec<&'a [u8]>,
    /// Tick, checksum and state, oldest first.
    snapshots: Vec<(Tick, u64, &'a [u8])>,
}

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
        let waiting =
            |issuer| self.inputs.waiting(issuer).map(move |(at, bytes)| (issuer, at, bytes));
        let ticks = self.history.oldest()..=self.tick();
        let checkpoint = Checkpoint {
            lineage: self.lineage.clone(),
            build_id: self.config.build_id.clone(),
            setup: self.config.setup.clone(),
            command_depth: self.config.limits.command_depth,
            started: self.phase == Phase::Running,
            tick: self.tick(),
            pace: self.schedule.pace(),
            seats: self.seats.iter().map(|(_, player)| player.tenure.clone()).collect(),
            delays: seats.clone().map(|seat| self.delays.current(seat)).collect(),
            barred: self.seats.barred.iter().cloned().collect(),
            spectator_tickets: self.config.spectator_tickets.clone(),
            open: (self.config.open_to_play, self.config.open_to_watch),
            commands: seats.map(Issuer::Player).chain([Issuer::Host]).flat_map(waiting).collect(),
            frames: ticks.filter_map(|tick| self.history.get(tick)).collect(),
            snapshots: snapshots.map(|s| (s.tick, s.checksum, &s.state[..])).collect(),
        };
        let (mut body, mut out) = (Vec::new(), Vec::new());
        crate::format::put(&mut body, &checkpoint);
        file::write_preamble(&mut out, &MAGIC, VERSION);
        file::write_record(&mut out, BODY, &[&body]);
        Ok(out)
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
        let saved = Checkpoint::read(checkpoint)?;
        saved.check_against(&config)?;
        let world = world.map(|world| saved.restore_world(world)).transpose()?;
        let inputs = saved.restore_inputs(&config)?;
        config.setup = saved.setup;
        (config.open_to_play, config.open_to_watch) = saved.open;
        config.spectator_tickets = saved.spectator_tickets;

        let mut room = Self::assemble(config, world);
        room.lineage =
            saved.lineage.fork(epoch, saved.tick).ok_or(RestoreError::EpochReused(epoch))?;
        room.inputs = inputs;
        room.delays = Delays::new(&room.config, &saved.delays);
        room.set_pace(saved.pace);
        room.restore_seats(saved.seats, saved.barred);
        room.history = room.config.history_after(saved.tick - saved.frames.len() as u64);
        room.history.pin_after(Some(0));
        saved.frames.iter().for_each(|frame| room.history.push(frame));
        // A checkpoint holds a world of any size, but a client takes no snapshot over the limit.
        let limit = room.config.limits.snapshot_bytes as usize;
        for (tick, checksum, state) in saved.snapshots.into_iter().filter(|s| s.2.len() <= limit) {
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

impl<'a> Checkpoint<'a> {
    fn read(bytes: &'a [u8]) -> Result<Self, RestoreError> {
        let explain = |error| match error {
            FileError::Short if !bytes.is_empty() => RestoreError::Cut,
            FileError::Short | FileError::WrongMagic => RestoreError::NotACheckpoint,
            FileError::Corrupt => RestoreError::Corrupt,
        };
        let version = file::read_preamble(bytes, &MAGIC).map_err(explain)?;
        if version > VERSION {
            return Err(RestoreError::NewerVersion(version));
        }
        let record = file::read_record(&bytes[file::PREAMBLE_LEN..]).map_err(explain)?;
        let whole = record.kind == BODY && file::PREAMBLE_LEN + record.size() == bytes.len();
        let saved = crate::format::get::<Self>(record.payload).ok();
        saved.filter(|saved| whole && saved.is_valid()).ok_or(RestoreError::Corrupt)
    }

    fn is_valid(&self) -> bool {
        let Some(base) = self.tick.checked_sub(self.frames.len() as u64) else {
            return false;
        };
        let is_seated = |issuer: Issuer| {
            let tenure = |seat: Seat| self.seats.get(seat.index());
            issuer.seat().is_none_or(|seat| tenure(seat).is_some())
        };
        self.tick < MAX_TICK / 2
            && (self.started || self.tick == 0)
            && self.pace.is_valid()
            && self.seats.len() == usize::from(self.setup.seats)
            && self.seats.iter().all(Tenure::is_valid)
            && self.commands.iter().all(|command| is_seated(command.0))
            && self.snapshots.is_sorted_by_key(|snapshot| snapshot.0)
            && self.snapshots.iter().all(|snapshot| (base..=self.tick).contains(&snapshot.0))
    }

    fn check_against(&self, config: &RoomConfig) -> Result<(), RestoreError> {
        same("match_id", &self.lineage.timeline.match_id, &config.match_id)?;
        same("build_id", &self.build_id, &config.build_id)?;
        same("seats", &self.setup.seats, &config.setup.seats)?;
        same("tick_rate", &self.setup.tick_rate, &config.setup.tick_rate)?;
        same("max_command_depth", &self.command_depth, &config.limits.command_depth)
    }

    /// Loads the newest snapshot. A relay room's is older than the checkpoint, so frames follow.
    fn restore_world<S: Simulation>(&self, world: S) -> Result<Runner<S>, RestoreError> {
        let mut world = Runner::new(world);
        world.start(&self.setup, self.command_depth).map_err(RestoreError::World)?;
        if let Some(&(tick, checksum, state)) = self.snapshots.last() {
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
        for &(issuer, target, bytes) in &self.commands {
            inputs.push(issuer, target, bytes).map_err(RestoreError::Command)?;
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
