//! Says who is lagging, and how fast the match runs: the host's speed, less what slow machines need.

use alloc::vec::Vec;

use super::config::{LagPolicy, RoomConfig};
use super::event::{Event, Outbox};
use super::peers::Peers;
use super::sequencer::Sequencer;
use crate::format::control::{MIN_SPEED, NORMAL_SPEED};
use crate::ids::{Seat, Tick};
use crate::time::{Awake, MS, Nanos, SECOND};

/// A player lags from here, and until it has been within half of it for [`CALM`].
const LAGGING: Nanos = 2 * SECOND;
const CALM: Nanos = 10 * SECOND;
/// The pace comes down for a machine that is this far behind, and may go up when none is half that.
const SLOW: Nanos = 500 * MS;
/// How long a pace is held before a faster one is tried. Each try that fails doubles it.
const TRIES: core::ops::RangeInclusive<Nanos> = 2 * SECOND..=16 * SECOND;
/// The room has recovered when it has lost no time for this long.
const RECOVERY: Nanos = 20 * SECOND;

#[derive(Clone, Copy, Debug, Default)]
struct Player {
    /// While it counts as lagging: when it was last seen well behind.
    last_lagged: Option<Awake>,
    /// Its world's tick, and its machine's lag, when the pace was last considered.
    sample: Option<(Tick, u64)>,
}

#[derive(Debug)]
pub(super) struct Pacer {
    players: Vec<Player>,
    /// The host's, in percent of the tick rate.
    speed: u32,
    /// In percent of the host's speed.
    throttle: u32,
    sampled_at: Awake,
    next_try: Awake,
    try_after: Nanos,
    /// The last change of pace was a try of a faster one.
    is_trying: bool,
    /// While the room's own machine is too slow: when that last cost time.
    last_overload: Option<Awake>,
}

impl Pacer {
    pub(super) fn new(config: &RoomConfig, speed: u32) -> Self {
        Self {
            players: alloc::vec![Player::default(); config.setup.seats.into()],
            speed,
            throttle: NORMAL_SPEED,
            sampled_at: Awake::default(),
            next_try: Awake::default(),
            try_after: *TRIES.start(),
            is_trying: false,
            last_overload: None,
        }
    }

    pub(super) fn host_speed(&self) -> u32 {
        self.speed
    }

    /// A lower speed is taken out of the throttle first, since the machines can do as much as before.
    pub(super) fn set_host_speed(&mut self, percent: u32, outbox: &mut Outbox) {
        let throttle = (self.throttle * self.speed / percent).clamp(self.throttle, NORMAL_SPEED);
        self.speed = percent;
        if core::mem::replace(&mut self.throttle, throttle) != throttle {
            outbox.event(Event::Throttled { percent: throttle });
        }
    }

    pub(super) fn throttle(&self) -> u32 {
        self.throttle
    }

    /// The speed that ticks are sealed at.
    pub(super) fn speed(&self) -> u32 {
        (self.speed * self.throttle / NORMAL_SPEED).max(MIN_SPEED)
    }

    pub(super) fn is_lagging(&self, seat: Seat) -> bool {
        self.players[seat.index()].last_lagged.is_some()
    }

    pub(super) fn reset_seat(&mut self, seat: Seat) {
        self.players[seat.index()] = Player::default();
    }

    /// The room's own machine has cost the match time.
    pub(super) fn note_overload(&mut self, now: Awake, outbox: &mut Outbox) {
        if self.last_overload.replace(now).is_none() {
            outbox.event(Event::Overloaded);
        }
    }

    /// Makes one round's checks. [`Self::speed`] may have changed afterwards.
    pub(super) fn poll(
        &mut self,
        now: Awake,
        peers: &Peers,
        sequencer: &Sequencer,
        config: &RoomConfig,
        outbox: &mut Outbox,
    ) {
        if self.last_overload.take_if(|&mut last| now >= last + RECOVERY).is_some() {
            outbox.event(Event::OverloadEnded);
        }
        for (seat, player) in (0..).map(Seat).zip(&mut self.players) {
            if let Some(peer) =
                peers.in_seat(seat).map(|id| &peers[id]).filter(|peer| peer.is_live())
            {
                let ticks = sequencer.tick().saturating_sub(peer.lag().stepped());
                player.note(seat, ticks, span(ticks, sequencer), now, outbox);
            }
        }
        let (median, floor) = match config.lag_policy {
            LagPolicy::SlowToMedian { floor } => (true, floor),
            LagPolicy::SlowToSlowest { floor } => (false, floor),
            _ => return,
        };
        let elapsed = now - self.sampled_at;
        if elapsed >= SECOND {
            self.sampled_at = now;
            let mut machines = self.sample(peers);
            machines.sort_unstable_by_key(|machine| machine.behind);
            let followed = if median {
                machines.get(machines.len().saturating_sub(1) / 2)
            } else {
                machines.last()
            };
            let before = self.throttle;
            if !sequencer.pace().paused {
                self.follow(
                    followed.copied().unwrap_or_default(),
                    (now, elapsed),
                    floor,
                    sequencer,
                );
            }
            if self.throttle != before {
                outbox.event(Event::Throttled { percent: self.throttle });
            }
        }
    }

