//! Decides when the replay's records are written.

use core::time::Duration;

use super::config::RoomConfig;
use crate::format::replay::{Header, Writer};
use crate::ids::Tick;

/// The most that a crash can lose. The room looks about four times a second.
const BATCH_TIME: Duration = Duration::from_millis(700);
const BATCH_BYTES: usize = 256 << 10;

#[derive(Debug)]
pub(super) struct Recorder {
    writer: Writer,
    /// The host has been given what is in the writer.
    handed_out: bool,
    flushed_at: Duration,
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
            flushed_at: Duration::ZERO,
        }
    }

    pub(super) fn writer(&mut self) -> &mut Writer {
        if core::mem::take(&mut self.handed_out) {
            self.writer.out.clear();
        }
        &mut self.writer
    }

    pub(super) fn flush_if_due(&mut self, now: Duration) {
        if now >= self.flushed_at + BATCH_TIME || self.writer.unwritten() >= BATCH_BYTES {
            self.flushed_at = now;
            self.writer().flush();
        }
    }

    #[inline]
    pub(super) fn has_output(&self) -> bool {
        !self.handed_out && !self.writer.out.is_empty()
    }

    pub(super) fn output(&mut self) -> &[u8] {
        self.handed_out = true;
        &self.writer.out
    }
}
