//! A small real-time strategy game: armies fight over a hill that keeps moving.
//!
//! It uses only integers, so every machine computes the same world. It also runs in a browser, so
//! it uses no IO and no clock.

use std::sync::atomic::{AtomicBool, Ordering};

use lockstep_room::{Frame, Issuer, Seat, SeatChange, Setup, Simulation, StateError, Tick, codec};
use serde::{Deserialize, Serialize};

/// The room's and the clients' build id. Change it whenever the rules change.
pub const BUILD_ID: &str = "skirmish 1";

/// Lengths are fixed-point: this is one metre.
pub const METRE: u16 = 64;
/// The side of the square field.
pub const FIELD: u16 = 1000 * METRE;
/// Units this near to [`World::hill`] score.
pub const HILL_RADIUS: u16 = 90 * METRE;
/// How far a unit shoots.
pub const RANGE: u16 = 60 * METRE;
/// The health of a new unit.
pub const MAX_HP: u16 = 100;

const SPEED: u16 = 5 * METRE / 2;
const SPACING: u16 = 18 * METRE;
const RELOAD_TICKS: u8 = 12;
const REINFORCE_TICKS: Tick = 24;
const HILL_TICKS: Tick = 600;
const FIRST_UNITS: usize = 10;
const MAX_ARMY: usize = 24;
/// Shared out among the seats, because finding targets is quadratic.
const MAX_UNITS: usize = 400;

/// A place on the field, from 0 to [`FIELD`] each way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Point {
    pub x: u16,
    pub y: u16,
}

impl Point {
    /// The straight-line distance, rounded down.
    pub fn distance(self, other: Self) -> u64 {
        self.distance_squared(other).isqrt()
    }

    /// Moves by this much, and stops at the edge of the field.
    pub fn offset(self, dx: i64, dy: i64) -> Self {
        let shift = |from: u16, by: i64| (i64::from(from) + by).clamp(0, FIELD.into()) as u16;
        Self { x: shift(self.x, dx), y: shift(self.y, dy) }
    }

    fn distance_squared(self, other: Self) -> u64 {
        u64::from(self.x.abs_diff(other.x)).pow(2) + u64::from(self.y.abs_diff(other.y)).pow(2)
    }

    fn towards(self, goal: Self, step: u16) -> Self {
        let distance = self.distance(goal) as i64;
        if distance <= step.into() {
            return goal;
        }
        let part = |from, to| (i64::from(to) - i64::from(from)) * i64::from(step) / distance;
        self.offset(part(self.x, goal.x), part(self.y, goal.y))
    }
}

/// The game's one command: send the units with these ids to a point.
///
/// A player's order moves only its own units. The host's moves anyone's.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Order {
    pub units: Vec<u32>,
    pub to: Point,
}

/// A soldier. It walks to its goal, and shoots at the nearest enemy in range as it goes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unit {
    pub id: u32,
    pub owner: Seat,
    pub position: Point,
    pub goal: Point,
    pub hp: u16,
    /// Ticks until it can shoot again.
    pub reload: u8,
    /// Where it shot in this tick, for drawing.
    pub shot: Option<Point>,
}

/// One seat's side.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Army {
    /// Where its reinforcements arrive.
    pub base: Point,
    /// Whether it gets any: from when a player takes the seat until that player is gone for good.
    pub active: bool,
    /// One point for each tick that each of its units has stood on the hill.
    pub score: u64,
    /// The health that it has taken from its enemies.
    pub damage: u64,
    /// How many of its player's orders have run.
    pub orders: u64,
}

/// The whole state of a match.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct World {
    /// By seat.
    pub armies: Vec<Army>,
    /// The living, oldest first.
    pub units: Vec<Unit>,
    pub hill: Point,
    next_id: u32,
    rng: Rng,
    #[serde(skip)]
    bug_planted: AtomicBool,
}

impl World {
    /// The units of one seat.
    pub fn units_of(&self, seat: Seat) -> impl Iterator<Item = &Unit> {
        self.units.iter().filter(move |unit| unit.owner == seat)
    }

    /// Makes this copy of the world go wrong once: in its next step, a unit gains a point of
    /// health. It stands for any state that a real game forgets to save.
    pub fn plant_bug(&self) {
        self.bug_planted.store(true, Ordering::Relaxed);
    }

    fn change_seat(&mut self, seat: Seat, change: SeatChange) {
        let Some(army) = self.armies.get_mut(seat.index()) else { return };
        match change {
            SeatChange::Joined => {
                army.active = true;
                (0..FIRST_UNITS).for_each(|_| self.reinforce(seat));
            }
            SeatChange::Left => army.active = false,
            _ => {}
        }
    }

    fn reinforce(&mut self, owner: Seat) {
        let limit = (MAX_UNITS / self.armies.len()).clamp(1, MAX_ARMY);
        let army = &self.armies[owner.index()];
        if army.active && self.units_of(owner).count() < limit {
            let (id, position) = (self.next_id, army.base);
            let goal = self.rng.near(position, 50 * METRE);
            self.units.push(Unit { id, owner, position, goal, hp: MAX_HP, reload: 0, shot: None });
            self.next_id = id.wrapping_add(1);
        }
    }

