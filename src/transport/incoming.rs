//! Receives a world's state in acknowledged chunks, at either end.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::hash::Hasher;

use twox_hash::XxHash3_64;

use super::pieces::Base;
use crate::allowance::Allowance;
use crate::format::packing::{CHUNK, Delta, MAX_CHUNK, Packing, unpack};
use crate::reason::Fault;

/// Grows as chunks come, never to the length that was only claimed.
pub(crate) struct Incoming {
    id: u64,
    len: usize,
    packing: Packing,
    base: Option<Base>,
    state: Vec<u8>,
    hasher: XxHash3_64,
}

/// A state that has all come.
#[derive(Debug, Default)]
pub(crate) struct Received {
    pub(crate) state: Vec<u8>,
    /// [`codec::checksum`](crate::codec::checksum) of it.
    pub(crate) hash: u64,
}

impl Incoming {
    /// `None` if `len` is over the limit.
    pub(crate) fn new(id: u64, len: u64, packing: Packing, limit: u32) -> Option<Self> {
        let (len, state, hasher) = (len.try_into().ok()?, Vec::new(), XxHash3_64::new());
        (len <= limit as usize).then_some(Self { id, len, packing, base: None, state, hasher })
    }

    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    /// If the sender waits to hear what this end has, says that it is `state`, which may be empty.
    pub(crate) fn offer_base(&mut self, state: impl FnOnce() -> Arc<Vec<u8>>) {
        if self.packing == Packing::Delta && self.base.is_none() {
            self.base = Some(Base::new(self.id, self.len, state()));
        }
    }

    pub(crate) fn next_pieces(&mut self, allowance: &mut Allowance) -> Option<Delta> {
        Some(Delta::Pieces { id: self.id, hashes: self.base.as_mut()?.next_hashes(allowance)? })
    }

    pub(crate) fn on_more_pieces(&mut self) -> Result<(), Fault> {
        self.base.as_mut().ok_or(Fault::Unexpected)?.note_answer()
    }

    /// Returns the total to acknowledge. After an error it is of no more use.
    pub(crate) fn push(&mut self, chunk: &[u8]) -> Result<u64, Fault> {
        let (start, is_plain) = (self.state.len(), self.packing == Packing::Plain);
        let left = self.len - start;
        let most = left.min(if is_plain { CHUNK } else { MAX_CHUNK });
        if self.state.capacity() - start < most {
            // It doubles, but not past its length.
            self.state.reserve_exact(start.max(most).min(left));
        }
        match is_plain {
            true => self
                .state
                .extend_from_slice(Some(chunk).filter(|it| it.len() == most).unwrap_or(&[])),
            false => {
                unpack(chunk, &mut self.state, start + most, |it| self.base.as_ref()?.get(it))?
            }
        }
        // No small chunks, so that a peer can't draw an acknowledgement for every byte.
        if self.state.len() - start < left.clamp(1, CHUNK) {
            return Err(Fault::OutOfSequence);
        }
        self.hasher.write(&self.state[start..]);
        Ok(self.state.len() as u64)
    }

    pub(crate) fn received(&self) -> usize {
        self.state.len()
    }

    /// The bytes of state that have come, and of hashes that have been made.
    pub(crate) fn progress(&self) -> usize {
        self.received() + self.base.as_ref().map_or(0, |base| 8 * base.count())
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn is_done(&self) -> bool {
        self.state.len() == self.len
    }

    pub(crate) fn finish(self) -> Received {
        Received { hash: self.hasher.finish(), state: self.state }
    }
}

impl fmt::Debug for Incoming {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Incoming")
            .field("id", &self.id)
            .field("len", &self.len)
            .finish_non_exhaustive()
    }
}
