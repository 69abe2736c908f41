//! The config, the links and the machines that a seed picks.

use std::time::Duration;

use lockstep_room::testkit::{Link, Machine, Rng};
use lockstep_room::{DelayPolicy, DesyncPolicy, LagPolicy, RoomConfig, codec};

use crate::ms;
use crate::witness::Command;

/// Longer than the faults of one run can keep a player away, unless one is meant to. A narrow
/// link can have half a minute of snapshots queued.
pub const LIMBO: Duration = ms(50_000);

/// Bytes a second: too few for the frames of a busy match.
pub const NARROW: u64 = 4000;

/// For each seat.
pub const PAUSES: u32 = 2;

/// What goes on beside the frames. Messages, pauses, results and checks on commands are always part of it.
#[derive(Clone, Copy, Debug)]
pub struct Services {
    lobby: bool,
    waits_for_worlds: bool,
    /// Client 0 is the host's own player.
    listens: bool,
}

/// What a seed leaves alone, so that more can be asked of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spared {
    Nothing,
    /// The host and client 0, which must feel nothing of the others' troubles.
    Bystander,
    /// Every link too, so that nothing gives a reason for more input delay.
    Links,
}

#[derive(Debug)]
pub struct Plan {
    pub players: u16,
    pub relay: bool,
    pub tick_rate: u32,
    pub checksum_interval: u32,
    pub desync_policy: DesyncPolicy,
    pub record: bool,
    pub ballast: usize,
    /// The worlds have a quick checksum.
    pub quick: bool,
    pub fault_rate: f64,
    /// Seats that are left for late joiners.
    pub spare_seats: u16,
    pub spared: Spared,
    /// Whether machines may be slow to step.
    pub slow_steps: bool,
    /// Whether they may be slow to start, save and load.
    pub slow_chores: bool,
    pub lag_policy: LagPolicy,
    /// Places for spectators. If there are many, a crowd comes for them.
    pub places: usize,
    /// The share of clients that speak protocol 1.
    pub old_share: f64,
    pub transfer_bytes: usize,
    pub services: Option<Services>,
    /// The share of clients that predict.
    pub predicting_share: f64,
    spectator_delay: Duration,
    delay_policy: DelayPolicy,
    per_player_delay: bool,
    pub diagnose: bool,
    relay_keyframes: bool,
    history_frames: u32,
    silence: Duration,
    pub window: usize,
    budget: usize,
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.below(choices.len() as u64) as usize]
}

impl Plan {
    pub fn pick(seed: u64, rng: &mut Rng, dice: &mut Rng) -> Self {
        let plan = Self { quick: seed % 8 == 7, ..Self::pick_match(rng) };
        let services = dice.chance(0.4).then(|| Services {
            lobby: plan.old_share == 0.0 && dice.chance(0.6),
            waits_for_worlds: dice.chance(0.5),
            listens: plan.relay && plan.spared != Spared::Nothing && dice.chance(0.5),
        });
        let delay_policy = if dice.chance(0.1) { DelayPolicy::Soonest } else { plan.delay_policy };
        Self { services, predicting_share: pick(dice, &[0.0, 0.0, 0.5, 1.0]), delay_policy, ..plan }
    }

    fn pick_match(rng: &mut Rng) -> Self {
        let most_players = pick(rng, &[3, 3, 5, 16]);
        let spectator_delay = ms(pick(rng, &[0, 0, 500, 4000]));
        let spared = pick(
            rng,
            &[Spared::Nothing, Spared::Nothing, Spared::Nothing, Spared::Bystander, Spared::Links],
        );
        let lag_policies = [
            LagPolicy::CatchUp,
            LagPolicy::CatchUp,
            LagPolicy::Remove(ms(2000)),
            LagPolicy::SlowToMedian { floor: 25 },
            LagPolicy::SlowToSlowest { floor: 50 },
        ];
        let has_crowd = rng.chance(0.05);
        let (slow_steps, slow_chores) = pick(rng, &[(true, true), (true, false), (false, true)]);
        Self {
            services: None,
            quick: false,
            predicting_share: 0.0,
            spared,
            slow_steps,
            slow_chores,
            // A host that slows the match has asked for the bystander to wait.
            lag_policy: pick(rng, &lag_policies[..if spared == Spared::Nothing { 5 } else { 3 }]),
            places: if has_crowd { 40 } else { 3 },
            old_share: pick(rng, &[0.0, 0.0, 0.3, 1.0]),
            transfer_bytes: pick(rng, &[128 << 10, 1 << 20]),
            players: 1 + rng.below(most_players) as u16,
            relay: rng.chance(0.4),
            tick_rate: pick(rng, &[5, 10, 20, 30, 30, 60]),
            checksum_interval: pick(rng, &[1, 1, 1, 3, 25]),
            desync_policy: if rng.chance(0.85) {
                DesyncPolicy::Repair
            } else {
                DesyncPolicy::Remove
            },
            record: rng.chance(0.3),
            ballast: if has_crowd { 50_000 } else { pick(rng, &[0, 0, 0, 500, 50_000, 70_000]) },
            fault_rate: pick(rng, &[0.03, 0.1, 0.3, 0.6]),
            spare_seats: pick(rng, &[0, 0, 2]),
            spectator_delay,
            delay_policy: pick(
                rng,
                &[DelayPolicy::Steady, DelayPolicy::Plain, DelayPolicy::Fixed(4)],
            ),
            per_player_delay: rng.chance(0.3),
            diagnose: rng.chance(0.5),
            relay_keyframes: !spectator_delay.is_zero() || rng.chance(0.3),
            history_frames: pick(rng, &[8, 40, 200]),
            silence: ms(pick(rng, &[2000, 4000, 10_000])),
            window: pick(rng, &[2048, 256 << 10]),
            budget: pick(rng, &[4 << 10, 32 << 10]),
        }
    }

