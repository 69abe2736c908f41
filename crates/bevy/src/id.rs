//! Names for entities that hold on every machine. An `Entity` does not: it depends on its world's history.

use std::fmt;

use bevy_ecs::lifecycle::HookContext;
use bevy_ecs::prelude::*;
use bevy_ecs::world::DeferredWorld;
use serde::{Deserialize, Serialize};

/// The same for an entity on every machine, and after any snapshot. Each entity gets one with its first state
/// component, and later ones are greater.
///
/// Sort a query by it wherever order matters, with `query.iter().sort::<&Id>()`. Use it to name an entity in a command.
#[derive(
    Component, Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[component(on_add = assign, on_remove = release)]
pub struct Id(u64);

impl Id {
    /// A saved reference is the `Entity` with the bits of an id, and `Entity::PLACEHOLDER` has those of 1.
    const FIRST: Self = Self(2);
    pub(crate) const UNASSIGNED: Self = Self(0);

    /// What a reference to this entity is saved as.
    pub(crate) fn to_saved(self) -> Entity {
        Entity::try_from_bits(self.0).unwrap_or(Entity::PLACEHOLDER)
    }

    pub(crate) fn from_saved(entity: Entity) -> Self {
        Self(entity.to_bits())
    }

    /// No `Entity` has 32 low bits of 0.
    fn successor(self) -> Self {
        Self(self.0.wrapping_add(if self.0 as u32 == u32::MAX { 2 } else { 1 }))
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "entity {}", self.0)
    }
}

/// Finds the simulated world's entities by their ids.
#[derive(Resource, Debug)]
pub struct Ids {
    /// By id. One that has gone leaves a gap, with `Entity::PLACEHOLDER`, until there are many.
    entities: Vec<(Id, Entity)>,
    gaps: usize,
    /// By the index of each entity: where it is in `entities`, if it is there.
    places: Vec<u32>,
    next: Id,
    /// A state is being put in place, so entities come with their ids.
    is_loading: bool,
}

impl Ids {
    pub(crate) fn new() -> Self {
        Self {
            entities: Vec::new(),
            gaps: 0,
            places: Vec::new(),
            next: Id::FIRST,
            is_loading: false,
        }
    }

    /// `None` if there is no such entity, or it has been despawned.
    #[must_use]
    pub fn entity(&self, id: Id) -> Option<Entity> {
        let index = self.entities.binary_search_by_key(&id, |it| it.0).ok()?;
        Some(self.entities[index].1).filter(|&entity| entity != Entity::PLACEHOLDER)
    }

    /// `None` if the entity has no id, or has been despawned.
    #[must_use]
    #[inline]
    pub fn id(&self, entity: Entity) -> Option<Id> {
        self.place(entity).map(|place| self.entities[place].0)
    }

    /// Places are in the order of ids, and hold until the world next changes.
    #[inline]
    pub(crate) fn place(&self, entity: Entity) -> Option<usize> {
        let place = *self.places.get(entity.index_u32() as usize)? as usize;
        (self.entities.get(place)?.1 == entity).then_some(place)
    }

    /// The id in each place. Some are of entities that have gone.
    pub(crate) fn by_place(&self) -> impl ExactSizeIterator<Item = Id> {
        self.entities.iter().map(|it| it.0)
    }

    /// In order.
    pub(crate) fn all(&self) -> impl Iterator<Item = (Id, Entity)> {
        self.entities.iter().copied().filter(|it| it.1 != Entity::PLACEHOLDER)
    }

    pub(crate) fn count(&self) -> usize {
        self.entities.len() - self.gaps
    }

    pub(crate) fn next(&self) -> Id {
        self.next
    }

    /// One more than the highest index of an entity that has an id.
    pub(crate) fn index_bound(&self) -> usize {
        self.places.len()
    }

    pub(crate) fn end_step(&mut self) {
        if self.gaps > self.entities.len() / 4 {
            self.set_entities(self.all().collect());
        }
    }

    pub(crate) fn begin_load(&mut self) {
        self.is_loading = true;
    }

    pub(crate) fn end_load(&mut self, entities: Vec<(Id, Entity)>, next: Id) {
        (self.next, self.is_loading) = (next, false);
        self.set_entities(entities);
    }

    fn set_entities(&mut self, entities: Vec<(Id, Entity)>) {
        entities.iter().enumerate().for_each(|(place, it)| self.set_place(it.1, place));
        (self.entities, self.gaps) = (entities, 0);
    }

    fn set_place(&mut self, entity: Entity, place: usize) {
        let index = entity.index_u32() as usize;
        if self.places.len() <= index {
            self.places.resize(index + 1, u32::MAX);
        }
        self.places[index] = place as u32;
    }

    /// Whether a world could have these ids, and give out `next`.
    pub(crate) fn are_valid(ids: &[Id], next: Id) -> bool {
        let all = ids.iter().chain([&next]);
        all.clone().is_sorted_by(|a, b| a < b)
            && all.into_iter().all(|id| *id >= Id::FIRST && id.0 as u32 != 0)
    }
}

/// An id that the game has copied onto another entity is replaced too.
fn assign(mut world: DeferredWorld<'_>, HookContext { entity, .. }: HookContext) {
    let Some(ids) =
        world.get_resource_mut::<Ids>().map(Mut::into_inner).filter(|it| !it.is_loading)
    else {
        return;
    };
    let id = ids.next;
    ids.next = id.successor();
    ids.set_place(entity, ids.entities.len());
    ids.entities.push((id, entity));
    if let Some(mut component) = world.get_mut::<Id>(entity) {
        *component = id;
    }
}

fn release(mut world: DeferredWorld<'_>, HookContext { entity, .. }: HookContext) {
    if let Some(ids) = world.get_resource_mut::<Ids>().map(Mut::into_inner)
        && let Some(place) = ids.place(entity)
    {
        ids.entities[place].1 = Entity::PLACEHOLDER;
        ids.gaps += 1;
    }
}
