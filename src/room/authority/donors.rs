//! Snapshots that come from the players.

use alloc::sync::Arc;

use crate::ids::{Seat, Tick};
use crate::room::event::Outbox;
use crate::room::peers::Peers;
use crate::room::referee::Referee;
use crate::room::snapshots::Snapshot;

#[derive(Debug, Default)]
pub(in crate::room) struct Donors {
    fetch: Option<Fetch>,
    /// Donors take turns. So a bad one is passed over without anyone having to prove it bad.
    last: Option<Seat>,
}

#[derive(Clone, Copy, Debug)]
struct Fetch {
    snapshot: u64,
    donor: Seat,
    tick: Tick,
    /// What the majority says that the snapshot's checksum must be.
    agreed: Option<u64>,
}

#[derive(Debug)]
pub(in crate::room) enum Fetched {
    Snapshot(Snapshot),
    Failed { snapshot: u64, donor: Seat },
}

impl Donors {
    /// Whose turn it is among `able`, unless a fetch is under way.
    pub(in crate::room) fn next(&self, able: impl Iterator<Item = Seat>) -> Option<Seat> {
        able.min_by_key(|&seat| Some(seat) <= self.last).filter(|_| self.fetch.is_none())
    }

    pub(in crate::room) fn begin(
        &mut self,
        snapshot: u64,
        donor: Seat,
        tick: Tick,
        agreed: Option<u64>,
    ) {
        self.last = Some(donor);
        self.fetch = Some(Fetch { snapshot, donor, tick, agreed });
    }

    pub(in crate::room) fn is_fetching(&self, snapshot: u64) -> bool {
        self.fetch.is_some_and(|fetch| fetch.snapshot == snapshot)
    }

    pub(in crate::room) fn fetch_tick(&self) -> Option<Tick> {
        self.fetch.map(|fetch| fetch.tick)
    }

    /// Returns whether the fetch was waiting for this.
    pub(in crate::room) fn note_agreed(&mut self, tick: Tick, checksum: u64) -> bool {
        let fetch = self.fetch.as_mut().filter(|fetch| fetch.tick == tick);
        fetch.map(|fetch| fetch.agreed = Some(checksum)).is_some()
    }

    /// Ends the fetch once both the state and its true checksum are in, or one never will be.
    pub(in crate::room) fn poll(
        &mut self,
        peers: &mut Peers,
        referee: &Referee,
        outbox: &mut Outbox,
    ) -> Option<Fetched> {
        let Fetch { snapshot, donor, tick, agreed } = self.fetch?;
        let peer = peers.in_seat(donor).map(|id| &mut peers[id]);
        let uploader = peer.filter(|peer| peer.upload().is_some_and(|up| up.id() == snapshot));
        let outcome = match (uploader, agreed) {
            (Some(peer), Some(checksum)) => {
                let state = Arc::new(peer.take_upload()?);
                Fetched::Snapshot(Snapshot { id: snapshot, tick, checksum, state })
            }
            (Some(_), None) if referee.is_open(tick) => return None,
            (peer, _) => {
                peer.into_iter().for_each(|peer| peer.stop_upload(outbox));
                Fetched::Failed { snapshot, donor }
            }
        };
        self.fetch = None;
        Some(outcome)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::testing::Parts;

    #[test]
    fn donors_take_turns_and_one_that_gives_nothing_fails() {
        let (mut donors, mut parts) = (Donors::default(), Parts::playing(3));
        let turns = [1, 2, 3].map(|snapshot| {
            let donor = donors.next([Seat(0), Seat(2)].into_iter()).unwrap();
            donors.begin(snapshot, donor, 0, None);
            let outcome = donors.poll(&mut parts.peers, &parts.referee, &mut parts.outbox);
            assert!(matches!(outcome, Some(Fetched::Failed { .. })));
            donor.0
        });
        assert_eq!(turns, [0, 2, 0]);
    }
}
