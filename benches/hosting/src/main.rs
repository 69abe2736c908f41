//! Measures lockstep-net's host beside a bare server that moves the same messages.
//!
//! Each trial is a server in a new process, with its players in another.

mod bare;
mod host;
mod players;
mod trial;
mod wire;

use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use serde::Serialize;

use trial::{Measure, Trial};

const SEATS: usize = 8;
const TICK_RATE: u32 = 30;
const FIRST_GUESS: usize = 40;
const MAX_ROOMS: usize = 2000;
/// The share of all cores that a server and its players are to take together.
const LOAD: f64 = 0.7;
/// The two servers take turns, so that a slow spell of the machine falls on both.
const TURNS: usize = 3;

/// Plays as many busy 8-player rooms as this machine holds, on loopback. It takes about two minutes.
#[derive(Parser)]
struct Args {
    /// Print an object a line
    #[arg(long)]
    json: bool,
    /// Host relay rooms, and not rooms with a world
    #[arg(long)]
    relay: bool,
    /// Play this many rooms
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=MAX_ROOMS as i64))]
    rooms: Option<u16>,
    /// Only this transport
    #[arg(long)]
    transport: Option<Transport>,
    /// Be the server of this trial
    #[arg(long, hide = true)]
    serve: Option<String>,
    /// Be the players of this trial
    #[arg(long, hide = true)]
    play: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, serde::Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
#[value(rename_all = "lower")]
enum Transport {
    WebSocket,
    Quic,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, serde::Deserialize)]
enum Kind {
    World,
    Relay,
    Bare,
}

/// CPU times are the median trial's, scaled to what all its players' messages would have taken.
#[derive(Serialize)]
struct Figures {
    transport: Transport,
    rooms: usize,
    host_cpu_ms: f64,
    bare_cpu_ms: f64,
    tick_late_p99_ms: f64,
    seconds: f64,
    rooms_per_core: f64,
    host_kib_per_player: f64,
    bare_kib_per_player: f64,
}

fn main() -> Result<()> {
    let args = Args::parse();
    let files = rlimit::increase_nofile_limit(u64::MAX)?;
    if let Some(trial) = &args.serve {
        return trial::serve(serde_json::from_str(trial)?);
    } else if let Some(trial) = &args.play {
        return players::play(serde_json::from_str(trial)?);
    }
    let most = MAX_ROOMS.min(files.saturating_sub(64) as usize / SEATS);
    let kind = if args.relay { Kind::Relay } else { Kind::World };
    for transport in
        args.transport.map_or(vec![Transport::WebSocket, Transport::Quic], |it| vec![it])
    {
        let trial = Trial { kind, transport, rooms: FIRST_GUESS.min(most) };
        let rooms = args.rooms.map_or_else(|| capacity(trial, most), |rooms| Ok(rooms.into()))?;
        let figures = compare(Trial { rooms, ..trial })?;
        println!(
            "{}",
            if args.json { serde_json::to_string(&figures)? } else { figures.sentence() }
        );
    }
    Ok(())
}

/// A room costs less among many, so the guess is made twice. It comes down until the ticks keep time.
fn capacity(mut trial: Trial, most: usize) -> Result<usize> {
    let cores = std::thread::available_parallelism()?.get() as f64;
    for attempt in 0..7 {
        let measure = run(trial)?;
        let used = (measure.cpu_ms + measure.players_cpu_ms) / trial::WINDOW.as_millis() as f64;
        let factor = match measure.kept_time() {
            true if attempt >= 2 => break,
            true => LOAD * cores / used,
            false => 0.75,
        };
        trial.rooms = ((trial.rooms as f64 * factor) as usize).clamp(1, most);
    }
    Ok(trial.rooms)
}

fn compare(trial: Trial) -> Result<Figures> {
    let (mut host, mut bare) = (Vec::new(), Vec::new());
    for _ in 0..TURNS {
        host.push(run(trial)?);
        bare.push(run(Trial { kind: Kind::Bare, ..trial })?);
    }
    let median = |measures: &[Measure], figure: fn(&Measure) -> f64| {
        let mut values = Vec::from_iter(measures.iter().map(figure));
        values.sort_by(f64::total_cmp);
        (values[values.len() / 2] * 10.0).round() / 10.0
    };
    let cpu = |it: &Measure| it.cpu_ms / it.share_of_messages;
    let (host_cpu_ms, seconds) = (median(&host, cpu), trial::WINDOW.as_secs_f64());
    Ok(Figures {
        transport: trial.transport,
        rooms: trial.rooms,
        host_cpu_ms,
        bare_cpu_ms: median(&bare, cpu),
        tick_late_p99_ms: median(&host, |it| it.late_p99_ms),
        seconds,
        rooms_per_core: (trial.rooms as f64 * seconds * 1000.0 / host_cpu_ms).round(),
        host_kib_per_player: median(&host, |it| it.kib_per_player),
        bare_kib_per_player: median(&bare, |it| it.kib_per_player),
    })
}

fn run(trial: Trial) -> Result<Measure> {
    let output = this_program("--serve", &trial)?.output()?;
    ensure!(output.status.success(), "{trial:?} failed");
    Ok(serde_json::from_slice(&output.stdout)?)
}

fn this_program(role: &str, order: &impl Serialize) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args([role, &serde_json::to_string(order)?]).stderr(Stdio::inherit());
    Ok(command)
}

impl Figures {
    fn sentence(&self) -> String {
        let Self { transport, rooms, host_cpu_ms, bare_cpu_ms, tick_late_p99_ms, seconds, .. } =
            self;
        format!(
            "{transport:?}: {rooms} rooms took {host_cpu_ms} ms of CPU in {seconds} s, {:.2} times the bare server's. \
             That is {} rooms a core. Ticks were {tick_late_p99_ms} ms late at p99. A player took {} KiB, against {}.",
            host_cpu_ms / bare_cpu_ms,
            self.rooms_per_core,
            self.host_kib_per_player,
            self.bare_kib_per_player,
        )
    }
}
