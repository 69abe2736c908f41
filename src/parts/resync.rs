//! The choice between frames and a snapshot.

use core::fmt;

use super::FrameHistory;
use crate::ids::Tick;

/// How a client is brought up to date.
///
/// ```
/// use lockstep_room::parts::{FrameHistory, Resync};
///
/// let mut history = FrameHistory::new(200, 1 << 20);
/// (0..500).for_each(|_| history.push(b""));
/// assert_eq!(Resync::decide(Some(400), 500, 100, &history), Resync::Frames);
/// assert_eq!(Resync::decide(Some(399), 500, 100, &history), Resync::Snapshot);
/// assert_eq!(Resync::decide(None, 500, 100, &history), Resync::Snapshot);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serialize", derive(serde::Serialize))]
pub enum Resync {
    /// With the frames that it missed.
    Frames,
    /// With a whole world, and the frames since.
    Snapshot,
}

impl Resync {
    /// Chooses for a client that is to reach `goal`. `executed` is its world's tick, or `None` if
    /// it has no world from this timeline that can be trusted.
    #[must_use]
    pub fn decide(
        executed: Option<Tick>,
        goal: Tick,
        max_behind: u64,
        history: &FrameHistory,
    ) -> Self {
        match executed {
            Some(tick) if tick <= goal && goal - tick <= max_behind && history.continues(tick) => {
                Self::Frames
            }
            _ => Self::Snapshot,
        }
    }
}

impl fmt::Display for Resync {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Frames => "frames",
            Self::Snapshot => "snapshot",
        })
    }
}
