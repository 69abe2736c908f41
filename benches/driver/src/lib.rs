//! Drives rooms and clients for the benchmarks and the allocation tests. Unlike the testkit's
//! harness it has no network to model, so it allocates nothing and adds next to no time.

pub mod batch;
pub mod table;
pub mod tape;
pub mod world;

use lockstep_room::{Room, Simulation};

/// Ticks after which the history is full, the input delay has settled and no buffer still grows.
pub const WARM_UP: usize = 600;
/// At the default 30 Hz.
pub const TICKS_PER_MINUTE: usize = 30 * 60;

/// What the players do. They send a checksum every tick either way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Load {
    /// Each gives one command a tick.
    Busy,
    /// None gives any.
    Idle,
}

/// The work that a room has done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    ticks: u64,
    verified_ticks: u64,
    commands: u64,
    desyncs: u64,
}

impl Progress {
    pub fn of(room: &Room<impl Simulation>) -> Self {
        let stats = room.stats();
        Self {
            ticks: room.tick(),
            verified_ticks: stats.verified_ticks,
            commands: stats.commands,
            desyncs: stats.desyncs,
        }
    }

    /// Panics unless `room` has since sealed and verified `ticks` ticks, with all their commands.
    #[track_caller]
    pub fn assert_advanced(self, room: &Room<impl Simulation>, ticks: usize, load: Load) {
        let ticks = ticks as u64;
        let commands_per_tick = match load {
            Load::Busy => u64::from(room.config().setup().seats),
            Load::Idle => 0,
        };
        let expected = Self {
            ticks: self.ticks + ticks,
            verified_ticks: self.verified_ticks + ticks,
            commands: self.commands + ticks * commands_per_tick,
            desyncs: 0,
        };
        assert_eq!(Self::of(room), expected);
    }
}
