//! Decides when the replay's records are written.

use alloc::sync::Arc;
use alloc::vec::Vec;

use crate::allowance::Allowance;
use crate::format::replay::{Header, Options, Writer};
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
    allowance: Allowance,
    has_ended: bool,
}

impl Recorder {
    pub(super) fn new(config: &RoomConfig, tick: Tick, late_keyframes: bool) -> Self {
        let options = Options { late_keyframes, compress: config.compress_files };
        Self {
            allowance: Allowance::default(),
            has_ended: false,
            writer: Writer::new(
                &Header {
                    match_id: config.match_id,
                    build_id: config.build_id.clone(),
                    setup: config.setup.clone().into(),
                    command_depth: config.limits.command_depth,
                    checksum_interval: config.limits.checksum_interval,
                    profiles: config.setup.profiles.clone(),
                    tick,
                },
                options,
            ),
            handed_out: false,
            flushed_at: Awake::default(),
        }
    }

    /// `None` once the replay has its end record.
    #[inline]
    fn writer(&mut self) -> Option<&mut Writer> {
        if core::mem::take(&mut self.handed_out) {
            self.writer.out.clear();
            // It may have held a large keyframe.
            self.writer.out.shrink_to(4 * BATCH_BYTES);
        }
        (!self.has_ended).then_some(&mut self.writer)
    }

    pub(super) fn frame(&mut self, frame: &[u8]) {
        self.writer().into_iter().for_each(|writer| writer.frame(frame));
    }

    pub(super) fn checksum(&mut self, tick: Tick, checksum: u64) {
        self.writer().into_iter().for_each(|writer| writer.checksum(tick, checksum));
    }

    pub(super) fn keyframe(&mut self, tick: Tick, checksum: u64, state: &Arc<Vec<u8>>) {
        self.writer().into_iter().for_each(|writer| writer.keyframe(tick, checksum, state.clone()));
    }

    /// Writes some more of a large keyframe. Returns whether more is left.
    pub(in crate::room) fn advance(&mut self, now: Awake) -> bool {
        self.writer.advance(Some(self.allowance.refill(now)));
        self.writer.is_unfinished()
    }

    pub(in crate::room) fn end(&mut self, handed_over: bool) {
        self.writer().into_iter().for_each(|writer| writer.end(handed_over));
        self.has_ended = true;
    }

    pub(in crate::room) fn flush_if_due(&mut self, now: Awake) {
        if now >= self.flushed_at + BATCH_TIME || self.writer.unwritten() >= BATCH_BYTES {
            self.flushed_at = now;
            self.writer().map(Writer::flush);
        }
    }

    /// Gives out all that there is.
    pub(in crate::room) fn flush(&mut self) -> &[u8] {
        self.writer().map(Writer::flush);
        self.writer.advance(None);
        self.output()
    }

    #[inline]
    pub(in crate::room) fn has_output(&self) -> bool {
        !self.handed_out && !self.writer.out.is_empty() && !self.writer.is_unfinished()
    }

    pub(in crate::room) fn output(&mut self) -> &[u8] {
        self.handed_out = true;
        &self.writer.out
    }
}
