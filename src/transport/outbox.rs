//! Outputs that wait for the host to poll, in buffers that are used again.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec::Vec;
use core::ops::Range;
use core::panic::{RefUnwindSafe, UnwindSafe};

use crate::ids::ConnId;
use crate::io::{Lane, Transmit};

/// A buffer that a snapshot or a catch-up grew past this is given back.
const KEPT_CAPACITY: usize = 1 << 20;

pub(crate) enum Duty<'a, E> {
    Send(Transmit<'a>),
    Close(ConnId),
    Event(E),
}

type Compose = Box<dyn FnOnce(&mut Vec<u8>) + Send + Sync + UnwindSafe + RefUnwindSafe>;

enum Item<E> {
    /// A reliable message whose bytes are written only when it is given out.
    Deferred(Range<usize>, Compose),
    Send(Range<usize>, Lane, Range<usize>),
    Close(ConnId),
    Event(E),
}

pub(crate) struct Outbox<E> {
    items: VecDeque<Item<E>>,
    recipients: Vec<ConnId>,
    bytes: Vec<u8>,
    /// The deferred message that was last given out.
    composed: Vec<u8>,
    /// Where the recipients of the next message start.
    addressed: usize,
    bytes_sent: u64,
    /// How many items have been taken out.
    popped: u64,
    /// Connections that are gone, each with the count of items that were queued before that.
    gone: BTreeMap<ConnId, u64>,
}

impl<E> Default for Outbox<E> {
    fn default() -> Self {
        Self {
            items: VecDeque::new(),
            recipients: Vec::new(),
            bytes: Vec::new(),
            composed: Vec::new(),
            addressed: 0,
            bytes_sent: 0,
            popped: 0,
            gone: BTreeMap::new(),
        }
    }
}

impl<E> Outbox<E> {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// Counted for each recipient.
    pub(crate) fn bytes_sent(&self) -> u64 {
        self.bytes_sent
    }

    /// Grows with all that was queued since the host last drained everything.
    pub(crate) fn backlog(&self) -> usize {
        self.items.len() + self.recipients.len() + self.gone.len()
    }

    /// Takes the buffers back if nothing is queued. The last output borrowed them until now.
    #[inline]
    pub(crate) fn recycle(&mut self) {
        if !self.recipients.is_empty() && self.items.is_empty() {
            self.recipients.clear();
            self.addressed = 0;
            self.bytes.clear();
            self.composed = Vec::new();
            if self.bytes.capacity() > KEPT_CAPACITY {
                self.bytes = Vec::new();
            }
        }
    }

    /// Adds a recipient to the next message.
    #[inline]
    pub(crate) fn address(&mut self, conn: ConnId) {
        self.recipients.push(conn);
    }

    /// Queues a message for those addressed, unless there are none or it is over `max` bytes.
    /// Returns the length that it queued.
    #[inline]
    pub(crate) fn post(
        &mut self,
        lane: Lane,
        max: usize,
        write: impl FnOnce(&mut Vec<u8>),
    ) -> usize {
        let to = self.addressed..self.recipients.len();
        let start = self.bytes.len();
        if !to.is_empty() {
            write(&mut self.bytes);
        }
        let len = self.bytes.len() - start;
        if len == 0 || len > max {
            self.bytes.truncate(start);
            self.recipients.truncate(to.start);
            return 0;
        }
        self.addressed = to.end;
        self.bytes_sent += len as u64 * to.len() as u64;
        self.items.push_back(Item::Send(to, lane, start..start + len));
        len
    }

    #[inline]
    pub(crate) fn reliable(&mut self, conn: ConnId, write: impl FnOnce(&mut Vec<u8>)) -> usize {
        self.address(conn);
        self.post(Lane::Reliable, usize::MAX, write)
    }

    /// Returns 0 if the message does not fit.
    #[inline]
    pub(crate) fn datagram(
        &mut self,
        conn: ConnId,
        size: usize,
        write: impl FnOnce(&mut Vec<u8>),
    ) -> usize {
        self.address(conn);
        self.post(Lane::Datagram, size, write)
    }

    pub(crate) fn close(&mut self, conn: ConnId) {
        self.items.push_back(Item::Close(conn));
    }

    pub(crate) fn event(&mut self, event: E) {
        self.items.push_back(Item::Event(event));
    }

    /// Queues a large message that many may be owed at once, so that only one copy is ever held.
    pub(crate) fn deferred(&mut self, conn: ConnId, compose: Compose) {
        self.address(conn);
        let to = self.addressed..self.recipients.len();
        self.addressed = to.end;
        self.items.push_back(Item::Deferred(to, compose));
    }

    /// Forgets what was queued for a connection that is gone. It takes effect in [`Self::settle`].
    #[inline(never)]
    pub(crate) fn discard(&mut self, conn: ConnId) {
        if !self.items.is_empty() {
            self.gone.insert(conn, self.popped + self.items.len() as u64);
        }
    }

    /// Makes the first item one that is still wanted. Every poll starts with this.
    #[inline]
    pub(crate) fn settle(&mut self) {
        if !self.gone.is_empty() {
            self.skip_discarded();
        }
        self.recycle();
    }

    #[cold]
    fn skip_discarded(&mut self) {
        while let Some(item) = self.items.front_mut() {
            let is_wanted =
                |conn: ConnId| self.gone.get(&conn).is_none_or(|&end| end <= self.popped);
            let stays = match item {
                Item::Send(to, ..) | Item::Deferred(to, _) => {
                    let all = core::mem::replace(to, to.start..to.start);
                    for at in all {
                        self.recipients[to.end] = self.recipients[at];
                        to.end += usize::from(is_wanted(self.recipients[at]));
                    }
                    to.start < to.end
                }
                Item::Close(conn) => is_wanted(*conn),
                Item::Event(_) => true,
            };
            if stays {
                return;
            }
            self.items.pop_front();
            self.popped += 1;
        }
        self.gone.clear();
    }

    /// Empties the outbox.
    #[cfg(test)]
    pub(crate) fn take_events(&mut self) -> Vec<E> {
        let event = |item| if let Item::Event(event) = item { Some(event) } else { None };
        self.items.drain(..).filter_map(event).collect()
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<Duty<'_, E>> {
        let item = self.items.pop_front()?;
        self.popped += 1;
        let (to, lane, bytes) = match item {
            Item::Send(to, lane, bytes) => (to, lane, &self.bytes[bytes]),
            Item::Deferred(to, compose) => {
                self.composed.clear();
                compose(&mut self.composed);
                self.bytes_sent += self.composed.len() as u64;
                (to, Lane::Reliable, &self.composed[..])
            }
            Item::Close(conn) => return Some(Duty::Close(conn)),
            Item::Event(event) => return Some(Duty::Event(event)),
        };
        Some(Duty::Send(Transmit { to: &self.recipients[to], lane, bytes }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloc::vec;

    #[test]
    fn a_discard_takes_only_what_was_queued_before_it() {
        let mut outbox = Outbox::<()>::default();
        [1, 2, 3].into_iter().for_each(|conn| outbox.address(conn));
        outbox.post(Lane::Reliable, 9, |out| out.push(7));
        outbox.deferred(2, Box::new(|out| out.push(8)));
        outbox.discard(2);
        outbox.deferred(2, Box::new(|out| out.push(9)));
        let next = || {
            outbox.settle();
            let Duty::Send(send) = outbox.pop()? else { return None };
            Some((send.to.to_vec(), send.bytes[0]))
        };
        assert_eq!(Vec::from_iter(core::iter::from_fn(next)), [(vec![1, 3], 7), (vec![2], 9)]);
    }
}
