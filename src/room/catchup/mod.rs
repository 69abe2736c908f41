//! Gets snapshots to the peers that need them: to return, to join late, to watch or as a repair.

mod backoff;
mod diagnoses;

use alloc::collections::BTreeMap;
use alloc::sync::Arc;
use alloc::vec::Vec;

use super::authority::{Authority, Donors, Fetched};
use super::config::{DesyncPolicy, RoomConfig};
use super::event::{Event, Outbox};
use super::peer::{Peer, Upload};
use super::peers::{PeerId, Peers};
use super::referee::Referee;
use super::roster::Roster;
use super::sequencer::Sequencer;
use super::snapshots::{Snapshot, Snapshots};
use super::stats::RoomStats;
use super::timers::{Timer, Timers};
use crate::format::checkpoint::SavedSnapshot;
use crate::ids::{Seat, SeatState, Tick};
use crate::reason::Reason;
use crate::simulation::Simulation;
use crate::time::{Awake, Nanos, nanos};
use backoff::Backoff;
use diagnoses::Diagnoses;

/// A relay room with more seats than this tries every donor.
const MAX_REJECTIONS: u16 = 5;

/// The parts that catching up works through, lent for one step.
pub(super) struct Context<'a, S: Simulation> {
    pub(super) now: Awake,
    pub(super) config: &'a RoomConfig,
    pub(super) roster: &'a Roster,
    pub(super) peers: &'a mut Peers,
    pub(super) sequencer: &'a mut Sequencer,
    pub(super) referee: &'a mut Referee,
    pub(super) authority: &'a mut Authority<S>,
    pub(super) timers: &'a mut Timers,
    pub(super) outbox: &'a mut Outbox,
}

impl<S: Simulation> Context<'_, S> {
    /// The players that could give a snapshot now.
    pub(super) fn able_donors(&self) -> impl Iterator<Item = Seat> {
        self.roster.seats().filter(|&seat| {
            self.peers.in_seat(seat).is_some_and(|id| self.peers[id].is_playing())
                && self.roster.state(seat) != SeatState::Reconnecting
                && !self.referee.has_diverged(seat)
                && !self.referee.is_tied()
        })
    }

    /// Whether snapshots come from players, and none could give one now.
    pub(super) fn lacks_donors(&self) -> bool {
        self.authority.donors().is_some() && self.able_donors().next().is_none()
    }

    fn may_yet_have_donors(&self) -> bool {
        self.roster.seats().any(|seat| {
            self.roster.state(seat).is_taken()
                && !self.referee.has_diverged(seat)
                && self.peers.in_seat(seat).is_none_or(|id| self.peers[id].is_playing())
        })
    }
}

/// One peer's need of a snapshot, until it has loaded one.
#[derive(Clone, Copy, Debug, Default)]
struct Request {
    /// Set by the first poll.
    since: Option<Awake>,
    /// The last snapshot that it rejected. It gets a later one.
    rejected: u64,
    rejections: u32,
}

#[derive(Debug)]
pub(super) struct Catchup {
    snapshots: Snapshots,
    requests: BTreeMap<PeerId, Request>,
    diagnoses: Diagnoses,
    /// By seat.
    backoffs: Vec<Backoff>,
    next_keyframe: Tick,
    snapshots_taken: u64,
    snapshot_resyncs: u64,
    frame_resyncs: u64,
}

impl Catchup {
    pub(super) fn new(config: &RoomConfig) -> Self {
        Self {
            snapshots: Snapshots::default(),
            requests: BTreeMap::new(),
            diagnoses: Diagnoses::default(),
            backoffs: alloc::vec![Backoff::default(); config.setup.seats.into()],
            next_keyframe: Tick::MAX,
            snapshots_taken: 0,
            snapshot_resyncs: 0,
            frame_resyncs: 0,
        }
    }

