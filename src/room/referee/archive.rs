//! True checksums from before the referee's slots, one a second, for worlds that are far behind:
//! slow machines and delayed spectators.

use alloc::collections::VecDeque;

use crate::ids::Tick;

/// Eighteen hours' worth.
const MAX_ENTRIES: usize = 1 << 16;

#[derive(Debug)]
pub(super) struct Archive {
    next: Tick,
    spacing: u64,
    entries: VecDeque<(Tick, u64)>,
}

impl Archive {
    pub(super) fn new(tick_rate: u32) -> Self {
        Self { next: 0, spacing: tick_rate.into(), entries: VecDeque::new() }
    }

    #[inline]
    pub(super) fn offer(&mut self, tick: Tick, checksum: u64) {
        if tick >= self.next {
            if self.entries.len() >= MAX_ENTRIES {
                self.entries.pop_front();
            }
            self.entries.push_back((tick, checksum));
            self.next = tick + self.spacing;
        }
    }

    pub(super) fn get(&self, tick: Tick) -> Option<u64> {
        let index = self.entries.binary_search_by_key(&tick, |entry| entry.0).ok()?;
        Some(self.entries[index].1)
    }

    pub(super) fn forget_before(&mut self, tick: Tick) {
        self.entries.drain(..self.entries.partition_point(|entry| entry.0 < tick));
    }
}
