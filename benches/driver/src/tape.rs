//! Records what real clients send, and plays it to a room that has none, to time the room alone.
//! A room is deterministic, so it does just what it did when the clients were there.

use std::hint::black_box;
use std::time::Duration;

use lockstep_room::{Lane, Room, Transmit};

use crate::batch::Batch;
use crate::table::{Table, config};
use crate::world::Tally;
use crate::{Load, Progress};

/// Rooms of a [`Fleet`] start up to this many ticks apart. Work that a room does only now and then
/// is thus spread over all ticks, where a median can't hide it.
pub const STAGGER: usize = 200;

/// A busy match, as its room heard it.
pub struct Tape {
    players: u16,
    warm_up: usize,
    batches: Vec<Batch>,
}

impl Tape {
    /// Records `ticks` ticks after `warm_up`.
    pub fn record(players: u16, lane: Lane, warm_up: usize, ticks: usize) -> Self {
        let mut table = Table::<Tally>::new(config(players), lane, Load::Busy);
        let mut next = || {
            let batch = table.inbox.clone();
            table.run(1);
            batch
        };
        Self { players, warm_up, batches: (0..warm_up + ticks).map(|_| next()).collect() }
    }

    /// A new room, played to the end of the warm-up.
    pub fn warm_room(&self) -> Playback<'_> {
        let room = Room::new(config(self.players), Tally::default()).expect("the world starts");
        let mut playback = Playback { room, rest: &self.batches, now: Duration::ZERO };
        playback.run(self.warm_up);
        playback
    }
}

pub struct Playback<'a> {
    pub room: Room<Tally>,
    rest: &'a [Batch],
    /// When the room was last polled.
    pub now: Duration,
}

impl Playback<'_> {
    pub fn ticks_left(&self) -> usize {
        self.rest.len()
    }

    #[inline]
    pub fn run(&mut self, ticks: usize) {
        for _ in 0..ticks {
            self.take_in();
            self.seal();
        }
    }

    /// The first half of a tick. Returns the number of messages.
    #[inline]
    pub fn take_in(&mut self) -> usize {
        self.rest[0].hand_to(&mut self.room)
    }

    /// The second half.
    #[inline]
    pub fn seal(&mut self) {
        let batch = self.rest.split_off_first().expect("the tape is long enough");
        let send = |transmit: Transmit<'_>| _ = black_box(transmit);
        batch.poll(&mut self.room, send, |_| {});
        self.now = batch.now;
    }

    /// Runs `work`, and panics unless it moved the room on by `ticks` full ticks.
    #[track_caller]
    pub fn checked<T>(&mut self, ticks: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        let progress = Progress::of(&self.room);
        let result = work(self);
        progress.assert_advanced(&self.room, ticks, Load::Busy);
        result
    }
}

/// Many rooms that play one tape.
pub struct Fleet<'a> {
    pub rooms: Vec<Playback<'a>>,
}

impl<'a> Fleet<'a> {
    /// The tape needs [`STAGGER`] more ticks than are to be played.
    pub fn new(tape: &'a Tape, rooms: usize) -> Self {
        let room = |index| {
            let mut playback = tape.warm_room();
            playback.run(index % STAGGER);
            playback
        };
        Self { rooms: (0..rooms).map(room).collect() }
    }

    pub fn ticks_left(&self) -> usize {
        self.rooms.iter().map(Playback::ticks_left).min().unwrap_or(0)
    }

    /// Advances every room by one tick.
    pub fn tick(&mut self) {
        self.rooms.iter_mut().for_each(|room| room.run(1));
    }

    /// Runs `work`, and panics unless it moved every room on by `ticks` full ticks.
    #[track_caller]
    pub fn checked<T>(&mut self, ticks: usize, work: impl FnOnce(&mut Self) -> T) -> T {
        let before: Vec<_> = self.rooms.iter().map(|each| Progress::of(&each.room)).collect();
        let result = work(self);
        for (progress, each) in before.into_iter().zip(&self.rooms) {
            progress.assert_advanced(&each.room, ticks, Load::Busy);
        }
        result
    }
}
