//! All that the room knows of one connection.

use alloc::boxed::Box;
use core::time::Duration;

use super::event::Event;
use super::feed::Feed;
use super::stats::PlayerStats;
use super::transfers::{Case, Download, Upload, Want};
use crate::format::control::ToClient;
use crate::ids::{ConnId, Seat, Tick, Ticket};
use crate::time::Nanos;
use crate::transport::outbox::Outbox;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// Has not said hello.
    Stranger,
    Player(Seat),
    Spectator(Ticket),
}

/// Whether the client's world is fit to play on. The rare states are boxed to keep links small.
///
/// | From | To | When |
/// | --- | --- | --- |
/// | `Fit` | `Examined` | it diverges, and the config asks for a diagnosis |
/// | `Examined` | `Fit` | both states are in, or one never will be; then the policy applies |
/// | any | `Wanting` | it is to be repaired, or the frames that it needs are gone |
/// | `Wanting` | `Loading` | a snapshot is on hand: saved, shared, or uploaded by a donor |
/// | `Loading` | `Fit`, or `Wanting` | it says that it loaded the snapshot, or rejects it |
#[derive(Debug)]
pub(super) enum Fitness {
    Fit,
    /// It diverged, and its state is being fetched before anything is done about it.
    Examined(Box<Case>),
    Wanting(Box<Want>),
    Loading(Box<Download>),
}

#[derive(Debug)]
pub(super) struct Link {
    pub(super) conn: ConnId,
    /// Connections that opened later have higher ones.
    pub(super) serial: u64,
    pub(super) role: Role,
    pub(super) feed: Feed,
    pub(super) fitness: Fitness,
    pub(super) upload: Option<Box<Upload>>,
    /// Checksums of earlier ticks are repeats.
    pub(super) next_checked: Tick,
    /// The frames up to this were old when the client began on them. Once it acknowledges this
    /// one it has caught up, and only later ones measure its round trip.
    pub(super) behind_until: Tick,
    /// Its seat shows as reconnecting.
    pub(super) returning: bool,
    /// Something arrived since the last poll.
    pub(super) touched: bool,
    /// A newer frame was acknowledged since the last poll.
    pub(super) fresh_ack: bool,
    pub(super) last_heard: Nanos,
    /// The transport's figure, in microseconds, which replaces the room's own.
    pub(super) given_rtt: Option<u64>,
    rtt_micros: Option<u32>,
    pub(super) refusals: u32,
    pub(super) bytes_sent: u64,
    pub(super) bytes_received: u64,
}

impl Link {
    pub(super) fn new(conn: ConnId, serial: u64) -> Self {
        Self {
            conn,
            serial,
            role: Role::Stranger,
            feed: Feed::default(),
            fitness: Fitness::Fit,
            upload: None,
            next_checked: 0,
            behind_until: 0,
            returning: false,
            touched: false,
            fresh_ack: false,
            last_heard: 0,
            given_rtt: None,
            rtt_micros: None,
            refusals: 0,
            bytes_sent: 0,
            bytes_received: 0,
        }
    }

    #[inline]
    pub(super) fn seat(&self) -> Option<Seat> {
        match self.role {
            Role::Player(seat) => Some(seat),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn is_fit(&self) -> bool {
        matches!(self.fitness, Fitness::Fit)
    }

    /// Whether a state is wanted or on its way, in either direction.
    #[inline]
    pub(super) fn is_transferring(&self) -> bool {
        !self.is_fit() || self.upload.is_some()
    }

    /// The download under way, if it is this one.
    pub(super) fn download(&mut self, id: u64) -> Option<&mut Download> {
        match &mut self.fitness {
            Fitness::Loading(download) if download.chunks.id == id => Some(download),
            _ => None,
        }
    }

    pub(super) fn tell(&mut self, outbox: &mut Outbox<Event>, message: &ToClient<'_>) {
        let len = outbox.reliable(self.conn, |out| crate::format::put(out, message));
        self.bytes_sent += len as u64;
    }

    /// Asks about one tick. The fence stops the client from stepping past it before it is asked.
    pub(super) fn ask(&mut self, outbox: &mut Outbox<Event>, tick: Tick, message: &ToClient<'_>) {
        self.feed.fence_after(tick);
        self.tell(outbox, message);
    }

    pub(super) fn request_upload(&mut self, outbox: &mut Outbox<Event>, upload: Upload) {
        let tick = upload.tick;
        self.ask(outbox, tick, &ToClient::Probe { tick, upload: Some(upload.id) });
        self.upload = Some(Box::new(upload));
    }

    pub(super) fn stop_upload(&mut self, outbox: &mut Outbox<Event>) {
        if self.upload.take().is_some() {
            self.tell(outbox, &ToClient::StopUpload);
        }
    }

    #[inline]
    pub(super) fn note_rtt(&mut self, micros: u64) {
        let sample = u32::try_from(micros).unwrap_or(u32::MAX);
        let old = u64::from(self.rtt_micros.unwrap_or(sample));
        self.rtt_micros = Some(((old * 7 + u64::from(sample)) / 8) as u32);
    }

    pub(super) fn rtt_ms(&self) -> Option<u32> {
        self.rtt_micros.map(|micros| micros.saturating_add(500) / 1000)
    }

    pub(super) fn add_to(&self, stats: &mut PlayerStats) {
        let rtt = self.rtt_micros.map(|micros| Duration::from_micros(micros.into()));
        stats.rtt = rtt.or(stats.rtt);
        stats.bytes_sent += self.bytes_sent;
        stats.bytes_received += self.bytes_received;
    }
}
