//! Notices when a world outgrows the snapshot limit, before anyone needs a snapshot of it.

use crate::ids::Tick;
use crate::runner::Runner;
use crate::simulation::Simulation;

#[derive(Clone, Copy, Debug)]
pub(crate) struct SizeWatch {
    limit: usize,
    /// When the world is next saved to see its size, if its checksum doesn't show that.
    next_check: Tick,
    interval: u64,
    is_over: bool,
}

impl SizeWatch {
    pub(crate) fn new(limit: u32, first_check: Tick, interval: u64) -> Self {
        Self { limit: limit as usize, next_check: first_check, interval, is_over: false }
    }

    /// Call it right after the world's checksum is taken. Returns the size when it passes the limit.
    #[inline]
    pub(crate) fn check<S: Simulation>(
        &mut self,
        world: &mut Runner<S>,
        checksum: u64,
    ) -> Option<usize> {
        let is_due = world.tick() >= self.next_check;
        if self.is_over && !is_due {
            return None;
        }
        let size = world.size(self.limit, is_due, checksum);
        if is_due {
            self.next_check = world.tick().saturating_add(self.interval);
        }
        size.filter(|&size| self.note(size, world.tick()))
    }

    /// Takes a size that was learned anyhow. Returns whether it has only now passed the limit.
    pub(crate) fn note(&mut self, size: usize, tick: Tick) -> bool {
        self.next_check = tick.saturating_add(self.interval);
        let was_over = core::mem::replace(&mut self.is_over, size > self.limit);
        self.is_over && !was_over
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }
}
