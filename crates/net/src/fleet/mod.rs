//! Many hosts as one: a node can be drained or lost, and its matches go on.
//!
//! A Valkey or Redis holds each node's lease, and each match's owner, checkpoint and replay. Nodes talk only to it.
//! Describe your matches with [`FleetMatch`], and [join](Fleet::join) on each node.
//!
//! ```no_run
//! use lockstep_net::fleet::{Fleet, FleetConfig, FleetMatch, Resume};
//! use lockstep_net::{Host, Listener, ServerConfig};
//! use lockstep_room::{Room, RoomConfig, Ticket};
//! use std::error::Error;
//! # use lockstep_room::{Frame, Simulation, StateError};
//! # #[derive(Default)]
//! # struct World;
//! # impl Simulation for World {
//! #     type Command = u8;
//! #     fn step(&mut self, _: &Frame<'_, u8>) {}
//! #     fn save(&self, _: &mut Vec<u8>) -> Result<(), StateError> { Ok(()) }
//! #     fn load(&mut self, _: &[u8]) -> Result<(), StateError> { Ok(()) }
//! # }
//!
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct Duel([Ticket; 2]);
//!
//! impl FleetMatch for Duel {
//!     type World = World;
//!     type Request = ();
//!     type Reply = Option<u64>;
//!
//!     fn room(&self, id: u64, resume: Option<Resume<'_>>) -> Result<Room<World>, Box<dyn Error>> {
//!         let config = RoomConfig::builder(id).tickets(self.0).build()?;
//!         Ok(match resume {
//!             Some(it) => Room::restore(config, World::default(), it.checkpoint, it.epoch)?,
//!             None => Room::new(config, World::default())?,
//!         })
//!     }
//!
//!     fn answer(&mut self, room: Option<&mut Room<World>>, (): ()) -> Option<u64> {
//!         room.map(|room| room.tick())
//!     }
//! }
//!
//! async fn node(secret: &str, duel: Duel, stop: impl Future) -> Result<(), Box<dyn Error>> {
//!     let (host, listener) = (Host::default(), Listener::bind(ServerConfig::default()).await?);
//!     let config = FleetConfig::new("redis://127.0.0.1", secret);
//!     let fleet = Fleet::join(config, &host, listener.server()).await?;
//!     listener.serve(&host, fleet.address_router()).await;
//!
//!     let id = fleet.create(&duel).await?;
//!     println!("it is at tick {:?}", fleet.ask(id, ()).await?);
//!
//!     stop.await;
//!     fleet.drain().await?;
//!     host.idle().await;
//!     Ok(())
//! }
//! ```

mod cipher;
mod config;
mod desk;
mod dossier;
mod error;
mod keeper;
mod lease;
mod letter;
mod line;
mod node;
mod placer;
mod store;
mod tape;

use std::error::Error;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use lockstep_room::{Event, Room, Simulation};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

pub use config::FleetConfig;
pub use error::FleetError;

use crate::{Address, Host, RoomHandle, Server};
use cipher::Purpose;
use desk::Desk;
use letter::Letter;
use node::{Node, random};
use store::Location;

/// How long an address is waited for. A handover is over well within it, and a dialler waits longer.
const ADDRESS_PATIENCE: Duration = Duration::from_secs(1);
/// How long a request waits for its match to have a node. That covers a crash.
const REQUEST_PATIENCE: Duration = Duration::from_secs(10);
const DRAIN_PATIENCE: Duration = Duration::from_secs(15);

/// One match, as your application knows it: all that it takes to build its room on any node, and what you want to
/// keep of it. It moves with the match, as JSON, and outlives it. Nodes of two builds may read each other's.
pub trait FleetMatch: Serialize + DeserializeOwned + Send + 'static {
    /// The room's world, or [`NoWorld`](lockstep_room::NoWorld) for a relay room, which then needs
    /// [`relay_keyframes`](lockstep_room::RoomConfigBuilder::relay_keyframes) to survive a crash.
    type World: Simulation<Command: Send> + Send + 'static;
    /// What can be [asked](Fleet::ask) of it.
    type Request: Serialize + DeserializeOwned + Send + 'static;
    /// The answer to that.
    type Reply: Serialize + DeserializeOwned;

    /// Builds the room with this id: a new one, or by [`Room::restore`] if there is something to resume. It runs on
    /// a thread that may block.
    ///
    /// # Errors
    /// When this node can't. Nodes try again every few seconds.
    fn room(
        &self,
        match_id: u64,
        resume: Option<Resume<'_>>,
    ) -> Result<Room<Self::World>, Box<dyn Error>>;

    /// Carries out a request, between two ticks. There is no room once the match has finished, and changes are
    /// then not kept.
    fn answer(
        &mut self,
        room: Option<&mut Room<Self::World>>,
        request: Self::Request,
    ) -> Self::Reply;

    /// Takes each of the room's events, and returns whether that has changed this value. It must not block or panic.
    fn observe(&mut self, event: Event, room: &RoomHandle<Self::World>) -> bool {
        let _ = (event, room);
        false
    }

    /// Whether a request changes nothing. Otherwise a checkpoint is stored before its reply.
    fn only_reads(request: &Self::Request) -> bool {
        let _ = request;
        false
    }
}

