//! Each public part against a simple model of its rules, and with extreme arguments.

mod adaptive_n;
mod extremes;
mod hash_agg;
mod history;
mod input_buf;
mod limbo;
mod resync;
mod steady;

use std::time::Duration;

fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}
