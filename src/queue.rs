//! A first-in, first-out list of byte strings that stops allocating once it has grown.

use alloc::vec::Vec;
use core::ops::Range;

/// Each string carries a `T`. Popped ones stay in place until their room is needed, so that every
/// string is one slice and no index wraps.
#[derive(Clone, Debug)]
pub(crate) struct Queue<T> {
    /// Where in `bytes` each string ends.
    items: Vec<(usize, T)>,
    /// How many of `items` are popped.
    head: usize,
    bytes: Vec<u8>,
    /// How many of `bytes` are popped.
    front: usize,
    /// How many bytes went before `bytes`.
    base: u64,
}

/// Takes back a string whose writer fails or panics.
struct Unfinished<'a> {
    bytes: &'a mut Vec<u8>,
    start: usize,
}

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        self.bytes.truncate(self.start);
    }
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self { items: Vec::new(), head: 0, bytes: Vec::new(), front: 0, base: 0 }
    }
}

impl<T: Copy> Queue<T> {
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.items.len() - self.head
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.items.len() == self.head
    }

    /// The bytes held, with `overhead` more for each string.
    #[inline]
    pub(crate) fn size(&self, overhead: usize) -> usize {
        self.bytes.len() - self.front + self.len() * overhead
    }

    /// How many bytes were ever pushed before string `index`, which may be `len()`.
    #[inline]
    pub(crate) fn position(&self, index: usize) -> Option<u64> {
        Some(self.base + self.start(index)? as u64)
    }

    #[inline]
    pub(crate) fn push(&mut self, tag: T, bytes: &[u8]) {
        if self.bytes.capacity() - self.bytes.len() < bytes.len() {
            self.make_room_for_bytes(bytes.len());
        }
        self.bytes.extend_from_slice(bytes);
        self.end_string(tag);
    }

    /// Pushes what `write` appends, unless it fails.
    #[inline]
    pub(crate) fn push_with<E>(
        &mut self,
        tag: T,
        write: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        // The length is not known yet, so what was popped goes when it is half of all.
        if self.front >= (self.bytes.len() / 2).max(256) {
            self.make_room_for_bytes(0);
        }
        let unfinished = Unfinished { start: self.bytes.len(), bytes: &mut self.bytes };
        write(unfinished.bytes)?;
        core::mem::forget(unfinished);
        self.end_string(tag);
        Ok(())
    }

    #[inline]
    fn end_string(&mut self, tag: T) {
        if self.items.len() == self.items.capacity() {
            make_room(&mut self.items, core::mem::take(&mut self.head), 1, 16);
        }
        self.items.push((self.bytes.len(), tag));
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> Option<(T, &[u8])> {
        let &(end, tag) = self.items.get(self.head.checked_add(index)?)?;
        Some((tag, &self.bytes[self.start(index)?..end]))
    }

    #[inline]
    pub(crate) fn tag_mut(&mut self, index: usize) -> Option<&mut T> {
        self.items.get_mut(self.head.checked_add(index)?).map(|item| &mut item.1)
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<(T, &[u8])> {
        self.pop_if(|_| true)
    }

    #[inline]
    pub(crate) fn pop_if(&mut self, ready: impl FnOnce(T) -> bool) -> Option<(T, &[u8])> {
        let &(end, tag) = self.items.get(self.head).filter(|item| ready(item.1))?;
        self.head += 1;
        let start = core::mem::replace(&mut self.front, end);
        Some((tag, &self.bytes[start..end]))
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (T, &[u8])> {
        self.range(0..self.len())
    }

    /// It is empty unless all these strings are there.
    #[inline]
    pub(crate) fn range(&self, indices: Range<usize>) -> impl Iterator<Item = (T, &[u8])> {
        let live = &self.items[self.head..];
        let before = live.get(indices.start.wrapping_sub(1));
        let mut start = before.map_or(self.front, |item| item.0);
        live.get(indices)
            .unwrap_or_default()
            .iter()
            .map(move |&(end, tag)| (tag, &self.bytes[core::mem::replace(&mut start, end)..end]))
    }

    /// Also frees the memory.
    pub(crate) fn clear(&mut self) {
        *self = Self::default();
    }

    #[inline]
    fn start(&self, index: usize) -> Option<usize> {
        match index.checked_sub(1) {
            None => Some(self.front),
            Some(before) => self.items.get(self.head.checked_add(before)?).map(|item| item.0),
        }
    }

    #[cold]
    fn make_room_for_bytes(&mut self, more: usize) {
        let popped = core::mem::take(&mut self.front);
        make_room(&mut self.bytes, popped, more, (8 * more).clamp(128, 4096));
        self.items[self.head..].iter_mut().for_each(|item| item.0 -= popped);
        self.base += popped as u64;
    }
}

/// Drops what was popped, and grows unless a sixth is then free, which keeps the copying linear.
#[cold]
fn make_room<T>(list: &mut Vec<T>, popped: usize, more: usize, least: usize) {
    list.drain(..popped);
    let needed = list.len() + more;
    if needed + needed / 5 > list.capacity() {
        list.reserve_exact((needed + needed / 3).max(least) - list.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloc::collections::VecDeque;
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
                    let write = |out: &mut Vec<u8>| {
                        out.extend(&bytes);
                        if tag % 3 == 0 { Ok(()) } else { Err(()) }
                    };
                    queue.push_with(tag, write).unwrap_or_else(|()| queue.push(tag, &bytes));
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
