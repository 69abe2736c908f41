//! A first-in, first-out list of byte strings, for one that stays long.
//!
//! A [`Queue`](crate::queue::Queue) moves its strings up now and then, and needs spare room to keep that
//! rare. This one goes round and round its buffer, so it needs next to none.

use alloc::collections::VecDeque;
use alloc::vec::Vec;

use crate::prefetch::prefetch;

/// The most bytes that there may be before the newest string.
pub(super) const MAX_BYTES: usize = u32::MAX as usize;

/// A string's position is the count of all bytes that were ever pushed before it. One that would pass
/// the end of the buffer starts a new lap, so that every string is one slice.
#[derive(Clone, Debug, Default)]
pub(super) struct Ring {
    /// The low bits of each string's position.
    starts: VecDeque<u32>,
    bytes: Vec<u8>,
    /// The position of the oldest string, and that of the next to come.
    front: u64,
    end: u64,
    /// The position of the buffer's first byte, in this lap and in the last.
    lap: u64,
    last_lap: u64,
}

impl Ring {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.starts.len()
    }

    /// The bytes held.
    #[inline]
    pub(super) fn size(&self) -> usize {
        (self.end - self.front) as usize
    }

    /// The position of string `index`, which may be `len()`.
    #[inline]
    pub(super) fn position(&self, index: usize) -> Option<u64> {
        match self.starts.get(index) {
            Some(start) => Some(self.front + u64::from(start.wrapping_sub(self.front as u32))),
            None => (index == self.len()).then_some(self.end),
        }
    }

    /// A string's position, and its bytes.
    #[inline]
    pub(super) fn get(&self, index: usize) -> Option<(u64, &[u8])> {
        let (start, end) = (self.position(index)?, self.position(index + 1)?);
        Some((start, &self.bytes[self.offset(start)..][..(end - start) as usize]))
    }

    /// `usual_len` is how many strings there will mostly be. The buffers grow to just hold those.
    #[inline]
    pub(super) fn push(&mut self, string: &[u8], usual_len: usize) {
        let limit = if self.is_wrapped() { self.offset(self.front) } else { self.bytes.len() };
        if self.offset(self.end) + string.len() > limit {
            self.make_room(string.len(), usual_len);
        }
        let at = self.offset(self.end);
        self.bytes[at..][..string.len()].copy_from_slice(string);
        if self.len() == self.starts.capacity() {
            self.starts.reserve_exact(self.planned_len(usual_len) - self.len());
        }
        self.starts.push_back(self.end as u32);
        self.end += string.len() as u64;
    }

    #[inline]
    pub(super) fn pop(&mut self) {
        self.front = self.position(1).unwrap_or(self.end);
        self.starts.pop_front();
    }

    #[inline]
    pub(super) fn prefetch(&self) {
        [self.starts.front(), self.starts.back()].into_iter().flatten().for_each(prefetch);
        let next = &self.bytes[self.offset(self.end)..];
        prefetch(&next[..next.len().min(128)]);
    }

    #[inline]
    fn is_wrapped(&self) -> bool {
        self.front < self.lap
    }

    #[inline]
    fn offset(&self, position: u64) -> usize {
        (position - if position < self.lap { self.last_lap } else { self.lap }) as usize
    }

    /// How many strings to make room for, when there is none for one more.
    fn planned_len(&self, usual_len: usize) -> usize {
        let len = self.len() + 1;
        if len <= usual_len { usual_len.min(len + len / 3) } else { len + len / 3 }
    }

    /// Starts a new lap if the string fits there, and otherwise grows the buffer.
    #[cold]
    fn make_room(&mut self, more: usize, usual_len: usize) {
        let front = self.offset(self.front);
        if !self.is_wrapped() && more <= front {
            (self.last_lap, self.lap) = (self.lap, self.end);
            return;
        }
        let used = if self.is_wrapped() { self.lap - self.last_lap } else { self.end - self.lap };
        self.bytes[..used as usize].rotate_left(front);
        self.lap = self.front;
        // Each growth adds some share of the whole, which keeps the copying linear.
        let needed = self.size() + more;
        let planned = (needed / (self.len() + 1)).saturating_mul(self.planned_len(usual_len));
        let size = planned.max(needed).max(self.bytes.len());
        let size = size + size / 64;
        self.bytes.reserve_exact(size - self.bytes.len());
        self.bytes.resize(size, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn behaves_like_a_deque_of_vectors(
            steps in prop::collection::vec(any::<Option<Vec<u8>>>(), 0..200),
            usual_len in 0..8usize,
            start in prop_oneof![Just(0), Just(u64::from(u32::MAX) - 500)],
        ) {
            let mut ring = Ring { front: start, end: start, lap: start, ..Ring::default() };
            let (mut model, mut end) = (VecDeque::new(), start);
            for step in steps {
                if let Some(string) = step {
                    ring.push(&string, usual_len);
                    end += string.len() as u64;
                    model.push_back(string);
                } else {
                    ring.pop();
                    model.pop_front();
                }
                let held = (0..=model.len()).map_while(|index| Some(ring.get(index)?.1));
                prop_assert!(held.eq(model.iter().map(Vec::as_slice)));
                prop_assert_eq!(ring.size(), model.iter().map(Vec::len).sum::<usize>());
                prop_assert_eq!(ring.position(0), Some(end - ring.size() as u64));
            }
        }
    }

    #[test]
    fn strings_of_any_lengths_soon_stop_its_growth() {
        let mut ring = Ring::default();
        for turn in 0..100_000_usize {
            if ring.len() == 100 {
                ring.pop();
            }
            ring.push(&[0; 100][..turn * 37 % 101], 100);
        }
        assert!(ring.bytes.len() < 100 * 60 && ring.starts.capacity() == 100, "{ring:?}");
    }
}
