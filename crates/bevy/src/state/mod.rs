//! Saves, loads and copies all that a game has registered as state.
//!
//! A saved state is the next id and the list of ids, and then each part's bytes behind their length, in the order of
//! registration. Entities go by their ids, so equal worlds save equal bytes whatever their history.

mod component;
mod links;
mod relationship;
mod resource;

use bevy_ecs::component::ComponentId;
use bevy_ecs::prelude::*;
use lockstep_room::{StateError, codec};
use serde::ser::{SerializeMap, SerializeStruct};
use serde::{Serialize, Serializer};

pub(crate) use component::ComponentPart;
pub(crate) use links::relink;
pub(crate) use relationship::RelationshipPart;
pub(crate) use resource::ResourcePart;

use crate::id::{Id, Ids};
use links::Copies;

/// One registered type.
pub(crate) trait Part: std::any::Any + Send + Sync {
    fn name(&self) -> &'static str;
    /// The components, or the resource, that it saves.
    fn covers(&self) -> Vec<ComponentId>;
    /// As it is saved, but with any entities as keys.
    fn view<'a>(&'a self, world: &'a World) -> Box<dyn erased_serde::Serialize + 'a>;
    fn save(&self, world: &World, out: &mut Vec<u8>) -> Result<(), StateError>;
    fn load(&mut self, world: &mut World, bytes: &[u8], layout: Layout) -> Result<(), StateError>;
    /// `twin` is the same part of `source`.
    fn copy(&mut self, world: &mut World, source: (&dyn Part, &World), copies: &Copies);

    /// Ends a load or a copy, once every part has had its turn: one may have brought in another that it requires.
    fn prune(&mut self, _: &mut World) {}
    /// Keeps an entity that is about to be despawned from taking others with it.
    fn detach(&self, _: &mut EntityWorldMut<'_>) {}
    /// Lets its queries see new archetypes.
    fn refresh(&mut self, _: &World) {}
    /// Makes it look neither added nor changed.
    fn age(&mut self, _: &mut World, _long_ago: bevy_ecs::change_detection::Tick) {}
}

/// How a loaded state lies in its world. No step may depend on that, so a probe varies it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Layout {
    pub(crate) reverses_rows: bool,
    pub(crate) reverses_handles: bool,
}

impl Layout {
    fn arrange<T>(self, mut rows: Vec<T>) -> Vec<T> {
        if self.reverses_rows {
            rows.reverse();
        }
        rows
    }
}

#[derive(Default)]
pub(crate) struct State {
    parts: Vec<Box<dyn Part>>,
    copies: Copies,
}

impl State {
    /// A part that is there already is left out.
    pub(crate) fn add(&mut self, part: impl Part) {
        if !self.covers().any(|id| part.covers().contains(&id)) {
            self.parts.push(Box::new(part));
        }
    }

    pub(crate) fn covers(&self) -> impl Iterator<Item = ComponentId> {
        self.parts.iter().flat_map(|part| part.covers())
    }

    /// Call it whenever the game's systems have run.
    pub(crate) fn settle(&mut self, world: &mut World) {
        world.resource_mut::<Ids>().end_step();
        self.parts.iter_mut().for_each(|part| part.refresh(world));
    }

    pub(crate) fn save(&self, world: &World, out: &mut Vec<u8>) -> Result<(), StateError> {
        let ids = world.resource::<Ids>();
        let list = Vec::from_iter(ids.all().map(|it| it.0));
        section(out, |out| codec::encode(&(ids.next(), list), out))?;
        self.parts.iter().try_for_each(|part| {
            section(out, |out| part.save(world, out)).map_err(|it| about(&**part, it))
        })
    }

    pub(crate) fn load(
        &mut self,
        world: &mut World,
        mut bytes: &[u8],
        layout: Layout,
    ) -> Result<(), StateError> {
        let (next, ids): (Id, Vec<Id>) = codec::decode(next_section(&mut bytes)?)?;
        let sections: Vec<_> =
            self.parts.iter().map(|_| next_section(&mut bytes)).collect::<Result<_, _>>()?;
        if !bytes.is_empty() || !Ids::are_valid(&ids, next) {
            return Err(malformed());
        }
        self.match_entities(world, ids.into_iter(), next, layout);
        let mut parts = layout.arrange(self.parts.iter_mut().zip(sections).collect()).into_iter();
        let result = parts.try_for_each(|(part, bytes)| {
            part.load(world, bytes, layout).map_err(|it| about(&**part, it))
        });
        self.finish(world);
        result
    }

    /// `source` has the same parts.
    pub(crate) fn copy(&mut self, world: &mut World, (twin, source): (&Self, &World)) {
        let theirs = source.resource::<Ids>();
        self.match_entities(world, theirs.all().map(|it| it.0), theirs.next(), Layout::default());
        self.copies.pair(theirs, world.resource::<Ids>());
        for (part, twin) in self.parts.iter_mut().zip(&twin.parts) {
            part.copy(world, (&**twin, source), &self.copies);
        }
        self.finish(world);
    }

