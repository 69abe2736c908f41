//! The event loop of a [`Match`]: it delivers packets, and polls each end when that is due.

use alloc::vec::Vec;
use core::time::Duration;

use super::Match;
use super::network::{End, Packet};
use crate::{
    Client, ClientConfig, ClientEvent, ClientOutput, Event, Lane, Message, Output, Room, RoomError,
    Simulation, Wait, codec,
};

const MILLION: u128 = 1_000_000;

pub(super) struct Host<S: Simulation> {
    pub(super) room: Room<S>,
    pub(super) events: Vec<Event>,
    pub(super) recording: Vec<u8>,
    pub(super) wake: Duration,
    pub(super) finished: bool,
    /// The host's clock is the virtual time plus this, which leaves room to set it back.
    pub(super) clock_offset: Duration,
    pub(super) outputs_per_wake: usize,
}

pub(super) struct Peer<S: Simulation> {
    pub(super) client: Client<S>,
    pub(super) config: ClientConfig,
    pub(super) events: Vec<ClientEvent>,
    /// Its latest connection.
    pub(super) conn: Option<usize>,
    pub(super) wake: Duration,
    pub(super) finished: bool,
    pub(super) asleep_until: Duration,
    pub(super) poll_interval: Duration,
    pub(super) clock: PeerClock,
}

/// Runs at `rate` millionths of virtual time, from a pair of readings.
pub(super) struct PeerClock {
    pub(super) since: (Duration, Duration),
    pub(super) rate: u128,
}

impl PeerClock {
    pub(super) fn read(&self, now: Duration) -> Duration {
        let passed = (now - self.since.0).as_nanos() * self.rate / MILLION;
        self.since.1 + Duration::from_nanos(passed as u64)
    }

    fn virtual_time(&self, own: Duration) -> Duration {
        Duration::from_nanos((own.as_nanos() * MILLION).div_ceil(self.rate) as u64)
    }
}

impl<S: Simulation> Host<S> {
    pub(super) fn new(room: Room<S>) -> Self {
        Self {
            room,
            events: Vec::new(),
            recording: Vec::new(),
            wake: Duration::ZERO,
            finished: false,
            clock_offset: Duration::from_secs(1_000_000_000),
            outputs_per_wake: usize::MAX,
        }
    }
}

impl<S: Simulation> Peer<S> {
    pub(super) fn new(config: ClientConfig, world: S) -> Self {
        Self {
            client: Client::new(config.clone(), world),
            config,
            events: Vec::new(),
            conn: None,
            wake: Duration::ZERO,
            finished: false,
            asleep_until: Duration::ZERO,
            poll_interval: Duration::ZERO,
            clock: PeerClock { since: Default::default(), rate: MILLION },
        }
    }

    fn due(&self) -> Duration {
        self.wake.max(self.asleep_until)
    }
}

impl<S: Simulation> Match<'_, S> {
    /// Moves to the next instant at which something happens. Returns false if that is after `end`.
    pub(super) fn advance(&mut self, end: Duration) -> bool {
        let wakes = self.peers.iter().map(Peer::due).chain(self.network.next_arrival());
        let next = wakes.fold(self.host_due(), Duration::min);
        self.now = self.now.max(next.min(end));
        if next > end || next == Duration::MAX {
            return false;
        }
        while let Some((conn, to, packet)) = self.network.receive(self.now) {
            self.deliver(conn, to, &packet);
        }
        if self.host_due() <= self.now {
            self.poll_room();
        }
        for index in 0..self.peers.len() {
            if self.peers[index].due() <= self.now {
                self.poll_client(index);
            }
        }
        true
    }

    fn host_due(&self) -> Duration {
        self.host.wake.max(self.network.room_away_until)
    }

    fn deliver(&mut self, conn: usize, to: End, packet: &Packet) {
        let connection = &self.network.connections[conn];
        let id = if to == End::Room { conn as u64 } else { connection.client_id };
        let first = match packet {
            Packet::Open => Message::connected(id),
            Packet::Data(Lane::Reliable, bytes) => Message::received(id, bytes),
            Packet::Data(Lane::Datagram, bytes) => Message::datagram(id, bytes),
            Packet::Close | Packet::Reset => Message::disconnected(id),
        };
        let size = connection.datagram_size.filter(|_| matches!(packet, Packet::Open));
        let path = connection.path;
        for message in [first].into_iter().chain(size.map(|size| Message::datagram_size(id, size)))
        {
            match to {
                End::Client => self.client_mut(path).handle(message),
                End::Room => match self.room_mut().handle(message) {
                    Err(RoomError::Backlog) => self.network.close(conn, End::Room, self.now),
                    result => self.unwrap(result),
                },
            }
        }
    }

    pub(super) fn poll_room(&mut self) {
        let (now, clock) = (self.now, self.now + self.host.clock_offset);
        // A host that takes only a few outputs comes back for more a little later.
        self.host.wake = now + Duration::from_micros(100);
        for _ in 0..self.host.outputs_per_wake {
            match self.host.room.poll(clock) {
                Output::Send(send) => {
                    note(&mut self.digest, now, send.bytes);
                    for &conn in send.to {
                        self.network.send(conn as usize, End::Client, send.lane, send.bytes, now);
                    }
                }
                Output::Close(conn) => self.network.close(conn as usize, End::Room, now),
                Output::Record(bytes) => self.host.recording.extend_from_slice(bytes),
                Output::Event(event) => self.host.events.push(event),
                Output::Wait(wait) => {
                    return self.host.wake = now + checked(wait, clock, self.seed);
                }
                Output::Finished => {
                    return (self.host.finished, self.host.wake) = (true, Duration::MAX);
                }
            }
        }
    }

    fn poll_client(&mut self, index: usize) {
        let (now, peer) = (self.now, &mut self.peers[index]);
        let clock = peer.clock.read(now);
        peer.asleep_until = now + peer.poll_interval;
        peer.wake = loop {
            match (peer.client.poll(clock), peer.conn) {
                (ClientOutput::Connect(id), _) => {
                    peer.conn = Some(self.network.dial(index, id, now))
                }
                (ClientOutput::Send(send), Some(conn)) => {
                    note(&mut self.digest, now, send.bytes);
                    self.network.send(conn, End::Room, send.lane, send.bytes, now);
                }
                (ClientOutput::Close(_), Some(conn)) => self.network.close(conn, End::Client, now),
                (ClientOutput::Send(_) | ClientOutput::Close(_), None) => {
                    panic!(
                        "seed {}: client {index} uses a connection that it never asked for",
                        self.seed
                    )
                }
                (ClientOutput::Event(event), _) => peer.events.push(event),
                (ClientOutput::Wait(wait), _) => {
                    break now + peer.clock.virtual_time(checked(wait, clock, self.seed));
                }
                (ClientOutput::Finished, _) => {
                    peer.finished = true;
                    break Duration::MAX;
                }
            }
        };
    }
}

fn checked(wait: Wait, now: Duration, seed: u64) -> Duration {
    let is_sound = wait.deadline > now && wait.deadline - now == wait.timeout;
    assert!(is_sound, "seed {seed}: {wait:?} at {now:?}");
    wait.timeout
}

fn note(digest: &mut u64, now: Duration, bytes: &[u8]) {
    let mixed = digest.rotate_left(23) ^ codec::checksum(bytes) ^ now.as_nanos() as u64;
    *digest = mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15);
}
