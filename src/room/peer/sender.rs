//! Gets frames to one client, by whichever lane will carry them.

use core::ops::Range;

use crate::format::BATCH;
use crate::format::frame::FRAME_OVERHEAD;
use crate::format::frames::{self, BRIEF_HEAD, MAX_BRIEF_FRAMES, Receipt};
use crate::ids::{ConnId, Tick};
use crate::io::Lane;
use crate::parts::FrameHistory;
use crate::room::config::RoomConfig;
use crate::room::event::Outbox;
use crate::room::sequencer::Sequencer;
use crate::time::{Awake, Nanos};
use crate::transport::datagrams::{self, Datagrams};

/// The settings that every sender keeps to.
#[derive(Clone, Copy, Debug)]
pub(in crate::room) struct FrameLimits {
    /// The most bytes that may be unacknowledged.
    window: u64,
    /// A frame that is repeated must still be kept when it has to go reliably after all.
    max_repeats: u32,
}

impl FrameLimits {
    pub(in crate::room) fn new(config: &RoomConfig) -> Self {
        Self { window: config.max_unacked_bytes as u64, max_repeats: config.history_frames / 2 }
    }

    /// For when nothing more will be acknowledged.
    pub(in crate::room) fn without_window(self) -> Self {
        Self { window: u64::MAX / 2, max_repeats: 0 }
    }
}

/// What one sending draws from.
#[derive(Clone, Copy)]
pub(in crate::room) struct Source<'a> {
    history: &'a FrameHistory,
    /// The newest frame that the client may see.
    newest: Tick,
    window: u64,
    /// The most frames that a datagram repeats.
    max_repeats: u64,
    now: Awake,
    tick_interval: Nanos,
}

impl<'a> Source<'a> {
    #[inline]
    pub(in crate::room) fn new(
        sequencer: &'a Sequencer,
        newest: Tick,
        limits: FrameLimits,
        now: Awake,
    ) -> Self {
        let max_repeats = datagrams::max_repeats(sequencer.ticks_per_second());
        let max_repeats = max_repeats.min(limits.max_repeats).into();
        Self {
            history: sequencer.history(),
            newest,
            window: limits.window,
            max_repeats,
            now,
            tick_interval: sequencer.interval(),
        }
    }

    #[inline]
    pub(super) fn forbid_repeats(&mut self) {
        self.max_repeats = 0;
    }
}

/// How a client can get the newest frame.
pub(in crate::room) enum Delivery {
    /// It is sent no frames for now.
    None,
    /// In a reliable message that is the same for all.
    Next,
    /// In a datagram of so many frames, which is the same for all who lack as many.
    Brief(u8),
    /// It needs messages of its own.
    Alone,
}

/// The frames that the client needs next have left the history.
pub(in crate::room) struct FellBehind;

#[derive(Debug, Default)]
pub(super) struct FrameSender {
    /// Off while the client has no world to step.
    flowing: bool,
    /// The newest frame sent on either lane.
    sent: Tick,
    sent_reliably: Tick,
    acked: Tick,
    /// Where an acknowledged frame ends in the history. Updated only when the window looks full.
    acked_position: u64,
    /// No frame goes by datagram until this one is acknowledged.
    fence: Tick,
    /// The last input was a datagram that raised `acked`, and all of it counted. Its client knows what
    /// that held, and needs no receipt.
    implies_receipt: bool,
    /// `None` if the connection has never had a datagram lane.
    datagrams: Option<Datagrams>,
}

impl FrameSender {
    /// Sends the frames after `tick` from now on.
    pub(super) fn start_after(&mut self, tick: Tick, history: &FrameHistory) {
        (self.flowing, self.implies_receipt) = (true, false);
        (self.sent, self.sent_reliably, self.acked) = (tick, tick, tick);
        self.acked_position = history.position(tick).unwrap_or(0);
    }

    pub(super) fn set_datagram_size(&mut self, size: usize) {
        self.datagrams.get_or_insert_default().set_size(size);
    }

    /// Takes what an input shows of the datagram lane.
    #[inline]
    pub(super) fn note_input(&mut self, lane: Lane, peer_hears: bool, implies_receipt: bool) {
        if let Some(datagrams) = &mut self.datagrams {
            self.implies_receipt = implies_receipt && lane == Lane::Datagram;
            datagrams.note_peer_hears(peer_hears);
            if lane == Lane::Datagram {
                datagrams.note_arrival();
            }
        }
    }

    #[inline]
    pub(super) fn stamp(&mut self, now: Awake, tick_interval: Nanos) {
        if let Some(datagrams) = &mut self.datagrams {
            datagrams.stamp(now, tick_interval);
        }
    }

    pub(super) fn stop(&mut self) {
        self.flowing = false;
    }

    /// Keeps the frames after `tick` from overtaking what has been sent reliably so far.
    pub(super) fn fence_after(&mut self, tick: Tick) {
        self.fence = self.fence.max(tick + 1);
    }

    #[inline]
    pub(super) fn acked(&self) -> Option<Tick> {
        self.flowing.then_some(self.acked)
    }

