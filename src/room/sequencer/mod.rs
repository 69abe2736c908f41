//! Turns commands into frames, at the match's pace, and keeps and records them. It knows no
//! connections.

mod delays;
mod numbers;
mod recorder;
mod schedule;

use alloc::boxed::Box;
use alloc::sync::Arc;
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
use crate::format::protocol::{Dialect, Feature};
use crate::format::v1;
use crate::ids::{Issuer, Seat, Tick};
use crate::parts::{Arrival, DelayPolicy, FrameHistory, InputBuf};
use crate::prefetch::prefetch_buffer;
use crate::reason::{CommandError, Fault};
use crate::runner::Runner;
use crate::simulation::Simulation;
use crate::time::{Awake, Clock, Nanos, Real, duration};
use delays::Delays;
use numbers::Numbers;
use recorder::Recorder;
use schedule::Schedule;

/// A command that will be in no frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Refusal {
    pub(super) seat: Seat,
    pub(super) number: u64,
    pub(super) error: CommandError,
}

#[derive(Debug)]
pub(super) struct Sequencer {
    inputs: InputBuf,
    numbers: Numbers,
    delays: Delays,
    schedule: Schedule,
    history: FrameHistory,
    recorder: Option<Box<Recorder>>,
    /// The frame that is being sealed, or the host's command that is being encoded.
    frame: Vec<u8>,
    /// How many of the newest frames spectators may not see yet.
    spectator_delay: u64,
    /// Spectators may always see this one.
    first_tick: Tick,
    /// How many of them have been shown to spectators since the last was sealed.
    revealed: u64,
    /// Commands stay in their queues, because no player can take more frames.
    holds_commands: bool,
    /// False if commands are not meant to come in time.
    counts_late: bool,
    /// Up to this tick, commands may have been aimed by the input delay of a higher speed.
    hasten_until: Tick,
    next_keyframe: Tick,
    /// The latest tick whose true checksum is known.
    checksum: Option<(Tick, u64)>,
    commands: u64,
    late_commands: u64,
    delay_changes: u64,
}

impl Sequencer {
    pub(super) fn new(config: &RoomConfig) -> Self {
        Self {
            inputs: InputBuf::starting_after(config.first_tick, config.setup.seats, config.inputs),
            numbers: Numbers::new((0..config.setup.seats).map(|_| (0, 0))),
            delays: Delays::new(config, &[]),
            schedule: Schedule::new(config),
            history: config.history_after(config.first_tick),
            recorder: None,
            frame: Vec::new(),
            spectator_delay: config.spectator_delay,
            first_tick: config.first_tick,
            revealed: 0,
            holds_commands: false,
            counts_late: config.delay_policy != DelayPolicy::Soonest,
            hasten_until: 0,
            next_keyframe: Tick::MAX,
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
        let waiting = (0..).map(|seat| inputs.waiting_count(Seat(seat).into()));
        let mut numbers =
            Numbers::new(saved.seats.iter().map(|seat| seat.next_command).zip(waiting));
        saved.extras.rejections.iter().for_each(|it| numbers.note_rejection(it.0, it.1, it.2));
        let delays = Delays::new(config, &saved.delays);
        let mut sequencer = Self { inputs, numbers, delays, history, ..Self::new(config) };
        sequencer.set_pace(saved.pace, core::iter::empty());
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
            None => self.tick().saturating_sub(self.spectator_delay).max(self.first_tick),
        }
    }

    /// Whether there are frames that spectators may not see yet.
    #[inline]
    pub(super) fn withholds_frames(&self) -> bool {
        self.horizon(None) < self.tick()
    }

    pub(super) fn lift_spectator_delay(&mut self) {
        self.spectator_delay = 0;
    }

    /// In place of sealing a tick, once the last is sealed: lets spectators see one more frame.
    pub(super) fn reveal(&mut self, clock: &Clock) {
        self.spectator_delay =
            self.spectator_delay.min(self.tick() - self.first_tick).saturating_sub(1);
        self.revealed += 1;
        self.schedule.advance(self.tick() + self.revealed, clock);
    }

    #[inline]
    pub(super) fn history(&self) -> &FrameHistory {
        &self.history
    }

    pub(super) fn keep_frames_after(&mut self, tick: Option<Tick>) {
        self.history.pin_after(tick);
    }

    pub(super) fn also_keep_frames_after(&mut self, tick: Tick) {
        self.history.extend_pin(tick);
    }

    /// How many bytes of frames there are after `tick`; `None` if some are gone.
    pub(super) fn bytes_after(&self, tick: Tick) -> Option<u64> {
        Some(self.history.position(self.tick())? - self.history.position(tick)?)
    }

    pub(super) fn hold_commands(&mut self, hold: bool) {
        self.holds_commands = hold;
    }

