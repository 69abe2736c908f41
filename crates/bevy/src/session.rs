//! One player's part in one match.

use std::error::Error;
use std::fmt;

use bevy_ecs::prelude::*;
use lockstep_room::{
    Client, ClientConfigBuilder, ClientEvent, ConfigError, Local, Prediction, RoomConfigBuilder,
};

use crate::Command;
#[cfg(all(feature = "listen", not(target_arch = "wasm32")))]
use crate::listen::ListenServer;
use crate::rules::Rules;
use crate::sim::Sim;
use crate::transport::{ClientMut, ClientRef, Offline, Transport};

/// Insert this resource to play, and the [`LockstepPlugin`](crate::LockstepPlugin) does the rest. Removing or
/// replacing it despawns the mirrors. To give up the seat, first call `client_mut().leave()` and wait for the close.
#[derive(Resource)]
pub struct Session<C: Command> {
    rules: Rules<C>,
    transport: Box<dyn Transport<C>>,
    is_new: bool,
    #[cfg(all(feature = "listen", not(target_arch = "wasm32")))]
    server: Option<ListenServer<C>>,
}

/// A session could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SessionError {
    /// A setting is out of range.
    #[error(transparent)]
    Config(#[from] ConfigError),
    /// A listen server, or its world, would not start.
    #[error("the server would not start: {0}")]
    Server(Box<dyn Error + Send + Sync>),
}

impl<C: Command> Session<C> {
    /// A match with no network.
    ///
    /// # Errors
    /// When a setting is out of range.
    pub fn offline(
        rules: &Rules<C>,
        player: ClientConfigBuilder,
        room: RoomConfigBuilder,
    ) -> Result<Self, SessionError> {
        Ok(Self::new(rules, Offline::new(Local::new(room.build()?, player.build()?, rules.sim()))))
    }

    /// A match on a server, such as `lockstep-relay` or another player's [`listen`](Self::listen).
    ///
    /// # Errors
    /// When a setting is out of range.
    #[cfg(feature = "online")]
    pub fn online(
        rules: &Rules<C>,
        player: ClientConfigBuilder,
        route: lockstep_net::Route,
    ) -> Result<Self, SessionError> {
        Self::over(rules, player, |client| crate::transport::Online::new(client, route))
    }

    /// A match over a transport of your own, which `connect` makes from the client.
    ///
    /// # Errors
    /// When a setting is out of range.
    pub fn over<T: Transport<C>>(
        rules: &Rules<C>,
        player: ClientConfigBuilder,
        connect: impl FnOnce(Client<Sim<C>>) -> T,
    ) -> Result<Self, SessionError> {
        Ok(Self::new(rules, connect(Client::new(player.build()?, rules.sim()))))
    }

    fn new(rules: &Rules<C>, transport: impl Transport<C>) -> Self {
        Self {
            rules: rules.clone(),
            transport: Box::new(transport),
            is_new: true,
            #[cfg(all(feature = "listen", not(target_arch = "wasm32")))]
            server: None,
        }
    }

    /// Shows this player's own commands at the next tick, at any ping: the mirrors follow a predicted world.
    /// `client_mut().stop_predicting()` undoes it.
    pub fn predict(&mut self, settings: Prediction) {
        let sim = self.rules.sim();
        self.client_mut().predict(sim, settings);
    }

    /// The client, for its figures and its worlds.
    #[must_use]
    pub fn client(&self) -> ClientRef<'_, C> {
        self.transport.client()
    }

    /// The client, for chat, the lobby, pauses, results and leaving.
    pub fn client_mut(&mut self) -> ClientMut<'_, C> {
        self.transport.client_mut()
    }

    pub(crate) fn poll(&mut self) -> Option<ClientEvent> {
        self.transport.poll()
    }

    /// True only at the first call.
    pub(crate) fn take_is_new(&mut self) -> bool {
        std::mem::take(&mut self.is_new)
    }
}

#[cfg(all(feature = "listen", not(target_arch = "wasm32")))]
impl<C: Command> Session<C> {
    /// A match that this player hosts, for others to join at its [`url`](Self::url). The room runs on other threads,
    /// with a world of its own, and the player reaches it by its public address. It ends with the session.
    ///
    /// # Errors
    /// When a setting is out of range, the rules are faulty, or the server can't listen.
    pub fn listen(
        rules: &Rules<C>,
        player: ClientConfigBuilder,
        room: RoomConfigBuilder,
        server: lockstep_net::ServerConfig,
    ) -> Result<Self, SessionError> {
        let room =
            lockstep_room::Room::new(room.build()?, rules.sim()).map_err(SessionError::server)?;
        let server = ListenServer::start(rules, room, server)?;
        let session = Self::online(rules, player, server.route()?)?;
        Ok(Self { server: Some(server), ..session })
    }

    /// What others give to [`online`](Self::online), if this player hosts the match.
    #[must_use]
    pub fn url(&self) -> Option<String> {
        self.server.as_ref().map(ListenServer::url)
    }

    /// Has `call` run on the room between two ticks, if this player hosts the match: to start, kick or end.
    pub fn call_room(&self, call: impl FnOnce(&mut lockstep_room::Room<Sim<C>>) + Send + 'static) {
        if let Some(server) = &self.server {
            server.call(call);
        }
    }
}

#[cfg(all(feature = "listen", not(target_arch = "wasm32")))]
impl SessionError {
    pub(crate) fn server(error: impl Error + Send + Sync + 'static) -> Self {
        Self::Server(error.into())
    }
}

impl<C: Command> fmt::Debug for Session<C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("client", &**self.client()).finish_non_exhaustive()
    }
}
