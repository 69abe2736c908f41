//! A relay room and two clients, on links with a fixed delay and a datagram lane, in virtual time.
//!
//! The testkit has this too, but its feature adds counters to the library, which the other figures would time.

use std::collections::VecDeque;
use std::time::Duration;

use lockstep_room::{
    Client, ClientOutput, ConnId, Lane, Message, NoWorld, Output, Room, Simulation,
};

const DATAGRAM_SIZE: usize = 1200;

struct Packet {
    arrives: Duration,
    player: usize,
    is_for_room: bool,
    lane: Lane,
    bytes: Vec<u8>,
}

pub struct Star<S: Simulation> {
    pub room: Room<NoWorld>,
    pub clients: [Client<S>; 2],
    pub now: Duration,
    /// Each client's name for its connection. The room's name for it is the client's index.
    conns: [ConnId; 2],
    one_way: Duration,
    /// In order of arrival.
    packets: VecDeque<Packet>,
}

impl<S: Simulation> Star<S> {
    pub fn new(room: Room<NoWorld>, clients: [Client<S>; 2], rtt: Duration) -> Self {
        let (now, packets) = (Duration::ZERO, VecDeque::new());
        Self { room, clients, now, conns: [0; 2], one_way: rtt / 2, packets }
    }

    /// Calls `watch` after each instant at which something happened.
    pub fn run_to(&mut self, end: Duration, mut watch: impl FnMut(&Self)) {
        loop {
            self.deliver();
            let deadlines = [self.poll_client(0), self.poll_client(1), self.poll_room()];
            watch(self);
            if self.now == end {
                return;
            }
            let arrival = self.packets.front().map(|packet| packet.arrives);
            self.now = deadlines.into_iter().flatten().chain(arrival).fold(end, Duration::min);
        }
    }

    fn deliver(&mut self) {
        let arrived = self.packets.partition_point(|packet| packet.arrives <= self.now);
        for Packet { player, is_for_room, lane, bytes, .. } in self.packets.drain(..arrived) {
            let message = |conn| match lane {
                Lane::Reliable => Message::received(conn, &bytes),
                Lane::Datagram => Message::datagram(conn, &bytes),
            };
            match is_for_room {
                true => self.room.handle(message(player as ConnId)).expect("the room listens"),
                false => self.clients[player].handle(message(self.conns[player])),
            }
        }
    }

    /// Returns when to poll again, unless the room has finished.
    fn poll_room(&mut self) -> Option<Duration> {
        let arrives = self.now + self.one_way;
        loop {
            match self.room.poll(self.now) {
                Output::Send(send) => self.packets.extend(send.to.iter().map(|&conn| {
                    let (player, bytes) = (conn as usize, send.bytes.to_vec());
                    Packet { arrives, player, is_for_room: false, lane: send.lane, bytes }
                })),
                Output::Close(_) | Output::Record(_) | Output::Event(_) => {}
                Output::Wait(wait) => return Some(wait.deadline),
                Output::Finished => return None,
            }
        }
    }

    /// Returns when to poll again, unless the client has finished.
    fn poll_client(&mut self, player: usize) -> Option<Duration> {
        let (client, arrives) = (&mut self.clients[player], self.now + self.one_way);
        loop {
            match client.poll(self.now) {
                ClientOutput::Send(send) => {
                    let (lane, bytes) = (send.lane, send.bytes.to_vec());
                    self.packets.push_back(Packet {
                        arrives,
                        player,
                        is_for_room: true,
                        lane,
                        bytes,
                    });
                }
                ClientOutput::Connect(conn) => {
                    self.conns[player] = conn;
                    let opening =
                        |id| [Message::connected(id), Message::datagram_size(id, DATAGRAM_SIZE)];
                    opening(conn).into_iter().for_each(|message| client.handle(message));
                    for message in opening(player as ConnId) {
                        self.room.handle(message).expect("each client connects once");
                    }
                }
                ClientOutput::Close(_) | ClientOutput::Event(_) => {}
                ClientOutput::Wait(wait) => return Some(wait.deadline),
                ClientOutput::Finished => return None,
            }
        }
    }
}
