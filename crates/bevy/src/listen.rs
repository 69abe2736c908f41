//! A server in the game's own process, on threads of its own.

use std::time::Duration;

use lockstep_net::{Host, RoomHandle, Route, Server, ServerConfig};
use lockstep_room::{Event, Room};
use tokio::runtime::{Builder, Runtime};

use crate::Command;
use crate::rules::Rules;
use crate::session::SessionError;
use crate::sim::Sim;

/// How long the other players have to hear that the match is over.
const FAREWELL_TIME: Duration = Duration::from_secs(6);

/// Dropping it ends the match.
pub(crate) struct ListenServer<C: Command> {
    runtime: Option<Runtime>,
    host: Host,
    server: Server,
    room: RoomHandle<Sim<C>>,
}

impl<C: Command> ListenServer<C> {
    pub(crate) fn start(
        rules: &Rules<C>,
        room: Room<Sim<C>>,
        config: ServerConfig,
    ) -> Result<Self, SessionError> {
        let (rules, host) = (rules.clone(), Host::default());
        let runtime = Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("lockstep-server")
            .enable_all()
            .build();
        let runtime = runtime.map_err(SessionError::server)?;
        let (server, room) = runtime.block_on(async {
            let server = Server::start(&host, config).await.map_err(SessionError::server)?;
            host.open(room).map(|room| (server, room)).map_err(SessionError::server)
        })?;
        runtime.spawn(log_events(rules, room.clone()));
        Ok(Self { runtime: Some(runtime), host, server, room })
    }

    pub(crate) fn url(&self) -> String {
        format!("{}/matches/{}/address", self.server.url(), self.room.match_id())
    }

    pub(crate) fn route(&self) -> Result<Route, SessionError> {
        self.server.address(self.room.match_id()).try_into().map_err(SessionError::server)
    }

    pub(crate) fn call(&self, call: impl FnOnce(&mut Room<Sim<C>>) + Send + 'static) {
        let room = self.room.clone();
        self.runtime.as_ref().map(|runtime| runtime.spawn(async move { room.call(call).await }));
    }
}

impl<C: Command> Drop for ListenServer<C> {
    fn drop(&mut self) {
        self.server.close();
        self.call(|room| room.end());
        let (runtime, host) = (self.runtime.take(), self.host.clone());
        let finish = |runtime: Runtime| {
            runtime.block_on(
                async move { _ = tokio::time::timeout(FAREWELL_TIME, host.idle()).await },
            );
        };
        _ = std::thread::Builder::new().spawn(|| runtime.map(finish));
    }
}

async fn log_events<C: Command>(rules: Rules<C>, room: RoomHandle<Sim<C>>) {
    while let Some(event) = room.next_event().await {
        match &event {
            Event::Diagnosis { expected, actual, .. } => match rules.diff(expected, actual) {
                Ok(diff) => log::warn!("{event}:\n{diff}"),
                Err(error) => log::warn!("{event}: {error}"),
            },
            Event::Desync { .. } | Event::WorldFailed(_) => log::warn!("{event}"),
            _ => log::debug!("{event}"),
        }
    }
}
