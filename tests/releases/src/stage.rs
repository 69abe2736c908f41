//! A room and its clients, each of either release, joined by the virtual network.

use std::time::Duration;

use today::{ConnId, Simulation};

use crate::ends::{AnyClient, AnyRoom, Duty, Note};
use crate::wires::{Link, Packet, Traffic, Wires};

const STEP: Duration = Duration::from_millis(10);

pub struct Peer<S: Simulation> {
    pub client: Box<dyn AnyClient<S>>,
    pub notes: Vec<Note>,
    /// The protocol that each of its hellos offered.
    pub offers: Vec<u8>,
    pub up: Traffic,
    pub down: Traffic,
    link: Link,
    /// The room's id for the open connection, and the client's.
    conn: Option<(ConnId, ConnId)>,
    online_at: Duration,
}

pub struct Stage<S: Simulation, R: ?Sized = dyn AnyRoom> {
    pub room: Box<R>,
    pub peers: Vec<Peer<S>>,
    /// Those of every room so far.
    pub notes: Vec<Note>,
    /// Every room's recording, appended.
    pub replay: Vec<u8>,
    now: Duration,
    /// The peer that opened each connection, by the room's id.
    owners: Vec<usize>,
    up: Wires,
    down: Wires,
}

impl<S: Simulation, R: AnyRoom + ?Sized> Stage<S, R> {
    pub fn new(room: Box<R>, seed: u64) -> Self {
        Self {
            room,
            peers: Vec::new(),
            notes: Vec::new(),
            replay: Vec::new(),
            now: Duration::ZERO,
            owners: Vec::new(),
            up: Wires::new(seed),
            down: Wires::new(!seed),
        }
    }

    pub fn now(&self) -> Duration {
        self.now
    }

    /// Adds a client, and returns its index in `peers`.
    pub fn add(&mut self, client: Box<dyn AnyClient<S>>, link: Link) -> usize {
        let (notes, offers, up, down, online_at) = Default::default();
        self.peers.push(Peer { client, notes, offers, up, down, link, conn: None, online_at });
        self.peers.len() - 1
    }

    /// Breaks a peer's connection, with all that is in flight. It can't dial for `outage`.
    pub fn cut(&mut self, peer: usize, outage: Duration) {
        let peer = &mut self.peers[peer];
        peer.online_at = self.now + outage;
        if let Some((conn, own)) = peer.conn.take() {
            peer.client.receive(own, &Packet::Close);
            self.room.receive(conn, &Packet::Close);
        }
    }

    /// Stops the room, and returns its checkpoint. Put its successor in `room` before the next step.
    pub fn hand_over(&mut self) -> Vec<u8> {
        let checkpoint = self.room.hand_over();
        self.poll_room();
        checkpoint
    }

    pub fn run(&mut self, time: Duration) {
        let end = self.now + time;
        while self.now < end {
            self.step();
        }
    }

    pub fn step(&mut self) {
        self.now += STEP;
        for (conn, packet) in self.up.arrivals(self.now) {
            self.room.receive(conn, &packet);
        }
        for (conn, packet) in self.down.arrivals(self.now) {
            let peer = &mut self.peers[self.owners[conn as usize]];
            if let Some((_, own)) = peer.conn.filter(|ids| ids.0 == conn) {
                peer.conn.take_if(|_| matches!(packet, Packet::Close));
                peer.client.receive(own, &packet);
            }
        }
        self.poll_room();
        (0..self.peers.len()).for_each(|peer| self.poll_client(peer));
    }

    fn poll_room(&mut self) {
        for duty in self.room.duties(self.now) {
            match duty {
                Duty::Send(conn, packet) => {
                    let peer = &mut self.peers[self.owners[conn as usize]];
                    peer.down.count(&packet);
                    self.down.send(self.now, peer.link, conn, packet);
                }
                Duty::Record(bytes) => self.replay.extend(bytes),
                Duty::Note(note) => self.notes.push(note),
                Duty::Connect(_) => unreachable!("a room does not dial"),
            }
        }
    }

    fn poll_client(&mut self, index: usize) {
        for duty in self.peers[index].client.duties(self.now) {
            let peer = &mut self.peers[index];
            match duty {
                Duty::Connect(own) => self.connect(index, own),
                Duty::Send(own, packet) => {
                    if let Some((conn, _)) = peer.conn.filter(|ids| ids.1 == own) {
                        peer.conn.take_if(|_| matches!(packet, Packet::Close));
                        peer.offers.extend(packet.offer());
                        peer.up.count(&packet);
                        self.up.send(self.now, peer.link, conn, packet);
                    }
                }
                Duty::Note(note) => peer.notes.push(note),
                Duty::Record(_) => unreachable!("a client does not record"),
            }
        }
    }

    fn connect(&mut self, index: usize, own: ConnId) {
        let peer = &mut self.peers[index];
        if self.now < peer.online_at {
            return peer.client.receive(own, &Packet::Close);
        }
        let conn = self.owners.len() as ConnId;
        self.owners.push(index);
        peer.conn = Some((conn, own));
        let datagrams = peer.link.datagrams.then_some(Packet::AllowDatagrams);
        for packet in [Packet::Open].into_iter().chain(datagrams) {
            self.room.receive(conn, &packet);
            peer.client.receive(own, &packet);
        }
    }
}