    pub fn machine(&self, rng: &mut Rng) -> Machine {
        let percent_of_tick =
            |percent| ms(if self.slow_steps { 10 } else { 0 }) * percent / self.tick_rate;
        let mut chore = || ms(if self.slow_chores { pick(rng, &[0, 0, 300, 3000]) } else { 0 });
        let machine = Machine::default().start(chore()).save(chore()).load(chore());
        machine
            .step(percent_of_tick(pick(rng, &[0, 50, 103, 150, 400])))
            .checksum(percent_of_tick(pick(rng, &[0, 0, 30])))
    }

    pub fn listens(&self) -> bool {
        self.services.is_some_and(|services| services.listens)
    }

    pub fn spectator_ticks(&self) -> u64 {
        (self.spectator_delay.as_millis() as u64 * u64::from(self.tick_rate)).div_ceil(1000)
    }

    pub fn config(&self, seed: u64) -> RoomConfig {
        let mut config = RoomConfig::builder(seed);
        if let Some(Services { lobby, waits_for_worlds, listens }) = self.services {
            config = config
                .lobby(lobby)
                .lobby_leader(lobby)
                .wait_for_worlds(waits_for_worlds)
                .max_world_wait(ms(8000))
                .messages(true)
                .player_pauses(PAUSES)
                .min_pause(ms(300))
                .max_pause(ms(2000))
                .results(true);
            // The other rooms ask their world.
            if self.relay && !listens {
                config = config.command_filter(|_, bytes| {
                    codec::decode::<Command>(bytes).map_or(Ok(()), |it| it.check())
                });
            }
        }
        config
            .seats(self.players + self.spare_seats)
            .late_join(self.spare_seats > 0)
            .spectators(self.places as _)
            .lag_policy(self.lag_policy)
            .transfer_bytes(self.transfer_bytes)
            .spectator_delay(self.spectator_delay)
            .tick_rate(self.tick_rate)
            .checksum_interval(self.checksum_interval)
            .desync_policy(self.desync_policy)
            .diagnose(self.diagnose)
            .delay_policy(self.delay_policy)
            .per_player_delay(self.per_player_delay)
            .history_frames(self.history_frames)
            .resync_frames(self.history_frames / 2)
            .silence_timeout(self.silence)
            .limbo(LIMBO)
            .max_unacked_bytes(self.window)
            .command_bytes_per_second(self.budget)
            .max_waiting_bytes(20 << 10)
            .record(self.record)
            .keyframe_interval(ms(3000))
            .relay_keyframes(self.relay_keyframes)
            .build()
            .expect("every plan is in range")
    }
}

pub fn link(rng: &mut Rng) -> Link {
    let mut link = Link::ms(pick(rng, &[0, 10, 40, 100, 300, 800]))
        .jitter(ms(pick(rng, &[0, 0, 10, 80])))
        .loss(pick(rng, &[0.0, 0.0, 0.02, 0.1]));
    if rng.chance(0.15) {
        link = link.bandwidth(pick(rng, &[NARROW, 20_000, 200_000]));
    }
    if rng.chance(0.6) {
        link = link
            .datagrams(pick(rng, &[8, 100, 500, 1200, 1200]))
            .datagram_loss(pick(rng, &[0.0, 0.05, 0.3, 1.0]))
            .duplication(pick(rng, &[0.0, 0.2]))
            .reordering(pick(rng, &[0.0, 0.3]));
    }
    link
}
