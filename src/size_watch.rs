//! Notices when a world outgrows the snapshot limit, before anyone needs a snapshot of it.

use crate::runner::Runner;
use crate::simulation::Simulation;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SizeWatch {
    is_over: bool,
}

impl SizeWatch {
    pub(crate) fn is_over(self) -> bool {
        self.is_over
    }

    /// Call it right after the world's checksum is taken. The default checksum has just saved the
    /// world, so its size costs nothing. Returns the size when it passes the limit.
    #[inline]
    pub(crate) fn check<S: Simulation>(
        &mut self,
        world: &Runner<S>,
        checksum: u64,
        limit: u32,
    ) -> Option<usize> {
        let may_have_crossed = (world.checked_bytes().len() > limit as usize) != self.is_over;
        let size = may_have_crossed.then(|| world.checked_size(checksum))??;
        self.note(size, limit).then_some(size)
    }

    /// Takes a size that was learned anyhow. Returns whether it has only now passed the limit.
    pub(crate) fn note(&mut self, size: usize, limit: u32) -> bool {
        let was_over = core::mem::replace(&mut self.is_over, size > limit as usize);
        self.is_over && !was_over
    }
}
