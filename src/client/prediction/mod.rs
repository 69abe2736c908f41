//! A second, disposable world that runs ahead of the confirmed one.
//!
//! It guesses that each frame holds this player's commands that are aimed at it, and nothing else. A
//! frame that bears the guess out costs nothing more. After any other the world is copied from the
//! confirmed one, and stepped back up to where it was.

mod pacer;
mod settings;

pub use settings::Prediction;

use super::commands::Commands;
use super::event::{ClientEvent, Outbox};
use super::playout::Playout;
use super::stats::ClientStats;
use crate::format::frame::Entry;
use crate::ids::{Issuer, Seat, Tick};
use crate::queue::Queue;
use crate::runner::Runner;
use crate::simulation::{Setup, Simulation, StateError};
use crate::time::{Nanos, Real, SECOND, nanos};
use crate::workload::Workload;
use pacer::Pacer;

/// The furthest that any game may predict, in real time and in game time. A room takes commands that
/// are aimed twice as far by default.
const FURTHEST: Nanos = 4 * SECOND;

/// How the predicted world stands to the confirmed one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    /// It has not been started.
    Unbuilt,
    /// It holds nothing of use, and the game sees the confirmed world.
    Idle,
    /// It follows from the confirmed world, as far as is known.
    Right,
    /// The game has seen a guess that was wrong.
    Wrong,
}

/// What the client lends for one step.
pub(super) struct Context<'a, S: Simulation> {
    pub(super) now: Real,
    pub(super) confirmed: &'a Runner<S>,
    /// False while the confirmed world is good only for loading a snapshot into.
    pub(super) may_copy: bool,
    /// This player's, once the confirmed world knows of it.
    pub(super) seat: Option<Seat>,
    pub(super) commands: &'a Commands,
    pub(super) playout: &'a Playout,
    pub(super) last_tick: Option<Tick>,
    pub(super) step_events: bool,
    pub(super) workload: &'a mut Workload,
    pub(super) outbox: &'a mut Outbox,
}

pub(super) struct Predictor<S: Simulation> {
    settings: Prediction,
    runner: Runner<S>,
    state: State,
    /// The furthest tick that the game has seen. In a rollback the world is behind it.
    reach: Tick,
    /// The commands that the world has run after the confirmed tick, each with its tick.
    guesses: Queue<Tick>,
    pacer: Pacer,
    is_paused: bool,
    tick_rate: u32,
    /// The latest that the room has measured.
    rtt: Option<Nanos>,
    copied_at: Real,
    rollbacks: u64,
    steps: u64,
}

/// Following the client.
impl<S: Simulation> Predictor<S> {
    pub(super) fn new(world: S, settings: Prediction) -> Self {
        Self {
            settings,
            runner: Runner::new(world),
            state: State::Unbuilt,
            reach: 0,
            guesses: Queue::default(),
            pacer: Pacer::default(),
            is_paused: false,
            tick_rate: 1,
            rtt: None,
            copied_at: Real::default(),
            rollbacks: 0,
            steps: 0,
        }
    }

    pub(super) fn start(&mut self, setup: &Setup, command_depth: u32) -> Result<(), StateError> {
        (self.state, self.reach, self.tick_rate) = (State::Idle, 0, setup.tick_rate);
        self.pacer.stop();
        self.runner.start(setup, command_depth)
    }

    /// The predicted world, if it is ahead of the `confirmed` tick.
    pub(super) fn ahead_of(&self, confirmed: Tick) -> Option<&Runner<S>> {
        let is_usable = matches!(self.state, State::Right | State::Wrong);
        // After a snapshot of an earlier tick the world is beyond `reach`, in ticks that are undone.
        (is_usable && self.runner.tick().min(self.reach) > confirmed).then_some(&self.runner)
    }

    #[cfg(feature = "testkit")]
    pub(super) fn runner_mut(&mut self) -> &mut Runner<S> {
        &mut self.runner
    }

    pub(super) fn into_world(self) -> S {
        self.runner.into_world()
    }

    pub(super) fn note_rtt(&mut self, rtt: Option<core::time::Duration>) {
        // The lead was a guess until now. Commands would show late for as long as it took to grow.
        if self.rtt.is_none() && rtt.is_some() {
            self.pacer.hurry();
        }
        self.rtt = rtt.map(nanos).or(self.rtt);
    }

    /// From now on ticks come every `interval` instead of every `before`, or not at all.
    pub(super) fn set_pace(
        &mut self,
        paused: bool,
        (before, interval): (Nanos, Nanos),
        confirmed: Tick,
    ) {
        self.is_paused = paused;
        if paused {
            self.pacer.stop();
        }
        // The lead is a time. Waiting for a slower match to catch up would take too long.
        let ahead = self.reach.saturating_sub(confirmed);
        let kept = (ahead as Nanos).saturating_mul(before) as u64 / interval as u64;
        if kept + 2 <= ahead {
            self.reach = confirmed + kept;
            self.note_wrong();
            self.pacer.restart();
        }
    }

