//! The client's copy of the world, where it came from, and the frames that wait to be stepped.

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::ops::Range;

use super::event::ClientEvent;
use super::stats::{ClientStats, ClientStatus};
use crate::allowance::Allowance;
use crate::format::control::{Held, Timeline};
use crate::format::frame::{Entry, FRAME_OVERHEAD};
use crate::format::packing::Delta;
use crate::ids::{Seat, SeatState, Tick};
use crate::queue::Queue;
use crate::reason::Fault;
use crate::runner::Runner;
use crate::saved::{SavedGame, SavedGameError};
use crate::simulation::{Setup, Simulation, StateError};
use crate::size_watch::SizeWatch;
use crate::transport::incoming::{Incoming, Received};

/// A snapshot that is on its way.
#[derive(Debug)]
pub(super) struct Download {
    pub(super) timeline: Timeline,
    pub(super) tick: Tick,
    /// `None` if another build of the game saved it.
    pub(super) checksum: Option<u64>,
    pub(super) seats: Vec<SeatState>,
    /// Before this tick, `seats` may list this player although the world has not heard of it.
    pub(super) joined_by: Tick,
    pub(super) is_donated: bool,
    pub(super) chunks: Incoming,
}

#[derive(Clone, Copy, Debug)]
enum Origin {
    /// It is as the game gave it.
    Unstarted,
    /// It is good for nothing but loading a snapshot into.
    Spoiled,
    Timeline(Timeline),
}

/// What the room is sending.
#[derive(Debug)]
enum Source {
    /// There is no connection. Frames that have come are still stepped.
    Detached,
    /// Nothing yet: a welcome or a snapshot is awaited.
    Awaiting,
    /// A snapshot, and the frames that go on top of it.
    Snapshot(Box<Download>),
    /// The frames that go on top of the world.
    Frames,
}

/// What came of a snapshot.
pub(super) struct Loaded {
    pub(super) id: u64,
    /// Whether it put a diverged world right.
    pub(super) result: Result<bool, StateError>,
}

pub(super) struct Replica<S: Simulation> {
    runner: Runner<S>,
    origin: Origin,
    source: Source,
    /// What the world has been told of each seat.
    seats: Vec<SeatState>,
    /// That of the last [`Download`].
    joined_by: Tick,
    /// Those that have arrived and are not yet stepped.
    frames: Queue<()>,
    newest: Tick,
    /// The newest frame whose arrival has been timed.
    timed: Tick,
    last_tick: Option<Tick>,
    /// The true checksum of the last tick, if the room went before it could compare ours.
    final_checksum: Option<u64>,
    size: SizeWatch,
    reached_end: bool,
    diverged: bool,
    /// A load has failed partway, so the world may not even be fit to save.
    is_torn: bool,
    checksum: Option<(Tick, u64)>,
    snapshots: u64,
}

impl<S: Simulation> Replica<S> {
    pub(super) fn new(world: S) -> Self {
        Self {
            runner: Runner::new(world),
            origin: Origin::Unstarted,
            source: Source::Detached,
            seats: Vec::new(),
            joined_by: 0,
            frames: Queue::default(),
            newest: 0,
            timed: 0,
            last_tick: None,
            final_checksum: None,
            size: SizeWatch::default(),
            reached_end: false,
            diverged: false,
            is_torn: false,
            checksum: None,
            snapshots: 0,
        }
    }

    pub(super) fn runner(&self) -> &Runner<S> {
        &self.runner
    }

    #[cfg(feature = "testkit")]
    pub(super) fn runner_mut(&mut self) -> &mut Runner<S> {
        &mut self.runner
    }

    pub(super) fn into_world(self) -> S {
        self.runner.into_world()
    }

    #[inline]
    pub(super) fn tick(&self) -> Tick {
        self.runner.tick()
    }

    /// Whether the world has been told of this client's player, who has `seat`.
    pub(super) fn knows(&self, seat: Seat) -> bool {
        self.tick() >= self.joined_by
            && self.seats.get(seat.index()).is_some_and(|state| state.is_taken())
    }

