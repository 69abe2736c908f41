//! Looks after one match on this node, from its claim until it has finished or is another's.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::time::Duration;

use lockstep_room::{Event, Phase, Reason, Room, RoomError};
use metrics::counter;
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tracing::{debug, error, info, warn};

use super::cipher::Purpose;
use super::dossier::{Checkpoint, Dossier};
use super::lease::Lease;
use super::node::{Node, random};
use super::store::{After, Claim, Write};
use super::tape::Tape;
use super::{FleetError, FleetMatch, Resume};
use crate::host::Custody;
use crate::{Address, Host, RoomHandle};

const CHECKPOINT_INTERVAL: Duration = Duration::from_secs(3);
/// A relay room's checkpoint is of use only once a player has given a world. Until then, for so many, they come
/// at this interval.
const EARLY_CHECKPOINTS: (u32, Duration) = (20, Duration::from_millis(100));
const RETRY: Duration = Duration::from_millis(250);
/// How long a match that is ending may keep a node that drains.
const ENDING_TIME: Duration = Duration::from_secs(7);
/// How long a match that has stopped is kept for a store that is down. Players give up well before.
const PATIENCE: Duration = Duration::from_secs(600);

/// A request, and the way back for its reply.
pub(super) type Question = (Value, oneshot::Sender<Value>);

pub(super) struct Keeper<M: FleetMatch> {
    node: Arc<Node>,
    hold: Arc<Hold>,
    room: RoomHandle<M::World>,
    state: Arc<Mutex<M>>,
    dossier: Dossier,
    next_checkpoint: Instant,
    early_checkpoints: u32,
}

/// What the room's task needs of the fleet.
struct Hold {
    lease: Arc<Lease>,
    tape: Arc<Mutex<Tape>>,
}

impl Custody for Hold {
    fn may_run(&self) -> bool {
        self.lease.is_held()
    }

    fn record(&self, bytes: &[u8]) {
        self.tape.lock().append(bytes);
    }
}

impl<M: FleetMatch> Keeper<M> {
    /// `None` if the match is not to be had, or would not open here.
    pub(super) async fn adopt(
        node: Arc<Node>,
        host: &Host,
        match_id: u64,
        address: &Address,
    ) -> Option<Self> {
        let (lease, epoch) = (node.lease()?, random().ok()?);
        let address = node.cipher().seal_json((Purpose::Address, match_id), address).ok()?;
        // A claim with no answer may have succeeded. Then only a repeat, or the lease's end, frees the match.
        let claim = loop {
            match node.store().claim((match_id, lease.node(), epoch), &address).await {
                Ok(claim) => break claim?,
                Err(_) if lease.is_held() => sleep(RETRY).await,
                Err(_) => return None,
            }
        };
        let title = claim.title;
        let opened = Self::open(&node, host, lease.clone(), claim, address).await;
        if let Err(error) = &opened {
            error!(%error, "the match would not open here");
            let write = Write { number: 1, ..Write::default() };
            while node.store().write(title, &write, After::Shelve).await.is_err() && lease.is_held()
            {
                sleep(RETRY).await;
            }
        }
        opened.ok()
    }

    async fn open(
        node: &Arc<Node>,
        host: &Host,
        lease: Arc<Lease>,
        Claim { title, state, checkpoint }: Claim,
        address: Vec<u8>,
    ) -> Result<Self, FleetError> {
        let id = title.match_id;
        let state: M = node.cipher().open_json((Purpose::State, id), &state)?;
        let checkpoint = checkpoint.map(|it| node.cipher().open_at((Purpose::Checkpoint, id), &it));
        let (replay_end, checkpoint) = checkpoint.transpose()?.unzip();
        let build = move || {
            let resume =
                checkpoint.as_deref().map(|checkpoint| Resume { checkpoint, epoch: title.epoch });
            state.room(id, resume).map(|room| (room, state)).map_err(FleetError::data)
        };
        let (room, state) = spawn_blocking(build).await.map_err(FleetError::data)??;
        if room.config().match_id() != id {
            return Err(FleetError::data("the room was built with another match id"));
        }
        info!(tick = room.tick(), generation = title.generation, "took the match");

        let tape = Arc::new(Mutex::new(Tape::new(
            replay_end.unwrap_or(0),
            node.config().max_replay_bytes,
        )));
        let hold = Arc::new(Hold { lease, tape: tape.clone() });
        Ok(Self {
            room: host.spawn(room, || None, Some(hold.clone())).map_err(FleetError::data)?,
            dossier: Dossier::new(node.clone(), title, address, tape),
            node: node.clone(),
            hold,
            state: Arc::new(Mutex::new(state)),
            // By the id, so that matches which came together don't write together.
            next_checkpoint: Instant::now()
                + CHECKPOINT_INTERVAL.mul_f64((id % 1000) as f64 / 1000.0),
            early_checkpoints: 0,
        })
    }

