//! When each client is next due, so that an instant costs nothing for those that are not.

use alloc::vec;
use alloc::vec::Vec;
use core::time::Duration;

/// A time for each client. Unlike a heap, it gives those that are due in order of number, which
/// is the order in which they draw on the network's random numbers.
pub(super) struct Timers {
    /// A binary tree, rooted at 1, in which each node has the sooner of its children's times.
    /// The second half is the leaves.
    tree: Vec<Duration>,
}

impl Timers {
    pub(super) fn new() -> Self {
        Self { tree: vec![Duration::MAX; 2] }
    }

    pub(super) fn set(&mut self, client: usize, due: Duration) {
        while client >= self.leaves() {
            self.grow();
        }
        let (mut node, mut soonest) = (self.leaves() + client, due);
        while node > 0 && self.tree[node] != soonest {
            self.tree[node] = soonest;
            soonest = soonest.min(self.tree[node ^ 1]);
            node /= 2;
        }
    }

    pub(super) fn soonest(&self) -> Duration {
        self.tree[1]
    }

    /// The client with the lowest number of those that are due.
    pub(super) fn first_due(&self, now: Duration) -> Option<usize> {
        if self.soonest() > now {
            return None;
        }
        let mut node = 1;
        while node < self.leaves() {
            node = 2 * node + usize::from(self.tree[2 * node] > now);
        }
        Some(node - self.leaves())
    }

    fn leaves(&self) -> usize {
        self.tree.len() / 2
    }

    fn grow(&mut self) {
        let old = core::mem::take(&mut self.tree);
        self.tree = vec![Duration::MAX; 2 * old.len()];
        for (client, &due) in old[old.len() / 2..].iter().enumerate() {
            self.set(client, due);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testkit::Rng;

    #[test]
    fn timers_agree_with_a_scan_of_every_client() {
        let (mut timers, mut plain, mut rng) = (Timers::new(), [Duration::MAX; 37], Rng::new(1));
        for round in 0..2000 {
            let client = rng.next_u64() as usize % plain.len().min(1 + round / 20);
            plain[client] = Duration::from_secs(rng.next_u64() % 50);
            timers.set(client, plain[client]);
            let now = Duration::from_secs(rng.next_u64() % 20);
            assert_eq!(Some(&timers.soonest()), plain.iter().min());
            assert_eq!(timers.first_due(now), plain.iter().position(|&due| due <= now));
        }
    }
}
