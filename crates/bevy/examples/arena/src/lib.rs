//! Ships that steer and shoot. This is all of the simulation, and it knows nothing of windows or sockets.

use bevy_app::App;
use bevy_ecs::prelude::*;
use lockstep_bevy::prelude::*;
use serde::{Deserialize, Serialize};

/// How far the field reaches from its middle.
pub const FIELD: [f32; 2] = [300.0, 190.0];
pub const SHIP_RADIUS: f32 = 16.0;
const SHIP_SPEED: f32 = 180.0;
const SHOT_SPEED: f32 = 420.0;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Input {
    /// The direction that is held. It is sent only when it changes, so that prediction guesses right.
    Steer([i8; 2]),
    Fire,
}

#[derive(Component, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Position(pub [f32; 2]);

#[derive(Component, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Velocity([f32; 2]);

#[derive(Component, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[require(Velocity)]
pub struct Ship {
    pub seat: Seat,
    pub score: u32,
    facing: [f32; 2],
}

#[derive(Component, Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Shot {
    #[entities]
    pub ship: Entity,
}

#[derive(Message, Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    pub victim: Id,
}

#[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
pub struct Systems;

pub fn simulation(app: &mut App) {
    app.state_component::<Position>()
        .state_component::<Velocity>()
        .state_component::<Ship>()
        .state_component::<Shot>()
        .tick_message::<Hit>()
        .add_systems(Step, (join, obey, fly, hit).chain().in_set(Systems));
}

pub fn rules() -> Rules<Input> {
    Rules::new(simulation)
}

/// What the drawn world is shown.
pub fn plugin() -> LockstepPlugin<Input> {
    LockstepPlugin::default()
        .mirror::<Ship>()
        .mirror::<Shot>()
        .blend::<Position>(|from, to, part| {
            Position([0, 1].map(|axis| from.0[axis] + (to.0[axis] - from.0[axis]) * part))
        })
        .effect::<Hit>()
}

fn join(
    mut changes: MessageReader<SeatChanged>,
    mut ships: Query<(Entity, &Ship, &mut Velocity)>,
    mut commands: Commands,
) {
    let changes = Vec::from_iter(changes.read().map(|it| (it.seat, it.change)));
    for (index, &(seat, change)) in changes.iter().enumerate() {
        // A new ship exists only after this system, so it could not be despawned in the same tick.
        let stays = !changes[index..].contains(&(seat, SeatChange::Left));
        let side = if seat.0 % 2 == 0 { 1.0 } else { -1.0 };
        let place = Position([-200.0 * side, f32::from(seat.0 / 2 % 3) * 60.0]);
        match (change, ships.iter_mut().find(|(_, ship, _)| ship.seat == seat)) {
            (SeatChange::Joined, _) if stays => {
                _ = commands.spawn((Ship { seat, score: 0, facing: [side, 0.0] }, place))
            }
            (SeatChange::Disconnected, Some((.., mut velocity))) => *velocity = Velocity::default(),
            (SeatChange::Left, Some((entity, ..))) => commands.entity(entity).try_despawn(),
            _ => {}
        }
    }
}

fn obey(
    mut orders: MessageReader<Order<Input>>,
    mut ships: Query<(Entity, &mut Ship, &Position, &mut Velocity)>,
    mut commands: Commands,
) {
    for order in orders.read() {
        let own = ships.iter_mut().find(|(_, ship, ..)| Some(ship.seat) == order.issuer.seat());
        let Some((entity, mut ship, position, mut velocity)) = own else {
            continue;
        };
        match order.command {
            Input::Steer([0, 0]) => *velocity = Velocity::default(),
            Input::Steer(direction) => {
                ship.facing = direction.map(|it| f32::from(it.signum()));
                velocity.0 = ship.facing.map(|it| it * SHIP_SPEED);
            }
            Input::Fire => {
                _ = commands.spawn((
                    Shot { ship: entity },
                    *position,
                    Velocity(ship.facing.map(|it| it * SHOT_SPEED)),
                ))
            }
        }
    }
}

fn fly(
    mut movers: Query<(Entity, &mut Position, &Velocity, Has<Shot>)>,
    clock: Res<Clock>,
    mut commands: Commands,
) {
    for (entity, mut position, velocity, is_shot) in &mut movers {
        let free = [0, 1].map(|axis| position.0[axis] + velocity.0[axis] * clock.delta_secs);
        position.0 = [0, 1].map(|axis| free[axis].clamp(-FIELD[axis], FIELD[axis]));
        if is_shot && position.0 != free {
            commands.entity(entity).despawn();
        }
    }
}

fn hit(
    shots: Query<(Entity, &Id, &Shot, &Position)>,
    mut ships: Query<(Entity, &Id, &mut Ship, &Position)>,
    mut hits: MessageWriter<Hit>,
    mut commands: Commands,
) {
    let touch =
        |a: &Position, b: &Position| (0..2).all(|axis| (a.0[axis] - b.0[axis]).abs() < SHIP_RADIUS);
    for (entity, _, shot, place) in shots.iter().sort::<&Id>() {
        // Two ships may overlap, and a query has no order that all machines share.
        let touched = ships.iter().filter(|ship| ship.0 != shot.ship && touch(place, ship.3));
        if let Some(victim) = touched.map(|ship| *ship.1).min() {
            hits.write(Hit { victim });
            commands.entity(entity).despawn();
            _ = ships.get_mut(shot.ship).map(|mut shooter| shooter.2.score += 1);
        }
    }
}