    /// The confirmed world, which was at tick `before`, is at `tick` after a load, which may have failed.
    pub(super) fn note_snapshot(&mut self, before: Tick, tick: Tick) {
        self.note_wrong();
        if tick < before {
            self.reach = tick;
            self.pacer.restart();
        }
    }

    /// Holds an entry of the confirmed frame of `tick` against the guess.
    pub(super) fn observe(&mut self, entry: Entry<'_>, tick: Tick, seat: Option<Seat>) {
        let was_guessed = match entry {
            Entry::Delay(_) => true,
            Entry::Command(Issuer::Player(whose), bytes) if Some(whose) == seat => {
                self.guesses.pop_if(|guessed| guessed == tick).is_some_and(|guess| guess.1 == bytes)
            }
            Entry::Command(..) | Entry::Seat(..) => false,
        };
        if !was_guessed && tick <= self.runner.tick() {
            self.note_wrong();
        }
    }

    /// The confirmed world has stepped to `tick`.
    pub(super) fn note_confirmed(&mut self, tick: Tick, now: Real, interval: Nanos) {
        if self.guesses.get(0).is_some_and(|guess| guess.0 <= tick) {
            self.note_wrong();
        }
        if tick > self.runner.tick() && self.state == State::Right {
            self.state = State::Idle;
        }
        if tick > self.reach {
            self.reach = tick;
            self.pacer.restart();
            self.pacer.note_moved(now, now, interval);
        }
    }

    fn note_wrong(&mut self) {
        if self.state == State::Right {
            self.state = State::Wrong;
        }
    }

    pub(super) fn fraction(&self, now: Real, interval: Nanos) -> f32 {
        self.pacer.fraction(now, interval)
    }

    pub(super) fn next_due(&self) -> Option<Real> {
        self.pacer.next_due()
    }

    pub(super) fn fill_stats(&self, stats: &mut ClientStats) {
        (stats.rollbacks, stats.predicted_steps) = (self.rollbacks, self.steps);
        stats.predicted_stalls = self.pacer.stalls();
    }
}

/// How far ahead to be.
impl<S: Simulation> Predictor<S> {
    /// The tick for a command that is sent now: after the predicted present, and no sooner than it can
    /// reach the room. `newest` is the newest frame.
    pub(super) fn aim(&self, newest: Tick, delay: u32, playout: &Playout, now: Real) -> Tick {
        let (limit, next) = (self.limit(playout.interval(), 0), self.reach.max(newest) + 1);
        let in_time = match playout.arrival(next).filter(|_| !self.is_paused) {
            Some(arrival) => {
                let late_by = (now + self.round_trip(delay, playout) - arrival).max(0);
                next + (late_by as u64).div_ceil(playout.interval() as u64)
            }
            None => newest + u64::from(delay),
        };
        in_time.min(newest + limit.max(delay.into()) + 1).max(next + self.input_delay(limit))
    }

    /// The input delay stands in until the room has measured it.
    fn round_trip(&self, delay: u32, playout: &Playout) -> Nanos {
        let guess = Nanos::from(delay.saturating_sub(1)).saturating_mul(playout.interval());
        self.rtt.unwrap_or(guess).min(FURTHEST)
    }

    fn input_delay(&self, limit: u64) -> u64 {
        limit.min(self.settings.input_delay.into())
    }

    /// In ticks. A machine whose steps `cost` much gets less, so that it keeps up with the match.
    fn limit(&self, interval: Nanos, cost: Nanos) -> u64 {
        let asked = (nanos(self.settings.limit).min(FURTHEST) / interval) as u64;
        let affordable = (2 * interval)
            .checked_div(cost)
            .map_or(u64::MAX, |steps| (steps as u64).saturating_sub(3));
        asked.min(affordable).min(u64::from(self.tick_rate) * (FURTHEST / SECOND) as u64)
    }

    /// How long before its frame arrives a tick is best stepped. A command that is given just before then
    /// still reaches the room in time.
    fn lead(&self, limit: u64, cx: &Context<'_, S>) -> Nanos {
        let (interval, jitter) = (cx.playout.interval(), cx.playout.jitter());
        let needed = self.round_trip(cx.commands.delay(), cx.playout) + jitter
            - self.input_delay(limit) as Nanos * interval;
        // At the limit it would step as unevenly as frames come.
        needed.min(limit as Nanos * interval - interval / 2 - jitter).max(0) + interval / 4
    }
}

