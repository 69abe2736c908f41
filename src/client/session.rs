//! All that lasts only as long as one connection.

use alloc::collections::VecDeque;

use super::ClientEvent;
use super::uplink::Uplink;
use crate::format::control::{Timeline, ToRoom};
use crate::ids::{ConnId, Tick};
use crate::time::Nanos;
use crate::transport::chunks::{Incoming, Outgoing};
use crate::transport::outbox::Outbox;

#[derive(Debug, Default)]
pub(super) struct Session {
    pub(super) conn: ConnId,
    pub(super) welcomed: bool,
    /// Frames are coming that go on top of the world, or of the download.
    pub(super) streaming: bool,
    pub(super) said_leave: bool,
    /// `None` until the next poll, after something has arrived.
    pub(super) last_heard: Option<Nanos>,
    /// The newest frame whose arrival has been timed.
    pub(super) timed: Tick,
    /// The first tick whose checksum has yet to be taken.
    pub(super) next_checked: Tick,
    pub(super) uplink: Uplink,
    pub(super) download: Option<Download>,
    pub(super) upload: Option<Outgoing>,
    /// Ticks that the room has asked about, each with the id of an upload if it wants the state.
    pub(super) probes: VecDeque<(Tick, Option<u64>)>,
}

#[derive(Debug)]
pub(super) struct Download {
    pub(super) id: u64,
    pub(super) timeline: Timeline,
    pub(super) tick: Tick,
    pub(super) checksum: u64,
    pub(super) chunks: Incoming,
}

impl Session {
    pub(super) fn tell(&self, outbox: &mut Outbox<ClientEvent>, message: &ToRoom<'_>) {
        outbox.reliable(self.conn, |out| crate::format::put(out, message));
    }

    /// Whether the room is waiting for this world's checksums.
    #[inline]
    pub(super) fn is_playing(&self) -> bool {
        self.streaming && self.download.is_none()
    }
}