    pub(super) async fn run(mut self, questions: mpsc::Receiver<Question>) {
        let (lease, draining) = (self.hold.lease.clone(), self.node.draining().clone());
        let is_ours = tokio::select! {
            is_ours = self.serve(questions) => is_ours,
            () = lease.lapsed() => true,
            () = draining.cancelled() => true,
        };
        if is_ours {
            self.hand_in().await;
        } else {
            warn!("the match has another owner");
            counter!("lockstep_matches_fenced_total").increment(1);
            _ = self.room.call(|room| room.abort(Reason::HandedOver)).await;
        }
    }

    /// Until the room finishes, or the store says that the match is another's. Returns whether it is still ours.
    async fn serve(&mut self, mut questions: mpsc::Receiver<Question>) -> bool {
        loop {
            let flow = tokio::select! {
                event = self.room.next_event() => event.map(|it| self.observe(it)).map_or(Break(true), Continue),
                Some(question) = questions.recv() => self.answer(question).await,
                () = sleep_until(self.next_checkpoint) => self.checkpoint().await,
            };
            if let Break(is_ours) = flow {
                return is_ours;
            }
        }
    }

    fn observe(&mut self, event: Event) {
        if event == Event::Started {
            self.next_checkpoint = Instant::now();
        }
        if self.state.lock().observe(event, &self.room) {
            self.dossier.note_change();
        }
    }

    /// What a request changes is stored before its reply, so that a crash does not undo it.
    async fn answer(&mut self, (request, reply): Question) -> ControlFlow<bool> {
        let Ok(request) = serde_json::from_value::<M::Request>(request) else {
            return Continue(());
        };
        let (state, is_change) = (self.state.clone(), !M::only_reads(&request));
        if is_change {
            self.dossier.note_change();
        }
        let value = self
            .room
            .call(move |room| serde_json::to_value(state.lock().answer(Some(room), request)))
            .await;
        if is_change {
            self.checkpoint().await?;
        }
        if let Ok(Ok(value)) = value {
            _ = reply.send(value);
        }
        Continue(())
    }

    async fn checkpoint(&mut self) -> ControlFlow<bool> {
        self.next_checkpoint = Instant::now() + CHECKPOINT_INTERVAL;
        let hold = self.hold.clone();
        let take = move |room: &mut Room<M::World>| {
            let bytes = Some(room.checkpoint()?);
            hold.record(room.flush_replay());
            let is_early = room.phase() == Phase::Running && !room.is_recoverable();
            Ok::<_, RoomError>((Checkpoint { bytes, replay_end: hold.tape.lock().end() }, is_early))
        };
        // A match that is ending has none, and is handed in soon.
        let Ok(Ok((checkpoint, is_early))) = self.room.call(take).await else {
            return Continue(());
        };
        if is_early && self.early_checkpoints < EARLY_CHECKPOINTS.0 {
            self.early_checkpoints += 1;
            self.next_checkpoint = Instant::now() + EARLY_CHECKPOINTS.1;
        }
        // The state must not lack what the checkpoint counts as told.
        while let Some(event) = self.room.waiting_event() {
            self.observe(event);
        }
        match self.dossier.write(&self.state, &checkpoint, After::Keep).await {
            Ok(false) => return Break(false),
            Ok(true) => {}
            Err(error) => {
                debug!(%error, "a checkpoint was not stored");
                counter!("lockstep_checkpoints_failed_total").increment(1);
            }
        }
        Continue(())
    }

    /// Stops the room if it still runs, and stores the match: as finished, or for another node.
    async fn hand_in(mut self) {
        let (bytes, after) = match self.room.call(Room::hand_over).await {
            Ok(Ok(checkpoint)) => (Some(checkpoint), After::Release),
            Ok(Err(RoomError::Ended)) | Err(_) => (None, After::Finish),
            // The world would not save, so the last checkpoint stands.
            Ok(Err(_)) => (None, After::Release),
        };
        let is_ending = after == After::Finish && self.hold.may_run();
        _ = timeout(if is_ending { ENDING_TIME } else { Duration::ZERO }, self.room.finished())
            .await;
        let farewell = if after == After::Finish { Reason::Ended } else { Reason::HandedOver };
        _ = self.room.call(|room| room.abort(farewell)).await;
        while let Some(event) = self.room.next_event().await {
            if !matches!(event, Event::Ended { reason: Reason::HandedOver, .. }) {
                self.observe(event);
            }
        }

        let is_replay_whole = bytes.is_some() || after == After::Finish;
        let replay_end = if is_replay_whole { self.hold.tape.lock().end() } else { 0 };
        let (checkpoint, since) = (Checkpoint { bytes, replay_end }, Instant::now());
        let is_stored = loop {
            match self.dossier.write(&self.state, &checkpoint, after).await {
                Ok(is_stored) => break is_stored,
                Err(error) if since.elapsed() > PATIENCE => {
                    return error!(%error, "the match is lost");
                }
                Err(_) => sleep(RETRY).await,
            }
        };
        if !is_stored {
            warn!("the match has another owner");
            counter!("lockstep_matches_fenced_total").increment(1);
        } else if after == After::Release && self.node.draining().is_cancelled() {
            _ = self.node.bequeath(self.room.match_id()).await;
        }
    }
}
