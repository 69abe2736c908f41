//! Hosts and diallers on real loopback sockets.

#![cfg(all(feature = "dial", feature = "host"))]

mod bad_peers;
mod matches;
mod rooms;
mod stage;
mod tls;
