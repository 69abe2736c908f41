//! A room driven by hand, with messages built byte by byte, for what no honest client does.

use std::time::Duration;

use serde::Serialize;

use crate::support::*;

pub const PROTOCOL: u32 = 1;

// The first bytes of the room's messages.
const CLOSE: u8 = 0;
const WELCOME: u8 = 1;
const COMMAND_REFUSED: u8 = 9;
pub const FRAME: u8 = 0x80;

/// The world that a hello claims.
#[derive(Clone, Copy, Debug, Serialize)]
pub enum Held {
    Fresh,
    Spoiled,
    At { match_id: u64, epoch: u64, tick: Tick },
}

pub fn at(tick: Tick) -> Held {
    Held::At { match_id: 1, epoch: 0, tick }
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    codec::encode(value, &mut bytes).unwrap();
    bytes
}

pub fn hello(ticket: Ticket, world: Held) -> Vec<u8> {
    encode(&(0u8, PROTOCOL, "", ticket, false, world))
}

pub fn spectator_hello(ticket: Ticket) -> Vec<u8> {
    encode(&(0u8, PROTOCOL, "", ticket, true, Held::Fresh))
}

/// Acknowledges every frame up to `tick`.
pub fn ack(tick: Tick) -> Vec<u8> {
    encode(&(0x80u8, tick))
}

pub fn checksum(tick: Tick, checksum: u64) -> Vec<u8> {
    encode(&(0x81u8, tick, 0u64, checksum.to_le_bytes()))
}

/// The next command's bytes, aimed at `target`.
pub fn input(target: Tick, bytes: &[u8]) -> Vec<u8> {
    encode(&(0x80u8, 0u64, target, bytes))
}

/// The next command, which carries `number` and is aimed at `target`.
pub fn order(target: Tick, number: u32) -> Vec<u8> {
    input(target, &encode(&command(number)))
}

/// A command that says which in its player's sequence it is.
pub fn numbered(number: u32) -> Vec<u8> {
    encode(&(0xa0u8, 0u64, number, 0u64, encode(&command(number))))
}

/// A host that keeps all that its room gives out.
pub struct Host<S: Simulation = Log> {
    pub room: Room<S>,
    pub now: Duration,
    pub events: Vec<Event>,
    pub sent: Vec<(Vec<ConnId>, Vec<u8>)>,
    pub closed: Vec<ConnId>,
    pub recorded: Vec<u8>,
}

impl Host {
    pub fn new(config: RoomConfigBuilder) -> Self {
        Self::of(Room::new(config.build().unwrap(), Log::default()).unwrap())
    }

    /// A match at tick 0, in which each seat has the connection and the ticket of its number.
    pub fn started(config: RoomConfigBuilder) -> Self {
        Self::new(config).filled()
    }

    pub fn world(&self) -> &Log {
        self.room.world().unwrap()
    }
}

impl<S: Simulation> Host<S> {
    pub fn of(room: Room<S>) -> Self {
        Self {
            room,
            now: Duration::ZERO,
            events: vec![],
            sent: vec![],
            closed: vec![],
            recorded: vec![],
        }
    }

    pub fn filled(mut self) -> Self {
        for seat in 0..self.room.config().setup().seats as u8 {
            self.connect(seat.into(), &hello(ticket(seat), Held::Fresh));
        }
        self
    }

    pub fn handle(&mut self, message: Message<'_>) {
        self.room.handle(message).unwrap();
    }

    pub fn connect(&mut self, conn: ConnId, hello: &[u8]) {
        self.handle(Message::connected(conn));
        self.send(conn, hello);
    }

    /// Handles one reliable message, and polls.
    pub fn send(&mut self, conn: ConnId, bytes: &[u8]) {
        self.handle(Message::received(conn, bytes));
        self.poll();
    }

    /// Takes every output. Returns the deadline, unless the room has finished.
    pub fn poll(&mut self) -> Option<Duration> {
        loop {
            match self.room.poll(self.now) {
                Output::Send(send) => self.sent.push((send.to.to_vec(), send.bytes.to_vec())),
                Output::Close(conn) => self.closed.push(conn),
                Output::Record(bytes) => self.recorded.extend(bytes),
                Output::Event(event) => self.events.push(event),
                Output::Wait(wait) => {
                    assert!(wait.deadline > self.now, "{wait:?} at {:?}", self.now);
                    return Some(wait.deadline);
                }
                Output::Finished => return None,
            }
        }
    }

    /// Lets time pass with nothing arriving.
    pub fn run(&mut self, time: Duration) {
        let end = self.now + time;
        while let Some(deadline) = self.poll().filter(|_| self.now < end) {
            self.now = deadline.min(end);
        }
    }

    /// Seals this many ticks, which each seat's first connection acknowledges at once.
    pub fn ticks(&mut self, count: u64) {
        for tick in (self.room.tick() + 1..).take(count as usize) {
            while let Some(deadline) = self.poll().filter(|_| self.room.tick() < tick) {
                self.now = deadline;
            }
            for conn in 0..self.room.config().setup().seats {
                self.send(conn.into(), &ack(tick));
            }
        }
    }

    pub fn sent_to(&self, conn: ConnId) -> impl DoubleEndedIterator<Item = &[u8]> {
        self.sent.iter().filter(move |sent| sent.0.contains(&conn)).map(|sent| &sent.1[..])
    }

    fn told(&self, conn: ConnId, kind: u8) -> impl Iterator<Item = &[u8]> {
        self.sent_to(conn).filter_map(move |bytes| bytes.strip_prefix(&[kind]))
    }

    /// What the peer was told before its connection was closed.
    pub fn close_reason(&self, conn: ConnId) -> Option<Reason> {
        let told = self.told(conn, CLOSE).last().filter(|_| self.closed.contains(&conn));
        told.map(|bytes| codec::decode(bytes).unwrap())
    }

    pub fn refusals(&self, conn: ConnId) -> Vec<CommandError> {
        self.told(conn, COMMAND_REFUSED).map(|bytes| codec::decode(bytes).unwrap()).collect()
    }

    /// How the peer's welcome said that it would catch up.
    pub fn welcome(&self, conn: ConnId) -> Option<Resync> {
        let snapshot = self.told(conn, WELCOME).last()?.ends_with(&[1]);
        Some(if snapshot { Resync::Snapshot } else { Resync::Frames })
    }
}
