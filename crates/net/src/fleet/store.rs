//! The operations of `store.lua`, with types. Values pass through sealed.

use std::time::Duration;

use redis::{Client, FromRedisValue, Script, ToRedisArgs};

use super::lease::LEASE;
use super::line::Line;
use super::{FleetConfig, FleetError};

/// How long one read of the inbox waits for a letter.
const INBOX_WAIT: Duration = Duration::from_secs(1);
const PIECES_PER_READ: usize = 64;

pub(super) type NodeId = u64;

pub(super) struct Store {
    name: String,
    keep: Duration,
    script: Script,
    /// Renewals have a line of their own, so that no checkpoint holds them up.
    beats: Line,
    inbox: Line,
    bulk: Line,
}

#[derive(Debug)]
pub(super) struct Beat {
    pub(super) store_number: u64,
    pub(super) waiting: Vec<u64>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate {
    pub(super) node: NodeId,
    pub(super) load: u32,
    pub(super) capacity: u32,
    pub(super) silent_for: Duration,
}

/// What every write of an owner is compared by.
#[derive(Clone, Copy, Debug)]
pub(super) struct Title {
    pub(super) match_id: u64,
    pub(super) node: NodeId,
    /// Random, since a count could repeat after the store has lost writes.
    pub(super) epoch: u64,
    /// How many owners the match has had. It says whose word counts where the store has lost a claim.
    pub(super) generation: u64,
}

pub(super) struct Claim {
    pub(super) title: Title,
    pub(super) state: Vec<u8>,
    pub(super) checkpoint: Option<Vec<u8>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum After {
    Keep,
    Release,
    /// Releases a match that this node could not restore, for another to try in a while.
    Shelve,
    Finish,
}

/// An empty value leaves the stored one.
#[derive(Default)]
pub(super) struct Write<'a> {
    /// Counts an owner's writes, so that one which was held up can't undo a later one.
    pub(super) number: u64,
    pub(super) address: &'a [u8],
    pub(super) state: &'a [u8],
    pub(super) checkpoint: &'a [u8],
    pub(super) piece: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Written {
    Stored,
    NeedsState,
    /// The match is no longer the writer's.
    Fenced,
}

pub(super) enum Location {
    Unknown { store_number: Option<u64> },
    Waiting,
    Owned { node: NodeId, address: Vec<u8> },
    Finished { state: Vec<u8> },
}

impl Store {
    pub(super) fn new(config: &FleetConfig) -> Result<Self, FleetError> {
        let client = Client::open(config.url.trim()).map_err(|_| FleetError::BadUrl)?;
        Ok(Self {
            // A colon would let one fleet's name be another's key.
            name: config.name.replace('%', "%25").replace(':', "%3A"),
            keep: config.keep,
            script: Script::new(include_str!("store.lua")),
            beats: Line::new(&client, Duration::from_millis(1500)),
            inbox: Line::new(&client, 2 * INBOX_WAIT),
            bulk: Line::new(&client, Duration::from_secs(3)),
        })
    }

    /// The store takes `new_number` as its own if it has none.
    pub(super) async fn beat(
        &self,
        (node, capacity): (NodeId, u32),
        fingerprint: &str,
        new_number: u64,
        may_bury: bool,
    ) -> Result<Beat, FleetError> {
        let reply: Option<_> = self
            .run(&self.beats, ("beat", node, capacity, fingerprint, new_number, may_bury))
            .await?;
        reply
            .map(|(store_number, waiting)| Beat { store_number, waiting })
            .ok_or(FleetError::WrongSecret)
    }

    pub(super) async fn leave(&self, node: NodeId) -> Result<(), FleetError> {
        self.run(&self.beats, ("leave", node)).await
    }

    pub(super) async fn survey(&self) -> Result<Vec<Candidate>, FleetError> {
        let rows: Vec<Vec<u64>> = self.run(&self.bulk, "survey").await?;
        let candidate = |row: Vec<u64>| {
            let [node, load, capacity, silent_ms] = row.try_into().ok()?;
            let silent_for = Duration::from_millis(silent_ms);
            Some(Candidate { node, load: load as u32, capacity: capacity as u32, silent_for })
        };
        Ok(rows.into_iter().filter_map(candidate).collect())
    }

