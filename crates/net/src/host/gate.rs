//! Counts the open connections, in all and for each address.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;
use std::time::Duration;

use metrics::{counter, gauge};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

use super::HostConfig;

const DEFAULT_PER_ADDRESS: usize = 128;
/// A connection counts against its address for at least this long, so the one limit is also a rate.
const SHORTEST_STAY: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(crate) struct Gate {
    max_total: usize,
    max_per_address: Option<usize>,
    counts: Mutex<Counts>,
}

#[derive(Debug, Default)]
struct Counts {
    total: usize,
    by_address: HashMap<IpAddr, usize>,
}

/// One connection's place among all.
#[derive(Debug)]
pub(crate) struct Place(Arc<Gate>);

/// One connection's place among those of its address.
#[derive(Debug)]
pub(crate) struct AddressPlace(Option<(Arc<Gate>, IpAddr, Instant)>);

impl Gate {
    pub(super) fn new(config: &HostConfig) -> Arc<Self> {
        let (max_total, max_per_address) =
            (config.max_connections, config.max_connections_per_address);
        Arc::new(Self { max_total, max_per_address, counts: Mutex::default() })
    }

    pub(crate) fn enter(self: &Arc<Self>) -> Option<Place> {
        let mut counts = self.counts.lock();
        if counts.total >= self.max_total {
            counter!("lockstep_connections_dropped_total", "cause" => "full").increment(1);
            return None;
        }
        counts.total += 1;
        gauge!("lockstep_connections").increment(1);
        Some(Place(self.clone()))
    }

    pub(crate) fn enter_from(self: &Arc<Self>, address: IpAddr) -> Option<AddressPlace> {
        let limit = match self.max_per_address {
            None if address.to_canonical().is_loopback() => return Some(AddressPlace(None)),
            limit => limit.unwrap_or(DEFAULT_PER_ADDRESS),
        };
        let (network, mut counts) = (network(address), self.counts.lock());
        if counts.by_address.get(&network).copied().unwrap_or(0) >= limit {
            counter!("lockstep_connections_dropped_total", "cause" => "address").increment(1);
            return None;
        }
        *counts.by_address.entry(network).or_default() += 1;
        Some(AddressPlace(Some((self.clone(), network, Instant::now()))))
    }
}

/// One subscriber has a whole /64 of IPv6.
fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.0.counts.lock().total -= 1;
        gauge!("lockstep_connections").decrement(1);
    }
}

impl Drop for AddressPlace {
    fn drop(&mut self) {
        let (Some((gate, network, since)), Ok(runtime)) =
            (self.0.take(), tokio::runtime::Handle::try_current())
        else {
            return;
        };
        runtime.spawn(async move {
            sleep_until(since + SHORTEST_STAY).await;
            if let Entry::Occupied(mut count) = gate.counts.lock().by_address.entry(network) {
                *count.get_mut() -= 1;
                if *count.get() == 0 {
                    count.remove();
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ip(text: &str) -> IpAddr {
        text.parse().unwrap()
    }

    #[tokio::test(start_paused = true)]
    async fn an_address_has_its_limit_in_every_spelling_and_for_a_second() {
        let gate = Gate::new(&HostConfig::default().max_connections_per_address(1));
        let pairs = [("192.0.2.1", "::ffff:192.0.2.1"), ("2001:db8::1", "2001:db8::2:3")];
        for (first, same) in pairs {
            drop(gate.enter_from(ip(first)).unwrap());
            assert!(gate.enter_from(ip(same)).is_none());
        }
        let _other = gate.enter_from(ip("2001:db8:0:1::1")).unwrap();
        tokio::time::sleep(2 * SHORTEST_STAY).await;
        assert_eq!(gate.counts.lock().by_address.len(), 1);
    }

    #[tokio::test]
    async fn by_default_only_loopback_is_unlimited() {
        let gate = Gate::new(&HostConfig::default());
        let places =
            |address| Vec::from_iter((0..200).filter_map(|_| gate.enter_from(ip(address))));
        assert_eq!((places("127.0.0.1").len(), places("192.0.2.1").len()), (200, 128));
    }
}
