//! Connections between one room and its clients, in virtual time.

use alloc::collections::BTreeMap;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::time::Duration;

use super::Rng;
use super::link::{Bottleneck, Link};
use crate::ids::ConnId;
use crate::io::Lane;

/// Which end something travels to. It also indexes what is kept for each direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum End {
    Room,
    Client,
}

#[derive(Debug)]
pub(super) enum Packet {
    Open,
    /// All who get the same message share its bytes.
    Data(Lane, Rc<[u8]>),
    Close,
    /// A close that needs no path.
    Reset,
}

/// Its index is the id by which the room knows it.
#[derive(Debug)]
pub(super) struct Connection {
    pub(super) path: usize,
    /// The id by which the client knows it.
    pub(super) client_id: ConnId,
    pub(super) datagram_size: Option<usize>,
    /// By end: whether it still listens.
    open: [bool; 2],
    /// Whether the room has accepted it.
    accepted: bool,
    /// By end: when the last reliable packet gets there.
    last_arrival: [Duration; 2],
}

#[derive(Debug, Default)]
pub(super) struct Path {
    pub(super) link: Link,
    /// Until then nothing crosses: datagrams are lost, and all else waits.
    pub(super) dark_until: Duration,
    queues: [Bottleneck; 2],
}

#[derive(Debug)]
pub(super) struct Network {
    pub(super) rng: Rng,
    pub(super) paths: Vec<Path>,
    pub(super) connections: Vec<Connection>,
    /// Until then the room reads nothing.
    pub(super) room_away_until: Duration,
    /// By arrival, then by the order sent.
    in_flight: BTreeMap<(Duration, u64), (usize, End, Packet)>,
    sent: u64,
}

impl Network {
    pub(super) fn new(seed: u64) -> Self {
        Self {
            rng: Rng::new(seed),
            paths: Vec::new(),
            connections: Vec::new(),
            room_away_until: Duration::ZERO,
            in_flight: BTreeMap::new(),
            sent: 0,
        }
    }

    pub(super) fn add_path(&mut self, link: Link) {
        self.paths.push(Path { link, ..Path::default() });
    }

    /// Starts a handshake, and returns the connection.
    pub(super) fn dial(&mut self, path: usize, client_id: ConnId, now: Duration) -> usize {
        self.connections.push(Connection {
            path,
            client_id,
            datagram_size: self.paths[path].link.datagram_size,
            open: [true; 2],
            accepted: false,
            last_arrival: [now; 2],
        });
        let conn = self.connections.len() - 1;
        self.signal(conn, End::Room, Packet::Open, now);
        conn
    }

    pub(super) fn send(
        &mut self,
        conn: usize,
        to: End,
        lane: Lane,
        bytes: &Rc<[u8]>,
        now: Duration,
    ) {
        let path = &mut self.paths[self.connections[conn].path];
        let left = path.queues[to as usize].pass(&path.link, to as usize, bytes.len(), now);
        let packet = || Packet::Data(lane, Rc::clone(bytes));
        if lane == Lane::Reliable {
            let at = path.link.reliable_arrival(left, bytes.len(), &mut self.rng);
            self.post_in_order(conn, to, packet(), at);
        } else {
            let size = self.connections[conn].datagram_size;
            assert!(
                size >= Some(bytes.len()),
                "a datagram of {} bytes on a lane of {size:?}",
                bytes.len()
            );
            for at in path.link.datagram_arrivals(left, &mut self.rng).into_iter().flatten() {
                self.post(conn, to, packet(), at);
            }
        }
    }

    /// One end closes. The other learns of it after all that was sent.
    pub(super) fn close(&mut self, conn: usize, by: End, now: Duration) {
        if self.deafen(conn, by) {
            let other = if by == End::Room { End::Client } else { End::Room };
            self.signal(conn, other, Packet::Close, now);
        }
    }

    /// One end stops listening, and the other is not told. Returns whether it was listening.
    pub(super) fn deafen(&mut self, conn: usize, end: End) -> bool {
        core::mem::take(&mut self.connections[conn].open[end as usize])
    }

    /// Both ends learn at once that these connections, which are in ascending order, are gone,
    /// with all that was on its way.
    pub(super) fn reset(&mut self, conns: &[usize], now: Duration) {
        self.in_flight.retain(|_, packet| conns.binary_search(&packet.0).is_err());
        for &conn in conns {
            self.post(conn, End::Room, Packet::Reset, now);
            self.post(conn, End::Client, Packet::Reset, now);
        }
    }

    /// The connections that the room has accepted, and that the client still listens to.
    pub(super) fn established(&self) -> Vec<usize> {
        let live = |conn: &usize| {
            self.connections[*conn].accepted && self.connections[*conn].open[End::Client as usize]
        };
        (0..self.connections.len()).filter(live).collect()
    }

    /// The room is gone: what it had accepted is not the next one's.
    pub(super) fn forget_room(&mut self) {
        for connection in self.connections.iter_mut().filter(|connection| connection.accepted) {
            connection.open[End::Room as usize] = false;
        }
    }

    pub(super) fn next_arrival(&self) -> Option<Duration> {
        self.in_flight.keys().next().map(|key| key.0)
    }

    /// The next packet that has reached an end that listens.
    pub(super) fn receive(&mut self, now: Duration) -> Option<(usize, End, Packet)> {
        while let Some(entry) = self.in_flight.first_entry().filter(|entry| entry.key().0 <= now) {
            let ((_, order), (conn, to, packet)) = entry.remove_entry();
            let connection = &mut self.connections[conn];
            let dark_until = match packet {
                Packet::Reset => Duration::ZERO,
                _ => self.paths[connection.path].dark_until,
            };
            let held_until = match to {
                End::Room => dark_until.max(self.room_away_until),
                End::Client => dark_until,
            };
            let is_lost = matches!(packet, Packet::Data(Lane::Datagram, _)) && now < dark_until;
            if !connection.open[to as usize] || is_lost {
                continue;
            } else if now < held_until {
                self.in_flight.insert((held_until, order), (conn, to, packet));
                continue;
            }
            match (&packet, to) {
                (Packet::Open, End::Room) if !connection.open[End::Client as usize] => continue,
                (Packet::Open, End::Room) => {
                    connection.accepted = true;
                    self.signal(conn, End::Client, Packet::Open, now);
                }
                (Packet::Close | Packet::Reset, _) => connection.open[to as usize] = false,
                _ => {}
            }
            return Some((conn, to, packet));
        }
        None
    }

    fn signal(&mut self, conn: usize, to: End, packet: Packet, now: Duration) {
        let at = now + self.paths[self.connections[conn].path].link.one_way();
        self.post_in_order(conn, to, packet, at);
    }

    fn post_in_order(&mut self, conn: usize, to: End, packet: Packet, at: Duration) {
        let last = &mut self.connections[conn].last_arrival[to as usize];
        *last = at.max(*last);
        let at = *last;
        self.post(conn, to, packet, at);
    }

    fn post(&mut self, conn: usize, to: End, packet: Packet, at: Duration) {
        self.sent += 1;
        self.in_flight.insert((at, self.sent), (conn, to, packet));
    }
}
