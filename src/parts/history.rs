//! The latest frames, for those who missed them.

use core::ops::Range;

use super::ring::{self, Ring};
use crate::format::frame::FRAME_OVERHEAD;
use crate::ids::Tick;

/// Keeps the latest encoded frames, bounded in number and in bytes. The newest is always kept.
///
/// ```
/// use lockstep_room::parts::FrameHistory;
///
/// let mut history = FrameHistory::new(2, 1024);
/// for frame in [b"one", b"two", b"six"] {
///     history.push(frame);
/// }
/// assert_eq!((history.oldest(), history.newest()), (2, 3));
/// assert_eq!(history.get(1), None);
/// assert_eq!(history.get(2), Some(&b"two"[..]));
/// ```
#[derive(Clone, Debug)]
pub struct FrameHistory {
    frames: Ring,
    /// The tick before the first that is kept.
    dropped: Tick,
    max_frames: usize,
    max_bytes: usize,
    pinned: Option<Tick>,
}

impl FrameHistory {
    /// An empty history whose first frame will be tick 1. A frame counts as its bytes plus 8, and
    /// `max_bytes` is capped at 2³² − 1.
    #[must_use]
    pub fn new(max_frames: usize, max_bytes: usize) -> Self {
        Self::starting_after(0, max_frames, max_bytes)
    }

    /// An empty history whose first frame will be the one after `tick`, which is capped at 2⁶³ − 1.
    #[must_use]
    pub fn starting_after(tick: Tick, max_frames: usize, max_bytes: usize) -> Self {
        Self {
            frames: Ring::default(),
            // Leaves room to count on from any argument.
            dropped: tick.min(Tick::MAX / 2),
            max_frames,
            #[allow(
                clippy::unnecessary_min_or_max,
                reason = "it is needed where `usize` has 64 bits"
            )]
            max_bytes: max_bytes.min(ring::MAX_BYTES),
            pinned: None,
        }
    }

    /// Stores the next tick's frame, and drops the oldest that no longer fit.
    #[inline]
    pub fn push(&mut self, frame: &[u8]) {
        while self.frames.len() > 0 && !self.has_room_for(frame) {
            self.frames.pop();
            self.dropped += 1;
        }
        self.frames.push(frame, self.max_frames);
    }

    /// Keeps every frame after `tick`, whatever their number, as long as their bytes fit: a
    /// snapshot of `tick` is of no use without them. `None` lifts that.
    pub fn pin_after(&mut self, tick: Option<Tick>) {
        self.pinned = tick;
    }

    #[inline]
    pub(crate) fn prefetch(&self) {
        self.frames.prefetch();
    }

    /// Also keeps the frames after `tick`, until the next [`Self::pin_after`].
    pub(crate) fn extend_pin(&mut self, tick: Tick) {
        self.pinned = Some(self.pinned.map_or(tick, |pinned| pinned.min(tick)));
    }

    /// The frame of `tick`, if it is kept.
    #[must_use]
    #[inline]
    pub fn get(&self, tick: Tick) -> Option<&[u8]> {
        self.get_with_span(tick).map(|(frame, _)| frame)
    }

    /// The first tick that is kept; one past [`Self::newest`] if none is.
    #[must_use]
    #[inline]
    pub fn oldest(&self) -> Tick {
        self.dropped + 1
    }

    /// The last tick that was pushed.
    #[must_use]
    #[inline]
    pub fn newest(&self) -> Tick {
        self.dropped + self.frames.len() as u64
    }

    /// Whether the frames kept lead from a world at `tick` to the newest.
    #[must_use]
    #[inline]
    pub fn continues(&self, tick: Tick) -> bool {
        (self.dropped..=self.newest()).contains(&tick)
    }

    /// A running count of bytes at the end of `tick`, overhead included, for measuring spans.
    #[inline]
    pub(crate) fn position(&self, tick: Tick) -> Option<u64> {
        let index = usize::try_from(tick.checked_sub(self.dropped)?).ok()?;
        Some(self.frames.position(index)? + tick * FRAME_OVERHEAD as u64)
    }

    /// The frame of `tick`, and the [positions](Self::position) before and after it.
    #[inline(always)]
    pub(crate) fn get_with_span(&self, tick: Tick) -> Option<(&[u8], Range<u64>)> {
        let index = usize::try_from(tick.checked_sub(self.oldest())?).ok()?;
        let (start, frame) = self.frames.get(index)?;
        let start = start.wrapping_add((tick - 1).wrapping_mul(FRAME_OVERHEAD as u64));
        Some((frame, start..start.wrapping_add((frame.len() + FRAME_OVERHEAD) as u64)))
    }

    #[inline]
    fn has_room_for(&self, frame: &[u8]) -> bool {
        let count = self.frames.len() + 1;
        (count <= self.max_frames || self.pinned.is_some_and(|tick| self.dropped >= tick))
            && self.frames.size() + frame.len() + count * FRAME_OVERHEAD <= self.max_bytes
    }
}
