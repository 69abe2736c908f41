//! Moves a world's state in acknowledged chunks, in either direction.

use alloc::sync::Arc;
use alloc::vec::Vec;

use crate::reason::Fault;
use crate::time::{Awake, MS, Nanos};

pub(crate) const CHUNK: usize = 8 << 10;
const MIN_WINDOW: usize = 4 * CHUNK;
const MAX_WINDOW: usize = 512 * CHUNK;
/// The window is what got through in this time, so frames and commands queue no longer behind it.
const WINDOW_TIME: Nanos = 500 * MS;

#[derive(Debug)]
pub(crate) struct Outgoing {
    id: u64,
    state: Arc<Vec<u8>>,
    sent: usize,
    acked: usize,
    window: usize,
    /// When the window was last set, and what was acknowledged then.
    measured: (Awake, usize),
}

impl Outgoing {
    pub(crate) fn new(id: u64, state: Arc<Vec<u8>>, now: Awake) -> Self {
        Self { id, state, sent: 0, acked: 0, window: MIN_WINDOW, measured: (now, 0) }
    }

    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    pub(crate) fn acked(&self) -> usize {
        self.acked
    }

    pub(crate) fn is_done(&self) -> bool {
        self.acked == self.state.len()
    }

    pub(crate) fn acknowledge(&mut self, bytes: u64) -> Result<(), Fault> {
        match usize::try_from(bytes) {
            Ok(bytes) if (self.acked..=self.sent).contains(&bytes) => self.acked = bytes,
            _ => return Err(Fault::OutOfSequence),
        }
        Ok(())
    }

    pub(crate) fn next_chunk(&mut self, now: Awake) -> Option<&[u8]> {
        let got_through = (self.acked - self.measured.1).clamp(MIN_WINDOW, MAX_WINDOW);
        self.window = self.window.max(got_through);
        if now >= self.measured.0 + WINDOW_TIME {
            self.window = got_through;
            self.measured = (now, self.acked);
        }
        let chunk = self.state[self.sent..].chunks(CHUNK).next()?;
        if self.sent - self.acked + chunk.len() > self.window {
            return None;
        }
        self.sent += chunk.len();
        Some(chunk)
    }
}

/// Grows as chunks come, never to the length that was only claimed.
#[derive(Debug)]
pub(crate) struct Incoming {
    len: usize,
    state: Vec<u8>,
}

impl Incoming {
    /// `None` if `len` is over the limit.
    pub(crate) fn new(len: u64, limit: u32) -> Option<Self> {
        (len <= limit.into()).then(|| Self { len: len as usize, state: Vec::new() })
    }

    /// Returns the total to acknowledge.
    pub(crate) fn push(&mut self, chunk: &[u8]) -> Result<u64, Fault> {
        // Only full chunks, so that a peer can't draw an acknowledgement for every byte.
        if chunk.is_empty() || chunk.len() != CHUNK.min(self.len - self.state.len()) {
            return Err(Fault::OutOfSequence);
        }
        if self.state.capacity() - self.state.len() < chunk.len() {
            // It doubles, but not past its length.
            self.state.reserve_exact(self.state.len().max(CHUNK).min(self.len - self.state.len()));
        }
        self.state.extend_from_slice(chunk);
        Ok(self.state.len() as u64)
    }

    pub(crate) fn received(&self) -> usize {
        self.state.len()
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn is_done(&self) -> bool {
        self.state.len() == self.len
    }

    pub(crate) fn into_state(self) -> Vec<u8> {
        self.state
    }
}
