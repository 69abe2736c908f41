//! Gets snapshots to the clients that need them.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::time::Duration;

use super::link::{Fitness, Link, Role};
use super::links::LinkId;
use super::snapshots::Snapshot;
use super::transfers::{Download, Progress, Upload, Want};
use super::{Event, Phase, Room};
use crate::format::control::ToClient;
use crate::reason::Reason;
use crate::simulation::Simulation;
use crate::transport::chunks::Outgoing;

/// A relay room with more seats than this tries every donor.
const MAX_REJECTIONS: u16 = 5;

impl<S: Simulation> Room<S> {
    pub(super) fn supply_snapshots(&mut self) {
        self.follow_fetch();
        self.drop_old_snapshots();
        let mut needed = false;
        for id in self.links.ids() {
            if self.links.get(id).is_some_and(Link::is_transferring) {
                needed |= self.serve(id);
            }
        }
        let may_begin = self.snapshots.may_begin(self.clock.awake_time());
        if self.is_keyframe_due() || (needed && may_begin) {
            match self.world {
                Some(_) => self.save_snapshot(),
                None => self.fetch_snapshot(),
            }
        }
        self.pin_history();
    }

    #[inline]
    pub(super) fn is_keyframe_due(&self) -> bool {
        self.tick() >= self.agenda.next_keyframe && self.phase < Phase::Closing
    }

    /// Takes one link a step further. Returns whether it needs a new snapshot to be taken.
    fn serve(&mut self, id: LinkId) -> bool {
        let now = self.clock.awake_time();
        if let Some(link) = self.links.get_mut(id)
            && link.upload.as_mut().is_some_and(|upload| upload.has_stalled(now, &self.config))
        {
            link.stop_upload(&mut self.outbox);
            self.agenda.pressing = true;
        }
        self.follow_case(id);
        let needs_snapshot = self.follow_want(id);
        self.send_chunks(id);
        let fitness = self.links.get(id).map(|link| &link.fitness);
        needs_snapshot || matches!(fitness, Some(Fitness::Examined(case)) if case.against.is_none())
    }

    /// From now on a link's checksums don't count, until it has loaded a snapshot.
    pub(super) fn want_snapshot(&mut self, id: LinkId) {
        self.close_case(id);
        let Some(link) = self.links.get_mut(id) else {
            return;
        };
        if !matches!(link.fitness, Fitness::Wanting(_)) {
            link.fitness = Fitness::Wanting(Box::default());
        }
        link.stop_upload(&mut self.outbox);
        if let Some(seat) = link.seat() {
            self.hashes.excuse(seat);
        }
        self.agenda.pressing = true;
    }

    /// Offers a waiting link a snapshot, gives up on it, or returns true for one to be taken.
    fn follow_want(&mut self, id: LinkId) -> bool {
        let now = self.clock.awake_time();
        let Some(Link { role, fitness: Fitness::Wanting(want), .. }) = self.links.get_mut(id)
        else {
            return false;
        };
        if matches!(*role, Role::Player(seat) if !self.seats[seat].backoff.allows_snapshot(now)) {
            return false;
        }
        let waited = now - *want.since.get_or_insert(now);
        let (role, want) = (*role, **want);
        let goal = self.horizon(role);
        let delayed = matches!(role, Role::Spectator(_)) && self.config.spectator_delay > 0;
        let any_age = delayed || self.lacks_donors();
        if let Some(snapshot) = self.snapshots.best(goal, want.rejected, any_age, now) {
            self.offer(id, snapshot.clone(), want);
            return false;
        }
        // A snapshot of now is of no use to a delayed spectator, who waits for a keyframe.
        let waits_for_keyframe = goal < self.tick();
        let patience = self.config.limbo.max(3 * self.config.silence());
        let hopeless = match waits_for_keyframe {
            true => waited >= patience + self.keyframe_wait(),
            false => self.world.is_none() && self.is_out_of_donors(waited >= patience),
        };
        if hopeless {
            self.strand(id);
        }
        !hopeless && !waits_for_keyframe
    }

    /// How long it can take a keyframe to be made and to grow old enough for spectators.
    fn keyframe_wait(&self) -> Duration {
        let ticks = self.config.spectator_delay + self.config.ticks(self.config.keyframe_interval);
        crate::time::duration(self.schedule.interval()) * ticks as u32
    }

    fn strand(&mut self, id: LinkId) {
        let reason = match self.world {
            Some(_) => Reason::NoSnapshot,
            None => Reason::NoDonor,
        };
        self.dismiss(id, reason);
    }

    fn offer(&mut self, id: LinkId, snapshot: Arc<Snapshot>, want: Want) {
        let now = self.clock.awake_time();
        let Some(standing) = self.links.get(id).map(|link| self.standing(link.role)) else {
            return;
        };
        let Some(link) = self.links.get_mut(id) else {
            return;
        };
        if let Some(seat) = link.seat() {
            self.seats[seat].backoff.note_snapshot(now);
            self.seats[seat].judged_from = standing.tick + 1;
        }
        let offer = ToClient::Snapshot {
            id: snapshot.id,
            tick: snapshot.tick,
            len: snapshot.state.len() as u64,
            checksum: snapshot.checksum,
            standing,
        };
        link.ask(&mut self.outbox, standing.tick, &offer);
        link.behind_until = standing.tick;
        link.feed.start_after(snapshot.tick, &self.history);
        link.fitness = Fitness::Loading(Box::new(Download {
            chunks: Outgoing::new(snapshot.id, snapshot.state.clone(), now),
            snapshot,
            progress: Progress::new(now, &self.config),
            rejections: want.rejections,
        }));
        self.feed(id);
    }

