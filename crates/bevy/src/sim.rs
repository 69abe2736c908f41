//! A Bevy world as a `Simulation`.

use std::fmt;

use bevy_app::App;
use bevy_ecs::prelude::*;
use bevy_ecs::schedule::{LogLevel, ScheduleBuildSettings, SingleThreadedExecutor};
use lockstep_room::{Frame, Seat, Setup, Simulation, StateError};
use serde::{Serialize, Serializer};

use crate::guard::Guard;
use crate::id::{Id, Ids};
use crate::rules::{Registry, Rules, RulesApp, Transient};
use crate::state::{Layout, State};
use crate::tick::{Clock, MatchSetup, Order, SeatChanged, Start, Step};
use crate::{Command, probe};

/// A simulated world: the [`Simulation`] that [`Rules::sim`] makes.
///
/// Once it has met one of the mistakes that would make worlds differ, it fails to save with a message that names it. A
/// client then stops, and a room reports `Event::WorldFailed`.
pub struct Sim<C: Command> {
    rules: Rules<C>,
    world: World,
    state: State,
    transients: Vec<Transient>,
    guard: Guard,
    is_started: bool,
    fault: Option<StateError>,
}

impl<C: Command> Sim<C> {
    pub(crate) fn new(rules: Rules<C>) -> Self {
        let mut app = App::empty();
        app.insert_resource(Ids::new())
            .init_resource::<Clock>()
            .init_schedule(Start)
            .init_schedule(Step);
        app.tick_message::<Order<C>>().tick_message::<SeatChanged>();
        rules.build(&mut app);
        app.finish();
        app.cleanup();

        let mut world = std::mem::take(app.world_mut());
        let Registry { state, transients, error } = world.remove_resource().unwrap_or_default();
        let fault = error.or(order_systems(&mut world).err());
        let id = world.register_component::<Id>();
        let own = [
            id,
            world.register_component::<Ids>(),
            world.register_component::<Clock>(),
            world.register_component::<Schedules>(),
        ];
        let allowed = state.covers().chain(transients.iter().map(|it| it.0)).chain(own).collect();
        Self {
            guard: Guard::new(&world, allowed, id),
            rules,
            world,
            state,
            transients,
            is_started: false,
            fault,
        }
    }

    /// The world, to read. The drawn world gets what it needs through [mirrors](crate::LockstepPlugin::mirror).
    #[must_use]
    pub fn world(&self) -> &World {
        &self.world
    }

    /// The world, to change outside any step. That is a desync, so it is for tests, such as `Match::corrupt`.
    pub fn edit(&mut self, edit: impl FnOnce(&mut World)) {
        edit(&mut self.world);
        self.state.settle(&mut self.world);
    }

    pub(crate) fn is_started(&self) -> bool {
        self.is_started
    }

    /// A fresh world of the same rules, which has been started. With `shifts`, its entities have other handles.
    pub(crate) fn twin(&self, setup: &Setup, shifts: bool) -> Result<Self, StateError> {
        let mut twin = self.rules.sim();
        (0..u32::from(shifts)).for_each(|_| _ = twin.world.spawn_empty());
        twin.begin(setup).map(|()| twin)
    }

    /// Loads a state as if into an empty world. With `is_aged`, nothing then counts as added or changed.
    pub(crate) fn lay_out(
        &mut self,
        state: &[u8],
        layout: Layout,
        is_aged: bool,
    ) -> Result<(), StateError> {
        self.state.despawn_all(&mut self.world);
        self.state.load(&mut self.world, state, layout)?;
        if is_aged {
            self.state.age(&mut self.world);
        }
        Ok(())
    }

    pub(crate) fn saved(&self) -> Result<Vec<u8>, StateError> {
        let mut state = Vec::new();
        self.save(&mut state).map(|()| state)
    }

    fn begin(&mut self, setup: &Setup) -> Result<(), StateError> {
        self.fault.clone().map_or(Ok(()), Err)?;
        self.is_started = true;
        self.world.insert_resource(MatchSetup(setup.clone()));
        self.world.resource_mut::<Clock>().delta_secs = 1.0 / setup.tick_rate as f32;
        self.world.run_schedule(Start);
        self.state.settle(&mut self.world);
        self.guard.fix_constants(&self.world);
        self.guard.check_entities(&self.world)
    }

