//! Turns commands into frames, at the match's pace, and keeps and records them. It knows no
//! connections.

mod delays;
mod recorder;
mod schedule;

use alloc::boxed::Box;
use alloc::vec::Vec;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::config::RoomConfig;
use super::error::RestoreError;
use super::event::{Event, Outbox};
use super::roster::Roster;
use super::stats::{PlayerStats, RoomStats};
use crate::format::checkpoint::Checkpoint;
use crate::format::control::{Limits, Pace, Standing};
use crate::format::frame::Entry;
use crate::format::v1;
use crate::ids::{Issuer, Seat, Tick};
use crate::parts::{Arrival, FrameHistory, InputBuf};
use crate::reason::CommandError;
use crate::runner::Runner;
use crate::simulation::Simulation;
use crate::time::{Awake, Clock, Nanos, Real, duration};
use delays::Delays;
use recorder::Recorder;
use schedule::Schedule;

/// What is counted of one seat's commands.
#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    /// The number of the next that the room expects.
    next: u64,
    sealed: u64,
    late: u64,
}

#[derive(Debug)]
pub(super) struct Sequencer {
    inputs: InputBuf,
    seats: Vec<Counts>,
    delays: Delays,
    schedule: Schedule,
    history: FrameHistory,
    recorder: Option<Box<Recorder>>,
    /// The frame that is being sealed, or the host's command that is being encoded.
    frame: Vec<u8>,
    /// How many of the newest frames spectators may not see yet.
    spectator_delay: u64,
    /// The latest tick whose true checksum is known.
    checksum: Option<(Tick, u64)>,
    commands: u64,
    late_commands: u64,
    delay_changes: u64,
}

impl Sequencer {
    pub(super) fn new(config: &RoomConfig) -> Self {
        Self {
            inputs: InputBuf::new(config.setup.seats, config.inputs),
            seats: alloc::vec![Counts::default(); config.setup.seats.into()],
            delays: Delays::new(config, &[]),
            schedule: Schedule::new(config),
            history: config.history_after(0),
            recorder: None,
            frame: Vec::new(),
            spectator_delay: config.spectator_delay,
            checksum: None,
            commands: 0,
            late_commands: 0,
            delay_changes: 0,
        }
    }

    pub(super) fn restore(
        config: &RoomConfig,
        saved: &Checkpoint<'_>,
    ) -> Result<Self, RestoreError> {
        let mut inputs = InputBuf::starting_after(saved.tick, config.setup.seats, config.inputs);
        for (issuer, target, bytes) in &saved.commands {
            inputs.push(issuer.clone().into(), *target, bytes).map_err(RestoreError::Command)?;
        }
        let mut history = config.history_after(saved.tick - saved.frames.len() as u64);
        history.pin_after(Some(0));
        saved.frames.iter().for_each(|frame| history.push(frame));
        let counts = |next| Counts { next, ..Counts::default() };
        let seats = saved.seats.iter().map(|seat| counts(seat.next_command)).collect();
        let delays = Delays::new(config, &saved.delays);
        let mut sequencer = Self { inputs, seats, delays, history, ..Self::new(config) };
        sequencer.set_pace(saved.pace);
        Ok(sequencer)
    }

    /// The last tick that was sealed.
    #[inline]
    pub(super) fn tick(&self) -> Tick {
        self.inputs.sealed()
    }

    /// The newest tick that a seat's player may see or, with no seat, a spectator.
    #[inline]
    pub(super) fn horizon(&self, seat: Option<Seat>) -> Tick {
        match seat {
            Some(_) => self.tick(),
            None => self.tick().saturating_sub(self.spectator_delay),
        }
    }

    pub(super) fn lift_spectator_delay(&mut self) {
        self.spectator_delay = 0;
    }

    #[inline]
    pub(super) fn history(&self) -> &FrameHistory {
        &self.history
    }

    pub(super) fn keep_frames_after(&mut self, tick: Option<Tick>) {
        self.history.pin_after(tick);
    }

    /// Where a seat's player, or a spectator, stands now.
    pub(super) fn standing(&self, seat: Option<Seat>) -> Standing {
        let tick = self.horizon(seat);
        seat.map_or(Standing { tick, ..Standing::default() }, |seat| Standing {
            tick,
            delay: self.delays.current(seat),
            next_command: self.next_command(seat),
            waiting: self.inputs.waiting_count(seat.into()) as u64,
        })
    }

