//! Pairs each diverged world with the right one of the same tick.

use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;

use crate::ids::{Seat, Tick};
use crate::room::authority::Donors;
use crate::room::config::{DesyncPolicy, RoomConfig};
use crate::room::event::{Event, Outbox};
use crate::room::peer::Upload;
use crate::room::peers::{PeerId, Peers};
use crate::room::snapshots::Snapshot;
use crate::time::Awake;

/// How many donors may fail before a diagnosis is given up.
const RETRIES: u8 = 3;

/// The diverged state comes as the peer's upload.
#[derive(Debug)]
struct Diagnosis {
    peer: PeerId,
    /// What is done with the player afterwards.
    then: DesyncPolicy,
    /// The snapshot that it is to be compared with, once that has been begun.
    against: Option<u64>,
    expected: Option<Arc<Snapshot>>,
    retries: u8,
}

#[derive(Debug, Default)]
pub(super) struct Diagnoses(BTreeMap<Seat, Diagnosis>);

impl Diagnoses {
    pub(super) fn open(&mut self, seat: Seat, peer: PeerId, then: DesyncPolicy) {
        self.0.insert(
            seat,
            Diagnosis { peer, then, against: None, expected: None, retries: RETRIES },
        );
    }

    /// What is to follow the seat's diagnosis, if it has one.
    pub(super) fn policy(&self, seat: Seat) -> Option<DesyncPolicy> {
        self.0.get(&seat).map(|diagnosis| diagnosis.then)
    }

    pub(super) fn needs_snapshot(&self, config: &RoomConfig) -> bool {
        self.0.values().any(|diagnosis| diagnosis.against.is_none()) && self.places(config) > 0
    }

    /// How many more may begin. Each may come to hold two states of the largest size.
    fn places(&self, config: &RoomConfig) -> usize {
        let most = (config.transfer_bytes / 2 / config.limits.snapshot_bytes as usize).max(1);
        most.saturating_sub(self.0.values().filter(|it| it.against.is_some()).count())
    }

    /// A snapshot of `tick` is being taken, so those who wait are asked for their state of it.
    pub(super) fn note_begun(
        &mut self,
        (snapshot, tick): (u64, Tick),
        peers: &mut Peers,
        now: Awake,
        config: &RoomConfig,
        outbox: &mut Outbox,
    ) {
        let places = self.places(config);
        for diagnosis in self.waiting_for(None).take(places) {
            diagnosis.against = Some(snapshot);
            peers[diagnosis.peer].request_upload(outbox, Upload::new(snapshot, tick, now, config));
        }
    }

    pub(super) fn note_taken(&mut self, snapshot: &Arc<Snapshot>) {
        for diagnosis in self.waiting_for(Some(snapshot.id)) {
            diagnosis.expected = Some(snapshot.clone());
        }
    }

    /// Both states must be of one tick, so when a donor fails, both are asked for again.
    pub(super) fn note_failed(&mut self, snapshot: u64, peers: &mut Peers, outbox: &mut Outbox) {
        for diagnosis in self.waiting_for(Some(snapshot)) {
            if diagnosis.retries > 0 {
                (diagnosis.against, diagnosis.retries) = (None, diagnosis.retries - 1);
                peers[diagnosis.peer].stop_upload(outbox);
            }
        }
    }

    /// The peers for whom both states are in, or one never will be.
    pub(super) fn over(
        &self,
        peers: &Peers,
        donors: Option<&Donors>,
        lacks_donors: bool,
    ) -> Vec<PeerId> {
        let is_over =
            |diagnosis: &&Diagnosis| match (diagnosis.against, peers[diagnosis.peer].upload()) {
                (None, _) => lacks_donors,
                (Some(_), None) => true,
                (Some(_), Some(upload)) if diagnosis.expected.is_some() => upload.is_done(),
                (Some(snapshot), Some(_)) => !donors.is_some_and(|it| it.is_fetching(snapshot)),
            };
        self.0.values().filter(is_over).map(|diagnosis| diagnosis.peer).collect()
    }

    /// Tells the host how it went, and returns what is to be done with the player.
    pub(super) fn close(
        &mut self,
        seat: Seat,
        actual: Option<Vec<u8>>,
        outbox: &mut Outbox,
    ) -> Option<DesyncPolicy> {
        let Diagnosis { then, expected, .. } = self.0.remove(&seat)?;
        outbox.event(match expected.zip(actual) {
            Some((right, actual)) => {
                Event::Diagnosis { seat, tick: right.tick, expected: right.state.to_vec(), actual }
            }
            None => Event::DiagnosisFailed { seat },
        });
        Some(then)
    }

    fn waiting_for(&mut self, snapshot: Option<u64>) -> impl Iterator<Item = &mut Diagnosis> {
        self.0.values_mut().filter(move |diagnosis| diagnosis.against == snapshot)
    }

    pub(super) fn discard(&mut self, seat: Seat) {
        self.0.remove(&seat);
    }
}
