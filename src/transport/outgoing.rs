//! Sends a world's state in acknowledged chunks, from either end.

use alloc::borrow::Cow;
use alloc::collections::VecDeque;
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::pieces::{Catalog, Run};
use crate::allowance::Allowance;
use crate::format::packing::{BLOCK, CHUNK, Delta, MAX_CHUNK, Packing, put_block, put_copy};
use crate::reason::Fault;
use crate::time::{Awake, MS, Nanos};

const MIN_WINDOW: usize = 4 * CHUNK;
const MAX_WINDOW: usize = 512 * CHUNK;
/// The window is what got through in this time, so frames and commands queue no longer behind it.
const WINDOW_TIME: Nanos = 500 * MS;
/// What a chunk counts for at least, since each is a message with an answer.
const CHUNK_FLOOR: usize = 256;

#[derive(Debug)]
pub(crate) struct Outgoing {
    id: u64,
    state: Arc<Vec<u8>>,
    /// Both in bytes of the state.
    sent: usize,
    acked: usize,
    window: Window,
    packer: Option<Packer>,
}

impl Outgoing {
    pub(crate) fn new(id: u64, state: Arc<Vec<u8>>, packing: Packing, now: Awake) -> Self {
        let catalog = (packing == Packing::Delta).then(|| Catalog::new(id, state.len()));
        let packer = (packing != Packing::Plain).then(|| Packer { catalog, ..Packer::default() });
        Self { id, state, sent: 0, acked: 0, window: Window::new(now), packer }
    }

    pub(crate) fn id(&self) -> u64 {
        self.id
    }

    /// The bytes of state that are acknowledged, and of hashes that have come.
    pub(crate) fn progress(&self) -> usize {
        self.acked + self.catalog().map_or(0, |catalog| 8 * catalog.count())
    }

    pub(crate) fn is_done(&self) -> bool {
        self.acked == self.state.len()
    }

    /// Takes the hashes of what the receiver has, and returns any answer.
    pub(crate) fn on_pieces(&mut self, hashes: &[u64]) -> Result<Option<Delta>, Fault> {
        let catalog =
            self.packer.as_mut().and_then(|it| it.catalog.as_mut()).ok_or(Fault::Unexpected)?;
        catalog.extend(hashes)?;
        Ok((!catalog.is_complete()).then_some(Delta::MorePieces { id: self.id }))
    }

    pub(crate) fn acknowledge(&mut self, bytes: u64) -> Result<(), Fault> {
        match usize::try_from(bytes) {
            Ok(bytes) if (self.acked..=self.sent).contains(&bytes) => self.acked = bytes,
            _ => return Err(Fault::OutOfSequence),
        }
        self.window.note_acked(self.acked);
        Ok(())
    }

    /// Whether only the allowance could hold the next chunk back.
    pub(crate) fn has_chunk(&mut self, now: Awake) -> bool {
        let left = self.state.len() - self.sent;
        self.window.fits(left.min(CHUNK), now)
            && left > 0
            && self.catalog().is_none_or(Catalog::is_complete)
    }

    pub(crate) fn next_chunk(
        &mut self,
        now: Awake,
        allowance: &mut Allowance,
    ) -> Option<Cow<'_, [u8]>> {
        (self.has_chunk(now) && !allowance.is_spent()).then_some(())?;
        let rest = &self.state[self.sent..];
        let (chunk, len) = match &mut self.packer {
            Some(packer) => packer.pack(rest),
            None => rest.chunks(CHUNK).next().map(|chunk| (chunk.into(), chunk.len()))?,
        };
        allowance.spend(len);
        self.sent += len;
        self.window.note_sent(self.sent, chunk.len().max(CHUNK_FLOOR));
        Some(chunk)
    }

    fn catalog(&self) -> Option<&Catalog> {
        self.packer.as_ref()?.catalog.as_ref()
    }
}

#[derive(Debug, Default)]
struct Packer {
    catalog: Option<Catalog>,
    /// What has been looked at and not yet packed: so many bytes that the receiver lacks, and then some that it has.
    lacked: usize,
    shared: Option<Run>,
}

impl Packer {
    /// Returns a chunk of the start of `rest`, and how much of that it brings.
    fn pack(&mut self, rest: &[u8]) -> (Cow<'static, [u8]>, usize) {
        let (mut chunk, mut len) = (Vec::new(), 0);
        while len < CHUNK.min(rest.len()) {
            self.look_ahead(&rest[len..]);
            if let Some(run) = self.shared.take_if(|_| self.lacked == 0) {
                put_copy(&mut chunk, run.pieces);
                len += run.len;
            } else {
                let size = self.lacked.min(BLOCK - len);
                put_block(&mut chunk, &rest[len..][..size]);
                (len, self.lacked) = (len + size, self.lacked - size);
            }
        }
        (chunk.into(), len)
    }

    fn look_ahead(&mut self, rest: &[u8]) {
        while self.shared.is_none() && self.lacked < BLOCK.min(rest.len()) {
            let unseen = &rest[self.lacked..];
            match self
                .catalog
                .as_ref()
                .map_or(Err(unseen.len()), |it| it.find(unseen, MAX_CHUNK / 4))
            {
                Ok(run) => self.shared = Some(run),
                Err(len) => self.lacked += len,
            }
        }
    }
}

/// Limits the bytes that are on their way. It counts them as they are on the wire.
#[derive(Debug)]
struct Window {
    size: usize,
    sent: usize,
    acked: usize,
    /// For each chunk on its way, the totals up to its end: of the state, and on the wire.
    chunks: VecDeque<(usize, usize)>,
    /// When the size was last set, and what was acknowledged then.
    measured: (Awake, usize),
}

impl Window {
    fn new(now: Awake) -> Self {
        Self { size: MIN_WINDOW, sent: 0, acked: 0, chunks: VecDeque::new(), measured: (now, 0) }
    }

    fn fits(&mut self, bytes: usize, now: Awake) -> bool {
        let got_through = (self.acked - self.measured.1).clamp(MIN_WINDOW, MAX_WINDOW);
        self.size = self.size.max(got_through);
        if now >= self.measured.0 + WINDOW_TIME {
            self.size = got_through;
            self.measured = (now, self.acked);
        }
        self.sent - self.acked + bytes <= self.size
    }

    fn note_sent(&mut self, state_total: usize, wire_bytes: usize) {
        self.sent += wire_bytes;
        self.chunks.push_back((state_total, self.sent));
    }

    fn note_acked(&mut self, state_total: usize) {
        while let Some(&(_, wire_total)) = self.chunks.front().filter(|it| it.0 <= state_total) {
            self.acked = wire_total;
            self.chunks.pop_front();
        }
    }
}
