//! One room's connections. The room's own task reads and writes them: a task for each cost twice the CPU.

use std::task::{Context, Waker};

use bytes::Bytes;
use lockstep_room::{ConnId, Message, Room, Simulation, Transmit};
use metrics::{Counter, counter};
use slab::Slab;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::Admitted;
use super::bells::Bells;
use crate::link::Link;

/// A connection, which counts against the host's limits, and keeps it from being idle.
pub(super) struct Guest {
    link: Link,
    _claims: (Admitted, TaskTrackerToken),
}

impl Guest {
    pub(super) fn new(link: Link, admitted: Admitted, busy: TaskTrackerToken) -> Self {
        Self { link, _claims: (admitted, busy) }
    }

    pub(super) async fn see_off(self) {
        let Self { link, _claims } = self;
        link.close().await;
    }
}

pub(super) struct Guests {
    /// The low half of a connection's id is its key here. The high half keeps ids apart.
    seated: Slab<Seated>,
    admitted: u32,
    bells: Bells,
    rung: Vec<usize>,
    /// The keys of those that may have something to write.
    to_write: Vec<usize>,
    bytes_in: Counter,
    bytes_out: Counter,
}

struct Seated {
    guest: Guest,
    conn: ConnId,
    bell: Waker,
    is_new: bool,
}

impl Guests {
    pub(super) fn new() -> Self {
        Self {
            seated: Slab::new(),
            admitted: 0,
            bells: Bells::default(),
            rung: Vec::new(),
            to_write: Vec::new(),
            bytes_in: counter!("lockstep_received_bytes_total"),
            bytes_out: counter!("lockstep_sent_bytes_total"),
        }
    }

    /// They ring when there is something to read, or room to write.
    pub(super) fn bells(&self) -> Bells {
        self.bells.clone()
    }

    pub(super) fn admit(&mut self, guest: Guest) {
        let key = self.seated.vacant_key();
        self.admitted = self.admitted.wrapping_add(1);
        let (conn, bell) = (u64::from(self.admitted) << 32 | key as u64, self.bells.bell(key));
        bell.wake_by_ref();
        self.seated.insert(Seated { guest, conn, bell, is_new: true });
    }

    /// Gives the room all that has come.
    pub(super) fn read(&mut self, room: &mut Room<impl Simulation>) {
        let (mut rung, mut total) = (std::mem::take(&mut self.rung), 0);
        self.bells.take(&mut rung);
        // One that rang twice must not be read twice as far.
        rung.sort_unstable();
        rung.dedup();
        for key in rung.drain(..) {
            let Some(Seated { guest, conn, bell, is_new }) = self.seated.get_mut(key) else {
                continue;
            };
            let mut is_refused =
                std::mem::take(is_new) && room.handle(Message::connected(*conn)).is_err();
            let read =
                guest.link.poll_read(&mut Context::from_waker(bell), *conn, |message, size| {
                    total += size;
                    is_refused = is_refused || room.handle(message).is_err();
                });
            if read.is_ready() || is_refused {
                self.drop_from(room, key);
            } else {
                self.to_write.push(key);
            }
        }
        self.rung = rung;
        if total > 0 {
            self.bytes_in.increment(total as u64);
        }
    }

    /// Keeps a message for the next [`Self::write`].
    pub(super) fn queue(&mut self, transmit: Transmit<'_>) {
        self.bytes_out.increment((transmit.bytes.len() * transmit.to.len()) as u64);
        let bytes = Bytes::copy_from_slice(transmit.bytes);
        for &conn in transmit.to {
            if let Some(key) = self.key(conn) {
                self.seated[key].guest.link.queue(transmit.lane, bytes.clone());
                self.to_write.push(key);
            }
        }
    }

    /// Gives each connection all that was queued for it, as one write. Those that have left too much unread are
    /// dropped. Returns whether any was.
    pub(super) fn write(&mut self, room: &mut Room<impl Simulation>) -> bool {
        let (mut keys, count) = (std::mem::take(&mut self.to_write), self.seated.len());
        for key in keys.drain(..) {
            if let Some(Seated { guest, bell, .. }) = self.seated.get_mut(key)
                && guest.link.write(&mut Context::from_waker(bell)).is_err()
            {
                counter!("lockstep_connections_dropped_total", "cause" => "unread").increment(1);
                self.drop_from(room, key);
            }
        }
        self.to_write = keys;
        self.seated.len() < count
    }

    pub(super) fn close(&mut self, conn: ConnId) {
        if let Some(key) = self.key(conn) {
            tokio::spawn(self.seated.remove(key).guest.see_off());
        }
    }

    pub(super) fn close_all(self) {
        self.seated.into_iter().for_each(|(_, seated)| _ = tokio::spawn(seated.guest.see_off()));
    }

    fn drop_from(&mut self, room: &mut Room<impl Simulation>, key: usize) {
        let conn = self.seated[key].conn;
        self.close(conn);
        _ = room.handle(Message::disconnected(conn));
    }

    fn key(&self, conn: ConnId) -> Option<usize> {
        let key = conn as u32 as usize;
        self.seated.get(key).is_some_and(|seated| seated.conn == conn).then_some(key)
    }
}
