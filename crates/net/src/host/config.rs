//! What one connection, one address and all together may take of a host.

use std::time::Duration;

/// The limits of a [`Host`](crate::Host).
#[derive(Clone, Debug)]
#[must_use = "settings do nothing until a host has them"]
pub struct HostConfig {
    pub(crate) max_connections: usize,
    pub(crate) max_connections_per_address: Option<usize>,
    pub(crate) handshake_timeout: Duration,
    pub(crate) max_bytes_per_second: usize,
    pub(crate) max_queued_bytes: usize,
}

impl Default for HostConfig {
    fn default() -> Self {
        Self {
            max_connections: 50_000,
            max_connections_per_address: None,
            handshake_timeout: Duration::from_secs(10),
            max_bytes_per_second: 16 << 20,
            max_queued_bytes: 8 << 20,
        }
    }
}

impl HostConfig {
    /// How many connections may be open, those in a handshake included. Default 50,000.
    pub fn max_connections(self, count: usize) -> Self {
        Self { max_connections: count, ..self }
    }

    /// How many one IPv4 address, or one IPv6 /64, may have open, and may open in a second. Default: 128, and
    /// no limit for loopback.
    pub fn max_connections_per_address(self, count: usize) -> Self {
        Self { max_connections_per_address: Some(count), ..self }
    }

    /// How long a connection may take over TLS, over the head of an HTTP request, or to name its match.
    /// Default 10 s, and at most an hour.
    pub fn handshake_timeout(self, time: Duration) -> Self {
        Self { handshake_timeout: time.min(Duration::from_secs(3600)), ..self }
    }

    /// How fast a connection is read. Each message counts for at least 4 KiB. Default 16 MiB/s.
    pub fn max_bytes_per_second(self, bytes: usize) -> Self {
        Self { max_bytes_per_second: bytes, ..self }
    }

    /// How much may wait to be written to a connection, beyond its room's largest message. Past it the
    /// connection is closed. A snapshot can put 4 MiB there. Default 8 MiB.
    pub fn max_queued_bytes(self, bytes: usize) -> Self {
        Self { max_queued_bytes: bytes, ..self }
    }
}
