//! A connection's snapshot, from wanted to loaded, and a state that it is asked to upload.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::time::Duration;

use super::config::{DesyncPolicy, RoomConfig};
use super::snapshots::Snapshot;
use crate::ids::Tick;
use crate::reason::Fault;
use crate::transport::chunks::{Incoming, Outgoing};

/// A client waits for a snapshot.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Want {
    /// Set by the first poll.
    pub(super) since: Option<Duration>,
    /// The last snapshot that it rejected. It gets a later one.
    pub(super) rejected: u64,
    pub(super) rejections: u32,
}

#[derive(Debug)]
pub(super) struct Download {
    pub(super) snapshot: Arc<Snapshot>,
    pub(super) chunks: Outgoing,
    pub(super) progress: Progress,
    pub(super) rejections: u32,
}

/// A diagnosis under way. The diverged state comes as the link's upload.
#[derive(Debug)]
pub(super) struct Case {
    /// What is done with the player afterwards.
    pub(super) then: DesyncPolicy,
    /// The snapshot that it is to be compared with, once that has been begun.
    pub(super) against: Option<u64>,
    pub(super) expected: Option<Arc<Snapshot>>,
    /// How many more donors may fail before it is given up.
    pub(super) retries: u8,
}

#[derive(Debug)]
pub(super) struct Upload {
    pub(super) id: u64,
    pub(super) tick: Tick,
    /// `None` until the client says how long it is.
    chunks: Option<Incoming>,
    progress: Progress,
}

impl Upload {
    pub(super) fn new(id: u64, tick: Tick, now: Duration, config: &RoomConfig) -> Self {
        Self { id, tick, chunks: None, progress: Progress::new(now, config) }
    }

    /// An honest client refuses an upload that is over the limit.
    pub(super) fn begin(&mut self, len: u64, limit: u32) -> Result<(), Fault> {
        if self.chunks.is_some() {
            return Err(Fault::OutOfSequence);
        }
        self.chunks = Some(Incoming::new(len, limit).ok_or(Fault::Flood)?);
        Ok(())
    }

    pub(super) fn push(&mut self, chunk: &[u8]) -> Result<u64, Fault> {
        self.chunks.as_mut().ok_or(Fault::OutOfSequence)?.push(chunk)
    }

    pub(super) fn is_done(&self) -> bool {
        self.chunks.as_ref().is_some_and(Incoming::is_done)
    }

    pub(super) fn has_stalled(&mut self, now: Duration, config: &RoomConfig) -> bool {
        let received = self.chunks.as_ref().map_or(0, Incoming::received);
        !self.is_done() && self.progress.has_stalled(received, now, config)
    }

    pub(super) fn into_state(self) -> Vec<u8> {
        self.chunks.map(Incoming::into_state).unwrap_or_default()
    }
}

/// Holds a transfer to the minimum rate. Bytes buy time, but no more than the silence timeout
/// can be saved up.
#[derive(Debug)]
pub(super) struct Progress {
    bytes: usize,
    deadline: Duration,
}

impl Progress {
    pub(super) fn new(now: Duration, config: &RoomConfig) -> Self {
        Self { bytes: 0, deadline: now + config.silence() }
    }

    pub(super) fn has_stalled(&mut self, bytes: usize, now: Duration, config: &RoomConfig) -> bool {
        let bought = Duration::from_secs((bytes - self.bytes) as u64) / config.min_transfer_rate;
        self.bytes = bytes;
        self.deadline = (self.deadline + bought).min(now + config.silence());
        now >= self.deadline
    }
}