/// The arguments of [`Room::restore`].
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Resume<'a> {
    /// The match's latest checkpoint.
    pub checkpoint: &'a [u8],
    /// A fresh epoch.
    pub epoch: u64,
}

/// One node of a fleet. Each call works for any match, whichever node has it. Clones share the node.
pub struct Fleet<M> {
    node: Arc<Node>,
    desk: Arc<Desk<M>>,
    host: Host,
    server: Server,
    left: CancellationToken,
}

impl<M: FleetMatch> Fleet<M> {
    /// Takes a lease, and from then on runs its share of the matches on `host`, until it is [drained](Self::drain).
    /// Players must reach this very node at the addresses that `server` gives.
    ///
    /// # Errors
    /// When the store can't be reached, or its fleet has another secret.
    pub async fn join(
        config: FleetConfig,
        host: &Host,
        server: &Server,
    ) -> Result<Self, FleetError> {
        let node = Arc::new(Node::new(config).await?);
        node.beat().await?;
        host.doors().join_fleet();
        let (desk, left) =
            (Desk::new(node.clone(), host.clone(), server.clone()), CancellationToken::new());
        tokio::spawn(left.clone().run_until_cancelled_owned(desk.clone().beat()));
        tokio::spawn(left.clone().run_until_cancelled_owned(desk.clone().read_letters()));
        Ok(Self { node, desk, host: host.clone(), server: server.clone(), left })
    }

    /// Puts a match on a lightly loaded node, and returns its id once a node has it.
    ///
    /// # Errors
    /// When no node has room, or the store fails. The match may then exist all the same, so have its room
    /// [end when abandoned](lockstep_room::RoomConfigBuilder::abandon_after).
    pub async fn create(&self, description: &M) -> Result<u64, FleetError>
    where
        M: Sync,
    {
        let match_id = random()?;
        let state = self.node.cipher().seal_json((Purpose::State, match_id), description)?;
        let to = self.node.placer().await?.pick().ok_or(FleetError::Full)?;
        self.node.store().create(match_id, &state).await?;
        self.node.post(to, &Letter::Adopt(vec![match_id])).await?;
        self.settled(match_id, false, Instant::now() + REQUEST_PATIENCE).await.map(|_| match_id)
    }

    /// The ids of the matches that have not finished, in order.
    ///
    /// # Errors
    /// When the store fails.
    pub async fn list(&self) -> Result<Vec<u64>, FleetError> {
        let (store, mut matches) = (self.node.store(), Vec::new());
        for node in store.survey().await?.iter().map(|it| Some(it.node)).chain([None]) {
            matches.extend(store.matches(node).await?);
        }
        matches.sort_unstable();
        matches.dedup();
        Ok(matches)
    }

    /// Where a match is now. For one that has finished it is this node, which tells the player so.
    ///
    /// # Errors
    /// When there is no such match, it has no node, or the store fails.
    pub async fn address(&self, match_id: u64) -> Result<Address, FleetError> {
        if self.is_ready() && self.host.doors().is_open(match_id) {
            return Ok(self.server.address(match_id));
        }
        match self.settled(match_id, false, Instant::now() + ADDRESS_PATIENCE).await? {
            Location::Owned { address, .. } => {
                self.node.cipher().open_json((Purpose::Address, match_id), &address)
            }
            _ => {
                self.host.doors().note_ended(match_id);
                Ok(self.server.address(match_id))
            }
        }
    }

    /// The route `GET /matches/{id}/address`, which gives that.
    pub fn address_router(&self) -> axum::Router {
        let fleet = self.clone();
        crate::address_router(move |match_id| {
            let fleet = fleet.clone();
            async move {
                match fleet.address(match_id).await {
                    Err(FleetError::NoSuchMatch) => Ok(None),
                    result => result.map(Some),
                }
            }
        })
    }

