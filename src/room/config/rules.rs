//! The settings of what goes on beside the frames, and the host's say in which commands run.

use alloc::sync::Arc;
use core::fmt;
use core::panic::RefUnwindSafe;
use core::time::Duration;

use crate::ids::Seat;
use crate::reason::CommandError;

#[derive(Clone, Copy, Debug)]
pub(crate) struct MessageRules {
    pub(crate) bytes: usize,
    pub(crate) bytes_per_second: usize,
    pub(crate) screened: bool,
    pub(crate) spectators_reach_players: bool,
}

impl Default for MessageRules {
    fn default() -> Self {
        Self {
            bytes: 1 << 10,
            bytes_per_second: 2 << 10,
            screened: false,
            spectators_reach_players: false,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct PauseRules {
    /// For each seat.
    pub(crate) count: u32,
    /// Until then, only the player who paused can resume.
    pub(crate) shortest: Duration,
    pub(crate) longest: Duration,
}

type Filter = dyn Fn(Seat, &[u8]) -> Result<(), u16> + Send + Sync + RefUnwindSafe;

#[derive(Clone)]
pub(crate) struct CommandFilter(pub(super) Arc<Filter>);

impl CommandFilter {
    pub(crate) fn check(&self, seat: Seat, command: &[u8]) -> Result<(), CommandError> {
        self.0(seat, command).map_err(|code| CommandError::Rejected { code })
    }
}

impl fmt::Debug for CommandFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CommandFilter")
    }
}