    /// Where a seat's player, or a spectator, stands now.
    pub(super) fn standing(&self, seat: Option<Seat>, dialect: Dialect) -> Standing {
        let tick = self.horizon(seat);
        seat.map_or(Standing { tick, ..Standing::default() }, |seat| Standing {
            tick,
            delay: self.delay(seat),
            next_command: self.next_command(seat),
            waiting: match dialect.has(Feature::NumberedRefusals) {
                true => self.numbers.outstanding(seat),
                false => self.waiting_count(seat) as u64,
            },
        })
    }

    #[inline]
    pub(super) fn next_command(&self, seat: Seat) -> u64 {
        self.numbers.next(seat)
    }

    pub(super) fn delay(&self, seat: Seat) -> u32 {
        self.delays.current(seat)
    }

    pub(super) fn waiting_count(&self, seat: Seat) -> usize {
        self.inputs.waiting_count(seat.into())
    }

    /// The refusals that lie between a seat's waiting commands.
    pub(super) fn gaps(&self, seat: Seat) -> impl Iterator<Item = Refusal> {
        self.numbers.gaps(seat).map(move |(number, error)| Refusal { seat, number, error })
    }

    /// The numbers and codes of the seat's latest commands that the game rejected.
    pub(super) fn rejections(&self, seat: Seat) -> impl Iterator<Item = (u64, u16)> {
        self.numbers.rejections(seat)
    }

    /// Takes a seat's next command, which its client aimed from the frame `ack`.
    #[inline]
    pub(super) fn push(
        &mut self,
        seat: Seat,
        ack: Tick,
        mut target: Tick,
        bytes: &[u8],
    ) -> Result<Option<Refusal>, Fault> {
        if ack < self.hasten_until && !self.delays.is_exempt(seat) {
            target = target.min(ack + u64::from(self.delays.upcoming(seat)));
        }
        match self.inputs.push(seat.into(), target, bytes) {
            Ok(arrival) => {
                let is_late = arrival == Arrival::Late && self.counts_late;
                self.numbers.accept(seat, is_late);
                self.late_commands += u64::from(is_late);
                Ok(None)
            }
            Err(CommandError::QueueFull) => Err(Fault::Flood),
            Err(error) => {
                let number = self.numbers.refuse(seat, error, self.waiting_count(seat));
                Ok(Some(Refusal { seat, number: number.ok_or(Fault::Flood)?, error }))
            }
        }
    }

    pub(super) fn push_for_host<C: Serialize + DeserializeOwned>(
        &mut self,
        command: &C,
        limits: &Limits,
    ) -> Result<(), CommandError> {
        self.frame.clear();
        limits.encode_command(command, &mut self.frame)?;
        self.inputs.push(Issuer::Host, self.tick() + 1, &self.frame).map(drop)
    }

    pub(super) fn discard_commands(&mut self, seat: Seat) {
        self.inputs.discard(seat.into());
        self.numbers.discard(seat);
    }

    pub(super) fn has_commands(&self) -> bool {
        !self.inputs.is_empty()
    }

    /// The commands that wait, as a checkpoint keeps them.
    pub(super) fn waiting(&self) -> Vec<(v1::Issuer, Tick, &[u8])> {
        let players = self.numbers.seats().map(Issuer::Player);
        let waiting = |issuer: Issuer| {
            self.inputs.waiting(issuer).map(move |(at, bytes)| (issuer.into(), at, bytes))
        };
        players.chain([Issuer::Host]).flat_map(waiting).collect()
    }

    /// Forgets what was counted for the seat's last player.
    pub(super) fn reset_seat(&mut self, seat: Seat) {
        self.numbers.reset(seat);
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

    /// A client that aims by its own round trip raises no input delay, and its aim is left alone.
    pub(super) fn set_aims_itself(&mut self, seat: Seat, aims: bool) {
        if aims { self.delays.exempt(seat) } else { self.delays.forget(seat) }
    }

    pub(super) fn pace(&self) -> Pace {
        self.schedule.pace()
    }

    /// Returns whether this is a change. The input delay goes at once to what the players' round trips,
    /// in microseconds, need at a new speed.
    pub(super) fn set_pace(&mut self, pace: Pace, rtts: impl Iterator<Item = (Seat, u64)>) -> bool {
        let (old, tick) = (self.pace(), self.tick());
        if pace.speed != old.speed {
            self.delays.set_speed(pace.speed, rtts, tick + 1);
            for seat in self.numbers.seats() {
                let (before, after) = (self.delays.current(seat), self.delays.upcoming(seat));
                if after < before && !self.delays.is_exempt(seat) {
                    self.inputs.hasten(seat.into(), tick + u64::from(after));
                    self.hasten_until = self.hasten_until.max(tick + u64::from(before));
                }
            }
        }
        if pace != old {
            self.schedule.set_pace(pace);
        }
        pace != old
    }

    /// Gives up the time by which the next tick is overdue, if that is over `limit`.
    pub(super) fn slip(&mut self, now: Real, limit: Nanos) -> bool {
        self.schedule.slip(self.tick() + self.revealed + 1, now, limit).is_some()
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
        self.schedule.next_due(self.tick() + self.revealed, now)
    }

    /// Seals the next frame, and stages it in `world`. A player's command that `check` or the world
    /// won't have is left out, and returned.
    #[inline]
    pub(super) fn seal<S: Simulation>(
        &mut self,
        clock: &Clock,
        roster: &mut Roster,
        mut world: Option<&mut Runner<S>>,
        check: impl Fn(Seat, &[u8]) -> Result<(), CommandError>,
        outbox: &mut Outbox,
    ) -> Vec<Refusal> {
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
        let take = |issuer: Issuer, bytes: &[u8]| {
            let checked = issuer.seat().map_or(Ok(()), |seat| check(seat, bytes));
            let staged = checked
                .and_then(|()| world.as_mut().map_or(Ok(()), |it| it.stage_command(issuer, bytes)));
            if staged.is_ok() {
                Entry::Command(issuer, bytes).write(&mut self.frame);
                self.commands += 1;
            }
            if let Issuer::Player(seat) = issuer {
                let number = self.numbers.pop(seat, staged.is_ok());
                if let Err(error) = staged {
                    refused.push(Refusal { seat, number, error });
                }
            }
        };
        match self.holds_commands {
            true => self.inputs.skip(),
            false => _ = self.inputs.seal(take),
        }

        for &Refusal { seat, number, error } in &refused {
            if let CommandError::Rejected { code } = error {
                self.numbers.note_rejection(seat, number, code);
            }
        }

        self.history.push(&self.frame);
        if let Some(recorder) = &mut self.recorder {
            recorder.frame(&self.frame);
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
                recorder.checksum(tick, checksum);
            }
        }
    }