    /// Has [`FleetMatch::answer`] carry out a request. It may be carried out twice if its match moves
    /// meanwhile, or a connection to the store breaks.
    ///
    /// # Errors
    /// When there is no such match, it has had no node for ten seconds, or the store fails.
    pub async fn ask(&self, match_id: u64, request: M::Request) -> Result<M::Reply, FleetError> {
        let json = serde_json::to_value(&request).map_err(FleetError::data)?;
        let deadline = Instant::now() + REQUEST_PATIENCE;
        while Instant::now() < deadline {
            let mut reply = self.desk.ask_here(match_id, json.clone()).await;
            if reply.is_none() {
                reply = match self.settled(match_id, true, deadline).await? {
                    Location::Owned { node, .. } => {
                        self.desk.clone().ask_there(node, match_id, json.clone()).await
                    }
                    Location::Finished { state } => {
                        let mut state: M =
                            self.node.cipher().open_json((Purpose::State, match_id), &state)?;
                        return Ok(state.answer(None, request));
                    }
                    _ => None,
                };
            }
            match reply {
                Some(reply) => return serde_json::from_value(reply).map_err(FleetError::data),
                None => sleep(Duration::from_millis(50)).await,
            }
        }
        Err(FleetError::Moving)
    }

    /// The replay of a match that has finished, over all the nodes that ran it.
    ///
    /// # Errors
    /// When there is no such match, it has not finished, it has no replay, or the store fails.
    pub async fn replay(&self, match_id: u64) -> Result<Vec<u8>, FleetError> {
        match self.node.locate(match_id, false).await? {
            Location::Finished { .. } => {}
            Location::Unknown { .. } => return Err(FleetError::NoSuchMatch),
            _ => return Err(FleetError::NotFinished),
        }
        let (mut replay, mut count) = (Vec::new(), 0);
        loop {
            let pieces = self.node.store().pieces(match_id, count).await?;
            if pieces.is_empty() {
                return Some(replay).filter(|it| !it.is_empty()).ok_or(FleetError::NoReplay);
            }
            count += pieces.len();
            for sealed in pieces {
                let (offset, piece) =
                    self.node.cipher().open_at((Purpose::Replay, match_id), &sealed)?;
                tape::splice(&mut replay, offset, &piece)
                    .then_some(())
                    .ok_or(FleetError::NoReplay)?;
            }
        }
    }

    /// Whether this node holds its lease, and is not draining.
    #[must_use]
    pub fn is_ready(&self) -> bool {
        self.node.lease().is_some() && !self.node.draining().is_cancelled()
    }

    /// Hands each match to another node, or leaves it in the store for the next that starts, and leaves the fleet.
    /// No command is lost. Then wait for [`Host::idle`] before you exit.
    ///
    /// # Errors
    /// When the store could not be reached for 15 seconds.
    pub async fn drain(&self) -> Result<(), FleetError> {
        self.node.draining().cancel();
        let keepers = self.desk.keepers();
        let (_, drained) = tokio::join!(self.node.beat(), timeout(DRAIN_PATIENCE, keepers.wait()));
        self.left.cancel();
        if let Some(lease) = self.node.lease().filter(|_| drained.is_ok()) {
            _ = self.node.store().leave(lease.node()).await;
        }
        drained.map_err(|_| FleetError::Stranded(keepers.len()))
    }

    /// Waits until the match has a node or has finished.
    async fn settled(
        &self,
        match_id: u64,
        wants_state: bool,
        deadline: Instant,
    ) -> Result<Location, FleetError> {
        let mut pause = Duration::from_millis(5);
        loop {
            match self.node.locate(match_id, wants_state).await? {
                Location::Unknown { .. } => return Err(FleetError::NoSuchMatch),
                Location::Waiting if Instant::now() >= deadline => return Err(FleetError::Moving),
                Location::Waiting => sleep(pause).await,
                location => return Ok(location),
            }
            pause = (2 * pause).min(Duration::from_millis(100));
        }
    }
}

impl<M> Clone for Fleet<M> {
    fn clone(&self) -> Self {
        let Self { node, desk, host, server, left } = self;
        Self {
            node: node.clone(),
            desk: desk.clone(),
            host: host.clone(),
            server: server.clone(),
            left: left.clone(),
        }
    }
}

impl<M> fmt::Debug for Fleet<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Fleet").field("config", self.node.config()).finish_non_exhaustive()
    }
}

// A checkpoint holds tickets.
impl fmt::Debug for Resume<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resume").field("epoch", &self.epoch).finish_non_exhaustive()
    }
}
