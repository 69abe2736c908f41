//! Chooses nodes for matches.

use std::time::Duration;

use super::store::{Candidate, NodeId};

/// A node that has missed its renewals for this long may be dead, though its lease holds.
const MAX_SILENCE: Duration = Duration::from_millis(1500);

#[derive(Debug, Default)]
pub(super) struct Placer(Vec<Candidate>);

impl Placer {
    pub(super) fn new(mut nodes: Vec<Candidate>, shuffle: u64) -> Self {
        nodes.retain(|node| node.silent_for < MAX_SILENCE);
        // So that nodes which choose at the same moment break ties differently.
        nodes.sort_by_key(|it| it.node ^ shuffle);
        Self(nodes)
    }

    /// The node that has the least share of its capacity in use. It counts the match as placed there.
    pub(super) fn pick(&mut self) -> Option<NodeId> {
        let share = |it: &&mut Candidate| (u64::from(it.load) << 32) / u64::from(it.capacity);
        let lightest = self.0.iter_mut().filter(|it| it.load < it.capacity).min_by_key(share)?;
        lightest.load += 1;
        Some(lightest.node)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_go_to_the_lightest_node_that_is_there_and_has_room() {
        let node = |node, load, capacity, silent_s| Candidate {
            node,
            load,
            capacity,
            silent_for: Duration::from_secs(silent_s),
        };
        let nodes = vec![node(1, 2, 3, 0), node(2, 2, 5, 0), node(3, 0, 0, 0), node(4, 0, 9, 2)];
        let mut placer = Placer::new(nodes, 0);
        assert_eq!(Vec::from_iter(std::iter::from_fn(|| placer.pick())), [2, 2, 1, 2]);
    }
}
