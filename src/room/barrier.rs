//! Holds the first tick until every player's world is built, and its checksum agrees.
//!
//! Checksums are asked for only once all are built. A vote that was open meanwhile would be decided
//! by the fastest machines alone.

use alloc::vec::Vec;

use super::peers::Peers;
use super::referee::Referee;
use super::roster::Roster;
use crate::ids::{Seat, Tick};

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Progress {
    Waiting,
    /// Every world is there, and is to be asked for its checksum.
    Built,
    Agreed,
}

#[derive(Debug, Default)]
pub(super) struct Barrier {
    /// The worlds that are there now have been asked.
    is_checking: bool,
    /// In order.
    awaited: Vec<Seat>,
}

impl Barrier {
    pub(super) fn awaited(&self) -> &[Seat] {
        &self.awaited
    }

    pub(super) fn is_checking(&self) -> bool {
        self.is_checking
    }

    /// A player has come whose connection has not been asked.
    pub(super) fn note_arrival(&mut self) {
        self.is_checking = false;
    }

    pub(super) fn poll(
        &mut self,
        tick: Tick,
        roster: &Roster,
        peers: &Peers,
        referee: &Referee,
    ) -> Progress {
        let players = roster.seats().filter(|&seat| roster.state(seat).is_taken());
        let peer = |seat| peers.in_seat(seat).map(|id| &peers[id]);
        self.awaited =
            players.clone().filter(|&seat| !peer(seat).is_some_and(|it| it.has_world())).collect();
        let was_checking = core::mem::replace(&mut self.is_checking, self.awaited.is_empty());
        if !self.is_checking {
            return Progress::Waiting;
        }
        let agrees = |seat| {
            was_checking
                && peer(seat).is_some_and(|it| it.has_finished(tick))
                && referee.confirms(seat, tick)
        };
        self.awaited.extend(players.filter(|&seat| !agrees(seat)));
        match (was_checking, self.awaited.is_empty()) {
            (false, _) => Progress::Built,
            (true, false) => Progress::Waiting,
            (true, true) => Progress::Agreed,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::testing::Parts;

    #[test]
    fn checksums_are_asked_for_once_and_again_after_someone_was_away() {
        let (mut parts, mut barrier) = (Parts::playing(2), Barrier::default());
        let mut poll = |parts: &Parts| {
            (barrier.poll(0, &parts.roster, &parts.peers, &parts.referee), barrier.awaited().len())
        };
        assert_eq!([poll(&parts), poll(&parts)], [(Progress::Built, 2), (Progress::Waiting, 2)]);
        parts.peers.remove(parts.peers.in_seat(Seat(1)).unwrap(), None, &mut parts.outbox);
        assert_eq!(poll(&parts), (Progress::Waiting, 1));
        parts.welcome(Seat(1), Some(0));
        assert_eq!(poll(&parts), (Progress::Built, 2));
    }
}
