//! A seeded network in virtual time. The testkit's can't serve: it knows only its own release.

use std::collections::BTreeMap;
use std::time::Duration;

use fastrand::Rng;
use today::{ConnId, Lane};

#[derive(Clone, Debug)]
pub enum Packet {
    Open,
    AllowDatagrams,
    Data(Lane, Vec<u8>),
    Close,
}

impl Packet {
    /// The protocol of a client's packet, if that is a hello.
    pub(crate) fn offer(&self) -> Option<u8> {
        let Self::Data(_, bytes) = self else { return None };
        bytes.strip_prefix(&[0])?.first().copied()
    }
}

/// A client's path to the room. Datagrams are also reordered, and one in ten is lost or repeated.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    pub one_way: Duration,
    pub datagrams: bool,
}

/// The messages that were sent one way, by lane.
#[derive(Clone, Copy, Debug, Default)]
pub struct Traffic {
    pub reliable: u32,
    pub datagrams: u32,
}

impl Traffic {
    pub(crate) fn count(&mut self, packet: &Packet) {
        match packet {
            Packet::Data(Lane::Reliable, _) => self.reliable += 1,
            Packet::Data(Lane::Datagram, _) => self.datagrams += 1,
            _ => {}
        }
    }
}

/// The packets on their way in one direction.
pub(crate) struct Wires {
    /// By time of arrival, and then in the order of sending.
    in_flight: BTreeMap<Duration, Vec<(ConnId, Packet)>>,
    rng: Rng,
}

impl Wires {
    pub(crate) fn new(seed: u64) -> Self {
        Self { in_flight: BTreeMap::new(), rng: Rng::with_seed(seed) }
    }

    pub(crate) fn send(&mut self, now: Duration, link: Link, conn: ConnId, packet: Packet) {
        let (copies, jitter_ms) = match packet {
            Packet::Data(Lane::Datagram, _) => match self.rng.u8(0..20) {
                0 => (0, 0),
                1 => (2, 40),
                _ => (1, 40),
            },
            _ => (1, 0),
        };
        for _ in 0..copies {
            let arrival = now + link.one_way + Duration::from_millis(self.rng.u64(0..=jitter_ms));
            self.in_flight.entry(arrival).or_default().push((conn, packet.clone()));
        }
    }

    /// Takes all that arrives before `now`.
    pub(crate) fn arrivals(&mut self, now: Duration) -> Vec<(ConnId, Packet)> {
        let later = self.in_flight.split_off(&now);
        std::mem::replace(&mut self.in_flight, later).into_values().flatten().collect()
    }
}
