//! A first-in, first-out list of byte strings that stops allocating once it has grown.

use alloc::collections::VecDeque;
use alloc::vec::Vec;

/// Each string carries a `T`. Positions count every byte that was ever pushed.
#[derive(Clone, Debug)]
pub(crate) struct Queue<T> {
    /// Where each string ends.
    items: VecDeque<(u64, T)>,
    bytes: Vec<u8>,
    /// The position of `bytes[0]`.
    base: u64,
    /// Where the first string starts.
    front: u64,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { items: VecDeque::new(), bytes: Vec::new(), base: 0, front: 0 }
    }
}

impl<T: Copy> Queue<T> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.items.len()
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// The bytes held, with `overhead` more for each string.
    #[inline]
    pub(crate) fn size(&self, overhead: usize) -> usize {
        (self.end() - self.front) as usize + self.len() * overhead
    }

    /// Where string `index` starts; for `len()`, where the next will.
    #[inline]
    pub(crate) fn position(&self, index: usize) -> Option<u64> {
        match index.checked_sub(1) {
            None => Some(self.front),
            Some(before) => self.items.get(before).map(|item| item.0),
        }
    }

    #[inline]
    pub(crate) fn push(&mut self, tag: T, bytes: &[u8]) {
        if self.bytes.capacity() - self.bytes.len() < bytes.len() {
            self.make_room(bytes.len());
        }
        self.bytes.extend_from_slice(bytes);
        self.items.push_back((self.end(), tag));
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<(T, &[u8])> {
        let &(end, tag) = self.items.get(index)?;
        Some((tag, self.slice(self.position(index)?, end)))
    }

    #[inline]
    pub(crate) fn tag_mut(&mut self, index: usize) -> Option<&mut T> {
        self.items.get_mut(index).map(|item| &mut item.1)
    }

    #[inline]
    pub(crate) fn first_tag(&self) -> Option<T> {
        self.items.front().map(|item| item.1)
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<(T, &[u8])> {
        let (end, tag) = self.items.pop_front()?;
        let start = core::mem::replace(&mut self.front, end);
        Some((tag, self.slice(start, end)))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (T, &[u8])> {
        (0..self.len()).filter_map(|index| self.get(index))
    }

    /// Also frees the memory.
    pub(crate) fn clear(&mut self) {
        *self = Self::default();
    }

    #[inline]
    fn end(&self) -> u64 {
        self.base + self.bytes.len() as u64
    }

    #[inline]
    fn slice(&self, start: u64, end: u64) -> &[u8] {
        &self.bytes[(start - self.base) as usize..(end - self.base) as usize]
    }

    /// Drops popped bytes, and grows unless that frees a fifth, which keeps the copying linear.
    #[cold]
    fn make_room(&mut self, more: usize) {
        self.bytes.drain(..(self.front - self.base) as usize);
        self.base = self.front;
        let needed = self.bytes.len() + more;
        if needed + needed / 4 > self.bytes.capacity() {
            let capacity = (needed + needed / 2).max(128);
            self.bytes.reserve_exact(capacity - self.bytes.len());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn behaves_like_a_deque_of_vectors(
            steps in prop::collection::vec(any::<Option<(u8, Vec<u8>)>>(), 0..100)
        ) {
            let mut queue = Queue::default();
            let mut model = VecDeque::new();
            for step in steps {
                if let Some((tag, bytes)) = step {
                    queue.push(tag, &bytes);
                    model.push_back((tag, bytes));
                } else {
                    let popped = queue.pop().map(|(tag, bytes)| (tag, bytes.to_vec()));
                    prop_assert_eq!(popped, model.pop_front());
                }
                prop_assert!(queue.iter().eq(model.iter().map(|(tag, bytes)| (*tag, &bytes[..]))));
                prop_assert_eq!(queue.size(1), model.iter().map(|item| item.1.len() + 1).sum::<usize>());
            }
        }
    }
}
