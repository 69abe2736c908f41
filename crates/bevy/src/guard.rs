//! Notices state that the game has not registered, at the step that makes it.

use bevy_ecs::archetype::ArchetypeId;
use bevy_ecs::change_detection::Tick;
use bevy_ecs::component::ComponentId;
use bevy_ecs::prelude::*;
use bevy_ecs::resource::IS_RESOURCE;
use lockstep_room::StateError;

pub(crate) struct Guard {
    /// All that a step may change.
    allowed: Vec<ComponentId>,
    id: ComponentId,
    /// So many archetypes have been looked at.
    seen: usize,
    /// Those with something that is not state, each with how many entities it may have: the plugin's own, such as
    /// observers. Most are empty, since an entity only passes through them.
    watched: Vec<(ArchetypeId, u32)>,
    /// The resources that are not state, in order.
    constants: Vec<ComponentId>,
}

impl Guard {
    /// `id` is that of the `Id` component.
    pub(crate) fn new(world: &World, allowed: Vec<ComponentId>, id: ComponentId) -> Self {
        let mut guard = Self { allowed, id, seen: 0, watched: Vec::new(), constants: Vec::new() };
        guard.watch_new_archetypes(world);
        guard.watched.iter_mut().for_each(|it| it.1 = world.archetypes()[it.0].len());
        guard
    }

    /// From now on the resources that are not state must stay as they are.
    pub(crate) fn fix_constants(&mut self, world: &World) {
        self.constants = self.constants(world).collect();
    }

    pub(crate) fn check_entities(&mut self, world: &World) -> Result<(), StateError> {
        self.watch_new_archetypes(world);
        let mut archetypes = self.watched.iter().map(|&(id, most)| (&world.archetypes()[id], most));
        let Some((archetype, _)) = archetypes.find(|(archetype, most)| archetype.len() > *most)
        else {
            return Ok(());
        };
        let stray = archetype.iter_components().find(|id| !self.allowed.contains(id));
        Err(StateError::new(match stray {
            Some(stray) => format!(
                "`{}` is on an entity of the simulated world, but is not registered, so a snapshot would lose it. Call \
                 `state_component` for it, or put it on the entity's mirror in the drawn world.",
                name(world, stray)
            ),
            None => "an entity has lost its `Id`, which must stay on it".into(),
        }))
    }

    /// `before` is the world's change tick from before the step.
    pub(crate) fn check_resources(&self, world: &World, before: Tick) -> Result<(), StateError> {
        let now = world.read_change_tick();
        let has_changed = |&id: &ComponentId| {
            world.get_resource_change_ticks_by_id(id).is_none_or(|it| it.is_changed(before, now))
        };
        let new = self.constants(world).find(|id| self.constants.binary_search(id).is_err());
        new.or(self.constants.iter().copied().find(has_changed)).map_or(Ok(()), |id| {
            Err(StateError::new(format_args!(
                "a step changed the resource `{}`, which is not registered, so a snapshot would lose it. Call \
                 `state_resource` for it, or `tick_resource` or `tick_message` if it need last only for a step.",
                name(world, id)
            )))
        })
    }

    fn constants(&self, world: &World) -> impl Iterator<Item = ComponentId> {
        let known = world.resource_entities().iter().map(|it| it.0);
        known.filter(|&id| world.contains_resource_by_id(id) && !self.allowed.contains(&id))
    }

    fn watch_new_archetypes(&mut self, world: &World) {
        for archetype in world.archetypes().iter().skip(self.seen) {
            let is_state = archetype.contains(self.id)
                && archetype.iter_components().all(|it| self.allowed.contains(&it));
            if !is_state && !archetype.components().is_empty() && !archetype.contains(IS_RESOURCE) {
                self.watched.push((archetype.id(), 0));
            }
        }
        self.seen = world.archetypes().len();
    }
}

fn name(world: &World, id: ComponentId) -> String {
    world.components().get_name(id).map(|name| name.shortname().to_string()).unwrap_or_default()
}
