//! Counts one world's recent repairs.

use alloc::collections::VecDeque;

use crate::room::config::RoomConfig;
use crate::time::Awake;

#[derive(Clone, Debug, Default)]
pub(super) struct Repairs(VecDeque<Awake>);

impl Repairs {
    /// Counts one more, unless the config allows no more for now.
    pub(super) fn take(&mut self, now: Awake, config: &RoomConfig) -> bool {
        self.0.retain(|&at| now < at + config.repair_span);
        let is_allowed = self.0.len() < config.max_repairs;
        if is_allowed {
            self.0.push_back(now);
        }
        is_allowed
    }
}
