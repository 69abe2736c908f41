//! The server's process: it starts the players, and measures itself once all of them play.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cpu_time::ProcessTime;
use serde::{Deserialize, Serialize};

use crate::players::{Order, Tally};
use crate::{Kind, SEATS, TICK_RATE, Transport, bare, host};

pub const WINDOW: Duration = Duration::from_secs(4);
const WARM_UP: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Trial {
    pub kind: Kind,
    pub transport: Transport,
    pub rooms: usize,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Measure {
    pub cpu_ms: f64,
    pub players_cpu_ms: f64,
    /// How many of the ticks that were due reached the players.
    pub share_of_messages: f64,
    pub late_p99_ms: f64,
    /// Resident memory, without the kernel's buffers.
    pub kib_per_player: f64,
}

impl Measure {
    pub fn kept_time(&self) -> bool {
        self.share_of_messages > 0.98 && self.late_p99_ms < 1000.0 / f64::from(TICK_RATE)
    }
}

pub fn serve(trial: Trial) -> Result<()> {
    let resident = || memory_stats::memory_stats().map_or(0.0, |it| it.physical_mem as f64);
    let (runtime, lateness) = (tokio::runtime::Runtime::new()?, host::Lateness::install()?);
    let empty = resident();
    let server = match trial.kind {
        Kind::Bare => runtime.block_on(bare::start(trial))?,
        _ => runtime.block_on(host::start(trial))?,
    };

    let mut players = crate::this_program("--play", &Order { trial, server })?;
    let mut players = players.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let (mut to, from) = players.stdin.take().zip(players.stdout.take()).context("no pipes")?;
    let mut lines = BufReader::new(from).lines();
    let mut tally = || -> Result<Tally> {
        writeln!(to)?;
        Ok(serde_json::from_str(&lines.next().context("the players failed")??)?)
    };
    tally()?;
    std::thread::sleep(WARM_UP);

    let (before, cpu) = (tally()?, ProcessTime::try_now()?);
    lateness.take_p99_ms();
    std::thread::sleep(WINDOW);
    let (cpu, late_p99_ms, after) = (cpu.try_elapsed()?, lateness.take_p99_ms(), tally()?);
    let count = (trial.rooms * SEATS) as f64;
    let measure = Measure {
        cpu_ms: cpu.as_secs_f64() * 1e3,
        players_cpu_ms: after.cpu_ms - before.cpu_ms,
        share_of_messages: (after.ticks - before.ticks) as f64
            / (count * f64::from(TICK_RATE) * WINDOW.as_secs_f64()),
        late_p99_ms,
        kib_per_player: (resident() - empty) / 1024.0 / count,
    };
    drop(to);
    ensure!(players.wait()?.success(), "the players failed");
    println!("{}", serde_json::to_string(&measure)?);
    runtime.shutdown_background();
    Ok(())
}
