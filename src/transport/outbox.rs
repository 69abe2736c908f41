//! Outputs that wait for the host to poll, in buffers that are used again.

use alloc::boxed::Box;
use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec::Vec;
use core::ops::Range;
use core::panic::{RefUnwindSafe, UnwindSafe};

use crate::ids::ConnId;
use crate::io::{Lane, Transmit};
use crate::prefetch::prefetch_buffer;

/// A buffer that a snapshot or a catch-up grew past this is given back.
const KEPT_CAPACITY: usize = 1 << 20;
const KEPT_PARCELS: usize = 2;

pub(crate) enum Duty<'a, E> {
    Send(Transmit<'a>),
    Close(ConnId),
    Event(E),
}

type Compose = Box<dyn FnOnce(&mut Vec<u8>) + Send + Sync + UnwindSafe + RefUnwindSafe>;

/// What is too large to be in an [`Item`].
enum Parcel<E> {
    Compose(Compose),
    Event(E),
}

#[derive(Clone)]
enum Item {
    /// Its `len` bytes follow those of the message before.
    Send {
        to: Range<u32>,
        lane: Lane,
        len: usize,
    },
    /// A reliable message whose bytes the next parcel writes, only when it is given out.
    Deferred {
        to: Range<u32>,
    },
    Close(ConnId),
    /// The next parcel.
    Event,
}

pub(crate) struct Outbox<E> {
    /// All since the outbox was last empty, and so are the recipients and the bytes.
    items: Vec<Item>,
    recipients: Vec<ConnId>,
    bytes: Vec<u8>,
    /// How many of the items, and of the bytes, have been taken out.
    items_taken: usize,
    bytes_taken: usize,
    /// Where the recipients of the next message start.
    addressed: u32,
    bytes_sent: u64,
    parcels: VecDeque<Parcel<E>>,
    /// The deferred message that was last given out.
    composed: Vec<u8>,
    /// Connections that are gone, each with the count of items that were queued before that.
    gone: BTreeMap<ConnId, usize>,
}

impl<E> Default for Outbox<E> {
    fn default() -> Self {
        Self {
            items: Vec::new(),
            recipients: Vec::new(),
            bytes: Vec::new(),
            items_taken: 0,
            bytes_taken: 0,
            addressed: 0,
            bytes_sent: 0,
            parcels: VecDeque::new(),
            composed: Vec::new(),
            gone: BTreeMap::new(),
        }
    }
}

