//! A relationship that is state, such as `ChildOf`. It is saved from the target's side, which has the order.

use std::any::Any;

use bevy_ecs::component::ComponentId;
use bevy_ecs::entity::EntityHashSet;
use bevy_ecs::prelude::*;
use bevy_ecs::relationship::Relationship;
use lockstep_room::{StateError, codec};

use super::links::Copies;
use super::{Keyed, Layout, Part, malformed, short_name};
use crate::id::{Id, Ids};

pub(crate) struct RelationshipPart<R: Relationship> {
    ids: [ComponentId; 2],
    targets: QueryState<(Entity, &'static R::RelationshipTarget), With<Id>>,
}

impl<R: Relationship> RelationshipPart<R> {
    pub(crate) fn new(world: &mut World) -> Self {
        let ids =
            [world.register_component::<R>(), world.register_component::<R::RelationshipTarget>()];
        Self { ids, targets: world.query_filtered() }
    }

    fn keyed<'a>(&self, world: &'a World) -> Keyed<'a, Vec<Id>> {
        let ids = world.resource::<Ids>();
        let sources = |target: &R::RelationshipTarget| {
            Vec::from_iter(target.iter().filter_map(|it| ids.id(it)))
        };
        let rows =
            self.targets.iter_manual(world).map(|(entity, target)| (entity, sources(target)));
        Keyed::new(ids, rows.filter(|row| !row.1.is_empty()))
    }

    /// Each row is a target and its sources. Those that are right already are left alone.
    fn write(&mut self, world: &mut World, mut rows: Vec<(Entity, Vec<Entity>)>) {
        let mut wrong = EntityHashSet::from_iter(self.targets.iter(world).map(|row| row.0));
        rows.retain(|(target, sources)| {
            let old = world.get::<R::RelationshipTarget>(*target);
            !(old.is_some_and(|old| old.iter().eq(sources.iter().copied())) && wrong.remove(target))
        });
        for target in wrong {
            _ = world.get_entity_mut(target).map(|mut target| self.detach(&mut target));
        }
        world.flush();
        for (target, sources) in rows {
            for source in sources {
                _ = world
                    .get_entity_mut(source)
                    .map(|mut source| _ = source.insert(R::from(target)));
            }
        }
    }
}

impl<R: Relationship> Part for RelationshipPart<R> {
    fn name(&self) -> &'static str {
        short_name::<R::RelationshipTarget>()
    }

    fn covers(&self) -> Vec<ComponentId> {
        self.ids.into()
    }

    fn view<'a>(&'a self, world: &'a World) -> Box<dyn erased_serde::Serialize + 'a> {
        Box::new(self.keyed(world))
    }

    fn save(&self, world: &World, out: &mut Vec<u8>) -> Result<(), StateError> {
        codec::encode(&self.keyed(world), out)
    }

    fn load(&mut self, world: &mut World, bytes: &[u8], layout: Layout) -> Result<(), StateError> {
        let (rows, ids): (Vec<(Id, Vec<Id>)>, _) = (codec::decode(bytes)?, world.resource::<Ids>());
        let row = |(target, sources): (Id, Vec<Id>)| {
            ids.entity(target).zip(sources.into_iter().map(|id| ids.entity(id)).collect())
        };
        let rows: Option<_> = rows.into_iter().map(row).collect();
        self.write(world, layout.arrange(rows.ok_or_else(malformed)?));
        Ok(())
    }

    fn copy(&mut self, world: &mut World, (twin, source): (&dyn Part, &World), copies: &Copies) {
        let targets =
            (twin as &dyn Any).downcast_ref::<Self>().map(|twin| twin.targets.iter_manual(source));
        let row = |(entity, target): (Entity, &R::RelationshipTarget)| {
            Some((copies.of(entity)?, target.iter().filter_map(|it| copies.of(it)).collect()))
        };
        self.write(world, targets.into_iter().flatten().filter_map(row).collect());
    }

    fn detach(&self, entity: &mut EntityWorldMut<'_>) {
        entity.remove::<R::RelationshipTarget>();
    }

    fn refresh(&mut self, world: &World) {
        self.targets.update_archetypes(world);
    }
}
