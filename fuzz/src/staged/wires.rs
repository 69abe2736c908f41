//! What is on its way between the room and one client.

use std::collections::VecDeque;

use lockstep_room::{ConnId, Lane, Message};

#[derive(Clone)]
pub enum Packet {
    Bytes(Lane, Vec<u8>),
    Closed,
}

impl Packet {
    pub fn message(&self, conn: ConnId) -> Message<'_> {
        match self {
            Self::Bytes(Lane::Reliable, bytes) => Message::received(conn, bytes),
            Self::Bytes(Lane::Datagram, bytes) => Message::datagram(conn, bytes),
            Self::Closed => Message::disconnected(conn),
        }
    }
}

/// One direction. Each packet has the receiver's id for its connection.
#[derive(Default)]
pub struct Wire {
    pub queue: VecDeque<(ConnId, Packet)>,
    pub blocked: bool,
    pub loses_datagrams: bool,
    /// The latest real message with each first byte, for forgeries to start from.
    pub samples: Vec<Vec<u8>>,
}

impl Wire {
    pub fn send(&mut self, conn: ConnId, lane: Lane, bytes: &[u8]) {
        crate::script::trace(&format_args!(
            "  {conn} {lane:?} {:02x?}",
            &bytes[..bytes.len().min(48)]
        ));
        match self.samples.iter_mut().find(|sample| sample[0] == bytes[0]) {
            Some(sample) => bytes.clone_into(sample),
            None => self.samples.push(bytes.to_vec()),
        }
        if lane == Lane::Reliable || !self.loses_datagrams {
            self.queue.push_back((conn, Packet::Bytes(lane, bytes.to_vec())));
        }
    }

    pub fn close(&mut self, conn: ConnId) {
        self.queue.push_back((conn, Packet::Closed));
    }

    pub fn arrival(&mut self) -> Option<(ConnId, Packet)> {
        if self.blocked { None } else { self.queue.pop_front() }
    }
}
