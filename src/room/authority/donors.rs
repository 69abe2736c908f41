//! Snapshots that come from the players.
//!
//! A fetch needs two things: the donor's state of one tick, and the majority's checksum of that tick
//! to check it by. Only the first is the donor's to answer for.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::audit::Audit;
use super::rest::Rest;
use crate::ids::{Seat, SeatState, Tick};
use crate::room::event::Outbox;
use crate::room::peer::{Peer, Upload};
use crate::room::peers::Peers;
use crate::room::referee::Referee;
use crate::room::snapshots::{Snapshot, Trust};
use crate::time::{Awake, Nanos, SECOND};
use crate::transport::incoming::Received;

/// An upload that has run this long, and needs as long again, gets a rival.
const SLOW: Nanos = 5 * SECOND;
const MAX_FETCHES: usize = 2;
/// How long a whole state waits for the majority, before the missing voters stop counting.
const VOTE_TIME: Nanos = 10 * SECOND;
/// How long a whole state waits for the full checksums that are missing.
const AUDIT_TIME: Nanos = 3 * SECOND;

#[derive(Debug, Default)]
pub(in crate::room) struct Donors {
    /// Oldest first.
    fetches: Vec<Fetch>,
    /// Donors take turns. So a bad one is passed over without anyone having to prove it bad.
    last: Option<Seat>,
    /// Those asked since the last snapshot came.
    asked: BTreeSet<Seat>,
    failures: u64,
    next_size_warning: Awake,
    rests: BTreeMap<Seat, Rest>,
    /// Those who have said that their worlds have a quick checksum.
    quick: BTreeSet<Seat>,
}

#[derive(Debug)]
struct Fetch {
    snapshot: u64,
    donor: Seat,
    tick: Tick,
    seats: Vec<SeatState>,
    /// When it began or, once the state is in, when that came.
    since: Awake,
    state: Option<Received>,
    agreed: Option<u64>,
    audit: Audit,
    /// How much longer the upload seems to need.
    time_left: Nanos,
    /// How long the donor has taken to save, and whether it is done.
    saving: (Nanos, bool),
    /// Another fetch has made it needless, and whether by being faster.
    called_off: Option<bool>,
}

#[derive(Debug)]
pub(in crate::room) enum Fetched {
    Snapshot(Snapshot, Seat),
    /// With the donor, if the failure was its own.
    Failed(u64, Option<Seat>),
}

impl Donors {
    /// Whom to ask now, if anyone. `able` gives each seat with what speaks against it, and the least
    /// goes first. Unless `insist`, nobody is asked twice for one snapshot.
    pub(in crate::room) fn next<T: Ord + Copy>(
        &self,
        able: impl Iterator<Item = (Seat, T)>,
        insist: bool,
        now: Awake,
    ) -> Option<Seat> {
        let is_slow = |fetch: &Fetch| {
            fetch.state.is_none() && now - fetch.since >= SLOW && fetch.time_left > SLOW
        };
        let may_repeat = insist && self.fetches.is_empty();
        let able = able.filter(|(seat, _)| may_repeat || !self.asked.contains(seat));
        let turn = |&(seat, drawback): &(Seat, T)| {
            (self.asked.contains(&seat), drawback, Some(seat) <= self.last)
        };
        self.fetches.iter().all(is_slow).then(|| able.min_by_key(turn))?.map(|(seat, _)| seat)
    }

    pub(in crate::room) fn begin(
        &mut self,
        snapshot: u64,
        donor: Seat,
        (tick, seats): (Tick, Vec<SeatState>),
        (agreed, audit): (Option<u64>, Audit),
        now: Awake,
    ) {
        if self.fetches.len() >= MAX_FETCHES
            && let Some(slowest) = self.fetches.iter_mut().max_by_key(|fetch| fetch.time_left)
        {
            slowest.called_off = Some(true);
        }
        if !self.asked.insert(donor) {
            self.asked = BTreeSet::from([donor]);
        }
        self.last = Some(donor);
        let (state, called_off) = (None, None);
        self.fetches.push(Fetch {
            snapshot,
            donor,
            tick,
            seats,
            since: now,
            state,
            agreed,
            audit,
            time_left: Nanos::MAX,
            saving: (0, false),
            called_off,
        });
    }

    pub(in crate::room) fn note_quick(&mut self, seat: Seat) {
        self.quick.insert(seat);
    }

    /// A vote among those of these players who have a quick checksum.
    pub(in crate::room) fn audit(&self, players: &[Seat]) -> Audit {
        Audit::new(
            players.iter().copied().filter(|it| self.quick.contains(it)).collect(),
            players.len(),
        )
    }

    pub(in crate::room) fn note_full_checksum(&mut self, seat: Seat, tick: Tick, checksum: u64) {
        let fetches = self.fetches.iter_mut().filter(|fetch| fetch.tick == tick);
        fetches.for_each(|fetch| fetch.audit.vote(seat, checksum));
    }

    /// Lets those who failed be asked again.
    pub(in crate::room) fn start_afresh(&mut self) {
        self.asked = self.fetches.iter().map(|fetch| fetch.donor).collect();
    }

    pub(in crate::room) fn is_fetching(&self, snapshot: u64) -> bool {
        self.fetches.iter().any(|fetch| fetch.snapshot == snapshot)
    }

    /// The tick of the oldest fetch under way.
    pub(in crate::room) fn fetch_tick(&self) -> Option<Tick> {
        self.fetches.first().map(|fetch| fetch.tick)
    }

    pub(super) fn saves_slowly(&self, donor: Seat, now: Awake) -> bool {
        self.rests.get(&donor).is_some_and(|rest| rest.lasts(now))
    }

