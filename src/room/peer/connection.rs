//! What is sent on one connection, and measured of it, whatever state its peer is in.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::time::Duration;

use super::sender::{FellBehind, FrameSender, Source};
use crate::format::frames::Receipt;
use crate::format::messages::{ToClient, Welcome};
use crate::format::protocol::{Dialect, Feature};
use crate::ids::{ConnId, Tick};
use crate::reason::{Fault, Reason};
use crate::room::config::RoomConfig;
use crate::room::event::Outbox;
use crate::room::sequencer::Refusal;
use crate::room::stats::PlayerStats;
use crate::time::{self, Awake, Nanos};

/// An honest client checks its commands first, so this many on one connection is no accident.
const MAX_REFUSALS: u32 = 64;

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
pub(in crate::room) struct Connection {
    id: ConnId,
    dialect: Dialect,
    frames: FrameSender,
    last_heard: Awake,
    /// The transport's round trip, in microseconds, which replaces the room's own measure.
    given_rtt: Option<u32>,
    traffic: Traffic,
    refusals: u32,
}

impl Connection {
    pub(super) fn new(id: ConnId) -> Self {
        let (dialect, frames, last_heard, traffic) = Default::default();
        Self { id, dialect, frames, last_heard, given_rtt: None, traffic, refusals: 0 }
    }

    #[inline]
    pub(in crate::room) fn id(&self) -> ConnId {
        self.id
    }

    #[inline]
    pub(in crate::room) fn dialect(&self) -> Dialect {
        self.dialect
    }

    pub(in crate::room) fn set_dialect(&mut self, dialect: Dialect) {
        self.dialect = dialect;
    }

    #[inline]
    pub(super) fn frames(&self) -> &FrameSender {
        &self.frames
    }

    #[inline]
    pub(super) fn frames_mut(&mut self) -> &mut FrameSender {
        &mut self.frames
    }

    pub(in crate::room) fn set_datagram_size(&mut self, size: usize) {
        self.frames.set_datagram_size(size);
    }

    pub(in crate::room) fn traffic(&self) -> Traffic {
        self.traffic
    }

    pub(super) fn last_heard(&self) -> Awake {
        self.last_heard
    }

    /// Gives the time to what has arrived.
    #[inline]
    pub(super) fn stamp(&mut self, now: Awake, tick_interval: Nanos) {
        self.last_heard = now;
        self.frames.stamp(now, tick_interval);
    }

    #[inline]
    pub(in crate::room) fn note_received(&mut self, bytes: usize) {
        self.traffic.bytes_received += bytes as u64;
    }

    #[inline]
    pub(in crate::room) fn note_sent(&mut self, bytes: usize) {
        self.traffic.bytes_sent += bytes as u64;
    }

    pub(in crate::room) fn tell(&mut self, outbox: &mut Outbox, message: &ToClient<'_>) {
        self.note_sent(outbox.reliable(self.id, |out| message.write(self.dialect, out)));
    }

    /// Says something of one tick. The fence stops the client from stepping past it before it hears.
    pub(super) fn tell_at(&mut self, outbox: &mut Outbox, tick: Tick, message: &ToClient<'_>) {
        self.frames.fence_after(tick);
        self.tell(outbox, message);
    }

    /// Makes it a recipient of the next message, an extension of `len` bytes, if it can read those.
    pub(in crate::room) fn share_extension(&mut self, outbox: &mut Outbox, len: usize) {
        if self.dialect.has_fields() {
            outbox.address(self.id);
            self.note_sent(len);
        }
    }

    /// The setup's data and profiles are large, and are put in only when the message is given out.
    pub(super) fn welcome(
        &mut self,
        outbox: &mut Outbox,
        mut welcome: Welcome,
        config: Arc<RoomConfig>,
    ) {
        self.frames.fence_after(welcome.standing.tick);
        let (dialect, len, mut bare) = (self.dialect, config.setup.data.len(), Vec::new());
        let profiles = config.setup.profiles.clone();
        ToClient::Welcome(Welcome { profiles, ..welcome.clone() }).write(dialect, &mut bare);
        // An empty list's length takes one byte, and a longer one's one more for each seven bits.
        self.note_sent(bare.len() + len + len.max(1).ilog2() as usize / 7);
        let compose = move |out: &mut Vec<u8>| {
            welcome.setup.data.clone_from(&config.setup.data);
            welcome.profiles.clone_from(&config.setup.profiles);
            ToClient::Welcome(welcome).write(dialect, out);
        };
        outbox.deferred(self.id, Box::new(compose));
    }

    pub(in crate::room) fn send_heartbeat(&mut self, outbox: &mut Outbox) {
        self.tell(outbox, &ToClient::Heartbeat { rtt_ms: self.rtt_ms() });
    }

    /// `tick` is the last whose frame the client may step before it hears of the refusal.
    pub(in crate::room) fn tell_refusal(
        &mut self,
        outbox: &mut Outbox,
        refusal: Refusal,
        tick: Tick,
    ) {
        if self.dialect.has(Feature::NumberedRefusals) {
            self.frames.fence_after(tick);
        }
        self.tell(outbox, &ToClient::refusal(refusal.number, refusal.error));
    }

    pub(in crate::room) fn count_refusal(&mut self) -> Result<(), Fault> {
        self.refusals += 1;
        if self.refusals > MAX_REFUSALS { Err(Fault::TooManyRefusals) } else { Ok(()) }
    }

    pub(in crate::room) fn close(&mut self, outbox: &mut Outbox, reason: Reason) {
        self.tell(outbox, &ToClient::close(reason));
        outbox.close(self.id);
    }

    #[inline]
    pub(super) fn send_frames(
        &mut self,
        source: &Source<'_>,
        receipt: Receipt,
        outbox: &mut Outbox,
    ) -> Result<(), FellBehind> {
        let sent = self
            .frames
            .send(self.id, source, receipt, outbox)
            .inspect_err(|_| self.frames.stop())?;
        self.note_sent(sent);
        Ok(())
    }

    pub(in crate::room) fn set_rtt(&mut self, rtt: Duration) {
        self.given_rtt = Some(u32::try_from(time::micros(rtt)).unwrap_or(u32::MAX));
    }

    /// Smoothed, in microseconds.
    pub(in crate::room) fn rtt(&self) -> Option<u64> {
        self.traffic.rtt_micros.map(u64::from)
    }

    pub(in crate::room) fn rtt_ms(&self) -> Option<u32> {
        self.traffic.rtt_micros.map(|micros| micros.saturating_add(500) / 1000)
    }

    /// Takes one round trip, in microseconds: the transport's, or else `measure`'s, and returns it.
    /// One that can't be measured counts as none at all, so that it raises no input delay.
    #[inline]
    pub(super) fn sample_rtt(&mut self, measure: impl FnOnce() -> Option<u64>) -> u64 {
        let Some(micros) = self.given_rtt.map(u64::from).or_else(measure) else {
            return 0;
        };
        let sample = u32::try_from(micros).unwrap_or(u32::MAX);
        let old = u64::from(self.traffic.rtt_micros.unwrap_or(sample));
        self.traffic.rtt_micros = Some(((old * 7 + u64::from(sample)) / 8) as u32);
        micros
    }
}