    fn obey(&mut self, issuer: Issuer, order: &Order) {
        if let Some(army) = issuer.seat().and_then(|seat| self.armies.get_mut(seat.index())) {
            army.orders = army.orders.saturating_add(1);
        }
        // A peer can send any list, so no more of it is read than could be honest.
        let ids = &order.units[..order.units.len().min(MAX_UNITS)];
        let obeys = |unit: &&mut Unit| {
            issuer.seat().is_none_or(|seat| seat == unit.owner) && ids.contains(&unit.id)
        };
        let squad: Vec<_> = self.units.iter_mut().filter(obeys).collect();
        // They form a square around the point.
        let side = squad.len().saturating_sub(1).isqrt() as i64 + 1;
        let from_middle = |place: i64| (2 * place + 1 - side) * i64::from(SPACING) / 2;
        for (place, unit) in (0..).zip(squad) {
            unit.goal = order.to.offset(from_middle(place % side), from_middle(place / side));
        }
    }

    fn advance(&mut self) {
        for unit in &mut self.units {
            unit.position = unit.position.towards(unit.goal, SPEED);
            unit.reload = unit.reload.saturating_sub(1);
            unit.shot = None;
            if unit.position.distance(self.hill) <= HILL_RADIUS.into()
                && let Some(army) = self.armies.get_mut(unit.owner.index())
            {
                army.score = army.score.saturating_add(1);
            }
        }
    }

    /// The dead are removed only afterwards, so that shooting first is no advantage.
    fn fight(&mut self) {
        for shooter in 0..self.units.len() {
            let Unit { owner, position, reload: 0, .. } = self.units[shooter] else { continue };
            let enemies = self.units.iter_mut().filter(|unit| unit.owner != owner && unit.hp > 0);
            let nearest = enemies.min_by_key(|enemy| enemy.position.distance_squared(position));
            let in_range = |enemy: &&mut Unit| enemy.position.distance(position) <= RANGE.into();
            let Some(target) = nearest.filter(in_range) else { continue };

            let damage = target.hp.min(6 + self.rng.below(8) as u16);
            target.hp -= damage;
            self.units[shooter].shot = Some(target.position);
            self.units[shooter].reload = RELOAD_TICKS;
            if let Some(army) = self.armies.get_mut(owner.index()) {
                army.damage = army.damage.saturating_add(damage.into());
            }
        }
        self.units.retain(|unit| unit.hp > 0);
    }
}

impl Simulation for World {
    type Command = Order;

    fn start(&mut self, setup: &Setup) -> Result<(), StateError> {
        let army = |seat| Army { base: base(seat, setup.seats), ..Army::default() };
        let armies = (0..setup.seats).map(army).collect();
        *self = Self { armies, hill: CENTRE, rng: Rng(setup.seed), ..Self::default() };
        Ok(())
    }

    fn step(&mut self, frame: &Frame<'_, Order>) {
        for &(seat, change) in frame.seat_changes() {
            self.change_seat(seat, change);
        }
        for (issuer, order) in frame.commands() {
            self.obey(*issuer, order);
        }
        self.advance();
        self.fight();
        if frame.tick().is_multiple_of(REINFORCE_TICKS) {
            (0..self.armies.len() as u16).for_each(|seat| self.reinforce(Seat(seat)));
        }
        if frame.tick().is_multiple_of(HILL_TICKS) {
            self.hill = self.rng.near(CENTRE, 250 * METRE);
        }
        if let Some(unit) = self.units.last_mut()
            && std::mem::take(self.bug_planted.get_mut())
        {
            unit.hp = unit.hp.saturating_add(1);
        }
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        codec::encode(self, out)
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        codec::decode_into(self, bytes)
    }
}

const CENTRE: Point = Point { x: FIELD / 2, y: FIELD / 2 };

/// Spaces the bases evenly around a square, from its top left corner.
fn base(seat: u16, seats: u16) -> Point {
    let half = i64::from(FIELD) * 2 / 5;
    let walked = 8 * half * i64::from(seat) / i64::from(seats);
    let along = walked % (2 * half) - half;
    match walked / (2 * half) {
        0 => CENTRE.offset(along, -half),
        1 => CENTRE.offset(half, along),
        2 => CENTRE.offset(-along, half),
        _ => CENTRE.offset(-half, -along),
    }
}

/// SplitMix64, from its seed. The world's is part of its state, so a snapshot carries it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rng(pub u64);

impl Rng {
    /// A number from 0 up to `bound`, which is left out.
    pub fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((u128::from(mixed ^ (mixed >> 31)) * u128::from(bound)) >> 64) as u64
    }

    /// A point within `reach` of `centre`, each way.
    pub fn near(&mut self, centre: Point, reach: u16) -> Point {
        let mut shift = || self.below(2 * u64::from(reach) + 1) as i64 - i64::from(reach);
        centre.offset(shift(), shift())
    }
}
