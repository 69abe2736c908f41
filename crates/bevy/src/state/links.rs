//! Translates the references in a component: to ids and back, and from one world to another.
//!
//! A reference to an entity that is gone becomes `Entity::PLACEHOLDER`.

use bevy_ecs::entity::EntityMapper;
use bevy_ecs::prelude::*;
use serde::{Serialize, Serializer};

use crate::id::{Id, Ids};

struct Mapper<F>(F);

impl<F: FnMut(Entity) -> Option<Entity>> EntityMapper for Mapper<F> {
    #[inline]
    fn get_mapped(&mut self, source: Entity) -> Entity {
        self.0(source).unwrap_or(Entity::PLACEHOLDER)
    }

    fn set_mapped(&mut self, _: Entity, _: Entity) {}
}

#[inline]
pub(crate) fn relink<T: Component>(mut value: T, map: impl FnMut(Entity) -> Option<Entity>) -> T {
    T::map_entities(&mut value, &mut Mapper(map));
    value
}

/// Undoes [`Saved`].
pub(super) fn loaded<T: Component>(value: T, ids: &Ids) -> T {
    relink(value, |saved| ids.entity(Id::from_saved(saved)))
}

/// A component, which serializes with ids for its references.
pub(super) struct Saved<'a, T>(pub(super) &'a T, pub(super) &'a Ids);

impl<T: Component + Clone + Serialize> Serialize for Saved<'_, T> {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        relink(self.0.clone(), |entity| self.1.id(entity).map(Id::to_saved)).serialize(serializer)
    }
}

/// By the index of each entity of another world: it, and its copy here.
#[derive(Default)]
pub(crate) struct Copies(Vec<(Entity, Entity)>);

impl Copies {
    /// Both have the same ids.
    pub(super) fn pair(&mut self, theirs: &Ids, ours: &Ids) {
        self.0.clear();
        self.0.resize(theirs.index_bound(), (Entity::PLACEHOLDER, Entity::PLACEHOLDER));
        for (theirs, ours) in theirs.all().zip(ours.all()) {
            if let Some(slot) = self.0.get_mut(theirs.1.index_u32() as usize) {
                *slot = (theirs.1, ours.1);
            }
        }
    }

    #[inline]
    pub(super) fn of(&self, entity: Entity) -> Option<Entity> {
        self.0.get(entity.index_u32() as usize).filter(|it| it.0 == entity).map(|it| it.1)
    }
}
