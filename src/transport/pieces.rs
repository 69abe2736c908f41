//! Finds what two states share. Each is cut into pieces where its own bytes say so, and not at fixed offsets, so
//! bytes that were inserted or removed change only the pieces around them.

use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::ops::Range;

use twox_hash::XxHash3_64;

use crate::allowance::Allowance;
use crate::format::packing::{HASHES, HASHES_WINDOW};
use crate::reason::Fault;

/// A random number for each byte: the first outputs of SplitMix64, from 0.
const GEAR: [u64; 256] = {
    let (mut table, mut index) = ([0; 256], 0);
    while index < table.len() {
        let mut mixed = 0x9e37_79b9_7f4a_7c15_u64.wrapping_mul(index as u64 + 1);
        mixed = (mixed ^ mixed >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        table[index] = mixed ^ mixed >> 31;
        index += 1;
    }
    table
};

/// How both ends of one transfer cut and hash.
#[derive(Clone, Copy, Debug)]
struct Cutter {
    /// A piece has about two to the power of this many bytes.
    bits: u32,
    max_pieces: usize,
    /// So that two pieces with one hash don't spoil the next transfer too.
    seed: u64,
}

impl Cutter {
    /// Small pieces cost many hashes, and large ones much for each change. A root of the length balances the two.
    fn new(id: u64, len: usize) -> Self {
        let bits = len.max(1 << 18).ilog2() / 2 - 1;
        Self { bits, max_pieces: 2 * (len >> bits), seed: id }
    }

    /// The length and hash of the piece that `bytes` start with.
    fn cut(self, bytes: &[u8]) -> (usize, u64) {
        let (shortest, longest) = (1 << (self.bits - 2), bytes.len().min(4 << self.bits));
        let (mut rolling, threshold) = (0_u64, 1 << (64 - self.bits));
        let ends_piece = |&byte: &u8| {
            rolling = (rolling << 1).wrapping_add(GEAR[usize::from(byte)]);
            rolling < threshold
        };
        let last = bytes.get(shortest..longest).and_then(|it| it.iter().position(ends_piece));
        let len = last.map_or(longest, |last| shortest + last + 1);
        (len, XxHash3_64::oneshot_with_seed(self.seed, &bytes[..len]))
    }
}

/// A state that the receiver has already.
#[derive(Debug)]
pub(super) struct Base {
    cutter: Cutter,
    state: Arc<Vec<u8>>,
    /// Where each piece so far starts, and where the last ends.
    bounds: Vec<usize>,
    unsent: Vec<u64>,
    unanswered: usize,
    is_listed: bool,
}

impl Base {
    /// `len` is that of the state that is to come.
    pub(super) fn new(id: u64, len: usize, state: Arc<Vec<u8>>) -> Self {
        let (cutter, bounds) = (Cutter::new(id, len), alloc::vec![0]);
        Self { cutter, state, bounds, unsent: Vec::new(), unanswered: 0, is_listed: false }
    }

    /// The next message's worth, if one may be sent.
    pub(super) fn next_hashes(&mut self, allowance: &mut Allowance) -> Option<Vec<u64>> {
        (!self.is_listed && self.unanswered < HASHES_WINDOW).then_some(())?;
        while self.unsent.len() < HASHES && !self.is_listed {
            (!allowance.is_spent()).then_some(())?;
            let start = self.bounds[self.count()];
            self.is_listed = start == self.state.len() || self.count() == self.cutter.max_pieces;
            if !self.is_listed {
                let (len, hash) = self.cutter.cut(&self.state[start..]);
                allowance.spend(len);
                self.bounds.push(start + len);
                self.unsent.push(hash);
            }
        }
        self.unanswered += 1;
        Some(core::mem::take(&mut self.unsent))
    }

    pub(super) fn note_answer(&mut self) -> Result<(), Fault> {
        self.unanswered = self.unanswered.checked_sub(1).ok_or(Fault::OutOfSequence)?;
        Ok(())
    }

    pub(super) fn count(&self) -> usize {
        self.bounds.len() - 1
    }

    pub(super) fn get(&self, pieces: Range<usize>) -> Option<&[u8]> {
        self.state.get(*self.bounds.get(pieces.start)?..*self.bounds.get(pieces.end)?)
    }
}

/// What the sender has been told of the receiver's [`Base`].
#[derive(Debug)]
pub(super) struct Catalog {
    cutter: Cutter,
    hashes: Vec<u64>,
    /// Not a hash table, since the peer chooses the keys.
    first_with: BTreeMap<u64, u32>,
    is_complete: bool,
}

/// Pieces that follow each other in both states.
#[derive(Debug)]
pub(super) struct Run {
    pub(super) pieces: Range<usize>,
    pub(super) len: usize,
}

impl Catalog {
    pub(super) fn new(id: u64, len: usize) -> Self {
        let cutter = Cutter::new(id, len);
        Self { cutter, hashes: Vec::new(), first_with: BTreeMap::new(), is_complete: false }
    }

    pub(super) fn extend(&mut self, hashes: &[u64]) -> Result<(), Fault> {
        if self.is_complete {
            return Err(Fault::OutOfSequence);
        } else if self.count() + hashes.len() > self.cutter.max_pieces {
            return Err(Fault::Flood);
        }
        for &hash in hashes {
            self.first_with.entry(hash).or_insert(self.hashes.len() as u32);
            self.hashes.push(hash);
        }
        self.is_complete = hashes.len() < HASHES;
        Ok(())
    }

    pub(super) fn is_complete(&self) -> bool {
        self.is_complete
    }

    pub(super) fn count(&self) -> usize {
        self.hashes.len()
    }

    /// What the receiver has of the start of `bytes`, which ends once it has passed `enough` bytes. If it has
    /// nothing, the error is the length of the piece that it lacks.
    pub(super) fn find(&self, bytes: &[u8], enough: usize) -> Result<Run, usize> {
        if self.hashes.is_empty() {
            return Err(bytes.len());
        }
        let (len, hash) = self.cutter.cut(bytes);
        let first = *self.first_with.get(&hash).ok_or(len)? as usize;
        let mut run = Run { pieces: first..first + 1, len };
        while run.len < enough.min(bytes.len()) {
            let (len, hash) = self.cutter.cut(&bytes[run.len..]);
            if self.hashes.get(run.pieces.end) != Some(&hash) {
                break;
            }
            (run.pieces.end, run.len) = (run.pieces.end + 1, run.len + len);
        }
        Ok(run)
    }
}