    pub(super) async fn create(&self, match_id: u64, state: &[u8]) -> Result<(), FleetError> {
        self.run(&self.bulk, ("create", match_id, state)).await
    }

    pub(super) async fn claim(
        &self,
        (match_id, node, epoch): (u64, NodeId, u64),
        address: &[u8],
    ) -> Result<Option<Claim>, FleetError> {
        let reply: Option<_> =
            self.run(&self.bulk, ("claim", match_id, node, epoch, address)).await?;
        Ok(reply.map(|(generation, state, checkpoint)| Claim {
            title: Title { match_id, node, epoch, generation },
            state,
            checkpoint,
        }))
    }

    pub(super) async fn write(
        &self,
        title: Title,
        write: &Write<'_>,
        after: After,
    ) -> Result<Written, FleetError> {
        let Title { match_id, node, epoch, generation } = title;
        let after = match after {
            After::Keep => "keep",
            After::Release => "release",
            After::Shelve => "shelve",
            After::Finish => "finish",
        };
        let values = (write.address, write.state, write.checkpoint, write.piece);
        let args = ("write", match_id, node, epoch, generation, write.number, after, values);
        match &*self.run::<String>(&self.bulk, args).await? {
            "stored" => Ok(Written::Stored),
            "needs state" => Ok(Written::NeedsState),
            "fenced" => Ok(Written::Fenced),
            other => Err(FleetError::Store(format!("a write was {other}"))),
        }
    }

    pub(super) async fn locate(
        &self,
        match_id: u64,
        wants_state: bool,
    ) -> Result<Location, FleetError> {
        let (store_number, status, owner, value): (_, String, _, Option<Vec<u8>>) =
            self.run(&self.bulk, ("locate", match_id, wants_state)).await?;
        Ok(match (&*status, owner) {
            ("finished", _) => Location::Finished { state: value.unwrap_or_default() },
            ("owned", Some(node)) => Location::Owned { node, address: value.unwrap_or_default() },
            ("waiting", _) => Location::Waiting,
            _ => Location::Unknown { store_number },
        })
    }

    /// Those of `node`, or those that wait for one.
    pub(super) async fn matches(&self, node: Option<NodeId>) -> Result<Vec<u64>, FleetError> {
        let key = node.map_or(format!("{}:waiting", self.name), |node| self.key("owned", node));
        command(&self.bulk, "SMEMBERS", key).await
    }

    /// Some of a replay's pieces, from this one on; none at the end.
    pub(super) async fn pieces(
        &self,
        match_id: u64,
        first: usize,
    ) -> Result<Vec<Vec<u8>>, FleetError> {
        command(
            &self.bulk,
            "LRANGE",
            (self.key("replay", match_id), first, first + PIECES_PER_READ - 1),
        )
        .await
    }

    pub(super) async fn post(&self, to: NodeId, letter: &[u8]) -> Result<(), FleetError> {
        self.run(&self.bulk, ("post", to, letter)).await
    }

    /// Waits a moment for letters.
    pub(super) async fn letters(&self, node: NodeId) -> Result<Vec<Vec<u8>>, FleetError> {
        let args = (INBOX_WAIT.as_secs(), 1, self.key("inbox", node), "LEFT", "COUNT", 256);
        let reply: Option<(String, _)> = command(&self.inbox, "BLMPOP", args).await?;
        Ok(reply.map_or_else(Vec::new, |(_, letters)| letters))
    }

    fn key(&self, kind: &str, id: u64) -> String {
        format!("{}:{kind}:{id}", self.name)
    }

    async fn run<T: FromRedisValue>(
        &self,
        line: &Line,
        operation: impl ToRedisArgs,
    ) -> Result<T, FleetError> {
        let mut call = self.script.key(&self.name);
        call.arg((LEASE.as_millis() as u64, self.keep.as_millis() as u64, operation));
        let call = &call;
        line.query(|mut connection| async move { call.invoke_async(&mut connection).await }).await
    }
}

async fn command<T: FromRedisValue>(
    line: &Line,
    name: &str,
    args: impl ToRedisArgs,
) -> Result<T, FleetError> {
    let mut command = redis::cmd(name);
    let command = &*command.arg(args);
    line.query(|mut connection| async move { command.query_async(&mut connection).await }).await
}
