//! Where the right world is: in the room, or with the players.

mod donors;

use alloc::boxed::Box;
use alloc::sync::Arc;

pub(super) use donors::{Donors, Fetched};

use super::config::RoomConfig;
use super::event::{Event, Outbox};
use super::snapshots::Snapshot;
use crate::runner::Runner;
use crate::simulation::{Simulation, StateError};
use crate::size_watch::SizeWatch;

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
}

impl<S: Simulation> Authority<S> {
    pub(super) fn new(world: Option<Runner<S>>, config: &RoomConfig) -> Self {
        match world {
            Some(runner) => {
                let interval = config.ticks(config.keyframe_interval);
                let size = SizeWatch::new(
                    config.limits.snapshot_bytes,
                    runner.tick() + interval,
                    interval,
                );
                Self::World(OwnWorld { runner, is_failing: false, size })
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
        if let Some(size) = world.size.check(&mut world.runner, checksum) {
            outbox.event(Event::SnapshotTooLarge { size, limit: world.size.limit() });
        }
        Some(checksum)
    }
}

impl<S: Simulation> OwnWorld<S> {
    pub(super) fn save(&mut self, id: u64) -> Result<Snapshot, StateError> {
        let (tick, checksum) = (self.runner.tick(), self.runner.checksum()?);
        Ok(Snapshot { id, tick, checksum, state: Arc::new(self.runner.save()?) })
    }

    /// Saves the world for clients, or returns what to tell the host.
    pub(super) fn snapshot(&mut self, id: u64) -> Result<Snapshot, Event> {
        let snapshot = self.save(id).map_err(Event::WorldFailed)?;
        let (size, limit) = (snapshot.state.len(), self.size.limit());
        self.size.note(size, snapshot.tick);
        if size <= limit { Ok(snapshot) } else { Err(Event::SnapshotTooLarge { size, limit }) }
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
