//! Joins a session to the drawn world: commands in, and news and mirrors out.

use std::fmt;
use std::sync::Arc;

use bevy_app::{App, Plugin, PostUpdate, PreUpdate};
use bevy_ecs::component::Mutable;
use bevy_ecs::prelude::*;
use lockstep_room::{
    Client, ClientEvent, ClientStatus, Effect, Effects, GameMessage, Lobby, Reason, Seat, Tick,
};

use crate::Command;
use crate::mirror::{Blend, Mirrors, Scene, Span};
use crate::session::Session;
use crate::sim::Sim;

/// A longer jump is shown at once, and not blended.
const MOST_BLENDED_TICKS: u64 = 8;

/// Write this message to give a command. One that can't be taken comes back as a `ClientEvent::CommandRefused`.
#[derive(Message, Clone, Debug)]
pub struct Submit<C>(pub C);

/// Each of the client's events, except those for single steps.
#[derive(Message, Clone, Debug)]
pub struct MatchEvent(pub ClientEvent);

/// A message of the game's own, which another player or the host has sent.
#[derive(Message, Clone, Debug)]
pub struct Chat(pub GameMessage);

/// An [effect](LockstepPlugin::effect) of the simulated world. Play it on `Effect::New`.
#[derive(Message, Clone, Debug)]
pub struct Heard<E>(pub Effect<E>);

/// How the match stands. This resource is there while a [`Session`] is, and changes only when a field does.
#[derive(Resource, Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct MatchStatus {
    /// What the client is doing.
    pub status: ClientStatus,
    /// This player's, once the room has given it one.
    pub seat: Option<Seat>,
}

/// Who is there. This resource is there once a room with a lobby has said so.
#[derive(Resource, Clone, Debug)]
pub struct MatchLobby(pub Lobby);

/// The plugin's systems, to order your own against.
#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LockstepSystems {
    /// In `PreUpdate`: sends the commands, steps the simulated world, and updates the mirrors.
    Poll,
    /// In `PostUpdate`: gives the client this frame's [`Submit`]s.
    Submit,
}

type Follow = Arc<dyn Fn(&Scene<'_>, &mut World) + Send + Sync>;
type Install = Arc<dyn Fn(&mut App) + Send + Sync>;
type Begin<C> = fn(&mut Client<Sim<C>>, &mut World);
type Listen<C> = fn(&Client<Sim<C>>, &ClientEvent, &mut World);

/// Runs the [`Session`] resource whenever there is one, and shows its world in the app's own.
#[derive(Clone)]
#[must_use]
pub struct LockstepPlugin<C: Command> {
    follows: Vec<Follow>,
    begins: Vec<Begin<C>>,
    listens: Vec<Listen<C>>,
    installs: Vec<Install>,
    /// Each undoes what a session has left in the drawn world.
    resets: Vec<fn(&mut World)>,
}

impl<C: Command> Default for LockstepPlugin<C> {
    fn default() -> Self {
        Self {
            follows: Vec::new(),
            begins: Vec::new(),
            listens: Vec::new(),
            installs: Vec::new(),
            resets: Vec::new(),
        }
    }
}

impl<C: Command> LockstepPlugin<C> {
    /// Copies a component onto each [`Mirror`](crate::Mirror). `Added` and `Changed` work on the copy as usual.
    pub fn mirror<T: Component<Mutability = Mutable> + Clone + PartialEq>(mut self) -> Self {
        self.follows.push(Arc::new(|scene, drawn| scene.copy::<T>(drawn)));
        self
    }

    /// As [`mirror`](Self::mirror), but at each drawn frame the copy is `blend(last_but_one, last, fraction)`, so that
    /// it moves smoothly between ticks.
    pub fn blend<T: Component<Mutability = Mutable> + Clone>(mut self, blend: Blend<T>) -> Self {
        let blend_all =
            move |shown: Res<'_, Shown>, mut values: Query<'_, '_, (&mut T, &Span<T>)>| {
                values
                    .iter_mut()
                    .for_each(|(mut value, span)| *value = span.at(shown.fraction, blend));
            };
        self.follows.push(Arc::new(move |scene, drawn| scene.span(drawn, blend)));
        self.installs.push(Arc::new(move |app| {
            app.add_systems(PreUpdate, blend_all.in_set(LockstepSystems::Poll).after(Polling));
        }));
        self
    }

    /// Copies a resource into the drawn world, which has it only while the simulated one does.
    pub fn resource<R: Resource<Mutability = Mutable> + Clone + PartialEq>(mut self) -> Self {
        self.follows.push(Arc::new(|scene, drawn| scene.copy_resource::<R>(drawn)));
        self.resets.push(|drawn| _ = drawn.remove_resource::<R>());
        self
    }

    /// Passes a [`tick_message`](crate::RulesApp::tick_message) on as [`Heard`], once, however often its tick is
    /// predicted. Let it say who and what, by `Id` or seat, and not exactly where: equal ones at close ticks are the same.
    pub fn effect<E: Message + Clone + PartialEq>(mut self) -> Self {
        self.installs.push(Arc::new(|app| _ = app.add_message::<Heard<E>>()));
        self.listens.push(listen::<C, E>);
        self.begins.push(|client, drawn| drawn.insert_resource(Tracker::<E>(Effects::new(client))));
        self
    }

    fn poll(&self, drawn: &mut World) {
        let has_session = drawn.try_resource_scope(|drawn, session: Mut<'_, Session<C>>| {
            let session = session.into_inner();
            if session.take_is_new() {
                self.reset(drawn);
                self.begins.iter().for_each(|begin| begin(&mut session.client_mut(), drawn));
            }
            let (mut is_corrected, mut is_replaced) = (false, false);
            while let Some(event) = session.poll() {
                is_corrected |= matches!(event, ClientEvent::Corrected { .. });
                is_replaced |= matches!(
                    event,
                    ClientEvent::SnapshotLoaded { .. } | ClientEvent::Welcomed { .. }
                );
                self.listens.iter().for_each(|listen| listen(&session.client(), &event, drawn));
                announce(&session.client(), event, drawn);
            }
            self.show(&session.client(), (is_corrected, is_replaced), drawn);
        });
        if has_session.is_none() && drawn.contains_resource::<MatchStatus>() {
            self.reset(drawn);
        }
    }

    fn show(
        &self,
        client: &Client<Sim<C>>,
        (is_corrected, is_replaced): (bool, bool),
        drawn: &mut World,
    ) {
        let status = MatchStatus { status: client.status(), seat: client.seat() };
        if drawn.get_resource() != Some(&status) {
            drawn.insert_resource(status);
        }
        let (sim, tick) = (client.predicted_world(), client.predicted_tick());
        let now =
            Shown { tick: sim.is_started().then_some(tick), fraction: client.predicted_fraction() };
        let before = std::mem::replace(&mut *drawn.resource_mut::<Shown>(), now).tick;
        if now.tick != before || is_corrected || is_replaced {
            let ticks = before.and_then(|before| tick.checked_sub(before));
            let ticks = ticks.filter(|&ticks| ticks <= MOST_BLENDED_TICKS && !is_replaced);
            drawn.resource_scope(|drawn, mut mirrors: Mut<'_, Mirrors>| {
                mirrors.follow(Some(sim.world()), drawn);
                let scene = Scene { sim: sim.world(), mirrors: &mirrors, ticks };
                self.follows.iter().for_each(|follow| follow(&scene, drawn));
            });
        }
    }

    fn reset(&self, drawn: &mut World) {
        drawn.resource_scope(|drawn, mut mirrors: Mut<'_, Mirrors>| mirrors.follow(None, drawn));
        drawn.insert_resource(Shown::default());
        drawn.remove_resource::<MatchStatus>();
        drawn.remove_resource::<MatchLobby>();
        self.resets.iter().for_each(|reset| reset(drawn));
    }
}

