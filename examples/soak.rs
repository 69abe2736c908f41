//! Runs the fault simulation on many seeds, and stops at the first that fails.
//!
//! `cargo run --release --all-features --example soak -- --from 0 --seeds 100000`

use std::ops::Range;
use std::process::ExitCode;
use std::time::{Duration, Instant};

const USAGE: &str = "usage: soak [--from SEED] [--seeds COUNT]   (defaults: 0 and 1000)";

fn seeds() -> Result<Range<u64>, String> {
    let (mut from, mut count) = (0, 1000);
    let mut args = std::env::args().skip(1);
    while let Some(flag) = args.next() {
        let setting = match flag.as_str() {
            "--from" => &mut from,
            "--seeds" => &mut count,
            _ => return Err(format!("unknown argument {flag}")),
        };
        let value = args.next().and_then(|value| value.parse::<u64>().ok());
        *setting = value.ok_or(format!("{flag} needs a whole number"))?;
    }
    Ok(from..from.checked_add(count).ok_or("the seeds run past the largest")?)
}

fn main() -> ExitCode {
    if std::env::args().any(|arg| arg == "--help" || arg == "-h") {
        println!("{USAGE}");
        return ExitCode::SUCCESS;
    }
    let seeds = match seeds() {
        Ok(seeds) => seeds,
        Err(error) => {
            eprintln!("{error}\n{USAGE}");
            return ExitCode::from(2);
        }
    };
    let (start, total) = (Instant::now(), seeds.end - seeds.start);
    let mut next_report = Duration::from_secs(2);
    for (done, seed) in seeds.enumerate() {
        if let Err(failure) = fault_sim::check(seed) {
            eprintln!("{failure}");
            return ExitCode::FAILURE;
        }
        if start.elapsed() >= next_report {
            next_report += Duration::from_secs(5);
            println!("{} of {total} seeds passed in {:.0?}", done + 1, start.elapsed());
        }
    }
    println!("all {total} seeds passed in {:.1?}", start.elapsed());
    ExitCode::SUCCESS
}