    /// How many times a donor has failed.
    pub(in crate::room) fn failures(&self) -> u64 {
        self.failures
    }

    /// A player says that the world is too large. Returns whether to tell the host: every player says
    /// it, and any of them may lie.
    pub(in crate::room) fn note_too_large(&mut self, now: Awake) -> bool {
        let is_news = now >= self.next_size_warning;
        if is_news {
            self.next_size_warning = now + 60 * SECOND;
        }
        is_news
    }

    /// Returns whether a fetch was waiting for this.
    pub(in crate::room) fn note_agreed(&mut self, tick: Tick, checksum: u64) -> bool {
        let waiting = self.fetches.iter_mut().filter(|fetch| fetch.tick == tick);
        waiting.map(|fetch| fetch.agreed = Some(checksum)).count() > 0
    }

    /// Takes out a fetch that has both its parts, or never will.
    pub(in crate::room) fn poll(
        &mut self,
        now: Awake,
        peers: &mut Peers,
        referee: &mut Referee,
        outbox: &mut Outbox,
    ) -> Option<Fetched> {
        let mut fetches = self.fetches.iter_mut().enumerate();
        let (index, outcome) =
            fetches.find_map(|(index, fetch)| Some((index, fetch.poll(now, peers, referee)?)))?;
        let fetch = self.fetches.remove(index);
        self.rests.entry(fetch.donor).or_default().note_save(fetch.saving.0, now);
        if let Some(peer) = fetch.uploader(peers) {
            peer.stop_upload(outbox);
        }
        match outcome {
            Fetched::Snapshot(..) => {
                self.asked.clear();
                self.fetches
                    .iter_mut()
                    .for_each(|it| it.called_off = Some(it.snapshot < fetch.snapshot));
            }
            Fetched::Failed(_, Some(_)) => self.failures += 1,
            Fetched::Failed(_, None) => _ = self.asked.remove(&fetch.donor),
        }
        Some(outcome)
    }
}

impl Fetch {
    fn uploader<'a>(&self, peers: &'a mut Peers) -> Option<&'a mut Peer> {
        let peer = peers.in_seat(self.donor).map(|id| &mut peers[id]);
        peer.filter(|peer| peer.upload().is_some_and(|upload| upload.id() == self.snapshot))
    }

    fn poll(&mut self, now: Awake, peers: &mut Peers, referee: &mut Referee) -> Option<Fetched> {
        let Self { snapshot: id, donor, tick, .. } = *self;
        let failed = |is_to_blame: bool| Some(Fetched::Failed(id, is_to_blame.then_some(donor)));
        if let Some(was_slower) = self.called_off {
            return failed(was_slower && self.state.is_none());
        }
        if referee.has_diverged(donor) {
            return failed(true);
        }
        if self.state.is_none() {
            let Some(peer) = self.uploader(peers) else {
                return failed(true);
            };
            if !self.saving.1 {
                let rtt = peer.connection().rtt().unwrap_or(0) as Nanos * 1000;
                self.saving =
                    (now - self.since - 2 * rtt, peer.upload().is_some_and(Upload::has_begun));
            }
            self.time_left = peer.upload().map_or(0, |upload| upload.time_left(now - self.since));
            if let Some(state) = peer.take_upload() {
                (self.state, self.since) = (Some(state), now);
            }
        }
        match self.agreed {
            Some(_) if self.audit.is_open() && now - self.since < AUDIT_TIME => None,
            Some(agreed) => {
                let Received { state, hash } = self.state.take()?;
                // The full checksum of a world that has a quick one is the hash of its state.
                if self.audit.result().is_some_and(|full| full != hash) {
                    return failed(true);
                }
                let (checksum, seats) =
                    (self.audit.result().unwrap_or(agreed), core::mem::take(&mut self.seats));
                let snapshot = Snapshot {
                    id,
                    tick,
                    checksum,
                    state: Arc::new(state),
                    seats,
                    is_foreign: false,
                    trust: Trust::of(hash, checksum, Some(donor)),
                };
                Some(Fetched::Snapshot(snapshot, donor))
            }
            None if !referee.may_yet_agree(tick) => failed(false),
            None if self.state.is_some() && now - self.since >= VOTE_TIME => {
                referee.suspend_missing_voters(tick);
                failed(false)
            }
            None => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::testing::{Parts, at};

    const ABLE: [(Seat, bool); 3] = [(Seat(0), false), (Seat(1), true), (Seat(2), false)];

    #[test]
    fn donors_take_turns_with_the_laggard_last_and_one_that_gives_nothing_fails() {
        let (mut donors, mut parts) = (Donors::default(), Parts::playing(3));
        let turns = [1, 2, 3].map(|snapshot| {
            let donor = donors.next(ABLE.into_iter(), false, at(0)).unwrap();
            donors.begin(snapshot, donor, (0, Vec::new()), Default::default(), at(0));
            let outcome =
                donors.poll(at(0), &mut parts.peers, &mut parts.referee, &mut parts.outbox);
            assert!(matches!(outcome, Some(Fetched::Failed(_, Some(_)))));
            donor.0
        });
        assert_eq!((turns, donors.next(ABLE.into_iter(), false, at(0))), ([0, 2, 1], None));
    }

    #[test]
    fn a_slow_donor_gets_a_rival() {
        let mut donors = Donors::default();
        donors.begin(1, Seat(0), (0, Vec::new()), Default::default(), at(0));
        let rivals = [4999, 5000].map(|ms| donors.next(ABLE.into_iter(), true, at(ms)));
        assert_eq!(rivals, [None, Some(Seat(2))]);
    }
}
