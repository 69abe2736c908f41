//! Runs the fault simulation on many seeds, and stops at the first that fails.
//!
//! `cargo run --release --all-features --example soak -- --from 0 --seeds 100000`

use std::ops::Range;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use lexopt::prelude::*;

const USAGE: &str = "usage: soak [--from SEED] [--seeds COUNT]   (defaults: 0 and 1000)";

fn seeds() -> Result<Range<u64>, lexopt::Error> {
    let (mut from, mut count) = (0, 1000);
    let mut args = lexopt::Parser::from_env();
    while let Some(arg) = args.next()? {
        match arg {
            Long("from") => from = args.value()?.parse::<u64>()?,
            Long("seeds") => count = args.value()?.parse()?,
            Long("help") | Short('h') => {
                println!("{USAGE}");
                std::process::exit(0);
            }
            _ => return Err(arg.unexpected()),
        }
    }
    Ok(from..from.checked_add(count).ok_or("the seeds run past the largest")?)
}

fn main() -> ExitCode {
    let seeds = match seeds() {
        Ok(seeds) => seeds,
        Err(error) => {
            eprintln!("{error}\n{USAGE}");
            return ExitCode::from(2);
        }
    };
    let (start, total) = (Instant::now(), seeds.end - seeds.start);
    let (mut next_report, mut digest) = (Duration::from_secs(2), 0);
    for (done, seed) in seeds.enumerate() {
        match fault_sim::check(seed) {
            Ok(played) => digest ^= played,
            Err(failure) => {
                eprintln!("{failure}");
                return ExitCode::FAILURE;
            }
        }
        if start.elapsed() >= next_report {
            next_report += Duration::from_secs(5);
            println!("{} of {total} seeds passed in {:.0?}", done + 1, start.elapsed());
        }
    }
    println!("digest {digest:016x}");
    println!("all {total} seeds passed in {:.1?}", start.elapsed());
    ExitCode::SUCCESS
}
