//! The events that a game has yet to hear of.

use std::collections::VecDeque;

use lockstep_room::ClientEvent;

const CAPACITY: usize = 4096;

/// Two queues, so that the oldest event of a step is dropped with no search. Numbers keep the order between them.
#[derive(Default)]
pub(super) struct Backlog {
    steps: VecDeque<(u64, ClientEvent)>,
    others: VecDeque<(u64, ClientEvent)>,
    pushed: u64,
}

impl Backlog {
    pub(super) fn push(&mut self, event: ClientEvent) {
        use ClientEvent::{Corrected, Predicted, Stepped};
        let queue = match event {
            Stepped { .. } | Predicted { .. } | Corrected { .. } => &mut self.steps,
            _ => &mut self.others,
        };
        queue.push_back((self.pushed, event));
        self.pushed += 1;
        if self.steps.len() + self.others.len() > CAPACITY {
            self.steps.pop_front().or_else(|| self.others.pop_front());
        }
    }

    pub(super) fn pop(&mut self) -> Option<ClientEvent> {
        let queues = [&mut self.steps, &mut self.others].into_iter();
        let oldest = queues.min_by_key(|queue| queue.front().map_or(u64::MAX, |it| it.0))?;
        oldest.pop_front().map(|it| it.1)
    }
}
