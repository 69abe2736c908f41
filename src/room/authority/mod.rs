//! Where the right world is: in the room, or with the players.

mod audit;
mod donors;
mod rest;

use alloc::boxed::Box;
use alloc::sync::Arc;
use alloc::vec::Vec;

pub(super) use donors::{Donors, Fetched};

use super::config::RoomConfig;
use super::event::{Event, Outbox};
use super::snapshots::{Snapshot, Trust};
use crate::ids::{Seat, SeatState, Tick};
use crate::runner::Runner;
use crate::simulation::{Simulation, StateError};
use crate::size_watch::SizeWatch;
use crate::time::{Awake, LONGEST, Nanos};
use rest::Rest;

/// Saves that only measure the world take no more than one part in so many of the time.
const MEASURE_SHARE: Nanos = 1000;

pub(super) enum Authority<S: Simulation> {
    /// The room steps a world, which gives the true checksums and the snapshots.
    World(OwnWorld<S>),
    /// The majority gives the true checksums, and donors the snapshots.
    Players(Box<Donors>),
}

pub(super) struct OwnWorld<S: Simulation> {
    runner: Runner<S>,
    /// Its last checksum failed, and the host has been told.
    is_failing: bool,
    size: SizeWatch,
    max_size: u32,
    /// When the world is next saved to see its size, unless its checksum shows that.
    next_measure: Tick,
    measure_interval: u64,
    /// It has been saved since the time last moved.
    was_saved: bool,
    rest: Rest,
}

impl<S: Simulation> Authority<S> {
    pub(super) fn new(world: Option<Runner<S>>, config: &RoomConfig) -> Self {
        match world {
            Some(runner) => {
                let interval = config.ticks(config.keyframe_interval);
                Self::World(OwnWorld {
                    next_measure: runner.tick() + interval,
                    measure_interval: interval,
                    was_saved: false,
                    rest: Rest::default(),
                    runner,
                    is_failing: false,
                    size: SizeWatch::default(),
                    max_size: config.limits.snapshot_bytes,
                })
            }
            None => Self::Players(Box::default()),
        }
    }

    pub(super) fn runner(&self) -> Option<&Runner<S>> {
        match self {
            Self::World(world) => Some(&world.runner),
            Self::Players(_) => None,
        }
    }

    #[inline]
    pub(super) fn runner_mut(&mut self) -> Option<&mut Runner<S>> {
        match self {
            Self::World(world) => Some(&mut world.runner),
            Self::Players(_) => None,
        }
    }

    pub(super) fn into_runner(self) -> Option<Runner<S>> {
        match self {
            Self::World(world) => Some(world.runner),
            Self::Players(_) => None,
        }
    }

    pub(super) fn donors(&self) -> Option<&Donors> {
        match self {
            Self::World(_) => None,
            Self::Players(donors) => Some(donors),
        }
    }

    pub(super) fn donors_mut(&mut self) -> Option<&mut Donors> {
        match self {
            Self::World(_) => None,
            Self::Players(donors) => Some(donors),
        }
    }

    /// Whether the room has a world of its own that fits in a snapshot, as far as is known.
    pub(super) fn has_world_to_give(&self) -> bool {
        matches!(self, Self::World(world) if !world.size.is_over())
    }

    /// Whether a donor, or else the room, has lately been slow to save.
    pub(super) fn saves_slowly(&self, donor: Option<Seat>, now: Awake) -> bool {
        match self {
            Self::World(world) => world.rest.lasts(now),
            Self::Players(donors) => donor.is_some_and(|donor| donors.saves_slowly(donor, now)),
        }
    }

    /// Takes how late a poll is, which is all that shows how long a save took.
    #[inline]
    pub(super) fn note_overslept(&mut self, time: Nanos, now: Awake, tick_interval: Nanos) {
        if let Self::World(world) = self
            && core::mem::take(&mut world.was_saved)
        {
            let ticks = time.saturating_mul(MEASURE_SHARE).min(LONGEST) / tick_interval;
            world.next_measure = world.runner.tick() + world.measure_interval.max(ticks as u64);
            world.rest.note_save(time, now);
        }
    }

    /// The true checksum of the last tick. With none, the majority decides.
    #[inline]
    pub(super) fn checksum(&mut self, outbox: &mut Outbox) -> Option<u64> {
        let Self::World(world) = self else {
            return None;
        };
        let checksum = world.runner.checksum();
        if let (Err(error), false) = (&checksum, world.is_failing) {
            outbox.event(Event::WorldFailed(error.clone()));
        }
        world.is_failing = checksum.is_err();
        let checksum = checksum.ok()?;
        if let Some(size) = world.check_size(checksum) {
            outbox.event(Event::SnapshotTooLarge { size, limit: world.max_size as usize });
        }
        Some(checksum)
    }
}

impl<S: Simulation> OwnWorld<S> {
    /// The world's tick, full checksum and state.
    pub(super) fn save(&mut self) -> Result<(Tick, u64, Vec<u8>), StateError> {
        let (checksum, state) = self.runner.snapshot()?;
        self.runner.note_size(state.len());
        Ok((self.runner.tick(), checksum, state))
    }

    /// Saves the world for clients, or returns what to tell the host.
    pub(super) fn snapshot(&mut self, id: u64, seats: Vec<SeatState>) -> Result<Snapshot, Event> {
        let (tick, checksum, state) = self.save().map_err(Event::WorldFailed)?;
        let snapshot = Snapshot {
            id,
            tick,
            checksum,
            state: Arc::new(state),
            seats,
            is_foreign: false,
            trust: Trust::Proven,
        };
        let (size, limit) = (snapshot.state.len(), self.max_size as usize);
        self.was_saved = true;
        self.size.note(size, self.max_size);
        if size <= limit { Ok(snapshot) } else { Err(Event::SnapshotTooLarge { size, limit }) }
    }

    /// Returns the world's size when that passes the limit.
    #[inline]
    fn check_size(&mut self, checksum: u64) -> Option<usize> {
        if self.runner.tick() < self.next_measure || !self.runner.is_fully_checked() {
            return self.size.check(&self.runner, checksum, self.max_size);
        }
        self.next_measure = self.runner.tick() + self.measure_interval;
        let size = self.runner.checked_size(checksum).or_else(|| {
            self.was_saved = true;
            self.runner.measure()
        })?;
        self.size.note(size, self.max_size).then_some(size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::room::testing::{Sum, config};

    #[test]
    fn a_world_that_keeps_failing_is_reported_once() {
        let mut authority =
            Authority::new(Some(Runner::new(Sum { fails: true, total: 0 })), &config(1));
        let mut outbox = Outbox::default();
        assert_eq!([(); 2].map(|()| authority.checksum(&mut outbox)), [None; 2]);
        assert!(matches!(outbox.take_events()[..], [Event::WorldFailed(_)]));
    }
}
