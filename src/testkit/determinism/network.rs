//! A whole match over a faulty network ends with all worlds equal.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use core::time::Duration;

use super::erased::{AnyWorld, Encoded};
use super::failure::{Checked, Failure};
use super::referee::{CAUSES, Referee};
use super::script::{Event as Scripted, Script};
use super::subject::Subject;
use crate::format::control::{MAX_SEATS, MAX_SNAPSHOT, MAX_SPEED, MIN_SPEED, NORMAL_SPEED};
use crate::simulation::SeatChange::{Disconnected, Joined, Left};
use crate::testkit::{Link, Match, Rng};
use crate::{
    ClientConfig, ClientEvent, ConfigError, DesyncPolicy, Event, Issuer, RoomConfig, Seat, Setup,
    Simulation, Tick, Ticket,
};

pub(super) const NAME: &str = "a match over a faulty network ends with all worlds equal";

/// The room's speed is set so that ticks take about this long, whatever the tick rate. Then links,
/// outages and the room's timers span as many ticks in every game.
const TICKS_PER_SECOND: u32 = 30;
/// Ticks after the script, for its last commands to arrive and its last snapshots to be used.
const TAIL: Tick = 30;
/// Well within the time that a client goes on trying.
const LONGEST_OUTAGE: Tick = 150;
/// Later seats get a player only if the script names them, since each costs a world.
const ALWAYS_TAKEN: u16 = 8;
const PATIENCE: Duration = Duration::from_secs(600);

/// A room in which no limit or timeout can fail a correct world, and nothing is repaired unasked.
pub(super) fn room_config(setup: &Setup) -> Result<RoomConfig, ConfigError> {
    RoomConfig::builder(setup.seed)
        .seats(setup.seats)
        .tick_rate(setup.tick_rate)
        .setup_data(setup.data.clone())
        .tickets((0..setup.seats.min(MAX_SEATS)).map(|seat| ticket(seat.into())))
        .auto_start(false)
        .late_join(true)
        .desync_policy(DesyncPolicy::Report)
        .limbo(PATIENCE)
        .closing_timeout(PATIENCE)
        .max_command_bytes(16 << 20)
        .command_bytes_per_second(1 << 30)
        .history_bytes(1 << 30)
        .max_snapshot_bytes(MAX_SNAPSHOT)
        .min_transfer_rate(1)
        .build()
}

fn ticket(number: u128) -> Ticket {
    Ticket::new(number.to_le_bytes())
}

pub(super) fn check<S: Simulation>(
    subject: &Subject<'_, S>,
    script: &Script<S::Command>,
) -> Checked {
    let referee = Referee::new(subject, &script.setup)?;
    play(&script.encoded()?, &|| referee.new_world(), &|| referee.verdict())
}

/// Plays the script through a real room. Its events happen at their ticks, and reach the frames
/// when the network lets them.
fn play<'a>(
    script: &Script<Encoded>,
    new_world: &'a dyn Fn() -> AnyWorld<'a>,
    verdict: &dyn Fn() -> Checked,
) -> Checked {
    let config = room_config(&script.setup).expect("`Determinism::check` has tried the setup");
    let mut play = Play {
        game: Match::new(config, new_world),
        rng: Rng::new(script.setup.seed),
        players: BTreeMap::new(),
        used: BTreeSet::new(),
    };

    let timeline = script.timeline();
    let named: BTreeSet<_> = script.events.iter().filter_map(|(_, event)| event.seat()).collect();
    let takes_part = |seat: Seat| seat.0 < ALWAYS_TAKEN || named.contains(&seat);
    for (tick, event) in &timeline {
        if let (1, &Scripted::Seat(seat, Joined)) = (tick, event)
            && takes_part(seat)
        {
            play.join(seat);
        }
    }
    play.start();

    let mut events = &timeline[..];
    for tick in 1..=script.ticks + TAIL {
        while let [(at, event), later @ ..] = events
            && *at == tick
        {
            events = later;
            match *event {
                Scripted::Command(issuer, ref command) => play.submit(issuer, command),
                Scripted::Seat(seat, Joined) if tick > 1 && takes_part(seat) => play.join(seat),
                Scripted::Seat(seat, Left) => play.remove(seat),
                Scripted::Seat(seat, Disconnected) => {
                    let back =
                        later.iter().find(|e| matches!(e.1, Scripted::Seat(s, _) if s == seat));
                    play.cut(seat, back.map_or(script.ticks, |(at, _)| *at) - tick);
                }
                // Coming back is up to the client.
                Scripted::Seat(..) => {}
            }
        }
        if script.marks.contains(&(tick - 1)) {
            play.force_snapshots();
        }
        play.game.run_to_tick(tick);
        verdict()?;
    }
    play.game.finish();
    verdict()?;
    play.review()
}