impl<E> Outbox<E> {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.items_taken == self.items.len()
    }

    /// Counted for each recipient.
    #[inline]
    pub(crate) fn prefetch(&self) {
        prefetch_buffer(&self.items);
        prefetch_buffer(&self.recipients);
        prefetch_buffer(&self.bytes);
    }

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
        if self.items_taken > 0 && self.is_empty() {
            self.items.clear();
            self.recipients.clear();
            self.bytes.clear();
            (self.items_taken, self.bytes_taken, self.addressed) = (0, 0, 0);
            if self.bytes.capacity() > KEPT_CAPACITY
                || self.composed.capacity() > 0
                || !self.gone.is_empty()
            {
                self.tidy();
            }
        }
    }

    #[cold]
    fn tidy(&mut self) {
        self.gone.clear();
        self.composed = Vec::new();
        if self.bytes.capacity() > KEPT_CAPACITY {
            self.bytes = Vec::new();
        }
    }

    /// Gives back the memory that a burst of events took.
    pub(crate) fn shrink(&mut self) {
        self.parcels.shrink_to(KEPT_PARCELS);
    }

    /// Adds a recipient to the next message.
    #[inline]
    pub(crate) fn address(&mut self, conn: ConnId) {
        self.recipients.push(conn);
    }

    /// Queues a message for those addressed, unless there are none or it is over `max` bytes.
    /// Returns the length that it queued.
    #[inline(always)]
    pub(crate) fn post(
        &mut self,
        lane: Lane,
        max: usize,
        write: impl FnOnce(&mut Vec<u8>),
    ) -> usize {
        if self.recipients.len() == self.addressed as usize {
            return 0;
        }
        let start = self.bytes.len();
        write(&mut self.bytes);
        let len = self.bytes.len() - start;
        if len == 0 || len > max {
            self.bytes.truncate(start);
            self.recipients.truncate(self.addressed as usize);
            return 0;
        }
        self.push_message(lane, len);
        len
    }

    /// Queues a message for those whom `address` adds, given its length. Returns how many they are, which
    /// must be one at least.
    #[inline(always)]
    pub(crate) fn share(
        &mut self,
        lane: Lane,
        write: impl FnOnce(&mut Vec<u8>),
        address: impl FnOnce(usize, &mut Vec<ConnId>),
    ) -> usize {
        let start = self.bytes.len();
        write(&mut self.bytes);
        let len = self.bytes.len() - start;
        address(len, &mut self.recipients);
        self.push_message(lane, len)
    }

    /// Returns the number of its recipients.
    #[inline(always)]
    fn push_message(&mut self, lane: Lane, len: usize) -> usize {
        let to = self.addressed..self.recipients.len() as u32;
        let count = to.end - to.start;
        self.addressed = to.end;
        self.bytes_sent += len as u64 * u64::from(count);
        self.items.push(Item::Send { to, lane, len });
        count as usize
    }

    #[inline]
    pub(crate) fn reliable(&mut self, conn: ConnId, write: impl FnOnce(&mut Vec<u8>)) -> usize {
        self.address(conn);
        self.post(Lane::Reliable, usize::MAX, write)
    }

    /// Returns 0 if the message does not fit.
    #[inline(always)]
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
        self.items.push(Item::Close(conn));
    }

    pub(crate) fn event(&mut self, event: E) {
        self.items.push(Item::Event);
        self.parcels.push_back(Parcel::Event(event));
    }

    /// Queues a large message that many may be owed at once, so that only one copy is ever held.
    pub(crate) fn deferred(&mut self, conn: ConnId, compose: Compose) {
        self.address(conn);
        let to = self.addressed..self.recipients.len() as u32;
        self.addressed = to.end;
        self.items.push(Item::Deferred { to });
        self.parcels.push_back(Parcel::Compose(compose));
    }

    /// Forgets what was queued for a connection that is gone. It takes effect in [`Self::settle`].
    #[inline(never)]
    pub(crate) fn discard(&mut self, conn: ConnId) {
        if !self.is_empty() {
            self.gone.insert(conn, self.items.len());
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
        while let Some(item) = self.items.get_mut(self.items_taken) {
            let is_wanted =
                |conn: ConnId| self.gone.get(&conn).is_none_or(|&end| end <= self.items_taken);
            let stays = match item {
                Item::Send { to, .. } | Item::Deferred { to } => {
                    for at in core::mem::replace(to, to.start..to.start) {
                        let conn = self.recipients[at as usize];
                        self.recipients[to.end as usize] = conn;
                        to.end += u32::from(is_wanted(conn));
                    }
                    to.start < to.end
                }
                Item::Close(conn) => is_wanted(*conn),
                Item::Event => true,
            };
            match item {
                _ if stays => return,
                Item::Send { len, .. } => self.bytes_taken += *len,
                Item::Deferred { .. } => _ = self.parcels.pop_front(),
                Item::Close(_) | Item::Event => {}
            }
            self.items_taken += 1;
        }
    }

    /// Empties the outbox.
    #[cfg(test)]
    pub(crate) fn take_events(&mut self) -> Vec<E> {
        (self.items_taken, self.bytes_taken) = (self.items.len(), self.bytes.len());
        let event = |parcel| if let Parcel::Event(event) = parcel { Some(event) } else { None };
        self.parcels.drain(..).filter_map(event).collect()
    }

    #[inline(always)]
    pub(crate) fn pop(&mut self) -> Option<Duty<'_, E>> {
        let item = self.items.get(self.items_taken)?.clone();
        self.items_taken += 1;
        let (to, lane, bytes) = match item {
            Item::Send { to, lane, len } => {
                let start = self.bytes_taken;
                self.bytes_taken += len;
                (to, lane, &self.bytes[start..self.bytes_taken])
            }
            Item::Deferred { to } => {
                self.compose();
                (to, Lane::Reliable, &self.composed[..])
            }
            Item::Close(conn) => return Some(Duty::Close(conn)),
            Item::Event => return self.pop_event().map(Duty::Event),
        };
        let to = &self.recipients[to.start as usize..to.end as usize];
        Some(Duty::Send(Transmit { to, lane, bytes }))
    }

    #[cold]
    fn compose(&mut self) {
        self.composed.clear();
        if let Some(Parcel::Compose(compose)) = self.parcels.pop_front() {
            compose(&mut self.composed);
        }
        self.bytes_sent += self.composed.len() as u64;
    }

    #[inline(never)]
    fn pop_event(&mut self) -> Option<E> {
        match self.parcels.pop_front()? {
            Parcel::Event(event) => Some(event),
            Parcel::Compose(_) => None,
        }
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
