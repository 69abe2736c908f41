//! A component that is state.

use std::any::Any;

use bevy_ecs::change_detection::Tick;
use bevy_ecs::component::{ComponentId, Mutable};
use bevy_ecs::entity::EntityHashSet;
use bevy_ecs::prelude::*;
use lockstep_room::{StateError, codec};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::links::{Copies, Saved, loaded, relink};
use super::{Keyed, Layout, Part, malformed, short_name};
use crate::id::{Id, Ids};

pub(crate) struct ComponentPart<T: Component<Mutability = Mutable>> {
    id: ComponentId,
    rows: QueryState<(Entity, &'static T), With<Id>>,
    values: QueryState<&'static mut T>,
    /// Those that the load or copy under way has given a `T`.
    written: Vec<Entity>,
}

impl<T: Component<Mutability = Mutable> + Clone> ComponentPart<T> {
    pub(crate) fn new(world: &mut World) -> Self {
        Self {
            id: world.register_component::<T>(),
            rows: world.query_filtered(),
            values: world.query(),
            written: Vec::new(),
        }
    }

    fn keyed<'a>(&self, world: &'a World) -> Keyed<'a, Saved<'a, T>> {
        let ids = world.resource::<Ids>();
        Keyed::new(
            ids,
            self.rows.iter_manual(world).map(|(entity, value)| (entity, Saved(value, ids))),
        )
    }

    /// It overwrites where it can, which is many times as fast as inserting.
    fn write(&mut self, world: &mut World, rows: impl Iterator<Item = (Entity, T)>) {
        let (mut values, mut new) = (self.values.query_mut(world), Vec::new());
        self.written.clear();
        for (entity, value) in rows {
            self.written.push(entity);
            match values.get_mut(entity) {
                Ok(mut old) => *old = value,
                Err(_) => new.push((entity, value)),
            }
        }
        for (entity, value) in new {
            _ = world.get_entity_mut(entity).map(|mut entity| _ = entity.insert(value));
        }
    }
}

impl<T: Component<Mutability = Mutable> + Clone + Serialize + DeserializeOwned> Part
    for ComponentPart<T>
{
    fn name(&self) -> &'static str {
        short_name::<T>()
    }

    fn covers(&self) -> Vec<ComponentId> {
        vec![self.id]
    }

    fn view<'a>(&'a self, world: &'a World) -> Box<dyn erased_serde::Serialize + 'a> {
        Box::new(self.keyed(world))
    }

    fn save(&self, world: &World, out: &mut Vec<u8>) -> Result<(), StateError> {
        codec::encode(&self.keyed(world), out)
    }

    fn load(&mut self, world: &mut World, bytes: &[u8], layout: Layout) -> Result<(), StateError> {
        let (rows, ids): (Vec<(Id, T)>, _) = (codec::decode(bytes)?, world.resource::<Ids>());
        rows.is_sorted_by(|a, b| a.0 < b.0).then_some(()).ok_or_else(malformed)?;
        let rows: Option<_> = rows
            .into_iter()
            .map(|(id, value)| Some((ids.entity(id)?, loaded(value, ids))))
            .collect();
        self.write(world, layout.arrange(rows.ok_or_else(malformed)?).into_iter());
        Ok(())
    }

    fn copy(&mut self, world: &mut World, (twin, source): (&dyn Part, &World), copies: &Copies) {
        let rows =
            (twin as &dyn Any).downcast_ref::<Self>().map(|twin| twin.rows.iter_manual(source));
        let copy = |(entity, value): (Entity, &T)| {
            Some((copies.of(entity)?, relink(value.clone(), |it| copies.of(it))))
        };
        if let Some(rows) = rows {
            self.write(world, rows.filter_map(copy));
        }
    }

    fn prune(&mut self, world: &mut World) {
        if self.rows.iter(world).len() > self.written.len() {
            let written = EntityHashSet::from_iter(self.written.iter().copied());
            let extra = Vec::from_iter(
                self.rows.iter(world).map(|row| row.0).filter(|it| !written.contains(it)),
            );
            for entity in extra {
                _ = world.get_entity_mut(entity).map(|mut entity| _ = entity.remove::<T>());
            }
        }
    }

    fn refresh(&mut self, world: &World) {
        self.rows.update_archetypes(world);
    }

    fn age(&mut self, world: &mut World, long_ago: Tick) {
        self.values.iter_mut(world).for_each(|mut value| value.set_last_added(long_ago));
    }
}