    /// Whether a full window has held frames back.
    #[inline]
    pub(super) fn lags(&self, newest: Tick) -> bool {
        self.flowing && self.sent < newest
    }

    /// The last frame that the client has, or is sure to get.
    pub(super) fn assured(&self) -> Option<Tick> {
        self.flowing.then_some(self.acked.max(self.sent_reliably))
    }

    /// Returns by how many ticks this is news. One past what was sent is from before a snapshot.
    #[inline]
    pub(super) fn acknowledge(&mut self, tick: Tick) -> u64 {
        let is_news = self.flowing && tick > self.acked && tick <= self.sent;
        if is_news { tick - core::mem::replace(&mut self.acked, tick) } else { 0 }
    }

    /// Finds a message that this client can share with others. If there is one, the newest frame counts
    /// as sent. `span` is that frame's place in the history.
    #[inline(always)]
    pub(super) fn share_newest(&mut self, source: &Source<'_>, span: &Range<u64>) -> Delivery {
        if !self.flowing {
            return Delivery::None;
        }
        let Some(lane) = &self.datagrams else {
            if self.sent + 1 != source.newest || !self.has_room(source, span.start) {
                return Delivery::Alone;
            }
            (self.sent, self.sent_reliably) = (source.newest, source.newest);
            return Delivery::Next;
        };
        let count = source.newest.saturating_sub(self.acked);
        // A frame's overhead in the history is more than its length takes in a message.
        let fits = |start: u64| span.end - start + BRIEF_HEAD as u64 <= lane.size() as u64;
        if self.implies_receipt
            && self.acked >= self.fence
            && (1..=source.max_repeats.min(MAX_BRIEF_FRAMES)).contains(&count)
            && lane.is_trusted(source.now)
            && lane.hears(source.now)
            && if count == 1 { Some(span.start) } else { source.history.position(self.acked) }
                .is_some_and(fits)
        {
            self.sent = source.newest;
            return Delivery::Brief(count as u8);
        }
        Delivery::Alone
    }

    /// Sends this client what it lacks, and returns the bytes that took.
    #[inline]
    pub(super) fn send(
        &mut self,
        conn: ConnId,
        source: &Source<'_>,
        mut receipt: Receipt,
        outbox: &mut Outbox,
    ) -> Result<usize, FellBehind> {
        let Some(assured) = self.assured() else {
            return Ok(0);
        };
        if !source.history.continues(assured) {
            return Err(FellBehind);
        }
        let Some(lane) = &self.datagrams else {
            return Ok(self.send_reliably(conn, assured, source, outbox));
        };
        let size = lane.size();
        receipt.hears_datagrams = lane.hears(source.now);
        let first = self.acked + 1;
        let datagram = |outbox: &mut Outbox, last: Tick| {
            let frames = (first..=last).map_while(|tick| source.history.get(tick));
            outbox.datagram(conn, size, |out| frames::write_run(out, Some(receipt), first, frames))
        };
        if lane.is_trusted(source.now) && self.may_repeat(source, size) {
            let len = datagram(outbox, source.newest);
            if len > 0 {
                self.sent = source.newest;
                return Ok(len);
            }
        }
        // An empty datagram keeps the receipts coming, and shows when the path works again.
        let probes = self
            .datagrams
            .as_mut()
            .is_some_and(|it| it.take_probe(source.now, source.tick_interval));
        let sent = self.send_reliably(conn, assured, source, outbox);
        Ok(sent + if probes { datagram(outbox, 0) } else { 0 })
    }

    /// Whether all that is unacknowledged may go in one datagram. The size is only a first guess.
    fn may_repeat(&self, source: &Source<'_>, size: usize) -> bool {
        let count = source.newest.saturating_sub(self.acked);
        let span =
            || source.history.position(self.acked).zip(source.history.position(source.newest));
        self.acked >= self.fence
            && count <= source.max_repeats
            && (count <= 1
                || span().is_some_and(|(from, to)| {
                    to.saturating_sub(from) <= size as u64 + FRAME_OVERHEAD as u64 * count
                }))
    }

    fn send_reliably(
        &mut self,
        conn: ConnId,
        mut last: Tick,
        source: &Source<'_>,
        outbox: &mut Outbox,
    ) -> usize {
        let history = source.history;
        let mut bytes = 0;
        while last < source.newest
            && let Some(start) = history.position(last)
            && self.has_room(source, start)
        {
            let first = last + 1;
            last = first;
            let batch_end = start + source.window.min(BATCH as u64);
            while last < source.newest && history.position(last + 1) <= Some(batch_end) {
                last += 1;
            }
            let frames = (first..=last).map_while(|tick| history.get(tick));
            bytes += outbox.reliable(conn, |out| frames::write_run(out, None, first, frames));
            self.sent_reliably = last;
            self.sent = self.sent.max(last);
        }
        bytes
    }

    /// Whether a frame that starts at this position may be sent.
    #[inline]
    fn has_room(&mut self, source: &Source<'_>, start: u64) -> bool {
        let limit = start.saturating_sub(source.window);
        if self.acked_position < limit
            && let Some(position) = source.history.position(self.acked)
        {
            self.acked_position = position;
        }
        self.acked_position >= limit
    }
}
