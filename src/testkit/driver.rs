//! The event loop of a [`Match`]: it delivers packets, and polls each end when that is due.

use core::time::Duration;

use super::Match;
use super::ends::{HostDuty, PeerDuty};
use super::network::{End, Packet};
use crate::{Lane, Message, RoomError, Simulation, codec};

impl<S: Simulation> Match<'_, S> {
    /// Moves to the next instant at which something happens. Returns false if that is after `end`.
    pub(super) fn advance(&mut self, end: Duration) -> bool {
        let arrival = self.network.next_arrival().unwrap_or(Duration::MAX);
        let next = arrival.min(self.host_due()).min(self.timers.soonest());
        self.now = self.now.max(next.min(end));
        if next > end || next == Duration::MAX {
            return false;
        }
        while let Some((conn, to, packet)) = self.network.receive(self.now) {
            self.deliver(conn, to, packet);
        }
        self.run_host();
        while let Some(client) = self.timers.first_due(self.now) {
            self.run_peer(client);
            self.reschedule(client);
        }
        true
    }

    /// Must follow every change to when a client is due.
    pub(super) fn reschedule(&mut self, client: usize) {
        match client {
            0 if self.host.loopback.is_some() => self.host.wake = Duration::ZERO,
            _ => self.timers.set(client, self.peers[client].due()),
        }
    }

    fn host_due(&self) -> Duration {
        self.host.process.due(self.host.wake.max(self.network.room_away_until))
    }

    /// Hands a packet to its end, or leaves it for an end that is busy.
    pub(super) fn deliver(&mut self, conn: usize, to: End, packet: Packet) {
        let client = self.network.connections[conn].path;
        match to {
            End::Room if self.host.process.is_behind(self.now) => {
                self.host.process.push_unread(conn, packet);
                self.host.wake = Duration::ZERO;
            }
            End::Client if self.peers[client].process.is_behind(self.now) => {
                self.peers[client].process.push_unread(conn, packet);
                self.wake_client(client);
            }
            _ => self.handle(conn, to, &packet),
        }
    }

    pub(super) fn wake_client(&mut self, client: usize) {
        self.peers[client].wake = Duration::ZERO;
        self.reschedule(client);
    }

    fn handle(&mut self, conn: usize, to: End, packet: &Packet) {
        let connection = &self.network.connections[conn];
        let id = if to == End::Room { conn as u64 } else { connection.client_id };
        let first = match packet {
            Packet::Open => Message::connected(id),
            Packet::Data(Lane::Reliable, bytes) => Message::received(id, bytes),
            Packet::Data(Lane::Datagram, bytes) => Message::datagram(id, bytes),
            Packet::Close | Packet::Reset => Message::disconnected(id),
        };
        let size = connection.datagram_size.filter(|_| matches!(packet, Packet::Open));
        let client = connection.path;
        for message in [first].into_iter().chain(size.map(|size| Message::datagram_size(id, size)))
        {
            match to {
                End::Client => {
                    self.peers[client].client.handle(message);
                    self.peers[client].charge(self.now);
                    self.wake_client(client);
                }
                End::Room => {
                    match self.room_mut().handle(message) {
                        Err(RoomError::Backlog) => self.network.close(conn, End::Room, self.now),
                        result => self.unwrap(result),
                    }
                    self.host.charge(self.now);
                }
            }
        }
    }

    fn run_host(&mut self) {
        self.do_host_duties(self.now);
        if self.host_due() <= self.now {
            self.host.charge(self.now);
            self.read_for_room(self.now);
            if !self.host.process.is_busy(self.now) {
                self.host.poll(self.now, self.seed, self.peers.first_mut());
                self.do_host_duties(self.now);
            }
        }
    }

    /// Hands the room its unread messages, as long as it is free by `time`.
    pub(super) fn read_for_room(&mut self, time: Duration) {
        while let Some((conn, packet)) = self.host.process.pop_unread(time) {
            self.handle(conn, End::Room, &packet);
        }
    }

    /// Carries out the host's duties up to `time`, each as of its own time.
    pub(super) fn do_host_duties(&mut self, time: Duration) {
        while let Some((at, duty)) = self.host.process.pop_duty(time) {
            match duty {
                HostDuty::Send(to, lane, bytes) => {
                    note(&mut self.digest, at, &bytes);
                    for conn in to {
                        self.network.send(conn as usize, End::Client, lane, &bytes, at);
                    }
                }
                HostDuty::Close(conn) => self.network.close(conn as usize, End::Room, at),
                HostDuty::Record(bytes) => self.host.recording.extend(bytes),
                HostDuty::Event(event) => self.host.events.push(event),
                HostDuty::Finish => self.host.finished = true,
            }
        }
    }

    fn run_peer(&mut self, client: usize) {
        self.do_peer_duties(client);
        if self.peers[client].due() <= self.now {
            self.peers[client].charge(self.now);
            while let Some((conn, packet)) = self.peers[client].process.pop_unread(self.now) {
                self.handle(conn, End::Client, &packet);
            }
            if !self.peers[client].process.is_busy(self.now) {
                self.peers[client].poll(self.now, self.seed);
                self.do_peer_duties(client);
            }
        }
    }

    fn do_peer_duties(&mut self, client: usize) {
        let peer = &mut self.peers[client];
        while let Some((at, duty)) = peer.process.pop_duty(self.now) {
            match (duty, peer.conn) {
                (PeerDuty::Connect(id), _) => peer.conn = Some(self.network.dial(client, id, at)),
                (PeerDuty::Send(lane, bytes), Some(conn)) => {
                    note(&mut self.digest, at, &bytes);
                    self.network.send(conn, End::Room, lane, &bytes, at);
                }
                (PeerDuty::Close, Some(conn)) => self.network.close(conn, End::Client, at),
                (PeerDuty::Send(..) | PeerDuty::Close, None) => {
                    let seed = self.seed;
                    panic!("seed {seed}: client {client} uses a connection that it never asked for")
                }
                (PeerDuty::Event(event), _) => peer.events.push(event),
                (PeerDuty::Finish, _) => peer.finished = true,
            }
        }
    }
}

fn note(digest: &mut u64, now: Duration, bytes: &[u8]) {
    let mixed = digest.rotate_left(23) ^ codec::checksum(bytes) ^ now.as_nanos() as u64;
    *digest = mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
}
