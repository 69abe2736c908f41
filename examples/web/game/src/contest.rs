//! A skirmish that ends, and in which a bot plays every army that no person does.

use lockstep_room::{Frame, Issuer, Seat, SeatChange, Setup, Simulation, StateError, Tick, codec};
use serde::{Deserialize, Serialize};
use skirmish::bot::Bot;
use skirmish::game::{Order, Rng, World};

/// The room's and the clients' build id. Change it whenever these rules or the skirmish's change.
pub const BUILD_ID: &str = "skirmish contest 1";

/// How often the skirmish moves its hill.
const HILL_TICKS: Tick = 600;
const BOT_REST: Tick = 16;

/// Who gives an army's orders.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pilot {
    /// Nobody took the seat.
    #[default]
    Bot,
    Person,
    /// A bot, until the person is back.
    Away,
    /// A bot, for good.
    Gone,
}

/// What the contest knows of a seat, beyond its army.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Side {
    pilot: Pilot,
    orders: u64,
}

impl Side {
    pub fn pilot(self) -> Pilot {
        self.pilot
    }

    /// How many of the person's orders have run. A bot's don't count.
    pub fn orders(self) -> u64 {
        self.orders
    }
}

/// The whole state of a match. The bots are in it, so they need no connection and are predicted too.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Contest {
    battle: World,
    sides: Vec<Side>,
    rng: Rng,
    tick: Tick,
    last_tick: Tick,
}

impl Contest {
    /// The setup data of a match that lasts so long.
    pub fn setup_data(seconds: u16) -> [u8; 2] {
        seconds.to_le_bytes()
    }

    pub fn battle(&self) -> &World {
        &self.battle
    }

    /// For a page that breaks its own copy on purpose.
    pub fn battle_mut(&mut self) -> &mut World {
        &mut self.battle
    }

    /// By seat.
    pub fn sides(&self) -> &[Side] {
        &self.sides
    }

    /// It counts on after the end, while people chat.
    pub fn tick(&self) -> Tick {
        self.tick
    }

    pub fn ticks_left(&self) -> Tick {
        self.last_tick.saturating_sub(self.tick)
    }

    /// `None` if the match ends first.
    pub fn ticks_until_hill_moves(&self) -> Option<Tick> {
        Some(HILL_TICKS - self.tick % HILL_TICKS).filter(|&ticks| ticks < self.ticks_left())
    }

    pub fn is_over(&self) -> bool {
        self.tick > 0 && self.ticks_left() == 0
    }

    /// Those with the highest score, once the match is over.
    pub fn winners(&self) -> Vec<Seat> {
        let scores = self.battle.armies.iter().map(|army| army.score);
        let best = scores.clone().max().filter(|_| self.is_over());
        (0..).zip(scores).filter(|it| Some(it.1) == best).map(|it| Seat(it.0)).collect()
    }

    fn note_people(&mut self, frame: &Frame<'_, Order>) {
        for &(seat, change) in frame.seat_changes() {
            let Some(side) = self.sides.get_mut(seat.index()) else { continue };
            side.pilot = match change {
                SeatChange::Joined | SeatChange::Reconnected => Pilot::Person,
                SeatChange::Left => Pilot::Gone,
                _ => Pilot::Away,
            };
        }
        for seat in frame.commands().iter().filter_map(|(issuer, _)| issuer.seat()) {
            if let Some(side) = self.sides.get_mut(seat.index()) {
                side.orders += 1;
            }
        }
    }

    fn bots_orders(&mut self) -> Vec<(Issuer, Order)> {
        let is_due = |seat: Seat| (self.tick + Tick::from(seat.0)).is_multiple_of(BOT_REST);
        let seats = (0..).map(Seat).zip(&self.sides);
        let bots = seats.filter(|&(seat, side)| side.pilot != Pilot::Person && is_due(seat));
        // A new bot for each thought, so that there is none to save.
        bots.filter_map(|(seat, _)| {
            let order = Bot::new(self.rng.below(u64::MAX)).think(&self.battle, seat, self.tick)?;
            Some((seat.into(), order))
        })
        .collect()
    }
}

impl Simulation for Contest {
    type Command = Order;

    fn start(&mut self, setup: &Setup) -> Result<(), StateError> {
        let seconds = setup.data.first_chunk().map_or(0, |&bytes| u16::from_le_bytes(bytes));
        *self = Self {
            sides: vec![Side::default(); setup.seats.into()],
            rng: Rng(!setup.seed),
            last_tick: Tick::from(seconds) * Tick::from(setup.tick_rate),
            ..Self::default()
        };
        self.battle.start(setup)
    }

    fn step(&mut self, frame: &Frame<'_, Order>) {
        let is_first = self.tick == 0;
        self.tick = frame.tick();
        if self.tick > self.last_tick {
            return;
        }
        self.note_people(frame);
        // To the battle, every seat is taken from the first tick to the last.
        let newcomers = (0..).take(if is_first { self.sides.len() } else { 0 });
        let joins: Vec<_> = newcomers.map(|seat| (Seat(seat), SeatChange::Joined)).collect();
        let mut orders = self.bots_orders();
        orders.extend_from_slice(frame.commands());
        self.battle.step(&Frame::new(self.tick, &joins, &orders));
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        codec::encode(self, out)
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        codec::decode_into(self, bytes)
    }
}