/// Stepping.
impl<S: Simulation> Predictor<S> {
    /// Corrects the world and takes the steps that are due: at most one copy, and as many steps as the
    /// limit. With step events it takes one at a time. The confirmed world has stepped all its frames.
    pub(super) fn poll(&mut self, cx: &mut Context<'_, S>) -> Result<(), StateError> {
        let (base, interval) = (cx.confirmed.tick(), cx.playout.interval());
        let limit = self.limit(interval, cx.workload.cost());
        let ceiling = (base + limit).min(cx.last_tick.unwrap_or(Tick::MAX)).max(base);
        // After a welcome or a snapshot, commands count as run before their frames have come.
        let is_current = base >= cx.commands.known_up_to() && cx.may_copy;
        if is_current {
            self.correct(ceiling, cx);
        }
        self.reach = self.reach.max(base);
        loop {
            let may_step =
                self.state != State::Unbuilt && (is_current || self.state == State::Right);
            let tick = self.ahead_of(base).map_or(base, Runner::tick) + 1;
            if tick > self.reach {
                let ideal = cx.playout.arrival(tick).map(|arrival| arrival - self.lead(limit, cx));
                if self.is_paused
                    || !self.pacer.take_step(cx.now, interval, ideal, may_step && tick <= ceiling)
                {
                    return Ok(());
                }
            } else if !may_step || tick > ceiling {
                self.pacer.restart();
                return Ok(());
            }
            self.step(tick, cx)?;
            let is_repeat = tick <= self.reach;
            self.reach = self.reach.max(tick);
            if cx.step_events {
                cx.outbox.event(ClientEvent::Predicted { tick, is_repeat });
                return Ok(());
            }
        }
    }

    /// Gives the world up if it rests on a wrong guess, so that the next step copies it afresh.
    fn correct(&mut self, ceiling: Tick, cx: &mut Context<'_, S>) {
        let tick = cx.confirmed.tick();
        if self.state == State::Right {
            let due = plan(cx).take_while(|command| command.0 <= self.runner.tick());
            let is_old =
                self.settings.refresh.is_some_and(|it| cx.now - self.copied_at >= nanos(it));
            let is_past_end = cx.last_tick.is_some_and(|last| self.reach > last);
            if !due.eq(self.guesses.iter())
                || is_past_end
                || (is_old && self.runner.tick() == self.reach)
            {
                self.state = State::Wrong;
            }
        }
        if self.state == State::Wrong {
            (self.state, self.rollbacks) = (State::Idle, self.rollbacks + 1);
            self.reach = self.reach.clamp(tick, ceiling);
            cx.outbox.event(ClientEvent::Corrected { tick, depth: self.reach - tick });
        }
        if self.state == State::Idle {
            self.reach = self.reach.min(ceiling);
        }
    }

    fn step(&mut self, tick: Tick, cx: &mut Context<'_, S>) -> Result<(), StateError> {
        if self.state == State::Idle {
            self.runner.copy_from(cx.confirmed)?;
            while self.guesses.pop().is_some() {}
            (self.state, self.copied_at) = (State::Right, cx.now);
        }
        if let Some(seat) = cx.seat {
            let commands = plan(cx).skip_while(|command| command.0 < tick);
            for (_, bytes) in commands.take_while(|command| command.0 == tick) {
                self.runner.stage_if_decodable(seat.into(), bytes);
                self.guesses.push(tick, bytes);
            }
        }
        self.runner.step_predicted();
        self.steps += 1;
        cx.workload.note_step();
        Ok(())
    }
}

/// This player's commands that have yet to be confirmed, each with the tick that it is expected at. One
/// that has missed its tick is expected in the next frame.
fn plan<'a, S: Simulation>(
    cx: &Context<'a, S>,
) -> impl Iterator<Item = (Tick, &'a [u8])> + use<'a, S> {
    let (mut earliest, commands) = (cx.confirmed.tick() + 1, cx.commands);
    cx.seat.into_iter().flat_map(|_| commands.in_flight()).map(move |(target, bytes)| {
        earliest = earliest.max(target);
        (earliest, bytes)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Sum;
    use crate::time::MS;

    const SEAT: Seat = Seat(0);

    /// What comes of a frame, for a world that has guessed this player's command 7 in it.
    fn after(entries: &[Entry<'_>]) -> State {
        let mut predictor = Predictor::new(Sum::default(), Prediction::default());
        predictor.runner.step_predicted();
        predictor.guesses.push(1, &[7]);
        (predictor.state, predictor.reach) = (State::Right, 1);
        entries.iter().for_each(|&entry| predictor.observe(entry, 1, Some(SEAT)));
        predictor.note_confirmed(1, Real::default(), MS);
        predictor.state
    }

    #[test]
    fn only_a_frame_with_just_the_guessed_commands_bears_the_guess_out() {
        let (own, other) =
            (|bytes| Entry::Command(SEAT.into(), bytes), Entry::Command(Issuer::Host, &[7]));
        assert_eq!(after(&[own(&[7])]), State::Right);
        for wrong in [&[][..], &[own(&[8])], &[own(&[7]), own(&[7])], &[own(&[7]), other]] {
            assert_eq!(after(wrong), State::Wrong, "{wrong:?}");
        }
    }

    #[test]
    fn a_machine_predicts_less_the_more_a_step_costs() {
        let mut predictor = Predictor::new(Sum::default(), Prediction::default());
        predictor.start(&Setup::new(0, 1), 8).unwrap();
        assert_eq!(
            [0, 1, 8, 16, 20].map(|cost| predictor.limit(33 * MS, cost * MS)),
            [15, 15, 5, 1, 0]
        );
    }
}