    fn sample(&mut self, peers: &Peers) -> Vec<Machine> {
        let sample = |(seat, player): (Seat, &mut Player)| {
            let peer = peers.in_seat(seat).map(|id| &peers[id]);
            let live = peer.filter(|peer| peer.is_live());
            let now = live.map(|peer| (peer.lag().stepped(), peer.lag().machine()));
            match core::mem::replace(&mut player.sample, now).zip(now) {
                Some((before, (stepped, behind))) => Some(Machine {
                    behind,
                    steps: stepped.saturating_sub(before.0),
                    gains: behind < before.1,
                }),
                // A laggard that is being caught up is still slow, though by how much is unknown.
                None => peer.and(player.last_lagged).map(|_| Machine {
                    behind: u32::MAX.into(),
                    steps: 0,
                    gains: true,
                }),
            }
        };
        (0..).map(Seat).zip(&mut self.players).filter_map(sample).collect()
    }

    fn follow(
        &mut self,
        machine: Machine,
        (now, elapsed): (Awake, Nanos),
        floor: u32,
        sequencer: &Sequencer,
    ) {
        let behind = span(machine.behind, sequencer);
        if behind > SLOW && !machine.gains {
            // A tenth below what it managed, so that it makes up the lost ground.
            let managed =
                (machine.steps as Nanos).saturating_mul(sequencer.interval()).min(elapsed);
            let throttle = (Nanos::from(self.throttle) * 9 / 10 * managed / elapsed) as u32;
            self.throttle = throttle.max(self.throttle / 2).max(floor);
            if core::mem::take(&mut self.is_trying) {
                self.try_after = (2 * self.try_after).min(*TRIES.end());
            }
        } else if behind <= SLOW / 2 {
            if now < self.next_try || self.throttle == NORMAL_SPEED {
                return;
            }
            if core::mem::replace(&mut self.is_trying, true) {
                self.try_after = (self.try_after / 2).max(*TRIES.start());
            }
            self.throttle = (self.throttle + 10).min(NORMAL_SPEED);
        }
        self.next_try = now + self.try_after;
    }
}

/// What one player's machine did since the last sample.
#[derive(Clone, Copy, Debug, Default)]
struct Machine {
    behind: u64,
    steps: u64,
    gains: bool,
}

impl Player {
    fn note(&mut self, seat: Seat, ticks: u64, behind: Nanos, now: Awake, outbox: &mut Outbox) {
        match self.last_lagged {
            None if behind >= LAGGING => {
                self.last_lagged = Some(now);
                outbox.event(Event::Lagging { seat, ticks });
            }
            Some(_) if behind >= LAGGING / 2 => self.last_lagged = Some(now),
            Some(last) if now >= last + CALM => {
                self.last_lagged = None;
                outbox.event(Event::KeepingUp { seat });
            }
            _ => {}
        }
    }
}

/// How long so many ticks take, less the two that even a prompt client has in hand or on the way.
fn span(ticks: u64, sequencer: &Sequencer) -> Nanos {
    (ticks.saturating_sub(2) as Nanos).saturating_mul(sequencer.interval())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::testing::{at, config};

    #[test]
    fn a_player_who_hovers_round_the_limit_is_reported_once() {
        let (mut player, mut outbox) = (Player::default(), Outbox::default());
        for second in 0..100 {
            let behind = if second < 60 && second % 3 == 0 { LAGGING } else { 0 };
            player.note(Seat(0), 60, behind, at(1000 * second), &mut outbox);
        }
        assert!(matches!(
            outbox.take_events()[..],
            [Event::Lagging { .. }, Event::KeepingUp { .. }]
        ));
    }

    #[test]
    fn the_pace_stops_at_its_floor_and_comes_back() {
        let config = config(1);
        let (mut pacer, sequencer) = (Pacer::new(&config, 200), Sequencer::new(&config));
        let mut run = |behind, seconds: core::ops::Range<i64>| {
            let machine = Machine { behind, steps: 0, gains: false };
            seconds.for_each(|second| {
                pacer.follow(machine, (at(1000 * second), SECOND), 40, &sequencer)
            });
            pacer.speed()
        };
        assert_eq!([run(100, 0..5), run(0, 5..30)], [80, 200]);
    }
}
