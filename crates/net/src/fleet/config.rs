//! Which fleet a node joins, and what it takes on.

use std::fmt;
use std::time::Duration;

/// The settings of one node of a [`Fleet`](super::Fleet).
#[derive(Clone)]
#[must_use = "settings do nothing until a fleet has them"]
pub struct FleetConfig {
    pub(super) url: String,
    pub(super) secret: Vec<u8>,
    pub(super) name: String,
    pub(super) max_matches: u32,
    pub(super) max_replay_bytes: u64,
    pub(super) keep: Duration,
}

impl FleetConfig {
    /// `url` is that of a Valkey, or of Redis 7 or later: `redis://…` or `rediss://…`. The key that encrypts the
    /// matches there is derived from `secret`, which all nodes must share.
    pub fn new(url: impl Into<String>, secret: impl Into<Vec<u8>>) -> Self {
        Self {
            url: url.into(),
            secret: secret.into(),
            name: "lockstep".into(),
            max_matches: 5000,
            max_replay_bytes: 16 << 20,
            keep: Duration::from_secs(24 * 3600),
        }
    }

    /// Starts each key, so that fleets can share a store. Default `lockstep`.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// How many matches this node runs at once. Default 5,000.
    pub fn max_matches(self, max_matches: u32) -> Self {
        Self { max_matches, ..self }
    }

    /// A replay is cut once it has passed this size. Replays are kept in the store's memory. Default 16 MiB.
    pub fn max_replay_bytes(self, max_replay_bytes: u64) -> Self {
        Self { max_replay_bytes, ..self }
    }

    /// How long a match stays in the store after it has finished, or after a node last ran it. From a minute to
    /// a year. Default a day.
    pub fn keep(self, time: Duration) -> Self {
        Self {
            keep: time.clamp(Duration::from_secs(60), Duration::from_secs(365 * 24 * 3600)),
            ..self
        }
    }
}

impl fmt::Debug for FleetConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FleetConfig").field("name", &self.name).finish_non_exhaustive()
    }
}
