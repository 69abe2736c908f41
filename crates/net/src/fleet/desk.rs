//! Takes in a node's work: matches to adopt, and requests for those that it has.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;
use tracing::{Instrument, error_span, warn};

use super::cipher::Purpose;
use super::keeper::{Keeper, Question};
use super::letter::Letter;
use super::node::{Node, random};
use super::store::NodeId;
use super::{FleetError, FleetMatch};
use crate::{Host, Server};

const BEAT: Duration = Duration::from_millis(500);
const RETRY: Duration = Duration::from_millis(100);
const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);
/// So many requests may wait for one match.
const QUESTIONS: usize = 256;

pub(super) struct Desk<M> {
    node: Arc<Node>,
    host: Host,
    server: Server,
    /// The matches that this node is claiming, running or handing in.
    matches: Mutex<HashMap<u64, mpsc::Sender<Question>>>,
    keepers: TaskTracker,
    /// Requests that other nodes have yet to answer, by number.
    asked: Mutex<HashMap<u64, oneshot::Sender<Value>>>,
    kind: PhantomData<fn() -> M>,
}

impl<M: FleetMatch> Desk<M> {
    pub(super) fn new(node: Arc<Node>, host: Host, server: Server) -> Arc<Self> {
        let keepers = TaskTracker::new();
        keepers.close();
        Arc::new(Self {
            node,
            host,
            server,
            matches: Mutex::default(),
            keepers,
            asked: Mutex::default(),
            kind: PhantomData,
        })
    }

    pub(super) fn keepers(&self) -> &TaskTracker {
        &self.keepers
    }

    /// Keeps the lease, and deals out the matches that wait for a node.
    pub(super) async fn beat(self: Arc<Self>) {
        let mut is_failing = false;
        loop {
            let result = self.node.beat().await;
            if let (Err(error), false) = (&result, is_failing) {
                warn!(%error, "the lease was not renewed");
            }
            is_failing = result.is_err();
            // Apart, so that a busy store does not hold up the next renewal.
            if let Some(waiting) = result.ok().filter(|waiting| !waiting.is_empty()) {
                tokio::spawn(deal(self.node.clone(), waiting));
            }
            sleep(if is_failing { RETRY } else { BEAT }).await;
        }
    }

    pub(super) async fn read_letters(self: Arc<Self>) {
        loop {
            let Some(node) = self.node.lease().map(|lease| lease.node()) else {
                sleep(RETRY).await;
                continue;
            };
            let Ok(letters) = self.node.store().letters(node).await else {
                sleep(RETRY).await;
                continue;
            };
            for sealed in letters {
                match self.node.cipher().open_json((Purpose::Letter, node), &sealed) {
                    Ok(letter) => self.take(letter),
                    Err(error) => warn!(%error, "a letter was dropped"),
                }
            }
        }
    }

    fn take(self: &Arc<Self>, letter: Letter) {
        match letter {
            Letter::Adopt(matches) => matches.into_iter().for_each(|match_id| self.adopt(match_id)),
            Letter::Ask { match_id, request, from, number } => {
                let desk = self.clone();
                tokio::spawn(async move {
                    let reply = desk.ask_here(match_id, request).await.map(|reply| [reply]);
                    desk.node.post(from, &Letter::Answer { number, reply }).await
                });
            }
            Letter::Answer { number, reply } => {
                if let (Some(asker), Some([reply])) = (self.asked.lock().remove(&number), reply) {
                    _ = asker.send(reply);
                }
            }
        }
    }

    fn adopt(self: &Arc<Self>, match_id: u64) {
        let (sender, questions) = mpsc::channel(QUESTIONS);
        match self.matches.lock().entry(match_id) {
            Entry::Vacant(place) if !self.node.draining().is_cancelled() => place.insert(sender),
            _ => return,
        };
        let desk = self.clone();
        let keep = async move {
            let address = desk.server.address(match_id);
            if let Some(keeper) =
                Keeper::<M>::adopt(desk.node.clone(), &desk.host, match_id, &address).await
            {
                keeper.run(questions).await;
            }
        };
        let (keeper, desk) =
            (tokio::spawn(keep.instrument(error_span!("match", id = %match_id))), self.clone());
        // Apart, so that a panic in the application's code frees the place too.
        self.keepers.spawn(async move {
            _ = keeper.await;
            desk.matches.lock().remove(&match_id);
        });
    }

    /// `None` if the match is not running here.
    pub(super) async fn ask_here(&self, match_id: u64, request: Value) -> Option<Value> {
        let (sender, reply) = oneshot::channel();
        self.matches.lock().get(&match_id)?.try_send((request, sender)).ok()?;
        reply.await.ok()
    }

    /// `None` if that node does not have the match, or does not answer.
    pub(super) async fn ask_there(
        self: Arc<Self>,
        node: NodeId,
        match_id: u64,
        request: Value,
    ) -> Option<Value> {
        let (from, number, (sender, reply)) =
            (self.node.lease()?.node(), random().ok()?, oneshot::channel());
        // Apart, so that a caller who stops waiting leaves no entry behind.
        let asking = tokio::spawn(async move {
            self.asked.lock().insert(number, sender);
            let exchange = async {
                self.node
                    .post(node, &Letter::Ask { match_id, request, from, number })
                    .await
                    .ok()?;
                reply.await.ok()
            };
            let reply = timeout(ANSWER_TIMEOUT, exchange).await;
            self.asked.lock().remove(&number);
            reply.ok()?
        });
        asking.await.ok()?
    }
}

/// Several nodes may deal the same match. Only one claim succeeds.
async fn deal(node: Arc<Node>, waiting: Vec<u64>) -> Result<(), FleetError> {
    let (mut placer, mut hands) = (node.placer().await?, HashMap::<_, Vec<_>>::new());
    for (match_id, to) in waiting.into_iter().zip(std::iter::from_fn(|| placer.pick())) {
        hands.entry(to).or_default().push(match_id);
    }
    for (to, hand) in hands {
        node.post(to, &Letter::Adopt(hand)).await?;
    }
    Ok(())
}