struct Play<'a> {
    game: Match<'a, AnyWorld<'a>>,
    rng: Rng,
    /// The client in each seat.
    players: BTreeMap<Seat, usize>,
    /// Seats whose reserved ticket has been used.
    used: BTreeSet<Seat>,
}

impl Play<'_> {
    /// Starts the match once the first players are in.
    fn start(&mut self) {
        let players = &self.players;
        self.game.run_until(PATIENCE, |game| {
            game.room().missing().all(|seat| !players.contains_key(&seat))
        });
        let room = self.game.room_mut();
        let speed = NORMAL_SPEED * TICKS_PER_SECOND / room.config().setup.tick_rate;
        room.set_speed(speed.clamp(MIN_SPEED, MAX_SPEED)).expect("the speed is in range");
        room.start();
    }

    fn join(&mut self, seat: Seat) {
        let ticket = match self.used.insert(seat) {
            true => ticket(seat.0.into()),
            false => ticket(u128::MAX - self.game.clients() as u128),
        };
        // The room picks a newcomer's seat, and has none while the last player's commands wait.
        let Ok(seat) = self.game.room_mut().invite(ticket) else {
            return;
        };
        let mut link = Link::ms(self.rng.below(200)).jitter(Duration::from_millis(20)).loss(0.05);
        if self.rng.chance(0.5) {
            link = link.datagrams(1200).duplication(0.05).reordering(0.05);
        }
        self.players.insert(seat, self.game.join_with(ClientConfig::builder(ticket), link));
    }

    fn remove(&mut self, seat: Seat) {
        if self.players.remove(&seat).is_some() {
            self.game.room_mut().kick(seat, "").expect("the seat exists, and the match is on");
        }
    }

    fn cut(&mut self, seat: Seat, ticks: Tick) {
        if let Some(&client) = self.players.get(&seat) {
            let time = Duration::from_secs(ticks.min(LONGEST_OUTAGE)) / TICKS_PER_SECOND;
            self.game.cut(client, time);
        }
    }

    /// A command that is refused runs in no world, so they still have to agree.
    fn submit(&mut self, issuer: Issuer, command: &Encoded) {
        match issuer.seat().map(|seat| self.players.get(&seat)) {
            None => _ = self.game.room_mut().submit(command),
            Some(Some(&client)) => _ = self.game.submit(client, command),
            Some(None) => {}
        }
    }

    /// Half the players load a snapshot into the world they have, and half into a fresh one.
    fn force_snapshots(&mut self) {
        for (&seat, &client) in &self.players {
            match seat.0 % 2 {
                0 => self.game.room_mut().repair(seat).expect("the seat exists"),
                _ => self.game.restart(client),
            }
        }
    }

    /// The referee has seen every step. This looks for what went wrong between steps.
    fn review(&self) -> Checked {
        let (game, last) = (&self.game, self.game.room().tick());
        for event in game.events() {
            let (tick, what) = match *event {
                Event::Desync { tick, .. } => (tick, format!("{event}")),
                Event::SnapshotRejected { tick, .. } => {
                    // Only the client knows why.
                    let mut all = (0..game.clients()).flat_map(|client| game.client_events(client));
                    let why = all.find(|e| matches!(e, ClientEvent::SnapshotRejected { .. }));
                    (tick, why.map_or_else(|| format!("{event}"), |why| format!("a player {why}")))
                }
                Event::WorldFailed(_) | Event::SnapshotTooLarge { .. } => {
                    (last, format!("{event}"))
                }
                _ => continue,
            };
            return Err(Failure::new(tick, what, CAUSES));
        }
        for (seat, client) in self.players.iter().map(|(seat, &at)| (seat, game.client(at))) {
            if client.tick() != last {
                let what = format!("{seat} stopped short of the end: {:?}", client.status());
                return Err(Failure::new(client.tick(), what, CAUSES));
            }
        }
        Ok(())
    }
}