    #[inline]
    pub(super) fn next_command(&self, seat: Seat) -> u64 {
        self.seats[seat.index()].next
    }

    /// Takes a seat's next command. One that is refused uses up its number, so that it leaves no
    /// gap, unless the queue is full.
    #[inline]
    pub(super) fn push(
        &mut self,
        seat: Seat,
        target: Tick,
        bytes: &[u8],
    ) -> Result<(), CommandError> {
        let arrival = self.inputs.push(seat.into(), target, bytes);
        let (counts, late) = (&mut self.seats[seat.index()], arrival == Ok(Arrival::Late));
        counts.next += u64::from(arrival != Err(CommandError::QueueFull));
        counts.late += u64::from(late);
        self.late_commands += u64::from(late);
        arrival.map(drop)
    }

    pub(super) fn push_for_host<C: Serialize + DeserializeOwned>(
        &mut self,
        command: &C,
        limits: &Limits,
    ) -> Result<(), CommandError> {
        limits.encode_command(command, &mut self.frame)?;
        self.inputs.push(Issuer::Host, self.tick() + 1, &self.frame).map(drop)
    }

    pub(super) fn discard_commands(&mut self, seat: Seat) {
        self.inputs.discard(seat.into());
    }

    pub(super) fn has_commands(&self) -> bool {
        !self.inputs.is_empty()
    }

    /// The commands that wait, as a checkpoint keeps them.
    pub(super) fn waiting(&self) -> Vec<(v1::Issuer, Tick, &[u8])> {
        let players = (0..self.seats.len() as u16).map(|seat| Issuer::Player(Seat(seat)));
        let waiting = |issuer: Issuer| {
            self.inputs.waiting(issuer).map(move |(at, bytes)| (issuer.into(), at, bytes))
        };
        players.chain([Issuer::Host]).flat_map(waiting).collect()
    }

    /// Forgets what was counted for the seat's last player.
    pub(super) fn reset_seat(&mut self, seat: Seat) {
        self.seats[seat.index()] = Counts::default();
    }

    /// How many microseconds ago `tick` was sealed.
    #[inline]
    pub(super) fn age(&self, tick: Tick, now: Awake) -> u64 {
        self.schedule.age(tick, self.tick(), now)
    }

    /// Lets a round trip count towards the input delay.
    #[inline]
    pub(super) fn note_rtt(&mut self, seat: Seat, micros: u64) {
        self.delays.sample(seat, micros);
    }

    pub(super) fn forget_rtt(&mut self, seat: Seat) {
        self.delays.forget(seat);
    }

    pub(super) fn pace(&self) -> Pace {
        self.schedule.pace()
    }

    /// Returns whether this is a change.
    pub(super) fn set_pace(&mut self, pace: Pace) -> bool {
        let old = self.pace();
        if pace.speed != old.speed {
            self.delays.set_speed(pace.speed);
        }
        if pace != old {
            self.schedule.set_pace(pace);
        }
        pace != old
    }

    #[inline]
    pub(super) fn interval(&self) -> Nanos {
        self.schedule.interval()
    }

    #[inline]
    pub(super) fn ticks_per_second(&self) -> u32 {
        self.schedule.ticks_per_second()
    }

    /// When the next tick is due; `None` in a pause.
    #[inline]
    pub(super) fn next_due(&mut self, now: Real) -> Option<Real> {
        self.schedule.next_due(self.tick(), now)
    }

