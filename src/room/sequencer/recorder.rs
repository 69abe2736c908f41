//! Decides when the replay's records are written.

use crate::format::replay::{Header, Writer};
use crate::ids::Tick;
use crate::room::config::RoomConfig;
use crate::time::{Awake, MS, Nanos};

/// The most that a crash can lose. The room looks about four times a second.
const BATCH_TIME: Nanos = 700 * MS;
const BATCH_BYTES: usize = 256 << 10;

#[derive(Debug)]
pub(in crate::room) struct Recorder {
    writer: Writer,
    /// The host has been given what is in the writer.
    handed_out: bool,
    flushed_at: Awake,
}

impl Recorder {
    pub(super) fn new(config: &RoomConfig, tick: Tick) -> Self {
        Self {
            writer: Writer::new(&Header {
                match_id: config.match_id,
                build_id: config.build_id.clone(),
                setup: config.setup.clone().into(),
                command_depth: config.limits.command_depth,
                checksum_interval: config.limits.checksum_interval,
                tick,
            }),
            handed_out: false,
            flushed_at: Awake::default(),
        }
    }

    pub(in crate::room) fn writer(&mut self) -> &mut Writer {
        if core::mem::take(&mut self.handed_out) {
            self.writer.out.clear();
        }
        &mut self.writer
    }

    pub(in crate::room) fn flush_if_due(&mut self, now: Awake) {
        if now >= self.flushed_at + BATCH_TIME || self.writer.unwritten() >= BATCH_BYTES {
            self.flushed_at = now;
            self.writer().flush();
        }
    }

    #[inline]
    pub(in crate::room) fn has_output(&self) -> bool {
        !self.handed_out && !self.writer.out.is_empty()
    }

    pub(in crate::room) fn output(&mut self) -> &[u8] {
        self.handed_out = true;
        &self.writer.out
    }
}
