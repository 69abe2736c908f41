//! What reaches a room between two ticks, and the host's loop that serves it.

use std::time::Duration;

use lockstep_room::{ConnId, Lane, Message, Output, Room, Simulation, Transmit};

pub const DATAGRAM_SIZE: usize = 1200;

#[derive(Clone, Copy, Debug)]
pub enum Arrival {
    Connected,
    DatagramSize,
    Bytes(Lane, u32),
}

#[derive(Clone, Debug, Default)]
pub struct Batch {
    /// When the room is polled.
    pub now: Duration,
    arrivals: Vec<(u16, Arrival)>,
    bytes: Vec<u8>,
}

impl Batch {
    #[inline]
    pub fn clear(&mut self) {
        self.arrivals.clear();
        self.bytes.clear();
    }

    pub fn push(&mut self, player: u16, arrival: Arrival) {
        self.arrivals.push((player, arrival));
    }

    #[inline]
    pub fn push_bytes(&mut self, player: u16, lane: Lane, bytes: &[u8]) {
        self.arrivals.push((player, Arrival::Bytes(lane, bytes.len() as u32)));
        self.bytes.extend_from_slice(bytes);
    }

    /// Gives the room every message, and returns how many that was.
    #[inline]
    pub fn hand_to(&self, room: &mut Room<impl Simulation>) -> usize {
        let mut rest = self.bytes.as_slice();
        for &(player, arrival) in &self.arrivals {
            let conn = ConnId::from(player);
            let message = match arrival {
                Arrival::Connected => Message::connected(conn),
                Arrival::DatagramSize => Message::datagram_size(conn, DATAGRAM_SIZE),
                Arrival::Bytes(lane, len) => {
                    let bytes;
                    (bytes, rest) = rest.split_at(len as usize);
                    message(conn, lane, bytes)
                }
            };
            room.handle(message).expect("each player connects once");
        }
        self.arrivals.len()
    }

    /// Polls the room until it waits or has finished.
    #[inline]
    pub fn poll(
        &self,
        room: &mut Room<impl Simulation>,
        mut send: impl FnMut(Transmit<'_>),
        mut record: impl FnMut(&[u8]),
    ) {
        loop {
            match room.poll(self.now) {
                Output::Send(transmit) => send(transmit),
                Output::Record(bytes) => record(bytes),
                Output::Event(_) | Output::Close(_) => {}
                Output::Wait(_) | Output::Finished => return,
            }
        }
    }
}

#[inline]
pub fn message(conn: ConnId, lane: Lane, bytes: &[u8]) -> Message<'_> {
    match lane {
        Lane::Reliable => Message::received(conn, bytes),
        Lane::Datagram => Message::datagram(conn, bytes),
    }
}
