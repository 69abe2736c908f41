//! What the referee tells the room.

use alloc::vec::Vec;

use super::spectators::Mismatch;
use crate::ids::{Seat, Tick};
use crate::room::config::DesyncPolicy;

#[derive(Debug, PartialEq, Eq)]
pub(in crate::room) enum Verdict {
    Diverged(Divergence),
    /// With what is to be done about it.
    SpectatorDiverged(Mismatch, DesyncPolicy),
    /// A majority has settled a tick, which may end a tie.
    Agreed {
        tick: Tick,
        checksum: u64,
        ends_tie: bool,
    },
    /// The players disagree, with no majority. It comes once, however many ticks that lasts.
    Tied {
        tick: Tick,
        checksums: Vec<(Seat, u64)>,
    },
    Overdue {
        seat: Seat,
        tick: Tick,
    },
    /// The players agree with each other, and not with the room's own world.
    StandsAlone {
        tick: Tick,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::room) struct Divergence {
    pub(in crate::room) seat: Seat,
    pub(in crate::room) tick: Tick,
    pub(in crate::room) expected: u64,
    pub(in crate::room) actual: u64,
    /// The config's, or `Remove` if the player has had its repairs.
    pub(in crate::room) policy: DesyncPolicy,
}