    /// A step, with no probe.
    pub(crate) fn advance(&mut self, frame: &Frame<'_, C>) -> Result<(), StateError> {
        self.clear_transients();
        let world = &mut self.world;
        let clock = world.resource_mut::<Clock>().into_inner();
        (clock.tick, clock.is_predicted) = (frame.tick(), frame.is_predicted());
        world.write_message_batch(
            frame.seat_changes().iter().map(|&(seat, change)| SeatChanged { seat, change }),
        );
        world.write_message_batch(
            frame.commands().iter().cloned().map(|(issuer, command)| Order { issuer, command }),
        );
        let before = world.increment_change_tick();
        world.run_schedule(Step);
        self.state.settle(world);
        self.guard.check_entities(world).and_then(|()| self.guard.check_resources(world, before))
    }

    /// Removals are messages too, which Bevy keeps for two turns.
    fn clear_transients(&mut self) {
        self.transients.iter().for_each(|(_, reset)| reset(&mut self.world));
        self.world.clear_trackers();
        self.world.clear_trackers();
    }
}

/// Runs every schedule on one thread, and refuses one that leaves open the order of two systems that share data.
fn order_systems(world: &mut World) -> Result<(), StateError> {
    let labels =
        Vec::from_iter(world.resource::<Schedules>().iter().map(|(_, schedule)| schedule.label()));
    labels.into_iter().try_for_each(|label| {
        world.schedule_scope(label, |world, schedule| {
            let settings = ScheduleBuildSettings { ambiguity_detection: LogLevel::Error, ..schedule.get_build_settings() };
            schedule.set_executor(SingleThreadedExecutor::new()).set_build_settings(settings);
            schedule.initialize(world).map(drop).map_err(|error| {
                StateError::new(format_args!(
                    "the systems of `{label:?}` have no one order. Use `chain`, `before` or `after`.\n{}",
                    error.to_string(schedule.graph(), world)
                ))
            })
        })
    })
}

impl<C: Command> Simulation for Sim<C> {
    type Command = C;

    fn start(&mut self, setup: &Setup) -> Result<(), StateError> {
        if self.is_started {
            *self = self.rules.sim();
        }
        self.begin(setup)?;
        if self.rules.probes(1) { probe::start(self, setup) } else { Ok(()) }
    }

    fn step(&mut self, frame: &Frame<'_, C>) {
        if self.fault.is_none() {
            let probes = self.rules.probes(frame.tick()) && !frame.is_predicted();
            let result = if probes { probe::step(self, frame) } else { self.advance(frame) };
            self.fault = result
                .err()
                .map(|error| StateError::new(format_args!("at tick {}, {error}", frame.tick())));
        }
    }

    fn check_command(&self, seat: Seat, command: &C) -> Result<(), u16> {
        self.rules.check_command(&self.world, seat, command)
    }

    fn save(&self, out: &mut Vec<u8>) -> Result<(), StateError> {
        self.fault.clone().map_or_else(|| self.state.save(&self.world, out), Err)
    }

    fn load(&mut self, bytes: &[u8]) -> Result<(), StateError> {
        let result = self.state.load(&mut self.world, bytes, Layout::default());
        self.clear_transients();
        result
    }

    fn copy_from(&mut self, source: &Self, _: &mut Vec<u8>) -> Result<(), StateError> {
        self.fault.clone().map_or(Ok(()), Err)?;
        self.state.copy(&mut self.world, (&source.state, &source.world));
        self.clear_transients();
        Ok(())
    }
}

/// For diffs: a field for each registered type, with entities by their ids. It is not what `save` writes.
impl<C: Command> Serialize for Sim<C> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.state.serialize(&self.world, serializer)
    }
}

impl<C: Command> fmt::Debug for Sim<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entities = self.world.resource::<Ids>().count();
        f.debug_struct("Sim")
            .field("entities", &entities)
            .field("fault", &self.fault)
            .finish_non_exhaustive()
    }
}