impl<C: Command> Plugin for LockstepPlugin<C> {
    fn build(&self, app: &mut App) {
        let plugin = self.clone();
        app.add_message::<Submit<C>>().add_message::<MatchEvent>().add_message::<Chat>();
        app.init_resource::<Mirrors>().init_resource::<Shown>();
        app.add_systems(
            PreUpdate,
            (move |drawn: &mut World| plugin.poll(drawn))
                .in_set(Polling)
                .in_set(LockstepSystems::Poll),
        );
        app.add_systems(PostUpdate, submit::<C>.in_set(LockstepSystems::Submit));
        self.installs.iter().for_each(|install| install(app));
    }
}

impl<C: Command> fmt::Debug for LockstepPlugin<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LockstepPlugin").finish_non_exhaustive()
    }
}

#[derive(SystemSet, Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Polling;

/// The tick that the mirrors are of, and how far it is to the next.
#[derive(Resource, Clone, Copy, Default)]
struct Shown {
    tick: Option<Tick>,
    fraction: f32,
}

#[derive(Resource)]
struct Tracker<E>(Effects<E>);

fn listen<C: Command, E: Message + Clone + PartialEq>(
    client: &Client<Sim<C>>,
    event: &ClientEvent,
    drawn: &mut World,
) {
    // In a hidden browser tab the events come late, when the world has another step's effects.
    let is_late = match *event {
        ClientEvent::Stepped { tick } => tick != client.tick(),
        ClientEvent::Predicted { tick, .. } => tick != client.predicted_tick(),
        _ => false,
    };
    if let Some(mut tracker) = drawn.get_resource_mut::<Tracker<E>>().filter(|_| !is_late) {
        let heard = Vec::from_iter(tracker.0.observe(client, event, effects_of).map(Heard));
        drawn.write_message_batch(heard);
    }
}

fn effects_of<C: Command, E: Message>(sim: &Sim<C>) -> impl Iterator<Item = &E> {
    sim.world()
        .get_resource::<Messages<E>>()
        .into_iter()
        .flat_map(Messages::iter_current_update_messages)
}

fn announce<C: Command>(client: &Client<Sim<C>>, event: ClientEvent, drawn: &mut World) {
    match &event {
        ClientEvent::Stepped { .. } | ClientEvent::Predicted { .. } => return,
        ClientEvent::Message(message) => _ = drawn.write_message(Chat(message.clone())),
        ClientEvent::LobbyChanged => {
            client.lobby().into_iter().for_each(|it| drawn.insert_resource(MatchLobby(it.clone())))
        }
        ClientEvent::Closed { reason: Reason::WorldFailed(_) }
        | ClientEvent::PredictionFailed { .. } => log::error!("{event}"),
        ClientEvent::Desync { .. } => log::warn!("{event}"),
        _ => {}
    }
    drawn.write_message(MatchEvent(event));
}

fn submit<C: Command>(
    mut commands: MessageReader<'_, '_, Submit<C>>,
    mut session: Option<ResMut<'_, Session<C>>>,
    mut events: MessageWriter<'_, MatchEvent>,
) {
    for Submit(command) in commands.read() {
        let result = session.as_mut().map(|session| session.client_mut().submit(command));
        if let Err(error) = result.unwrap_or(Err(lockstep_room::CommandError::NoSeat)) {
            events.write(MatchEvent(ClientEvent::CommandRefused { error }));
        }
    }
}