    /// Seals the next frame, and stages it in `world`. A command that the world can't decode is left
    /// out, and returned.
    #[inline]
    pub(super) fn seal<S: Simulation>(
        &mut self,
        clock: &Clock,
        roster: &mut Roster,
        mut world: Option<&mut Runner<S>>,
        outbox: &mut Outbox,
    ) -> Vec<(Seat, CommandError)> {
        let tick = self.tick() + 1;
        if let Some(skipped) = self.schedule.note_sealed(tick, clock) {
            outbox.event(Event::Stalled { skipped: duration(skipped) });
        }
        self.frame.clear();

        let has_commands = |seat| self.inputs.waiting_count(Issuer::Player(seat)) > 0;
        roster.seal_changes(has_commands, |seat, change| {
            Entry::Seat(seat, change).write(&mut self.frame);
            if let Some(world) = &mut world {
                world.stage_seat_change(seat, change);
            }
        });

        self.delays.advance(tick, |entry| {
            Entry::Delay(entry).write(&mut self.frame);
            match entry.notice {
                0 => self.delay_changes += 1,
                notice => outbox.event(Event::DelayAnnounced {
                    seat: entry.seat,
                    delay: entry.delay,
                    at: tick + u64::from(notice),
                }),
            }
        });

        let mut refused = Vec::new();
        self.inputs.seal(|issuer, bytes| {
            if let Some(world) = &mut world
                && let Err(error) = world.stage_command(issuer, bytes)
            {
                return refused.extend(issuer.seat().map(|seat| (seat, error)));
            }
            Entry::Command(issuer, bytes).write(&mut self.frame);
            self.commands += 1;
            if let Issuer::Player(seat) = issuer {
                self.seats[seat.index()].sealed += 1;
            }
        });

        self.history.push(&self.frame);
        if let Some(recorder) = &mut self.recorder {
            recorder.writer().frame(&self.frame);
        }
        refused
    }

    /// Takes a true checksum. A majority can form after that of a later tick, and a replay holds
    /// checksums only in order, so such a one is dropped.
    #[inline]
    pub(super) fn note_checksum(&mut self, tick: Tick, checksum: u64) {
        if self.checksum.is_none_or(|(latest, _)| tick > latest) {
            self.checksum = Some((tick, checksum));
            if let Some(recorder) = &mut self.recorder {
                recorder.writer().checksum(tick, checksum);
            }
        }
    }

    pub(super) fn start_recording(&mut self, config: &RoomConfig) {
        self.recorder = config.record.then(|| Box::new(Recorder::new(config, self.tick())));
    }

    #[inline]
    pub(super) fn recorder(&mut self) -> Option<&mut Recorder> {
        self.recorder.as_deref_mut()
    }

    #[inline]
    pub(super) fn has_record(&self) -> bool {
        self.recorder.as_ref().is_some_and(|recorder| recorder.has_output())
    }

    pub(super) fn fill_stats(&self, stats: &mut RoomStats) {
        stats.checksum = self.checksum;
        stats.commands = self.commands;
        stats.late_commands = self.late_commands;
        stats.delay_changes = self.delay_changes;
    }

    pub(super) fn fill_player_stats(&self, seat: Seat, stats: &mut PlayerStats) {
        stats.delay = self.delays.current(seat);
        stats.commands = self.seats[seat.index()].sealed;
        stats.late_commands = self.seats[seat.index()].late;
        stats.waiting_commands = self.inputs.waiting_count(seat.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::testing::{Sum, config, seal};

    const SEAT: Seat = Seat(0);

    #[test]
    fn a_refused_command_uses_up_its_number() {
        let mut sequencer = Sequencer::new(&config(1));
        assert_eq!(sequencer.push(SEAT, 1, &[1]), Ok(()));
        assert_eq!(sequencer.push(SEAT, 9999, &[2]), Err(CommandError::TooFarAhead));
        assert_eq!(sequencer.next_command(SEAT), 2);
    }

    #[test]
    fn a_command_that_does_not_decode_is_in_no_frame() {
        let config = config(1);
        let (mut sequencer, mut world) = (Sequencer::new(&config), Runner::new(Sum::default()));
        world.start(&config.setup, 8).unwrap();
        sequencer.push(SEAT, 1, &[1, 1]).unwrap();
        sequencer.push(SEAT, 1, &[7]).unwrap();
        let (mut roster, mut outbox) = (Roster::new(&config), Outbox::default());
        let refused = sequencer.seal(&Clock::default(), &mut roster, Some(&mut world), &mut outbox);
        assert_eq!(refused.len(), 1);
        assert_eq!(sequencer.history().get(1), Some(&[4, 1, 7][..]));
    }

    #[test]
    fn spectators_see_only_what_is_old_enough() {
        let config = RoomConfig { spectator_delay: 3, ..config(1) };
        let mut sequencer = Sequencer::new(&config);
        seal(&mut sequencer, 5);
        assert_eq!((sequencer.horizon(Some(SEAT)), sequencer.horizon(None)), (5, 2));
    }
}
