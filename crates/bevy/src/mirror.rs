//! Keeps copies of the simulated world's entities in the drawn one.

use std::collections::BTreeMap;

use bevy_ecs::component::Mutable;
use bevy_ecs::entity::EntityHashSet;
use bevy_ecs::prelude::*;

use crate::id::{Id, Ids};
use crate::state::relink;

/// On each entity of the drawn world that stands for a simulated one. Add what you like to it, such as a sprite. It is
/// despawned with its original.
#[derive(Component, Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mirror {
    /// That of the original.
    pub id: Id,
}

/// Finds the drawn world's mirrors by the ids of their originals.
#[derive(Resource, Debug, Default)]
pub struct Mirrors(BTreeMap<Id, Entity>);

impl Mirrors {
    /// `None` if the world that is shown has no such entity.
    #[must_use]
    pub fn entity(&self, id: Id) -> Option<Entity> {
        self.0.get(&id).copied()
    }

    /// Spawns and despawns until each of `sim`'s entities has one mirror.
    pub(crate) fn follow(&mut self, sim: Option<&World>, drawn: &mut World) {
        let ids = sim.map(World::resource::<Ids>);
        self.0.retain(|&id, &mut mirror| {
            let stays = ids.is_some_and(|ids| ids.entity(id).is_some());
            if !stays {
                _ = drawn.try_despawn(mirror);
            }
            // One that the game has despawned is made again.
            drawn.get_entity(mirror).is_ok()
        });
        for (id, _) in ids.into_iter().flat_map(Ids::all) {
            self.0.entry(id).or_insert_with(|| drawn.spawn(Mirror { id }).id());
        }
    }
}

/// The world that is shown, and how it has moved on since the last time.
pub(crate) struct Scene<'a> {
    pub(crate) sim: &'a World,
    pub(crate) mirrors: &'a Mirrors,
    /// By so many ticks. It is 0 for a correction, and `None` for a jump that is not to be blended.
    pub(crate) ticks: Option<u64>,
}

impl Scene<'_> {
    /// A copy of a value, whose references lead to mirrors.
    fn reflect<T: Component + Clone>(&self, value: &T) -> T {
        relink(value.clone(), |entity| self.mirrors.entity(self.sim.resource::<Ids>().id(entity)?))
    }

    /// Gives `put` each mirror whose original has a `T`, and removes a `B` from the others.
    fn for_each<T: Component + Clone, B: Bundle>(
        &self,
        drawn: &mut World,
        mut put: impl FnMut(&mut EntityWorldMut<'_>, T),
    ) {
        let mut stale = EntityHashSet::from_iter(
            drawn.query_filtered::<Entity, (With<T>, With<Mirror>)>().iter(drawn),
        );
        if let Some(mut originals) = self.sim.try_query::<(&Id, &T)>() {
            for (id, value) in originals.iter(self.sim) {
                if let Some(mut mirror) =
                    self.mirrors.entity(*id).and_then(|it| drawn.get_entity_mut(it).ok())
                {
                    stale.remove(&mirror.id());
                    put(&mut mirror, self.reflect(value));
                }
            }
        }
        stale
            .into_iter()
            .for_each(|it| _ = drawn.get_entity_mut(it).map(|mut it| _ = it.remove::<B>()));
    }

    pub(crate) fn copy<T: Component<Mutability = Mutable> + Clone + PartialEq>(
        &self,
        drawn: &mut World,
    ) {
        self.for_each::<T, T>(drawn, |mirror, value| match mirror.get_mut::<T>() {
            Some(mut old) => _ = old.set_if_neq(value),
            None => _ = mirror.insert(value),
        });
    }

    pub(crate) fn copy_resource<R: Resource<Mutability = Mutable> + Clone + PartialEq>(
        &self,
        drawn: &mut World,
    ) {
        match (
            self.sim.get_resource::<R>().map(|it| self.reflect(it)),
            drawn.get_resource_mut::<R>(),
        ) {
            (Some(value), Some(mut old)) => _ = old.set_if_neq(value),
            (Some(value), None) => drawn.insert_resource(value),
            (None, _) => _ = drawn.remove_resource::<R>(),
        }
    }

    pub(crate) fn span<T: Component + Clone>(&self, drawn: &mut World, blend: Blend<T>) {
        self.for_each::<T, (T, Span<T>)>(drawn, |mirror, to| {
            match (mirror.get_mut::<Span<T>>(), self.ticks) {
                (Some(mut span), Some(0)) => span.to = to,
                // The ticks between were never seen, so the last but one is taken to lie on the way.
                (Some(mut span), Some(ticks)) => {
                    *span = Span { from: blend(&span.to, &to, 1.0 - 1.0 / ticks as f32), to }
                }
                _ => _ = mirror.insert((to.clone(), Span { from: to.clone(), to })),
            }
        });
    }
}

pub(crate) type Blend<T> = fn(&T, &T, f32) -> T;

/// A component at the last two ticks.
#[derive(Component)]
pub(crate) struct Span<T> {
    from: T,
    to: T,
}

impl<T> Span<T> {
    pub(crate) fn at(&self, fraction: f32, blend: Blend<T>) -> T {
        blend(&self.from, &self.to, fraction)
    }
}