    fn send_chunks(&mut self, id: LinkId) {
        let Some(link) = self.links.get_mut(id) else {
            return;
        };
        let Fitness::Loading(download) = &mut link.fitness else {
            return;
        };
        let id = download.chunks.id;
        while let Some(bytes) = download.chunks.next_chunk(self.clock.awake_time()) {
            let write = |out: &mut Vec<u8>| crate::format::put(out, &ToClient::Chunk { id, bytes });
            link.bytes_sent += self.outbox.reliable(link.conn, write) as u64;
        }
    }

    pub(super) fn on_loaded(&mut self, id: LinkId, transfer: u64) {
        let Some(link) = self.links.get_mut(id) else {
            return;
        };
        let Some(download) = link.download(transfer) else {
            return;
        };
        link.next_checked = download.snapshot.tick + 1;
        link.fitness = Fitness::Fit;
        if let Some(seat) = link.seat() {
            self.hashes.expect(seat);
            self.totals.snapshot_resyncs += 1;
            if core::mem::take(&mut self.seats[seat].tenure.diverged) {
                self.outbox.event(Event::Repaired { seat });
            }
        }
    }

    /// Only the recipient can tell, and it may be lying: so it gets another, and no more follows.
    pub(super) fn on_rejected(&mut self, id: LinkId, transfer: u64) {
        let Some(link) = self.links.get_mut(id) else {
            return;
        };
        let Some(download) = link.download(transfer) else {
            return;
        };
        let (tick, rejections) = (download.snapshot.tick, download.rejections + 1);
        self.outbox.event(Event::SnapshotRejected { conn: link.conn, tick });
        link.feed.stop();
        link.fitness =
            Fitness::Wanting(Box::new(Want { since: None, rejected: transfer, rejections }));
        let donors = if self.world.is_none() { self.config.setup.seats } else { 0 };
        if rejections >= MAX_REJECTIONS.max(donors).into() {
            self.strand(id);
        }
    }

    /// Numbers a snapshot of this tick, and asks those under diagnosis for their state of it.
    pub(super) fn begin_snapshot(&mut self) -> u64 {
        let (tick, now) = (self.tick(), self.clock.awake_time());
        if self.is_keyframe_due() {
            self.agenda.next_keyframe = tick + self.config.ticks(self.config.keyframe_interval);
        }
        self.totals.snapshots_taken += 1;
        let id = self.snapshots.begin(now);
        for link in self.links.admitted() {
            if let Fitness::Examined(case) = &mut link.fitness
                && case.against.is_none()
            {
                case.against = Some(id);
                link.request_upload(&mut self.outbox, Upload::new(id, tick, now, &self.config));
            }
        }
        id
    }

    pub(super) fn keep_snapshot(&mut self, snapshot: Snapshot) {
        let snapshot = Arc::new(snapshot);
        for link in self.links.admitted() {
            if let Fitness::Examined(case) = &mut link.fitness
                && case.against == Some(snapshot.id)
            {
                case.expected = Some(snapshot.clone());
            }
        }
        self.snapshots.keep(snapshot, self.clock.awake_time(), self.config.keyframe_bytes);
        self.agenda.pressing = true;
    }

    fn save_snapshot(&mut self) {
        let is_keyframe = self.is_keyframe_due();
        let id = self.begin_snapshot();
        let limit = self.config.limits.snapshot_bytes as usize;
        let failure = match self.save_world(id) {
            Ok(Some(snapshot)) if snapshot.state.len() > limit => {
                Event::SnapshotTooLarge { size: snapshot.state.len(), limit }
            }
            Ok(Some(snapshot)) => {
                if let (true, Some(recorder)) = (is_keyframe, &mut self.recorder) {
                    recorder.writer().keyframe(snapshot.checksum, &snapshot.state);
                }
                return self.keep_snapshot(snapshot);
            }
            Ok(None) => return,
            Err(error) => Event::WorldFailed(error),
        };
        self.outbox.event(failure);
        for id in self.links.ids() {
            if let Some(Link { fitness: Fitness::Wanting(_), .. }) = self.links.get(id) {
                self.strand(id);
            }
        }
    }

    /// `None` in a relay room.
    pub(super) fn save_world(&mut self, id: u64) -> Result<Option<Snapshot>, crate::StateError> {
        let Some(world) = &mut self.world else {
            return Ok(None);
        };
        Ok(Some(Snapshot {
            id,
            tick: world.tick(),
            checksum: world.checksum()?,
            state: Arc::new(world.save()?),
        }))
    }

    fn drop_old_snapshots(&mut self) {
        let keeps_base = self.config.spectator_delay > 0
            || (self.world.is_none() && self.config.relay_keyframes)
            || self.lacks_donors();
        let base = keeps_base.then(|| self.tick().saturating_sub(self.config.spectator_delay));
        self.snapshots.prune(base, &self.history, self.clock.awake_time());
    }

    /// Keeps the frames that follow each snapshot, and those that a client is still catching up on.
    fn pin_history(&mut self) {
        let needed_after = |link: &Link| match self.world {
            Some(_) => link.feed.assured().filter(|&at| at < link.behind_until || !link.is_fit()),
            // If all of a relay room's players fall behind at once, none can give a snapshot.
            None => Some(link.feed.acked()?.saturating_sub(self.config.resync_frames.into())),
        };
        let links = self.links.iter().filter_map(needed_after);
        let snapshots = self.snapshots.iter().map(|snapshot| snapshot.tick);
        let everything = self.lacks_donors().then_some(0);
        let pin = links.chain(snapshots).chain(self.donors.fetch_tick()).chain(everything).min();
        self.history.pin_after(pin);
    }
}
