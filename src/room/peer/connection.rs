//! What is measured of one connection, whatever its peer is doing.

use core::time::Duration;

use crate::format::control::ToClient;
use crate::ids::ConnId;
use crate::room::event::Outbox;
use crate::room::stats::PlayerStats;
use crate::time::{self, Awake};

/// The figures that a seat keeps when its connection closes.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::room) struct Traffic {
    /// Smoothed.
    rtt_micros: Option<u32>,
    bytes_sent: u64,
    bytes_received: u64,
}

impl Traffic {
    pub(in crate::room) fn followed_by(self, later: Self) -> Self {
        Self {
            rtt_micros: later.rtt_micros.or(self.rtt_micros),
            bytes_sent: self.bytes_sent + later.bytes_sent,
            bytes_received: self.bytes_received + later.bytes_received,
        }
    }

    pub(in crate::room) fn fill_stats(self, stats: &mut PlayerStats) {
        stats.rtt = self.rtt_micros.map(|micros| Duration::from_micros(micros.into()));
        stats.bytes_sent = self.bytes_sent;
        stats.bytes_received = self.bytes_received;
    }
}

#[derive(Debug)]
pub(super) struct Connection {
    id: ConnId,
    last_heard: Awake,
    /// The transport's round trip, in microseconds, which replaces the room's own measure.
    given_rtt: Option<u64>,
    traffic: Traffic,
}

impl Connection {
    pub(super) fn new(id: ConnId) -> Self {
        Self { id, last_heard: Awake::default(), given_rtt: None, traffic: Traffic::default() }
    }

    #[inline]
    pub(super) fn id(&self) -> ConnId {
        self.id
    }

    pub(super) fn traffic(&self) -> Traffic {
        self.traffic
    }

    pub(super) fn last_heard(&self) -> Awake {
        self.last_heard
    }

    #[inline]
    pub(super) fn note_heard(&mut self, now: Awake) {
        self.last_heard = now;
    }

    #[inline]
    pub(super) fn note_received(&mut self, bytes: usize) {
        self.traffic.bytes_received += bytes as u64;
    }

    #[inline]
    pub(super) fn note_sent(&mut self, bytes: usize) {
        self.traffic.bytes_sent += bytes as u64;
    }

    pub(super) fn tell(&mut self, outbox: &mut Outbox, message: &ToClient<'_>) {
        self.note_sent(outbox.reliable(self.id, |out| crate::format::put(out, message)));
    }

    pub(super) fn set_rtt(&mut self, rtt: Duration) {
        self.given_rtt = Some(time::micros(rtt));
    }

    /// Takes one round trip, in microseconds: the transport's, or else `measure`'s. Returns it.
    #[inline]
    pub(super) fn sample_rtt(&mut self, measure: impl FnOnce() -> u64) -> u64 {
        let micros = self.given_rtt.unwrap_or_else(measure);
        let sample = u32::try_from(micros).unwrap_or(u32::MAX);
        let old = u64::from(self.traffic.rtt_micros.unwrap_or(sample));
        self.traffic.rtt_micros = Some(((old * 7 + u64::from(sample)) / 8) as u32);
        micros
    }

    pub(super) fn rtt_ms(&self) -> Option<u32> {
        self.traffic.rtt_micros.map(|micros| micros.saturating_add(500) / 1000)
    }
}
