//! A relay room's snapshots, which come from its players.

use alloc::sync::Arc;

use super::link::Link;
use super::seats::Player;
use super::snapshots::Snapshot;
use super::transfers::Upload;
use super::{Event, Room};
use crate::format::control::ToClient;
use crate::ids::{Seat, Tick};
use crate::simulation::Simulation;

#[derive(Debug, Default)]
pub(super) struct Donors {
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

impl Donors {
    pub(super) fn is_fetching(&self, snapshot: u64) -> bool {
        self.fetch.is_some_and(|fetch| fetch.snapshot == snapshot)
    }

    pub(super) fn fetch_tick(&self) -> Option<Tick> {
        self.fetch.map(|fetch| fetch.tick)
    }

    /// Returns whether the fetch was waiting for this.
    pub(super) fn note_agreed(&mut self, tick: Tick, checksum: u64) -> bool {
        let fetch = self.fetch.as_mut().filter(|fetch| fetch.tick == tick);
        fetch.map(|fetch| fetch.agreed = Some(checksum)).is_some()
    }
}

impl<S: Simulation> Room<S> {
    /// The players that could give a snapshot now.
    pub(super) fn able_donors(&self) -> impl Iterator<Item = Seat> {
        self.seats.iter().filter_map(|(seat, player)| {
            let link = self.links.get(player.link?)?;
            let healthy = link.is_fit() && !link.returning && !player.tenure.diverged;
            (healthy && !self.ties.is_open()).then_some(seat)
        })
    }

    /// Whether this is a relay room with nobody to give a snapshot now.
    pub(super) fn lacks_donors(&self) -> bool {
        self.world.is_none() && self.able_donors().next().is_none()
    }

    /// Whether a client should stop waiting: no donor is at work, and none can come, or come in time.
    pub(super) fn is_out_of_donors(&self, waited_enough: bool) -> bool {
        let may_yet_give = |player: &Player| {
            let link = player.link.and_then(|id| self.links.get(id));
            player.state().is_taken() && !player.tenure.diverged && link.is_none_or(Link::is_fit)
        };
        self.donors.fetch.is_none()
            && (waited_enough || !self.seats.iter().any(|(_, player)| may_yet_give(player)))
    }

    pub(super) fn fetch_snapshot(&mut self) {
        let in_turn = self.able_donors().find(|&seat| Some(seat) > self.donors.last);
        let donor = in_turn.or_else(|| self.able_donors().next());
        let Some(donor) = donor.filter(|_| self.donors.fetch.is_none()) else {
            return;
        };
        let tick = self.tick();
        let agreed = self.hashes.truth(tick);
        if agreed.is_none() {
            self.call_for_checksums();
        }
        let snapshot = self.begin_snapshot();
        self.donors.last = Some(donor);
        self.donors.fetch = Some(Fetch { snapshot, donor, tick, agreed });
        if let Some(link) = self.seats[donor].link.and_then(|id| self.links.get_mut(id)) {
            let upload = Upload::new(snapshot, tick, self.clock.awake_time(), &self.config);
            link.request_upload(&mut self.outbox, upload);
        }
    }

    /// Has this tick judged by those who can report now. It may not be a checked tick, or its
    /// slot may count on the very player who needs the snapshot.
    fn call_for_checksums(&mut self) {
        self.open_hash_slot();
        let tick = self.tick();
        for link in self.links.admitted().filter(|link| link.seat().is_some() && link.is_fit()) {
            link.next_checked = link.next_checked.min(tick);
            link.ask(&mut self.outbox, tick, &ToClient::Probe { tick, upload: None });
        }
    }

    pub(super) fn follow_fetch(&mut self) {
        let Some(fetch) = self.donors.fetch else {
            return;
        };
        let link = self.seats[fetch.donor].link.and_then(|id| self.links.get_mut(id));
        let mut link =
            link.filter(|link| link.upload.as_ref().is_some_and(|up| up.id == fetch.snapshot));
        if let (Some(link), Some(checksum)) = (&mut link, fetch.agreed)
            && let Some(upload) = link.upload.take_if(|upload| upload.is_done())
        {
            self.donors.fetch = None;
            self.keep_snapshot(Snapshot {
                id: fetch.snapshot,
                tick: fetch.tick,
                checksum,
                state: Arc::new(upload.into_state()),
            });
        } else if link.is_none() || (fetch.agreed.is_none() && !self.hashes.is_open(fetch.tick)) {
            if let Some(link) = link {
                link.stop_upload(&mut self.outbox);
            }
            self.donors.fetch = None;
            self.outbox.event(Event::DonorFailed { seat: fetch.donor });
            self.reopen_cases(fetch.snapshot);
        }
    }
}
