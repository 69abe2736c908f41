//! Keeps made-up frames to those that a room could seal.

use alloc::vec;
use alloc::vec::Vec;

use crate::ids::{Issuer, Seat};
use crate::simulation::SeatChange::{self, Disconnected, Joined, Left, Reconnected, Reconnecting};

/// The last change to each seat.
pub(super) struct Roster(Vec<Option<SeatChange>>);

impl Roster {
    pub(super) fn new(seats: u16) -> Self {
        Self(vec![None; seats.into()])
    }

    /// Makes the change if it can follow the seat's last one.
    pub(super) fn change(&mut self, seat: Seat, change: SeatChange) -> bool {
        let last = &mut self.0[seat.index()];
        let possible = matches!(
            (*last, change),
            (None, Joined)
                | (Some(Joined | Reconnected), Disconnected | Left)
                | (Some(Disconnected), Reconnecting | Left)
                | (Some(Reconnecting), Reconnected | Disconnected | Left)
        );
        if possible {
            *last = Some(change);
        }
        possible
    }

    /// A player who has dropped counts: commands that were already waiting still run.
    pub(super) fn can_command(&self, issuer: Issuer) -> bool {
        let seated = |seat: Seat| !matches!(self.0[seat.index()], None | Some(Left));
        issuer.seat().is_none_or(seated)
    }
}
