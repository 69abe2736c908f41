//! A world's state on its way to a peer, or from it.

use alloc::sync::Arc;
use alloc::vec::Vec;

use crate::allowance::Allowance;
use crate::format::packing::{Delta, Packing};
use crate::ids::Tick;
use crate::reason::Fault;
use crate::room::config::RoomConfig;
use crate::room::snapshots::Snapshot;
use crate::time::{Awake, Nanos, SECOND};
use crate::transport::incoming::{Incoming, Received};
use crate::transport::outgoing::Outgoing;

/// A snapshot, and how one peer gets it.
#[derive(Debug)]
pub(in crate::room) struct Offer {
    pub(in crate::room) snapshot: Arc<Snapshot>,
    /// A player gave it, so it may be wrong.
    pub(in crate::room) is_donated: bool,
    pub(in crate::room) packing: Packing,
}

#[derive(Debug)]
pub(in crate::room) struct Download {
    snapshot: Arc<Snapshot>,
    chunks: Outgoing,
    progress: Progress,
}

impl Download {
    pub(super) fn new(
        Offer { snapshot, packing, .. }: Offer,
        now: Awake,
        config: &RoomConfig,
    ) -> Self {
        let chunks = Outgoing::new(snapshot.id, snapshot.state.clone(), packing, now);
        Self { snapshot, chunks, progress: Progress::new(now, config) }
    }

    pub(super) fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    pub(super) fn chunks(&mut self) -> &mut Outgoing {
        &mut self.chunks
    }

    /// All of it has arrived, so the client is loading it.
    pub(super) fn is_done(&self) -> bool {
        self.chunks.is_done()
    }

    /// Starts its clock afresh, since the client or the room has been busy with something else.
    pub(super) fn excuse(&mut self, now: Awake, config: &RoomConfig) {
        self.progress.deadline = now + config.limits.silence();
    }

    pub(super) fn has_stalled(&mut self, now: Awake, config: &RoomConfig) -> bool {
        self.progress.has_stalled(self.chunks.progress(), now, config)
    }
}

#[derive(Debug)]
pub(in crate::room) struct Upload {
    /// That of the snapshot which it becomes, or is compared with.
    id: u64,
    tick: Tick,
    /// `None` until the client says how long it is.
    chunks: Option<Incoming>,
    /// The client must have saved its world by then.
    begin_by: Awake,
    progress: Progress,
}

impl Upload {
    pub(in crate::room) fn new(id: u64, tick: Tick, now: Awake, config: &RoomConfig) -> Self {
        Self {
            id,
            tick,
            chunks: None,
            begin_by: now + config.load_timeout,
            progress: Progress::new(now, config),
        }
    }

    pub(in crate::room) fn id(&self) -> u64 {
        self.id
    }

    pub(super) fn tick(&self) -> Tick {
        self.tick
    }

    /// An honest client refuses an upload that is over the limit. `base` is a state that the room has.
    pub(in crate::room) fn begin(
        &mut self,
        (len, packing): (u64, Packing),
        limit: u32,
        base: impl FnOnce() -> Arc<Vec<u8>>,
    ) -> Result<(), Fault> {
        if self.chunks.is_some() {
            return Err(Fault::OutOfSequence);
        }
        let chunks = Incoming::new(self.id, len, packing, limit).ok_or(Fault::Flood)?;
        self.chunks.insert(chunks).offer_base(base);
        Ok(())
    }

    pub(super) fn next_pieces(&mut self, allowance: &mut Allowance) -> Option<Delta> {
        self.chunks.as_mut()?.next_pieces(allowance)
    }

    pub(super) fn on_more_pieces(&mut self) -> Result<(), Fault> {
        self.chunks.as_mut().ok_or(Fault::OutOfSequence)?.on_more_pieces()
    }

    pub(in crate::room) fn has_begun(&self) -> bool {
        self.chunks.is_some()
    }

    pub(in crate::room) fn push(&mut self, chunk: &[u8]) -> Result<u64, Fault> {
        self.chunks.as_mut().ok_or(Fault::OutOfSequence)?.push(chunk)
    }

    pub(in crate::room) fn is_done(&self) -> bool {
        self.chunks.as_ref().is_some_and(Incoming::is_done)
    }

    pub(super) fn has_stalled(&mut self, now: Awake, config: &RoomConfig) -> bool {
        let Some(chunks) = &self.chunks else {
            self.progress = Progress::new(now, config);
            return now >= self.begin_by;
        };
        !chunks.is_done() && self.progress.has_stalled(chunks.progress(), now, config)
    }

    /// How much longer it needs, if it goes on as it has in the time `elapsed`.
    pub(in crate::room) fn time_left(&self, elapsed: Nanos) -> Nanos {
        let begun = self.chunks.as_ref().filter(|chunks| chunks.received() > 0);
        begun.map_or(Nanos::MAX, |it| {
            (elapsed / it.received() as Nanos).saturating_mul((it.len() - it.received()) as Nanos)
        })
    }

    pub(super) fn finish(self) -> Received {
        self.chunks.map(Incoming::finish).unwrap_or_default()
    }
}

/// Holds a transfer to the minimum rate. Bytes buy time, but no more than the silence timeout
/// can be saved up.
#[derive(Debug)]
struct Progress {
    bytes: usize,
    deadline: Awake,
}

impl Progress {
    fn new(now: Awake, config: &RoomConfig) -> Self {
        Self { bytes: 0, deadline: now + config.limits.silence() }
    }

    fn has_stalled(&mut self, bytes: usize, now: Awake, config: &RoomConfig) -> bool {
        let bought = (bytes - self.bytes) as Nanos * SECOND / Nanos::from(config.min_transfer_rate);
        self.bytes = bytes;
        self.deadline = (self.deadline + bought).min(now + config.limits.silence());
        now >= self.deadline
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::testing::{at, config};

    #[test]
    fn a_fast_start_buys_no_more_than_the_silence_timeout() {
        let config = config(1);
        let mut progress = Progress::new(at(0), &config);
        assert!(!progress.has_stalled(1 << 20, at(1000), &config));
        assert!(!progress.has_stalled(1 << 20, at(10_999), &config));
        assert!(progress.has_stalled(1 << 20, at(11_000), &config));
    }
}
