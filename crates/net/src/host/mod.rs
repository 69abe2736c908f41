//! Runs many rooms, and joins connections to them.

mod bells;
mod config;
mod crew;
mod doors;
mod engine;
mod events;
mod gate;
mod guests;
mod handle;
mod recorder;
mod task;
mod upgrade;

use std::sync::Arc;

use axum::Router;
use axum::routing::get;
use lockstep_room::{Lane, Room, Simulation, refusal};
use tokio::io::AsyncWrite;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, watch};
use tokio_util::task::TaskTracker;
use tracing::{Instrument, error_span};

pub use config::HostConfig;
pub use handle::{CallError, Finish, RoomHandle};
pub(crate) use upgrade::Admitted;

use crate::link::{Limits, Link, Socket};
use crew::Crew;
use doors::Doors;
pub(crate) use engine::Custody;
use engine::Engine;
use gate::Gate;
use guests::Guest;
use recorder::Recorder;
use task::Task;

/// So many calls may wait for one room. Further callers wait for a place.
const CALLS: usize = 16;
/// Enough for the hello of a client that is turned away.
const REFUSED_LIMITS: Limits =
    Limits { message_in: 1 << 10, bytes_in_per_second: 64 << 10, queued_out: 4 << 10 };

/// Runs rooms on the tokio runtime that opens them. Clones share the rooms.
///
/// Players reach it through a [`Server`](crate::Server), or through its [`router`](Self::router) in a server of
/// your own. Its rooms may be of different games, with worlds or without.
#[derive(Clone, Debug)]
pub struct Host {
    config: Arc<HostConfig>,
    doors: Arc<Doors>,
    gate: Arc<Gate>,
    crew: Arc<Crew>,
    busy: TaskTracker,
}

/// A room that a [`Host`] would not take. It is dropped.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum OpenError {
    /// The host is running a room with this id.
    #[error("match {0} is open already")]
    MatchInUse(u64),
    /// The room's config has `record(true)`, and its replay would go nowhere.
    #[error("the room records a replay, so open it with `open_recorded`")]
    NoWriter,
    /// The room's config lacks `record(true)`, and its replay would be empty.
    #[error("the room records no replay: set `record(true)` in its config")]
    NotRecording,
    /// The call was made outside a tokio runtime.
    #[error("a room must be opened inside a tokio runtime")]
    NoRuntime,
}

impl Default for Host {
    fn default() -> Self {
        Self::new(HostConfig::default())
    }
}

impl Host {
    /// A host with no rooms.
    #[must_use]
    pub fn new(config: HostConfig) -> Self {
        let busy = TaskTracker::new();
        // A tracker's `wait` ends only once it is closed. It still tracks after that.
        busy.close();
        Self {
            gate: Gate::new(&config),
            config: Arc::new(config),
            doors: Arc::default(),
            crew: Arc::default(),
            busy,
        }
    }

    /// Runs a room until it finishes. Clients ask for it by its match id.
    ///
    /// # Errors
    /// When that id is in use, the room records a replay, or this is no tokio runtime.
    pub fn open<S>(&self, room: Room<S>) -> Result<RoomHandle<S>, OpenError>
    where
        S: Simulation<Command: Send> + Send + 'static,
    {
        match room.config().records() {
            true => Err(OpenError::NoWriter),
            false => self.spawn(room, || None, None),
        }
    }

    /// As [`Self::open`], and writes the replay to `writer`, such as a `tokio::fs::File`. A writer that fails or
    /// falls 32 MiB behind ends the recording, and the match goes on.
    ///
    /// # Errors
    /// When the id is in use, the room records no replay, or this is no tokio runtime.
    pub fn open_recorded<S>(
        &self,
        room: Room<S>,
        writer: impl AsyncWrite + Send + 'static,
    ) -> Result<RoomHandle<S>, OpenError>
    where
        S: Simulation<Command: Send> + Send + 'static,
    {
        match room.config().records() {
            true => self.spawn(room, || Some(Recorder::spawn(writer)), None),
            false => Err(OpenError::NotRecording),
        }
    }

    pub(crate) fn spawn<S>(
        &self,
        room: Room<S>,
        recorder: impl FnOnce() -> Option<Recorder>,
        custody: Option<Arc<dyn Custody>>,
    ) -> Result<RoomHandle<S>, OpenError>
    where
        S: Simulation<Command: Send> + Send + 'static,
    {
        let runtime = Handle::try_current().map_err(|_| OpenError::NoRuntime)?;
        let match_id = room.config().match_id();
        let newcomers =
            self.doors.open(room.config(), &self.config).ok_or(OpenError::MatchInUse(match_id))?;
        // At the highest level, so that no filter keeps a line and drops its match. The id is text, since
        // readers of JSON round large numbers.
        let span = error_span!(parent: None, "match", id = %match_id);
        let (sink, events) = events::channel();
        let engine = Engine::new(room, span.in_scope(recorder), custody, sink);
        let ((caller, calls), (finish, finished)) = (mpsc::channel(CALLS), watch::channel(None));
        let (doors, crew, busy) = (self.doors.clone(), self.crew.clone(), self.busy.token());
        runtime.spawn(
            Task { match_id, doors, crew, newcomers, calls, finish, busy }
                .run(engine)
                .instrument(span),
        );
        Ok(RoomHandle::new(match_id, caller, events, finished))
    }

    /// The WebSocket route, `GET /matches/{id}/socket`, to merge or nest into your own router. It takes HTTP/1.1.
    ///
    /// Serve it with `into_make_service_with_connect_info::<SocketAddr>()`, or it can't limit each address.
    /// Until a request is whole, timeouts and limits are your server's.
    pub fn router<T: Clone + Send + Sync + 'static>(&self) -> Router<T> {
        Router::new().route("/matches/{id}/socket", get(upgrade::upgrade)).with_state(self.clone())
    }

    /// Waits until no room runs, every replay is written, and every player's connection has closed. Exit after
    /// this, and nobody misses a close reason.
    pub async fn idle(&self) {
        self.busy.wait().await;
    }

    pub(crate) fn config(&self) -> &HostConfig {
        &self.config
    }

    pub(crate) fn gate(&self) -> &Arc<Gate> {
        &self.gate
    }

    pub(crate) fn doors(&self) -> &Doors {
        &self.doors
    }

    /// Hands a connection to its match. With no room to go to, it gives the reason and closes.
    pub(crate) async fn connect<F: Future<Output: Socket + 'static>>(
        &self,
        match_id: u64,
        admitted: Admitted,
        open: impl FnOnce(Limits) -> F,
    ) {
        let (busy, door) = (self.busy.token(), self.doors.knock(match_id));
        let limits = door.as_ref().map_or(REFUSED_LIMITS, |door| door.1);
        let mut link = Link::new(open(limits).await, limits);
        match door {
            Ok((place, _)) => _ = place.send(Guest::new(link, admitted, busy)),
            Err(reason) => {
                link.queue(Lane::Reliable, refusal(reason).into());
                Guest::new(link, admitted, busy).see_off().await;
            }
        }
    }
}
