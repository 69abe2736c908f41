//! Outputs that wait for the host to poll, in buffers that are used again.

use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::ops::Range;

use crate::ids::ConnId;
use crate::io::{Lane, Transmit};

/// A buffer that a snapshot or a catch-up grew past this is given back.
const KEPT_CAPACITY: usize = 1 << 20;

pub(crate) enum Duty<'a, E> {
    Send(Transmit<'a>),
    Close(ConnId),
    Event(E),
}

enum Item<E> {
    Send(Range<usize>, Lane, Range<usize>),
    Close(ConnId),
    Event(E),
}

pub(crate) struct Outbox<E> {
    items: VecDeque<Item<E>>,
    recipients: Vec<ConnId>,
    bytes: Vec<u8>,
    /// Where the recipients of the next message start.
    addressed: usize,
    bytes_sent: u64,
}

impl<E> Default for Outbox<E> {
    fn default() -> Self {
        Self {
            items: VecDeque::new(),
            recipients: Vec::new(),
            bytes: Vec::new(),
            addressed: 0,
            bytes_sent: 0,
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
        self.items.len() + self.recipients.len()
    }

    /// Takes the buffers back if nothing is queued. The last output borrowed them until now.
    #[inline]
    pub(crate) fn recycle(&mut self) {
        if !self.bytes.is_empty() && self.items.is_empty() {
            self.recipients.clear();
            self.addressed = 0;
            self.bytes.clear();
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

    /// Forgets what was queued for a connection that is gone.
    pub(crate) fn discard(&mut self, gone: ConnId) {
        self.items.retain_mut(|item| match item {
            Item::Send(to, ..) => {
                let recipients = &mut self.recipients[to.clone()];
                if let Some(at) = recipients.iter().position(|&conn| conn == gone) {
                    recipients[at..].rotate_left(1);
                    to.end -= 1;
                }
                to.start < to.end
            }
            Item::Close(conn) => *conn != gone,
            Item::Event(_) => true,
        });
    }

    /// Empties the outbox.
    #[cfg(test)]
    pub(crate) fn take_events(&mut self) -> Vec<E> {
        let event = |item| if let Item::Event(event) = item { Some(event) } else { None };
        self.items.drain(..).filter_map(event).collect()
    }

    #[inline]
    pub(crate) fn pop(&mut self) -> Option<Duty<'_, E>> {
        Some(match self.items.pop_front()? {
            Item::Send(to, lane, bytes) => {
                Duty::Send(Transmit { to: &self.recipients[to], lane, bytes: &self.bytes[bytes] })
            }
            Item::Close(conn) => Duty::Close(conn),
            Item::Event(event) => Duty::Event(event),
        })
    }
}