    /// Starts the replay, if the config asks for one, and makes a keyframe due if any are needed.
    pub(super) fn start(&mut self, config: &RoomConfig, is_relay: bool) {
        let takes_keyframes = match is_relay {
            true => config.relay_keyframes,
            false => config.record || config.spectator_delay > 0,
        };
        let late_keyframes = is_relay && (takes_keyframes || config.is_foreign);
        let recorder = || Recorder::new(config, self.tick(), late_keyframes);
        self.recorder = config.record.then(recorder).map(Box::new);
        self.next_keyframe = if takes_keyframes { self.tick() } else { Tick::MAX };
    }

    /// Whether a keyframe is due. It says so once for each.
    #[inline]
    pub(super) fn take_keyframe_due(&mut self, config: &RoomConfig) -> bool {
        let is_due = self.tick() >= self.next_keyframe;
        if is_due {
            self.next_keyframe = self.tick() + config.ticks(config.keyframe_interval);
        }
        is_due
    }

    pub(super) fn record_keyframe(&mut self, tick: Tick, checksum: u64, state: &Arc<Vec<u8>>) {
        self.recorder.iter_mut().for_each(|recorder| recorder.keyframe(tick, checksum, state));
    }

    #[inline]
    pub(super) fn recorder(&mut self) -> Option<&mut Recorder> {
        self.recorder.as_deref_mut()
    }

    #[inline]
    pub(super) fn has_record(&self) -> bool {
        self.recorder.as_ref().is_some_and(|recorder| recorder.has_output())
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        self.history.prefetch();
        self.numbers.prefetch();
        self.schedule.prefetch(self.tick());
        prefetch_buffer(&self.frame);
    }

    /// The parts that can be found only by waiting for memory, so they come last.
    #[inline]
    pub(super) fn prefetch_deeper(&self) {
        self.inputs.prefetch();
        self.delays.prefetch();
    }

    pub(super) fn fill_stats(&self, stats: &mut RoomStats) {
        stats.checksum = self.checksum;
        stats.commands = self.commands;
        stats.late_commands = self.late_commands;
        stats.delay_changes = self.delay_changes;
    }

    pub(super) fn fill_player_stats(&self, seat: Seat, stats: &mut PlayerStats) {
        stats.delay = self.delay(seat);
        self.numbers.fill_stats(seat, stats);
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
        assert_eq!(sequencer.push(SEAT, 0, 1, &[1]), Ok(None));
        let refusal = Refusal { seat: SEAT, number: 1, error: CommandError::TooFarAhead };
        assert_eq!(sequencer.push(SEAT, 0, 9999, &[2]), Ok(Some(refusal)));
        assert_eq!(sequencer.next_command(SEAT), 2);
    }

    #[test]
    fn a_command_that_does_not_decode_is_in_no_frame() {
        let config = config(1);
        let (mut sequencer, mut world) = (Sequencer::new(&config), Runner::new(Sum::default()));
        world.start(&config.setup, 8).unwrap();
        sequencer.push(SEAT, 0, 1, &[1, 1]).unwrap();
        sequencer.push(SEAT, 0, 1, &[7]).unwrap();
        let (mut roster, mut outbox) = (Roster::new(&config), Outbox::default());
        let refused = sequencer.seal(
            &Clock::default(),
            &mut roster,
            Some(&mut world),
            |_, _| Ok(()),
            &mut outbox,
        );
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
