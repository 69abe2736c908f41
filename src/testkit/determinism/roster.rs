//! Keeps made-up frames to those that a room could seal.

use alloc::vec;
use alloc::vec::Vec;

use crate::ids::{Issuer, Seat, Tick};
use crate::simulation::SeatChange::{self, Disconnected, Joined, Left, Reconnected, Reconnecting};

/// The last change to each seat, and its tick.
pub(super) struct Roster(Vec<Option<(Tick, SeatChange)>>);

impl Roster {
    pub(super) fn new(seats: u16) -> Self {
        Self(vec![None; seats.into()])
    }

    /// Makes the change if it can follow the seat's last one.
    ///
    /// A frame tells only where a seat has got to, so a quick return skips steps, and only a join
    /// shares its frame with another change. With late join, a newcomer takes a seat that was left.
    pub(super) fn change(&mut self, tick: Tick, seat: Seat, change: SeatChange) -> bool {
        let last = &mut self.0[seat.index()];
        let frame_is_full = last.is_some_and(|(at, last)| at == tick && last != Joined);
        let possible = !frame_is_full
            && matches!(
                (last.map(|(_, last)| last), change),
                (None | Some(Left), Joined)
                    | (Some(Joined | Reconnected), Disconnected | Reconnecting | Left)
                    | (Some(Disconnected), Reconnecting | Reconnected | Left)
                    | (Some(Reconnecting), Reconnected | Disconnected | Left)
            );
        if possible {
            *last = Some((tick, change));
        }
        possible
    }

    /// A player who has dropped counts: commands that were already waiting still run.
    pub(super) fn can_command(&self, issuer: Issuer) -> bool {
        let seated = |seat: Seat| !matches!(self.0[seat.index()], None | Some((_, Left)));
        issuer.seat().is_none_or(seated)
    }
}
