//! A world, a player and a faulty link, for tests on real sockets.
//!
//! Tests wait for conditions, so a busy machine only makes them longer.

mod player;
mod proxy;
mod world;

use std::time::{Duration, Instant};

pub use player::{Player, assert_each_ran_once, finish, play, play_ticks};
pub use proxy::Proxy;
pub use world::{FATAL, Ledger};

/// No condition takes this long unless it will never hold.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Waits until `attempt` gives something.
pub async fn eventually<T>(what: &str, mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt().await {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "waited in vain for {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
