//! A node's right to run matches, as the node itself reckons it.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use super::store::NodeId;

/// The store lets others take a node's matches this long after its last renewal came.
pub(super) const LEASE: Duration = Duration::from_secs(6);
/// The node stops this long after it sent that renewal, so well before.
const HELD_FOR: Duration = Duration::from_secs(5);

/// Once it has lapsed it stays so. The node goes on under a new one, with a new id.
#[derive(Debug)]
pub(super) struct Lease {
    node: NodeId,
    since: Instant,
    until: Mutex<Instant>,
}

impl Lease {
    /// `asked` is when the request that got it was sent.
    pub(super) fn new(node: NodeId, asked: Instant) -> Self {
        Self { node, since: asked, until: Mutex::new(asked + HELD_FOR) }
    }

    pub(super) fn node(&self) -> NodeId {
        self.node
    }

    pub(super) fn age(&self) -> Duration {
        self.since.elapsed()
    }

    pub(super) fn is_held(&self) -> bool {
        let until = self.until.lock();
        Instant::now() < *until
    }

    pub(super) fn renew(&self, asked: Instant) {
        let mut until = self.until.lock();
        if Instant::now() < *until {
            *until = (*until).max(asked + HELD_FOR);
        }
    }

    pub(super) async fn lapsed(&self) {
        while self.is_held() {
            let until = *self.until.lock();
            sleep_until(until).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_renewal_counts_from_its_sending_and_none_revives_a_lease() {
        let start = Instant::now();
        let lease = Lease::new(1, start);
        tokio::time::sleep(Duration::from_secs(4)).await;
        lease.renew(start + Duration::from_secs(1));
        lease.lapsed().await;
        assert_eq!(start.elapsed(), Duration::from_secs(1) + HELD_FOR);
        lease.renew(Instant::now());
        assert!(!lease.is_held());
    }
}
