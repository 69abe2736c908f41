//! How a game describes its simulated world.

use std::fmt;
use std::sync::Arc;

use bevy_app::App;
use bevy_ecs::component::{ComponentId, Mutable};
use bevy_ecs::prelude::*;
use bevy_ecs::relationship::Relationship;
use lockstep_room::diff::{self, Diff};
use lockstep_room::{Seat, Simulation, StateError};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Command;
use crate::id::Id;
use crate::sim::Sim;
use crate::state::{ComponentPart, RelationshipPart, ResourcePart, State};

/// A game's simulation, whose players give commands of type `C`. It makes any number of worlds, for clients, rooms,
/// replays and tests.
#[derive(Resource)]
pub struct Rules<C: Command> {
    plugin: Arc<dyn Fn(&mut App) + Send + Sync>,
    check_command: fn(&World, Seat, &C) -> Result<(), u16>,
    probe_interval: u32,
}

impl<C: Command> Rules<C> {
    /// `plugin` is given the `App` of each simulated world, which is apart from the one that is drawn. It adds systems
    /// to [`Start`](crate::Start) and [`Step`](crate::Step), and registers the state through [`RulesApp`]. It may add
    /// other plugins.
    #[must_use]
    pub fn new(plugin: impl Fn(&mut App) + Send + Sync + 'static) -> Self {
        let probe_interval = if cfg!(debug_assertions) { 30 } else { 0 };
        Self { plugin: Arc::new(plugin), check_command: |_, _, _| Ok(()), probe_interval }
    }

    /// Lets a room refuse a command before it reaches any frame: see [`Simulation::check_command`].
    #[must_use]
    pub fn check_commands(self, check_command: fn(&World, Seat, &C) -> Result<(), u16>) -> Self {
        Self { check_command, ..self }
    }

    /// Ticks between *probes*, or 0 for none. A probe repeats a step in three fresh worlds that are laid out in other
    /// ways. If one differs, the world fails with a message that names the cause. Default: 30 in a debug build, and
    /// otherwise 0.
    #[must_use]
    pub fn probe_interval(self, probe_interval: u32) -> Self {
        Self { probe_interval, ..self }
    }

    /// A new world, for a `Room`, a `Client` or a replay.
    #[must_use]
    pub fn sim(&self) -> Sim<C> {
        Sim::new(self.clone())
    }

    /// Compares two saved worlds, such as those of an `Event::Diagnosis`. A difference names its component and its
    /// entity: `Health[17]: 40 != 39` is about the one whose [`Id`](crate::Id) is 17.
    ///
    /// # Errors
    /// When either is not a state of these rules.
    pub fn diff(&self, left: &[u8], right: &[u8]) -> Result<Diff, StateError> {
        let [left, right] = [left, right].map(|state| {
            let mut sim = self.sim();
            sim.load(state).map(|()| sim)
        });
        Ok(diff::values(&left?, &right?))
    }

    pub(crate) fn build(&self, app: &mut App) {
        (self.plugin)(app);
    }

    pub(crate) fn check_command(&self, world: &World, seat: Seat, command: &C) -> Result<(), u16> {
        (self.check_command)(world, seat, command)
    }

    /// The first tick is one, so that a mistake shows at once.
    pub(crate) fn probes(&self, tick: u64) -> bool {
        tick.saturating_sub(1).checked_rem(self.probe_interval.into()) == Some(0)
    }
}

impl<C: Command> Clone for Rules<C> {
    fn clone(&self) -> Self {
        Self { plugin: self.plugin.clone(), ..*self }
    }
}

impl<C: Command> fmt::Debug for Rules<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rules")
            .field("probe_interval", &self.probe_interval)
            .finish_non_exhaustive()
    }
}

/// Registers what a simulated world holds. Call these in the plugin that is given to [`Rules::new`].
///
/// Mark each `Entity` in a component with `#[entities]`, and it follows its target through every snapshot. A resource
/// needs `#[derive(MapEntities)]` and `#[component(map_entities)]` as well.
/// A resource that no step changes, such as a map, needs no registering.
pub trait RulesApp {
    /// Makes a component part of the state. An entity that has it also gets an [`Id`].
    fn state_component<T>(&mut self) -> &mut Self
    where
        T: Component<Mutability = Mutable> + Clone + Serialize + DeserializeOwned;

    /// Makes a resource part of the state, and so whether it is there.
    fn state_resource<R>(&mut self) -> &mut Self
    where
        R: Resource<Mutability = Mutable> + Clone + Serialize + DeserializeOwned;

    /// Makes a relationship such as `ChildOf` part of the state, with the order of each target's sources. It may hold
    /// nothing but its entity.
    fn state_relationship<R: Relationship>(&mut self) -> &mut Self;

    /// Adds a resource that is set to its default before each step, such as an index that a system builds for others.
    fn tick_resource<R: Resource + Default>(&mut self) -> &mut Self;

    /// Adds a message that lasts for one step, so order its readers after its writers. The drawn world can get it as
    /// an [effect](crate::LockstepPlugin::effect).
    fn tick_message<M: Message>(&mut self) -> &mut Self;
}

/// A resource that lasts for a step, and what resets it.
pub(crate) type Transient = (ComponentId, fn(&mut World));

/// What a plugin has registered so far.
#[derive(Resource, Default)]
pub(crate) struct Registry {
    pub(crate) state: State,
    pub(crate) transients: Vec<Transient>,
    pub(crate) error: Option<StateError>,
}

impl RulesApp for App {
    fn state_component<T>(&mut self) -> &mut Self
    where
        T: Component<Mutability = Mutable> + Clone + Serialize + DeserializeOwned,
    {
        require_id::<T>(self.world_mut());
        let part = ComponentPart::<T>::new(self.world_mut());
        registry(self.world_mut()).state.add(part);
        self
    }

    fn state_resource<R>(&mut self) -> &mut Self
    where
        R: Resource<Mutability = Mutable> + Clone + Serialize + DeserializeOwned,
    {
        let part = ResourcePart::<R>::new(self.world_mut());
        registry(self.world_mut()).state.add(part);
        self
    }

    fn state_relationship<R: Relationship>(&mut self) -> &mut Self {
        require_id::<R>(self.world_mut());
        require_id::<R::RelationshipTarget>(self.world_mut());
        let part = RelationshipPart::<R>::new(self.world_mut());
        registry(self.world_mut()).state.add(part);
        self
    }

    fn tick_resource<R: Resource + Default>(&mut self) -> &mut Self {
        let id = self.world_mut().init_resource::<R>();
        registry(self.world_mut())
            .transients
            .push((id, |world| world.insert_resource(R::default())));
        self
    }

    fn tick_message<M: Message>(&mut self) -> &mut Self {
        let id = self.world_mut().init_resource::<Messages<M>>();
        let clear = |world: &mut World| {
            world.get_resource_mut::<Messages<M>>().into_iter().for_each(|mut it| it.clear())
        };
        registry(self.world_mut()).transients.push((id, clear));
        self
    }
}

fn registry(world: &mut World) -> Mut<'_, Registry> {
    world.get_resource_or_init()
}

fn require_id<T: Component>(world: &mut World) {
    use bevy_ecs::component::RequiredComponentsError::ArchetypeExists;

    if let Err(ArchetypeExists(_)) =
        world.try_register_required_components_with::<T, Id>(|| Id::UNASSIGNED)
    {
        let name = std::any::type_name::<T>();
        registry(world).error = Some(StateError::new(format_args!(
            "`{name}` was spawned before it was registered. Spawn entities in the `Start` schedule."
        )));
    }
}
