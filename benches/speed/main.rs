//! Criterion benchmarks. `cargo bench -- tick/room` measures some, and `cargo test --benches` runs
//! each once, at a small size.

mod crowd;
mod parts;
mod state;
mod tick;

use std::time::{Duration, Instant};

use criterion::Criterion;

fn main() {
    let mut criterion = Criterion::default()
        .warm_up_time(Duration::from_secs(1))
        .measurement_time(Duration::from_secs(3))
        .sample_size(30)
        .configure_from_args();
    parts::benches(&mut criterion);
    tick::benches(&mut criterion);
    state::benches(&mut criterion);
    crowd::benches(&mut criterion);
    criterion.final_summary();
}

/// `full` when criterion measures, and `quick` when it only checks that each benchmark runs.
fn size(full: usize, quick: usize) -> usize {
    let given = |flag| std::env::args().any(|arg| arg == flag);
    if given("--bench") && !given("--test") { full } else { quick }
}

fn timed(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}