    pub(super) fn restore(config: &RoomConfig, saved: &[SavedSnapshot<'_>]) -> Self {
        let (mut catchup, now) = (Self::new(config), Awake::default());
        // A checkpoint holds a world of any size, but a client takes no snapshot over the limit.
        let fits =
            |saved: &&SavedSnapshot<'_>| saved.state.len() <= config.limits.snapshot_bytes as usize;
        for &SavedSnapshot { tick, checksum, state } in saved.iter().filter(fits) {
            let (id, state) = (catchup.snapshots.begin(now), Arc::new(state.to_vec()));
            let snapshot = Arc::new(Snapshot { id, tick, checksum, state });
            catchup.snapshots.keep(snapshot, now, config.keyframe_bytes);
        }
        catchup
    }

    pub(super) fn snapshots(&self) -> impl Iterator<Item = &Snapshot> {
        self.snapshots.iter()
    }

    /// Forgets what was counted for the seat's last player.
    pub(super) fn reset_seat(&mut self, seat: Seat) {
        self.backoffs[seat.index()] = Backoff::default();
        self.diagnoses.discard(seat);
    }

    /// Takes a keyframe at this tick, and at every interval after it; with `None`, no more.
    pub(super) fn take_keyframes_from(&mut self, tick: Option<Tick>) {
        self.next_keyframe = tick.unwrap_or(Tick::MAX);
    }

    #[inline]
    pub(super) fn is_keyframe_due(&self, tick: Tick) -> bool {
        tick >= self.next_keyframe
    }

    pub(super) fn note_frame_resync(&mut self) {
        self.frame_resyncs += 1;
    }

    /// Has a peer's world replaced.
    pub(super) fn request<S: Simulation>(&mut self, id: PeerId, cx: &mut Context<'_, S>) {
        self.close_diagnosis(id, cx);
        if !cx.peers[id].awaits_snapshot() {
            self.requests.remove(&id);
        }
        self.requests.entry(id).or_default();
        cx.peers[id].become_awaiting_snapshot(cx.outbox);
        if let Some(seat) = cx.peers[id].seat() {
            cx.referee.excuse(seat);
        }
        cx.timers.fire(Timer::Upkeep);
    }

    /// Applies a desync policy to a player, after a diagnosis if the config asks for one.
    pub(super) fn on_diverged<S: Simulation>(
        &mut self,
        (id, seat): (PeerId, Seat),
        policy: DesyncPolicy,
        cx: &mut Context<'_, S>,
    ) {
        let peer = &mut cx.peers[id];
        peer.stop_upload(cx.outbox);
        if cx.config.diagnose && peer.is_playing() {
            peer.become_diagnosing();
            self.diagnoses.open(seat, id, policy);
        } else {
            self.apply(policy, id, cx);
        }
    }

    fn apply<S: Simulation>(&mut self, policy: DesyncPolicy, id: PeerId, cx: &mut Context<'_, S>) {
        match policy {
            DesyncPolicy::Repair => self.request(id, cx),
            DesyncPolicy::Remove => cx.peers.dismiss(id, Reason::Desynced),
            DesyncPolicy::Report => {}
        }
    }

    fn close_diagnosis<S: Simulation>(&mut self, id: PeerId, cx: &mut Context<'_, S>) {
        if let Some(seat) = cx.peers[id].seat().filter(|_| cx.peers[id].is_diagnosing()) {
            let actual = cx.peers[id].become_diagnosed(cx.outbox);
            if let Some(policy) = self.diagnoses.close(seat, actual, cx.outbox) {
                self.apply(policy, id, cx);
            }
        }
    }

    /// Gives up the diagnosis of a peer that dropped, and returns what was to follow it.
    pub(super) fn abandon_diagnosis(
        &mut self,
        seat: Seat,
        outbox: &mut Outbox,
    ) -> Option<DesyncPolicy> {
        self.diagnoses.close(seat, None, outbox)
    }

    pub(super) fn forget(&mut self, id: PeerId) {
        self.requests.remove(&id);
    }

    pub(super) fn on_loaded<S: Simulation>(
        &mut self,
        id: PeerId,
        snapshot: u64,
        cx: &mut Context<'_, S>,
    ) {
        if !cx.peers[id].become_loaded(snapshot) {
            return;
        }
        self.requests.remove(&id);
        if let Some(seat) = cx.peers[id].seat() {
            self.snapshot_resyncs += 1;
            if cx.referee.note_loaded(seat) {
                cx.outbox.event(Event::Repaired { seat });
            }
        }
    }

    /// Only the recipient can tell, and it may be lying: so it gets another, and nobody is blamed.
    pub(super) fn on_rejected<S: Simulation>(
        &mut self,
        id: PeerId,
        snapshot: u64,
        cx: &mut Context<'_, S>,
    ) {
        let Some(tick) = cx.peers[id].become_spoiled(snapshot) else {
            return;
        };
        cx.outbox.event(Event::SnapshotRejected { conn: cx.peers[id].conn(), tick });
        let request = self.requests.entry(id).or_default();
        *request = Request { since: None, rejected: snapshot, rejections: request.rejections + 1 };
        let donors = cx.authority.donors().map_or(0, |_| cx.config.setup.seats);
        if request.rejections >= MAX_REJECTIONS.max(donors).into() {
            give_up_on(id, cx);
        }
    }

    /// Takes in a fetch that has ended, and drops the snapshots that nobody can use.
    pub(super) fn collect<S: Simulation>(&mut self, cx: &mut Context<'_, S>) {
        match cx.authority.donors_mut().and_then(|it| it.poll(cx.peers, cx.referee, cx.outbox)) {
            Some(Fetched::Snapshot(snapshot)) => self.keep(snapshot, cx),
            Some(Fetched::Failed { snapshot, donor }) => {
                cx.outbox.event(Event::DonorFailed { seat: donor });
                self.diagnoses.note_failed(snapshot, cx.peers, cx.outbox);
            }
            None => {}
        }
        let delay = cx.config.spectator_delay;
        let keeps_base = delay > 0
            || (cx.authority.donors().is_some() && cx.config.relay_keyframes)
            || cx.lacks_donors();
        let base = keeps_base.then(|| cx.sequencer.tick().saturating_sub(delay));
        self.snapshots.prune(base, cx.sequencer.history(), cx.now);
    }

    /// Takes one peer's transfers a step further. Returns whether it needs a new snapshot taken.
    pub(super) fn serve<S: Simulation>(&mut self, id: PeerId, cx: &mut Context<'_, S>) -> bool {
        if cx.peers[id].upload_has_stalled(cx.now, cx.config) {
            cx.peers[id].stop_upload(cx.outbox);
            cx.timers.fire(Timer::Upkeep);
        }
        let may_come = |snapshot| match snapshot {
            Some(snapshot) => cx.authority.donors().is_some_and(|it| it.is_fetching(snapshot)),
            None => !cx.lacks_donors(),
        };
        let seat = cx.peers[id].seat();
        if seat.is_some_and(|seat| self.diagnoses.is_over(seat, &cx.peers[id], may_come)) {
            self.close_diagnosis(id, cx);
        }
        let needs_snapshot = cx.peers[id].awaits_snapshot() && self.follow_request(id, cx);
        cx.peers[id].send_chunks(cx.now, cx.outbox);
        needs_snapshot || seat.is_some_and(|seat| self.diagnoses.needs_snapshot(seat))
    }

    /// Offers a waiting peer a snapshot, gives up on it, or returns true for one to be taken.
    fn follow_request<S: Simulation>(&mut self, id: PeerId, cx: &mut Context<'_, S>) -> bool {
        let (seat, config) = (cx.peers[id].seat(), cx.config);
        if seat.is_some_and(|seat| !self.backoffs[seat.index()].allows_snapshot(cx.now)) {
            return false;
        }
        let request = self.requests.entry(id).or_default();
        let waited = cx.now - *request.since.get_or_insert(cx.now);
        let goal = cx.sequencer.horizon(seat);
        let any_age = (seat.is_none() && config.spectator_delay > 0) || cx.lacks_donors();
        if let Some(snapshot) = self.snapshots.best(goal, request.rejected, any_age, cx.now) {
            self.offer(id, snapshot.clone(), cx);
            return false;
        }
        // A snapshot of now is of no use to a delayed spectator, who waits for a keyframe.
        let waits_for_keyframe = goal < cx.sequencer.tick();
        let patience = nanos(config.limbo).max(3 * config.limits.silence());
        let hopeless = if waits_for_keyframe {
            let ticks = config.spectator_delay + config.ticks(config.keyframe_interval);
            waited >= patience + cx.sequencer.interval() * ticks as Nanos
        } else {
            cx.authority.donors().is_some_and(|donors| donors.fetch_tick().is_none())
                && (waited >= patience || !cx.may_yet_have_donors())
        };
        if hopeless {
            give_up_on(id, cx);
        }
        !hopeless && !waits_for_keyframe
    }

    fn offer<S: Simulation>(
        &mut self,
        id: PeerId,
        snapshot: Arc<Snapshot>,
        cx: &mut Context<'_, S>,
    ) {
        let peer = &mut cx.peers[id];
        let standing =
            peer.become_downloading(snapshot, cx.sequencer, cx.now, cx.config, cx.outbox);
        if let Some(seat) = peer.seat() {
            self.backoffs[seat.index()].note_snapshot(cx.now);
            cx.referee.pardon_up_to(seat, standing.tick);
        }
        let sent = cx.peers.send_frames(id, cx.sequencer, cx.now, cx.outbox);
        debug_assert!(sent.is_ok(), "a snapshot is kept only while its frames are");
    }

    /// Takes a snapshot if a keyframe is due, or if one is `needed` and none was just taken.
    pub(super) fn take_snapshot<S: Simulation>(&mut self, needed: bool, cx: &mut Context<'_, S>) {
        if self.is_keyframe_due(cx.sequencer.tick()) || (needed && self.snapshots.may_begin(cx.now))
        {
            match cx.authority.donors().map(|donors| donors.next(cx.able_donors())) {
                None => self.save(cx),
                Some(Some(donor)) => self.fetch(donor, cx),
                Some(None) => {}
            }
        }
    }

    fn save<S: Simulation>(&mut self, cx: &mut Context<'_, S>) {
        let is_keyframe = self.is_keyframe_due(cx.sequencer.tick());
        let id = self.begin(cx);
        let Authority::World(world) = cx.authority else {
            return;
        };
        let limit = cx.config.limits.snapshot_bytes as usize;
        cx.outbox.event(match world.save(id) {
            Ok(snapshot) if snapshot.state.len() <= limit => {
                if let (true, Some(recorder)) = (is_keyframe, cx.sequencer.recorder()) {
                    recorder.writer().keyframe(snapshot.checksum, &snapshot.state);
                }
                return self.keep(snapshot, cx);
            }
            Ok(snapshot) => Event::SnapshotTooLarge { size: snapshot.state.len(), limit },
            Err(error) => Event::WorldFailed(error),
        });
        for &id in self.requests.keys() {
            if cx.peers[id].awaits_snapshot() {
                give_up_on(id, cx);
            }
        }
    }

    fn fetch<S: Simulation>(&mut self, donor: Seat, cx: &mut Context<'_, S>) {
        let tick = cx.sequencer.tick();
        let agreed = cx.referee.truth(tick);
        if agreed.is_none() {
            // The tick may not be a checked one, or its vote may count on the very player who needs
            // the snapshot. So it is judged afresh, by those who can report now.
            cx.referee.open(tick, None, cx.now);
            for peer in
                cx.peers.admitted().filter(|peer| peer.seat().is_some() && peer.is_playing())
            {
                peer.ask_for_checksum(cx.outbox, tick);
            }
        }
        let snapshot = self.begin(cx);
        if let (Some(donors), Some(id)) = (cx.authority.donors_mut(), cx.peers.in_seat(donor)) {
            donors.begin(snapshot, donor, tick, agreed);
            cx.peers[id].request_upload(cx.outbox, Upload::new(snapshot, tick, cx.now, cx.config));
        }
    }

    /// Numbers a snapshot of this tick.
    fn begin<S: Simulation>(&mut self, cx: &mut Context<'_, S>) -> u64 {
        let tick = cx.sequencer.tick();
        if self.is_keyframe_due(tick) {
            self.next_keyframe = tick + cx.config.ticks(cx.config.keyframe_interval);
        }
        self.snapshots_taken += 1;
        let id = self.snapshots.begin(cx.now);
        self.diagnoses.note_begun((id, tick), cx.peers, cx.now, cx.config, cx.outbox);
        id
    }

    fn keep<S: Simulation>(&mut self, snapshot: Snapshot, cx: &mut Context<'_, S>) {
        let snapshot = Arc::new(snapshot);
        self.diagnoses.note_taken(&snapshot);
        self.snapshots.keep(snapshot, cx.now, cx.config.keyframe_bytes);
        cx.timers.fire(Timer::Upkeep);
    }

    /// Keeps the frames that follow each snapshot, and those that a peer is still catching up on.
    pub(super) fn pin_history<S: Simulation>(&self, cx: &mut Context<'_, S>) {
        let donors = cx.authority.donors();
        let needed_after = |peer: &Peer| match donors {
            None => peer.catching_up_from(),
            // If all of a relay room's players fall behind at once, none can give a snapshot.
            Some(_) => Some(peer.acked()?.saturating_sub(cx.config.resync_frames.into())),
        };
        let pins = cx.peers.iter().filter_map(needed_after);
        let pins = pins.chain(self.snapshots().map(|snapshot| snapshot.tick));
        let pins = pins.chain(donors.and_then(Donors::fetch_tick));
        let pin = pins.chain(cx.lacks_donors().then_some(0)).min();
        cx.sequencer.keep_frames_after(pin);
    }

    /// Whether what is kept here for a peer fits its state.
    pub(super) fn agrees_with(&self, id: PeerId, peer: &Peer) -> bool {
        peer.seat().is_some_and(|seat| self.diagnoses.contains(seat)) == peer.is_diagnosing()
            && (self.requests.contains_key(&id) || !peer.awaits_snapshot())
    }

    pub(super) fn fill_stats(&self, stats: &mut RoomStats) {
        stats.snapshots_taken = self.snapshots_taken;
        stats.snapshot_resyncs = self.snapshot_resyncs;
        stats.frame_resyncs = self.frame_resyncs;
    }
}

fn give_up_on<S: Simulation>(id: PeerId, cx: &mut Context<'_, S>) {
    let reason = cx.authority.donors().map_or(Reason::NoSnapshot, |_| Reason::NoDonor);
    cx.peers.dismiss(id, reason);
}
