//! Writes one match to the store, for the node that owns it.

use std::sync::Arc;

use metrics::counter;
use parking_lot::Mutex;
use serde::Serialize;

use super::FleetError;
use super::cipher::Purpose;
use super::node::Node;
use super::store::{After, Title, Write, Written};
use super::tape::Tape;

/// A room's checkpoint, and where the replay ended at that tick.
#[derive(Default)]
pub(super) struct Checkpoint {
    pub(super) bytes: Option<Vec<u8>>,
    pub(super) replay_end: u64,
}

pub(super) struct Dossier {
    node: Arc<Node>,
    title: Title,
    address: Vec<u8>,
    tape: Arc<Mutex<Tape>>,
    writes: u64,
    /// The store has the application's state as it is now.
    has_state: bool,
}

impl Dossier {
    pub(super) fn new(
        node: Arc<Node>,
        title: Title,
        address: Vec<u8>,
        tape: Arc<Mutex<Tape>>,
    ) -> Self {
        Self { node, title, address, tape, writes: 0, has_state: true }
    }

    pub(super) fn note_change(&mut self) {
        self.has_state = false;
    }

    /// The checkpoint and the replay go in one write, so the stored replay ends where the next node begins.
    /// Returns false if the match is no longer this node's. It is safe to cancel, and to repeat.
    pub(super) async fn write(
        &mut self,
        state: &Mutex<impl Serialize>,
        Checkpoint { bytes, replay_end }: &Checkpoint,
        after: After,
    ) -> Result<bool, FleetError> {
        let (cipher, id) = (self.node.cipher(), self.title.match_id);
        let seal = |purpose, part: Option<(u64, Vec<u8>)>| {
            part.map_or(Ok(Vec::new()), |(offset, bytes)| {
                cipher.seal_at((purpose, id), offset, bytes)
            })
        };
        let checkpoint =
            &seal(Purpose::Checkpoint, bytes.clone().map(|bytes| (*replay_end, bytes)))?;
        let piece = self.tape.lock().piece(*replay_end);
        let piece = &seal(Purpose::Replay, piece)?;
        loop {
            let (state, address) = match self.has_state {
                true => (Vec::new(), &[][..]),
                false => {
                    (cipher.seal_json((Purpose::State, id), &*state.lock())?, &self.address[..])
                }
            };
            self.writes += 1;
            let write = Write { number: self.writes, address, state: &state, checkpoint, piece };
            let size = address.len() + state.len() + checkpoint.len() + piece.len();
            counter!("lockstep_store_written_bytes_total").increment(size as u64);
            match self.node.store().write(self.title, &write, after).await? {
                Written::NeedsState => self.has_state = false,
                Written::Fenced => return Ok(false),
                Written::Stored => {
                    self.tape.lock().note_stored(*replay_end);
                    self.has_state = true;
                    return Ok(true);
                }
            }
        }
    }
}
