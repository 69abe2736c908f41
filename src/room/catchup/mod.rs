//! Gets snapshots to the peers that need them: to return, to join late, to watch, as a repair, or
//! because they have fallen behind.

mod backoff;
mod context;
mod diagnoses;
mod requests;
mod saving;

use alloc::sync::Arc;
use alloc::vec::Vec;

pub(super) use context::Context;
pub(super) use requests::Fallback;

use super::authority::{Authority, Donors, Fetched};
use super::config::{DesyncPolicy, RoomConfig};
use super::event::{Event, Outbox};
use super::peer::{Peer, Upload};
use super::peers::PeerId;
use super::snapshots::{Snapshot, Snapshots, Trust};
use super::stats::RoomStats;
use super::timers::{Timer, Timers};
use crate::codec;
use crate::format::checkpoint::SavedSnapshot;
use crate::format::extensions::Down;
use crate::ids::{Seat, SeatState, Tick};
use crate::reason::Reason;

use crate::simulation::Simulation;
use crate::time::Awake;
use diagnoses::Diagnoses;
use requests::Requests;
use saving::Saving;

#[derive(Debug)]
pub(super) struct Catchup {
    snapshots: Snapshots,
    requests: Requests,
    diagnoses: Diagnoses,
    /// By seat: the tick of the world that its player dropped with.
    dropped_at: Vec<Option<Tick>>,
    /// Something has changed that may matter to every request.
    revisit: bool,
    /// The next snapshot that comes serves as a keyframe.
    owes_keyframe: bool,
    saving: Saving,
    snapshots_taken: u64,
    snapshot_resyncs: u64,
    frame_resyncs: u64,
}

impl Catchup {
    pub(super) fn new(config: &RoomConfig) -> Self {
        Self {
            snapshots: Snapshots::new(config.keyframe_bytes, config.transfer_bytes),
            requests: Requests::new(config),
            diagnoses: Diagnoses::default(),
            dropped_at: alloc::vec![None; config.setup.seats.into()],
            revisit: false,
            owes_keyframe: false,
            saving: Saving::default(),
            snapshots_taken: 0,
            snapshot_resyncs: 0,
            frame_resyncs: 0,
        }
    }