    /// Whether the world is fit to predict from. One that has diverged is, for as long as it is stepped.
    pub(super) fn can_predict(&self) -> bool {
        self.is_trusted() || self.is_playing()
    }

    pub(super) fn newest(&self) -> Tick {
        self.newest
    }

    /// What a hello says of the world.
    pub(super) fn held(&self) -> Held {
        match self.origin {
            Origin::Unstarted => Held::Fresh,
            Origin::Spoiled => Held::Spoiled,
            Origin::Timeline(timeline) => Held::At { timeline, tick: self.tick() },
        }
    }

    /// The hello has named the world's tick, so the world must stay there.
    pub(super) fn await_welcome(&mut self) {
        self.frames.clear();
        (self.source, self.newest, self.timed) = (Source::Awaiting, self.tick(), self.tick());
    }

    /// Builds the world of tick 0. One that has been used before is good only for a snapshot.
    pub(super) fn start(
        &mut self,
        setup: &Setup,
        command_depth: u32,
        timeline: Timeline,
    ) -> Result<(), StateError> {
        self.origin = match self.origin {
            Origin::Unstarted => Origin::Timeline(timeline),
            _ => Origin::Spoiled,
        };
        (self.seats, self.joined_by) = (alloc::vec![SeatState::Vacant; setup.seats.into()], 0);
        self.runner.start(setup, command_depth)
    }

    /// A world that has been started is no longer one of this match.
    pub(super) fn disown(&mut self) {
        if self.is_trusted() {
            self.origin = Origin::Spoiled;
        }
    }

    pub(super) fn save_game(
        &self,
        build_id: &str,
        setup: &Setup,
    ) -> Result<SavedGame, SavedGameError> {
        if !self.is_trusted() || (self.tick() == 0 && !self.is_playing()) {
            return Err(SavedGameError::NoWorld);
        }
        let (checksum, state) = self.runner.snapshot().map_err(SavedGameError::World)?;
        Ok(SavedGame::new((build_id, setup), (self.tick(), checksum), &self.seats, Arc::new(state)))
    }

    /// With a `timeline`, its frames follow on from the world. Otherwise a snapshot will come.
    pub(super) fn note_welcome(&mut self, timeline: Option<Timeline>) {
        (self.last_tick, self.final_checksum, self.reached_end) = (None, None, false);
        self.size = SizeWatch::default();
        if let Some(timeline) = timeline {
            (self.origin, self.source) = (Origin::Timeline(timeline), Source::Frames);
        }
    }

    /// The connection is gone. Returns whether the frames in hand take the world to the match's end.
    pub(super) fn detach(&mut self) -> bool {
        let was_playing = self.is_playing();
        self.source = Source::Detached;
        if !was_playing {
            self.drop_frames();
        }
        was_playing && self.last_tick == Some(self.newest) && self.is_trusted()
    }

    pub(super) fn drop_frames(&mut self) {
        self.frames.clear();
    }

    pub(super) fn note_diverged(&mut self) {
        (self.origin, self.diverged) = (Origin::Spoiled, true);
    }

    /// Whether the room is waiting for this world's checksums.
    #[inline]
    pub(super) fn is_playing(&self) -> bool {
        matches!(self.source, Source::Frames)
    }

    #[inline]
    pub(super) fn is_downloading(&self) -> bool {
        matches!(self.source, Source::Snapshot(_))
    }

    fn is_trusted(&self) -> bool {
        matches!(self.origin, Origin::Timeline(_))
    }

    /// The newest frame, if frames are of any use now.
    #[inline]
    pub(super) fn receiving(&self) -> Option<Tick> {
        (self.is_playing() || self.is_downloading()).then_some(self.newest)
    }

    /// Takes the frame after the newest.
    #[inline]
    pub(super) fn store(&mut self, frame: &[u8], max_bytes: usize) -> Result<(), Fault> {
        if self.frames.size(FRAME_OVERHEAD) > max_bytes {
            return Err(Fault::Flood);
        }
        self.frames.push((), frame);
        self.newest += 1;
        Ok(())
    }

