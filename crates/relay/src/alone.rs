//! The matches of a relay that is in no fleet: in memory, with replays on disk.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::future::ready;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use lockstep_net::fleet::{FleetError, FleetMatch};
use lockstep_net::{Host, RoomHandle, Server, address_router};
use lockstep_room::{NoWorld, Reason, Room};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::io::ReaderStream;
use tracing::warn;

use crate::matches::Matches;
use crate::refusal::Refusal;
use crate::relayed::{Relayed, Reply, Report, Request};
use crate::replays::Replays;

/// The most finished matches that are remembered.
const MAX_REPORTS: usize = 100_000;
/// How long matches have to end in good order when the relay stops.
const ENDING_TIME: Duration = Duration::from_secs(8);

#[derive(Clone, Debug)]
pub struct Alone {
    host: Host,
    server: Server,
    replays: Arc<Replays>,
    /// One for each match that may still be created. It is closed when the relay stops.
    places: Arc<Semaphore>,
    keep: Duration,
    table: Arc<Mutex<Table>>,
}

#[derive(Debug, Default)]
struct Table {
    running: BTreeMap<u64, Running>,
    reports: HashMap<u64, Report>,
    /// The keys of `reports`, oldest first, each with its time.
    finished: VecDeque<(u64, Instant)>,
}

#[derive(Clone, Debug)]
struct Running {
    room: RoomHandle<NoWorld>,
    relayed: Arc<Mutex<Relayed>>,
}

enum Found {
    Running(Running),
    Finished(Report),
}

impl Alone {
    pub fn new(
        server: Server,
        host: Host,
        replays: Arc<Replays>,
        max_matches: usize,
        keep: Duration,
    ) -> Self {
        let places = Arc::new(Semaphore::new(max_matches.min(Semaphore::MAX_PERMITS)));
        Self { host, server, replays, places, keep, table: Arc::default() }
    }

    async fn open(&self, match_id: u64, relayed: &Relayed) -> Result<RoomHandle<NoWorld>, Refusal> {
        let room = relayed.room(match_id, None).map_err(Refusal::bad_request)?;
        let opened = match room.config().records() {
            false => self.host.open(room),
            true => match self.replays.create(match_id).await {
                Ok(writer) => self.host.open_recorded(room, writer),
                Err(error) => {
                    warn!(id = %match_id, %error, "the match has no replay");
                    self.host.open_recorded(room, tokio::io::sink())
                }
            },
        };
        opened.map_err(Refusal::unavailable)
    }

    async fn follow(&self, Running { room, relayed }: Running) {
        while let Some(event) = room.next_event().await {
            relayed.lock().observe(event, &room);
        }
        let (match_id, report) = (room.match_id(), relayed.lock().report().clone());
        let mut table = self.table.lock();
        table.running.remove(&match_id);
        table.reports.insert(match_id, report);
        table.finished.push_back((match_id, Instant::now()));
        table.forget_old(self.keep);
    }

    fn find(&self, match_id: u64) -> Result<Found, Refusal> {
        let mut table = self.table.lock();
        table.forget_old(self.keep);
        let finished = || table.reports.get(&match_id).cloned().map(Found::Finished);
        let running = table.running.get(&match_id).cloned().map(Found::Running);
        running.or_else(finished).ok_or_else(Refusal::no_such_match)
    }

    async fn call_all(&self, call: fn(&mut Room<NoWorld>)) {
        let running = Vec::from_iter(self.table.lock().running.values().cloned());
        for Running { room, .. } in running {
            _ = room.call(call).await;
        }
    }
}

impl Table {
    fn forget_old(&mut self, keep: Duration) {
        while let Some(&(oldest, time)) = self.finished.front()
            && (self.finished.len() > MAX_REPORTS || time.elapsed() > keep)
        {
            self.finished.pop_front();
            self.reports.remove(&oldest);
        }
    }
}

impl Matches for Alone {
    async fn create(&self, relayed: Relayed) -> Result<u64, Refusal> {
        let place = self.places.clone().try_acquire_owned();
        let place = place
            .map_err(|_| Refusal::unavailable("the relay is stopping, or is at --max-matches"))?;
        let match_id = getrandom::u64().map_err(Refusal::unavailable)?;
        let room = self.open(match_id, &relayed).await?;
        let running = Running { room, relayed: Arc::new(Mutex::new(relayed)) };
        self.table.lock().running.insert(match_id, running.clone());
        let alone = self.clone();
        tokio::spawn(async move {
            alone.follow(running).await;
            drop(place);
        });
        Ok(match_id)
    }

    async fn list(&self) -> Result<Vec<u64>, Refusal> {
        Ok(self.table.lock().running.keys().copied().collect())
    }

    fn address_router(&self) -> Router {
        let alone = self.clone();
        address_router(move |id| {
            ready(Ok::<_, ()>(alone.find(id).ok().map(|_| alone.server.address(id))))
        })
    }

    async fn ask(&self, match_id: u64, request: Request) -> Reply {
        match self.find(match_id)? {
            Found::Running(Running { room, relayed }) => {
                let reply = room.call(move |room| relayed.lock().answer(Some(room), request)).await;
                reply.map_err(Refusal::unavailable)?
            }
            Found::Finished(report) => report.answer(&request),
        }
    }

    async fn replay(&self, match_id: u64) -> Result<Body, Refusal> {
        if let Ok(Found::Running(_)) = self.find(match_id) {
            return Err(FleetError::NotFinished.into());
        }
        let file = self.replays.read(match_id).await.ok_or(FleetError::NoReplay)?;
        Ok(Body::from_stream(ReaderStream::new(file)))
    }

    fn is_ready(&self) -> bool {
        !self.places.is_closed()
    }

    async fn drain(&self) -> anyhow::Result<()> {
        self.places.close();
        self.call_all(Room::end).await;
        if timeout(ENDING_TIME, self.host.idle()).await.is_err() {
            self.call_all(|room| room.abort(Reason::Ended)).await;
        }
        Ok(())
    }
}
