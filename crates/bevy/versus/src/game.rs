//! Units that walk, wound their targets and are replaced when they die: about one in 200 at each tick.

use bevy::ecs::entity::MapEntities;
use bevy::prelude::*;
use serde::{Deserialize, Serialize};

#[derive(Component, Clone, Copy, Hash, Serialize, Deserialize)]
pub struct Position(pub [i32; 2]);

#[derive(Component, Clone, Copy, Hash, Serialize, Deserialize)]
pub struct Velocity([i32; 2]);

#[derive(Component, Clone, Copy, Hash, Serialize, Deserialize)]
pub struct Health(u32);

/// A quarter of the units have one.
#[derive(Component, Clone, Copy, MapEntities, Serialize, Deserialize)]
pub struct Target(#[entities] Entity);

#[derive(Resource, Clone, Copy, Default, Hash, Serialize, Deserialize)]
pub struct Born(u32);

/// `M` is what a library needs on each entity.
fn unit<M: Bundle + Default>(born: &mut Born) -> impl Bundle + use<M> {
    born.0 += 1;
    let noise = born.0.wrapping_mul(0x9e37_79b9) >> 8;
    let velocity = [noise % 7, noise % 5].map(|it| it as i32 - 2);
    (
        Position([noise % 9000, noise % 7001].map(|it| it as i32)),
        Velocity(velocity),
        Health(1 + noise % 500),
        M::default(),
    )
}

pub fn populate<M: Bundle + Default>(world: &mut World, count: usize) {
    let mut born = Born::default();
    let units = Vec::from_iter((0..count).map(|_| world.spawn(unit::<M>(&mut born)).id()));
    units.chunks_exact(4).for_each(|four| _ = world.entity_mut(four[0]).insert(Target(four[3])));
    world.insert_resource(born);
}

pub fn systems<M: Bundle + Default>()
-> impl IntoScheduleConfigs<bevy::ecs::system::ScheduleSystem, ()> {
    (walk, wound, replace::<M>).chain()
}

fn walk(mut units: Query<(&mut Position, &Velocity)>) {
    for (mut position, velocity) in &mut units {
        position.0 = [0, 1].map(|axis| position.0[axis] + velocity.0[axis]);
    }
}

fn wound(targets: Query<&Target>, mut units: Query<&mut Health>) {
    for target in &targets {
        _ = units.get_mut(target.0).map(|mut health| health.0 = health.0.saturating_sub(1));
    }
}

/// Some of the newborn aim at the one before.
fn replace<M: Bundle + Default>(
    mut units: Query<(Entity, &mut Health)>,
    mut born: ResMut<Born>,
    mut commands: Commands,
) {
    let mut last = None;
    for (entity, mut health) in &mut units {
        health.0 = health.0.saturating_sub(1);
        if health.0 == 0 {
            commands.entity(entity).despawn();
            let mut new = commands.spawn(unit::<M>(&mut born));
            if let Some(last) = last.filter(|_| born.0.is_multiple_of(4)) {
                new.insert(Target(last));
            }
            last = Some(new.id());
        }
    }
}

/// What must be equal if both libraries have played the same game.
pub fn summary(world: &World) -> (u32, i64) {
    let positions = world.iter_entities().filter_map(|it| it.get::<Position>());
    (world.resource::<Born>().0, positions.map(|it| i64::from(it.0[0])).sum())
}