    /// The newest tick at the last call and now, if frames have come between.
    #[inline]
    pub(super) fn take_arrivals(&mut self) -> Option<Range<Tick>> {
        let before = core::mem::replace(&mut self.timed, self.newest);
        // The last frames come all at once, and are played at the pace so far.
        (self.newest > before && self.last_tick.is_none()).then_some(before..self.newest)
    }

    #[inline]
    pub(super) fn has_frames(&self) -> bool {
        !self.frames.is_empty()
    }

    #[inline]
    pub(super) fn can_step(&self) -> bool {
        self.has_frames() && !self.is_downloading()
    }

    /// Steps the next frame, and shows each of its entries to `observe`.
    #[inline]
    pub(super) fn step(&mut self, mut observe: impl FnMut(Entry<'_>)) -> Result<(), Fault> {
        let Some(((), frame)) = self.frames.pop() else {
            return Ok(());
        };
        let result = self.runner.run(
            frame,
            #[inline(always)]
            |entry| {
                if let Entry::Seat(seat, change) = entry {
                    self.seats[seat.index()] = change.into();
                }
                observe(entry);
            },
        );
        if result.is_err() {
            self.drop_frames();
            self.last_tick = None;
        }
        result
    }

    #[inline]
    pub(super) fn checksum(&mut self) -> Result<u64, StateError> {
        let checksum = self.runner.checksum()?;
        self.checksum = Some((self.tick(), checksum));
        Ok(checksum)
    }

    /// Call it right after [`Self::checksum`]. Returns the world's size when that passes the limit.
    #[inline]
    pub(super) fn check_size(&mut self, checksum: u64, limit: u32) -> Option<usize> {
        self.size.check(&self.runner, checksum, limit)
    }

    pub(super) fn begin_download(&mut self, download: Download) {
        self.drop_frames();
        (self.newest, self.timed, self.reached_end) = (download.tick, download.tick, false);
        self.source = Source::Snapshot(Box::new(download));
    }

    /// The download that a message from the room names.
    pub(super) fn download(&mut self, id: u64) -> Result<&mut Incoming, Fault> {
        match &mut self.source {
            Source::Snapshot(download) if download.chunks.id() == id => Ok(&mut download.chunks),
            _ => Err(Fault::OutOfSequence),
        }
    }

    /// The next of what the room waits to hear of this world, before it sends what differs.
    pub(super) fn next_pieces(&mut self, allowance: &mut Allowance) -> Option<Delta> {
        let Source::Snapshot(download) = &mut self.source else {
            return None;
        };
        let save = || (!self.is_torn).then(|| self.runner.save().ok()).flatten();
        download.chunks.offer_base(|| Arc::new(save().unwrap_or_default()));
        download.chunks.next_pieces(allowance)
    }

    pub(super) fn has_quick_checksum(&self) -> bool {
        !self.is_torn && self.runner.world().quick_checksum().is_some()
    }

    /// The world's full checksum, whatever its tick.
    pub(super) fn full_checksum(&mut self) -> Result<u64, StateError> {
        self.runner.full_checksum()
    }

    #[inline]
    pub(super) fn can_load(&self) -> bool {
        matches!(&self.source, Source::Snapshot(download) if download.chunks.is_done())
    }

    /// Loads the snapshot, if all of it has come.
    #[inline]
    pub(super) fn load(&mut self) -> Option<Loaded> {
        let Source::Snapshot(download) =
            self.can_load().then(|| core::mem::replace(&mut self.source, Source::Frames))?
        else {
            return None;
        };
        let Download { timeline, tick, checksum, seats, joined_by, is_donated, chunks } = *download;
        let (id, before, Received { state, hash }) = (chunks.id(), self.tick(), chunks.finish());
        // A wrong state from another player must not cost this one a world that frames can bring back.
        let is_risky = is_donated && self.is_trusted() && Some(hash) != checksum;
        let backup = is_risky.then(|| self.runner.snapshot().ok()).flatten();
        let result = self.runner.load_as(tick, &state, checksum);
        self.is_torn = false;
        if let Ok(checksum) = result {
            (self.seats, self.joined_by) = (seats, joined_by);
            (self.origin, self.checksum) = (Origin::Timeline(timeline), Some((tick, checksum)));
            self.snapshots += 1;
        } else {
            if backup.is_none_or(|(sum, state)| self.runner.load(before, &state, sum).is_err()) {
                (self.origin, self.is_torn) = (Origin::Spoiled, true);
            }
            self.source = Source::Awaiting;
            self.drop_frames();
        }
        Some(Loaded { id, result: result.map(|_| core::mem::take(&mut self.diverged)) })
    }

    #[inline]
    pub(super) fn last_tick(&self) -> Option<Tick> {
        self.last_tick
    }

    pub(super) fn note_last_tick(&mut self, tick: Tick) {
        self.last_tick = Some(tick);
    }

    pub(super) fn reached_end(&self) -> bool {
        self.reached_end
    }

    pub(super) fn note_final_checksum(&mut self, checksum: u64) {
        self.final_checksum = Some(checksum);
    }

    /// What the game is to be told, if the world has only now reached the last tick.
    #[inline]
    pub(super) fn check_end(&mut self) -> Option<ClientEvent> {
        let tick = self.last_tick.filter(|&last| last == self.tick())?;
        let is_detached = matches!(self.source, Source::Detached);
        if !(self.is_playing() || (is_detached && self.is_trusted())) {
            return None;
        }
        if let Some(expected) = self.final_checksum.take()
            && let Some(actual) = self.checksum().ok().filter(|&actual| actual != expected)
        {
            self.note_diverged();
            (self.last_tick, self.reached_end) = (None, false);
            return Some(ClientEvent::Desync { tick, expected, actual });
        }
        (!core::mem::replace(&mut self.reached_end, true)).then_some(ClientEvent::Ended { tick })
    }

    /// How far a snapshot has come, if one is awaited.
    pub(super) fn loading(&self) -> Option<ClientStatus> {
        let (received, total) = match &self.source {
            Source::Awaiting => (0, 0),
            Source::Snapshot(download) => (download.chunks.received(), download.chunks.len()),
            Source::Detached | Source::Frames => return None,
        };
        Some(ClientStatus::Loading { received, total })
    }

    pub(super) fn fill_stats(&self, stats: &mut ClientStats) {
        stats.checksum = self.checksum;
        stats.buffered_frames = self.frames.len();
        stats.snapshots = self.snapshots;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codec;
    use crate::testing::Sum;

    const TIMELINE: Timeline = Timeline { match_id: 1, epoch: 0 };

    /// A replica that has the state `[5]` of tick 9 in hand, and the frame after it.
    fn downloaded(checksum: u64) -> Replica<Sum> {
        let mut replica = Replica::new(Sum::default());
        replica.start(&Setup::new(1, 1), 8, TIMELINE).unwrap();
        let chunks = Incoming::new(1, 1, Default::default(), 1).unwrap();
        replica.begin_download(Download {
            joined_by: 0,
            is_donated: false,
            timeline: TIMELINE,
            tick: 9,
            checksum: Some(checksum),
            seats: alloc::vec![SeatState::Connected],
            chunks,
        });
        replica.store(&[4, 1, 2], 100).unwrap();
        assert!(!replica.can_step() && replica.load().is_none());
        replica.download(1).unwrap().push(&[5]).unwrap();
        replica
    }

    #[test]
    fn frames_that_come_with_a_snapshot_go_on_top_of_it() {
        let mut replica = downloaded(codec::checksum(&[5]));
        assert_eq!(replica.load().unwrap().result, Ok(false));
        replica.step(|_| {}).unwrap();
        assert_eq!(replica.held(), Held::At { timeline: TIMELINE, tick: 10 });
        assert_eq!(replica.into_world().total, 7);
    }

    #[test]
    fn a_snapshot_with_the_wrong_checksum_spoils_the_world() {
        let mut replica = downloaded(0);
        assert!(replica.load().unwrap().result.is_err());
        assert!(replica.held() == Held::Spoiled && !replica.can_step());
    }
}