    /// `seats_at` gives what frames had told the worlds by a tick.
    pub(super) fn restore(
        config: &RoomConfig,
        saved: &[SavedSnapshot<'_>],
        seats_at: impl Fn(Tick) -> Vec<SeatState>,
    ) -> Self {
        let (mut catchup, now) = (Self::new(config), Awake::default());
        // A checkpoint holds a world of any size, but a client takes no snapshot over the limit.
        let limit = config.limits.snapshot_bytes as usize;
        for &SavedSnapshot { tick, checksum, state } in
            saved.iter().filter(|it| it.state.len() <= limit)
        {
            let (id, state) = (catchup.snapshots.begin(now), Arc::new(state.to_vec()));
            let is_foreign = config.is_foreign && tick == config.first_tick;
            let trust = Trust::of(codec::checksum(&state), checksum, None);
            let snapshot =
                Snapshot { id, tick, checksum, state, seats: seats_at(tick), is_foreign, trust };
            catchup.snapshots.keep(Arc::new(snapshot), now);
        }
        catchup
    }

    pub(super) fn snapshots(&self) -> impl Iterator<Item = &Snapshot> {
        self.snapshots.iter()
    }

    /// Forgets all of the seat's last player.
    pub(super) fn reset_seat(&mut self, seat: Seat) {
        self.requests.reset_seat(seat);
        self.diagnoses.discard(seat);
        self.dropped_at[seat.index()] = None;
    }

    /// Has the next step look at every request again.
    pub(super) fn revisit(&mut self, timers: &mut Timers) {
        self.revisit = true;
        timers.fire(Timer::Catchup);
    }

    pub(super) fn owe_keyframe<S: Simulation>(&mut self, cx: &mut Context<'_, S>) {
        self.owes_keyframe = true;
        cx.authority.donors_mut().map(Donors::start_afresh);
        cx.timers.fire(Timer::Catchup);
    }

    /// Starts the replay of a relay room that continues a saved game, which no frames lead to.
    pub(super) fn record_saved_game<S: Simulation>(&mut self, cx: &mut Context<'_, S>) {
        if cx.config.record && cx.rests_on_saved_game() {
            let usable = self.snapshots().find(|it| !it.is_foreign);
            match usable.map(|it| cx.sequencer.record_keyframe(it.tick, it.checksum, &it.state)) {
                Some(()) => cx.timers.fire(Timer::Bulk),
                None => self.owe_keyframe(cx),
            }
        }
    }

    /// Has the next snapshot given to the host as a saved game. The room's own world is saved at once.
    pub(super) fn save_game<S: Simulation>(&mut self, cx: &mut Context<'_, S>) {
        self.saving.ask(cx.sequencer.tick());
        match cx.authority.donors_mut() {
            Some(donors) => donors.start_afresh(),
            None => self.save(cx),
        }
        cx.timers.fire(Timer::Catchup);
    }

    pub(super) fn owes_save(&self) -> bool {
        self.saving.is_wanted()
    }

    pub(super) fn give_up_save(&mut self, outbox: &mut Outbox) {
        self.saving.conclude(outbox);
    }

    /// Whether no snapshot could be had for the seat's player, who is to come back by frames.
    pub(super) fn is_recalled(&self, seat: Seat) -> bool {
        self.requests.is_recalled(seat)
    }

    /// A player has come, by frames if `by_frames`.
    pub(super) fn note_return(&mut self, seat: Seat, by_frames: bool) {
        self.dropped_at[seat.index()] = None;
        self.frame_resyncs += u64::from(by_frames);
        self.requests.end_recall(seat);
    }

    /// A player has dropped, with a world at this tick. Its diagnosis is given up, and what was to
    /// follow that is returned.
    pub(super) fn note_drop(
        &mut self,
        seat: Seat,
        tick: Option<Tick>,
        outbox: &mut Outbox,
    ) -> Option<DesyncPolicy> {
        self.dropped_at[seat.index()] = tick;
        self.diagnoses.close(seat, None, outbox)
    }

    /// Whether the seat is to be removed once its diagnosis is over.
    pub(super) fn is_condemned(&self, seat: Seat) -> bool {
        self.diagnoses.policy(seat) == Some(DesyncPolicy::Remove)
    }

    pub(super) fn forget(&mut self, id: PeerId) {
        self.requests.remove(id, &mut self.snapshots);
    }

    /// Has a peer's world replaced.
    pub(super) fn request<S: Simulation>(
        &mut self,
        id: PeerId,
        fallback: Fallback,
        cx: &mut Context<'_, S>,
    ) {
        let peer = &cx.peers[id];
        let Some(role) = peer.role().filter(|_| !peer.is_parting() && !peer.is_in_lobby()) else {
            return;
        };
        if self.close_diagnosis(id, cx) == Some(DesyncPolicy::Remove) {
            return cx.peers.dismiss(id, Reason::Desynced);
        }
        self.requests.insert(id, role, fallback, &mut self.snapshots);
        cx.peers[id].become_awaiting_snapshot(cx.outbox);
        if let Some(seat) = role.seat() {
            cx.referee.excuse(seat);
            self.revisit |= cx.authority.donors().is_some();
        }
        if let Fallback::Frames(tick) = fallback
            && cx.authority.donors().is_some()
        {
            cx.sequencer.also_keep_frames_after(tick);
        }
        cx.timers.fire(Timer::Catchup);
    }

    /// Has those who waited in the lobby build their worlds. Those that can't go by frames from there get
    /// a snapshot.
    pub(super) fn release_lobby<S: Simulation>(&mut self, cx: &mut Context<'_, S>) {
        let (ids, tick) = (cx.peers.in_lobby(), cx.sequencer.tick());
        let build =
            Down::Build { is_saved_game: tick > 0, profiles: cx.config.setup.profiles.clone() };
        cx.peers.tell_all(ids.iter().copied(), &build, cx.outbox);
        for id in ids {
            match cx.peers[id].become_building(tick) && tick == 0 {
                true => cx.peers[id].become_resuming(tick, cx.sequencer),
                false => self.request(id, Fallback::None, cx),
            }
        }
    }

    /// Has a slow peer's world replaced, if a newer one can be had.
    pub(super) fn help_laggard<S: Simulation>(&mut self, id: PeerId, cx: &mut Context<'_, S>) {
        let (peer, seat) = (&cx.peers[id], cx.peers[id].seat());
        let (stepped, goal) = (peer.lag().stepped(), cx.sequencer.horizon(seat));
        let has_source = match cx.authority.donors() {
            _ if goal < cx.sequencer.tick() => {
                self.snapshots().any(|it| (stepped + 1..=goal).contains(&it.tick))
            }
            Some(_) => cx.able_donors().any(|(donor, is_slow)| !is_slow && Some(donor) != seat),
            None => !cx.authority.saves_slowly(None, cx.now),
        };
        // A diverged player is left to the desync policy.
        if has_source
            && !seat.is_some_and(|seat| cx.referee.has_diverged(seat))
            && peer.role().is_some_and(|role| self.requests.takes_laggard(role, cx.now))
        {
            self.request(id, Fallback::PlayOn(stepped), cx);
        }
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
        self.revisit(cx.timers);
    }

    pub(super) fn apply<S: Simulation>(
        &mut self,
        policy: DesyncPolicy,
        id: PeerId,
        cx: &mut Context<'_, S>,
    ) {
        match policy {
            DesyncPolicy::Repair => self.request(id, Fallback::None, cx),
            DesyncPolicy::Remove => cx.peers.dismiss(id, Reason::Desynced),
            DesyncPolicy::Report => {}
        }
    }

    /// Returns what is to be done with the peer, if it was under diagnosis.
    fn close_diagnosis<S: Simulation>(
        &mut self,
        id: PeerId,
        cx: &mut Context<'_, S>,
    ) -> Option<DesyncPolicy> {
        let seat = cx.peers[id].seat().filter(|_| cx.peers[id].is_diagnosing())?;
        let actual = cx.peers[id].become_diagnosed(cx.outbox).map(|it| it.state);
        self.diagnoses.close(seat, actual, cx.outbox)
    }

    pub(super) fn on_loaded<S: Simulation>(
        &mut self,
        id: PeerId,
        snapshot: u64,
        cx: &mut Context<'_, S>,
    ) {
        if !cx.peers[id].is_downloading(snapshot) {
            return;
        }
        let since = self.requests.remove(id, &mut self.snapshots);
        cx.peers[id].become_loaded(since.map_or(0, |since| cx.now - since), cx.sequencer);
        if let Some(seat) = cx.peers[id].seat() {
            self.snapshot_resyncs += 1;
            if cx.referee.note_loaded(seat, cx.sequencer.tick()) {
                cx.outbox.event(Event::Repaired { seat });
            }
        } else {
            cx.referee.note_spectator_loaded(cx.peers[id].conn());
        }
    }

    pub(super) fn on_rejected<S: Simulation>(
        &mut self,
        id: PeerId,
        snapshot: u64,
        cx: &mut Context<'_, S>,
    ) {
        if let Some(tick) = cx.peers[id].become_spoiled(snapshot) {
            cx.outbox.event(Event::SnapshotRejected { conn: cx.peers[id].conn(), tick });
            self.requests.reject(id, snapshot, &mut self.snapshots, cx);
            cx.timers.fire(Timer::Catchup);
        }
    }

    /// Takes fetches, diagnoses and requests a step further, and takes a snapshot if one is needed.
    pub(super) fn step<S: Simulation>(&mut self, cx: &mut Context<'_, S>) {
        self.collect(cx);
        cx.referee.keep_vote_open(cx.authority.donors().and_then(Donors::fetch_tick));
        let lacks_donors = cx.lacks_donors();
        self.prune(lacks_donors, cx);
        for id in self.diagnoses.over(cx.peers, cx.authority.donors(), lacks_donors) {
            if let Some(policy) = self.close_diagnosis(id, cx) {
                self.apply(policy, id, cx);
            }
        }
        let all = core::mem::take(&mut self.revisit);
        let needed = self.requests.serve(all, &mut self.snapshots, cx)
            | self.diagnoses.needs_snapshot(cx.config);
        let may_begin = self.snapshots.may_begin(cx.now);
        match cx.authority.donors() {
            None if self.owes_keyframe || (needed && may_begin) => self.save(cx),
            Some(donors) if (needed || self.owes_keyframe || self.owes_save()) && may_begin => {
                let doubted = self.requests.doubted(cx);
                let able = cx.able_donors();
                let able = able.map(|(seat, is_slow)| (seat, (doubted.contains(&seat), is_slow)));
                match donors.next(able, needed, cx.now) {
                    Some(donor) => self.fetch(donor, cx),
                    None if donors.fetch_tick().is_none() => self.give_up_save(cx.outbox),
                    None => {}
                }
            }
            _ => {}
        }
    }

    /// Takes in the fetches that have ended.
    fn collect<S: Simulation>(&mut self, cx: &mut Context<'_, S>) {
        while let Some(fetched) = cx
            .authority
            .donors_mut()
            .and_then(|it| it.poll(cx.now, cx.peers, cx.referee, cx.outbox))
        {
            match fetched {
                Fetched::Snapshot(snapshot, donor) => {
                    let was_keyframe = self.keep(snapshot, cx);
                    // One donor's word is too little for a restore to rest on.
                    self.owes_keyframe = was_keyframe
                        && !self.snapshots.is_backed()
                        && self.snapshots().count() == 1
                        && cx.able_donors().any(|(other, _)| other != donor);
                }
                Fetched::Failed(snapshot, donor) => {
                    donor.into_iter().for_each(|seat| cx.outbox.event(Event::DonorFailed { seat }));
                    self.diagnoses.note_failed(snapshot, cx.peers, cx.outbox);
                    self.revisit = true;
                }
            }
        }
    }

    fn prune<S: Simulation>(&mut self, lacks_donors: bool, cx: &mut Context<'_, S>) {
        if lacks_donors {
            // Whoever returns first may need all the frames that there are.
            cx.sequencer.also_keep_frames_after(0);
        }
        let takes_keyframes = cx.authority.donors().is_some() && cx.config.relay_keyframes;
        let keeps_base = takes_keyframes
            || lacks_donors
            || cx.rests_on_saved_game()
            || cx.config.spectator_delay > 0;
        self.snapshots.prune(
            keeps_base.then(|| cx.sequencer.horizon(None)),
            cx.sequencer.history(),
            cx.now,
        );
    }

    fn save<S: Simulation>(&mut self, cx: &mut Context<'_, S>) {
        let id = self.begin(cx);
        let Authority::World(world) = cx.authority else {
            return;
        };
        match world.snapshot(id, cx.roster.sealed()) {
            Ok(snapshot) => _ = self.keep(snapshot, cx),
            Err(failure) => {
                self.owes_keyframe = false;
                cx.outbox.event(failure);
                self.give_up_save(cx.outbox);
                self.requests.give_up_all(&mut self.snapshots, cx);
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
        let (snapshot, players) = (self.begin(cx), Vec::from_iter(cx.able_donors().map(|it| it.0)));
        if let (Some(donors), Some(id)) = (cx.authority.donors_mut(), cx.peers.in_seat(donor)) {
            let audit = donors.audit(&players);
            for seat in audit.awaited() {
                let voter = cx.peers.in_seat(seat);
                voter
                    .into_iter()
                    .for_each(|id| cx.peers[id].ask_for_full_checksum(cx.outbox, tick));
            }
            donors.begin(snapshot, donor, (tick, cx.roster.sealed()), (agreed, audit), cx.now);
            cx.peers[id].request_upload(cx.outbox, Upload::new(snapshot, tick, cx.now, cx.config));
        }
        // A slower fetch may have been called off for this one.
        cx.timers.fire(Timer::Catchup);
    }

    /// Numbers a snapshot of this tick.
    fn begin<S: Simulation>(&mut self, cx: &mut Context<'_, S>) -> u64 {
        let (id, tick) = (self.snapshots.begin(cx.now), cx.sequencer.tick());
        self.snapshots_taken += 1;
        self.diagnoses.note_begun((id, tick), cx.peers, cx.now, cx.config, cx.outbox);
        cx.sequencer.also_keep_frames_after(tick);
        id
    }

    /// Returns whether it serves as a keyframe.
    fn keep<S: Simulation>(&mut self, snapshot: Snapshot, cx: &mut Context<'_, S>) -> bool {
        let is_keyframe = core::mem::take(&mut self.owes_keyframe);
        if is_keyframe {
            cx.sequencer.record_keyframe(snapshot.tick, snapshot.checksum, &snapshot.state);
            cx.timers.fire(Timer::Bulk);
        }
        if self.saving.is_wanted() {
            let is_doubtful = snapshot.trust != Trust::Proven && cx.able_donors().nth(1).is_some();
            self.saving.offer(&snapshot, is_doubtful, cx.config, cx.outbox);
            cx.timers.fire(Timer::Phase);
        }
        let snapshot = Arc::new(snapshot);
        self.diagnoses.note_taken(&snapshot);
        self.snapshots.keep(snapshot, cx.now);
        self.revisit(cx.timers);
        is_keyframe
    }

    /// Lets go of the old frames that no snapshot and no peer needs any more.
    pub(super) fn release_frames<S: Simulation>(&self, cx: &mut Context<'_, S>) {
        let for_peers = match cx.authority.donors() {
            None => cx
                .peers
                .iter()
                .filter_map(Peer::catching_up_from)
                .chain(self.requests.oldest_fallback())
                .min(),
            Some(_) if cx.lacks_donors() => Some(0),
            // The last donor may go at any moment, and frames are then the only way back.
            Some(donors) => {
                let margin = cx.config.resync_frames.into();
                let worlds = cx
                    .peers
                    .iter()
                    .filter_map(|peer| Some(peer.world_tick()?.saturating_sub(margin)));
                let away = self
                    .dropped_at
                    .iter()
                    .flatten()
                    .copied()
                    .chain(self.requests.oldest_fallback());
                let transfers =
                    cx.peers.iter().filter_map(Peer::catching_up_from).chain(donors.fetch_tick());
                worlds.chain(away).chain(transfers).min()
            }
        };
        cx.sequencer
            .keep_frames_after(for_peers.into_iter().chain(self.snapshots.oldest_tick()).min());
    }

    /// Whether what is kept here for a peer fits its state.
    pub(super) fn agrees_with(&self, id: PeerId, peer: &Peer) -> bool {
        peer.seat().is_some_and(|seat| self.diagnoses.policy(seat).is_some())
            == peer.is_diagnosing()
            && self.requests.contains(id) == peer.needs_snapshot()
    }

    pub(super) fn fill_stats(&self, stats: &mut RoomStats) {
        stats.snapshots_taken = self.snapshots_taken;
        stats.snapshot_resyncs = self.snapshot_resyncs;
        stats.frame_resyncs = self.frame_resyncs;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::peers::Departure;
    use crate::room::testing::{Parts, at, seal};

    /// The departure that follows when the only player of a relay room needs a snapshot.
    fn alone(fallback: Fallback) -> (Option<Departure>, bool) {
        let mut parts = Parts::playing(1);
        let (mut catchup, id) =
            (Catchup::new(&parts.config), parts.peers.in_seat(Seat(0)).unwrap());
        seal(&mut parts.sequencer, 5);
        catchup.request(id, fallback, &mut parts.context(at(0)));
        catchup.step(&mut parts.context(at(0)));
        (parts.peers.pop_departure(), parts.peers[id].is_playing())
    }

    #[test]
    fn with_no_donor_a_peer_loses_its_seat_only_if_it_has_no_other_way() {
        assert_eq!(alone(Fallback::PlayOn(1)), (None, true));
        assert!(matches!(alone(Fallback::Frames(1)).0, Some(Departure::Recall(_))));
        assert_eq!(alone(Fallback::None).0, Some(Departure::Unseat(Seat(0), Reason::NoDonor)));
    }
}