    pub(crate) fn despawn_all(&mut self, world: &mut World) {
        let next = world.resource::<Ids>().next();
        self.match_entities(world, std::iter::empty(), next, Layout::default());
    }

    pub(crate) fn age(&mut self, world: &mut World) {
        let long_ago =
            world.change_tick().get().wrapping_sub(bevy_ecs::change_detection::MAX_CHANGE_AGE);
        self.parts
            .iter_mut()
            .for_each(|part| part.age(world, bevy_ecs::change_detection::Tick::new(long_ago)));
    }

    /// For diffs: a struct with a field for each part.
    pub(crate) fn serialize<S: Serializer>(
        &self,
        world: &World,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        let (mut fields, ids) =
            (serializer.serialize_struct("Sim", self.parts.len() + 2)?, world.resource::<Ids>());
        fields.serialize_field("entities", &Keyed::new(ids, ids.all().map(|it| (it.1, ()))))?;
        fields.serialize_field("next_id", &ids.next())?;
        self.parts
            .iter()
            .try_for_each(|part| fields.serialize_field(part.name(), &part.view(world)))?;
        fields.end()
    }

    /// Spawns and despawns until the world has just these ids, which are in order.
    fn match_entities(
        &self,
        world: &mut World,
        ids: impl Iterator<Item = Id>,
        next: Id,
        layout: Layout,
    ) {
        let known = world.resource::<Ids>();
        let mut old = known.all().peekable();
        let (mut entities, mut extra, mut missing) =
            (Vec::with_capacity(known.count()), Vec::new(), Vec::new());
        for id in ids {
            extra.extend(std::iter::from_fn(|| old.next_if(|it| it.0 < id)));
            let kept = old.next_if(|it| it.0 == id);
            if kept.is_none() {
                missing.push(entities.len());
            }
            entities.push(kept.unwrap_or((id, Entity::PLACEHOLDER)));
        }
        extra.extend(old);

        world.resource_mut::<Ids>().begin_load();
        for (_, entity) in extra {
            if let Ok(mut entity) = world.get_entity_mut(entity) {
                self.parts.iter().for_each(|part| part.detach(&mut entity));
                entity.despawn();
            }
        }
        let mut handles = Vec::from_iter(missing.iter().map(|_| world.spawn_empty().id()));
        handles.sort_unstable_by(|a, b| if layout.reverses_handles { a.cmp(b) } else { b.cmp(a) });
        for (index, entity) in layout.arrange(missing.into_iter().zip(handles).collect()) {
            entities[index].1 = entity;
            world.entity_mut(entity).insert(entities[index].0);
        }
        world.resource_mut::<Ids>().end_load(entities, next);
    }

    fn finish(&mut self, world: &mut World) {
        self.parts.iter_mut().for_each(|part| part.prune(world));
        world.flush();
        self.settle(world);
    }
}

/// Rows in the order of their ids, which serde sees as a map. Its bytes are those of the list.
struct Keyed<'a, T> {
    ids: &'a Ids,
    /// By place, which is several times as fast as sorting.
    rows: Vec<Option<T>>,
    len: usize,
}

impl<'a, T> Keyed<'a, T> {
    fn new(ids: &'a Ids, rows: impl Iterator<Item = (Entity, T)>) -> Self {
        let mut keyed = Self { ids, rows: ids.by_place().map(|_| None).collect(), len: 0 };
        rows.for_each(|(entity, value)| {
            if let Some(place) = ids.place(entity) {
                keyed.rows[place] = Some(value);
                keyed.len += 1;
            }
        });
        keyed
    }
}

impl<T: Serialize> Serialize for Keyed<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(Some(self.len))?;
        for (id, value) in self.ids.by_place().zip(&self.rows) {
            value.as_ref().map_or(Ok(()), |value| map.serialize_entry(&id, value))?;
        }
        map.end()
    }
}

/// A type's name without its module.
fn short_name<T>() -> &'static str {
    let name = std::any::type_name::<T>();
    let path = name.split('<').next().unwrap_or(name);
    &name[path.rfind("::").map_or(0, |at| at + 2)..]
}

fn section(
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), StateError>,
) -> Result<(), StateError> {
    let start = out.len() + 4;
    out.resize(start, 0);
    write(out)?;
    let len = u32::try_from(out.len() - start).map_err(StateError::new)?;
    out[start - 4..start].copy_from_slice(&len.to_le_bytes());
    Ok(())
}

fn next_section<'a>(bytes: &mut &'a [u8]) -> Result<&'a [u8], StateError> {
    let (len, mut rest) = bytes.split_first_chunk().ok_or_else(malformed)?;
    let section = rest.split_off(..u32::from_le_bytes(*len) as usize).ok_or_else(malformed)?;
    *bytes = rest;
    Ok(section)
}

fn about(part: &dyn Part, error: StateError) -> StateError {
    StateError::new(format_args!("`{}`: {error}", part.name()))
}

fn malformed() -> StateError {
    StateError::new("these bytes are not a state of these rules")
}
