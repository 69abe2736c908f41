#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod alone;
mod api;
mod args;
mod fleet;
mod matches;
mod refusal;
mod relayed;
mod replays;
mod settings;
mod telemetry;
mod token;

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use lockstep_net::fleet::Fleet;
use lockstep_net::{Host, Listener};
use tracing::{info, warn};

use alone::Alone;
use api::Api;
use args::Args;
use matches::Matches;
use relayed::Relayed;
use replays::Replays;
use token::Token;

/// How long the last close reasons and replays have to leave.
const LAST_WRITES: Duration = Duration::from_secs(6);

#[tokio::main]
async fn main() -> ExitCode {
    let args = Args::parse();
    telemetry::start_log(args.log_format, args.log_level);
    match run(args).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("lockstep-relay: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(args: Args) -> Result<()> {
    // The usual limit of 1,024 files is some 100 matches.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        warn!(%error, "can't raise the limit on open files");
    }
    let (stop, metrics) = (stop_signal()?, telemetry::start_metrics()?);
    let token = Token::from_env()?;
    let fleet = args.fleet(token.as_ref())?;
    let host = Host::new(args.host());
    let listener = Listener::bind(args.server()?).await.map_err(args::advise)?;

    let token = token.map_or_else(Token::announce_new, Ok)?;
    let api = Api { token, abandon_after: Duration::from_secs(args.abandon_after), metrics };
    if let Some(config) = fleet {
        let fleet = Fleet::<Relayed>::join(config, &host, listener.server()).await;
        return serve(&host, listener, api, fleet.context("can't join the fleet")?, stop).await;
    }

    let temporary;
    let dir = match &args.replay_dir {
        Some(dir) => dir,
        None => {
            temporary = tempfile::tempdir()
                .context("can't make a folder for replays; give --replay-dir")?;
            temporary.path()
        }
    };
    let replays = Replays::open(dir, u64::from(args.replay_disk_mib) << 20)
        .with_context(|| format!("can't keep replays in {}", dir.display()))?;
    let keep = Duration::from_secs(args.keep);
    let alone = Alone::new(
        listener.server().clone(),
        host.clone(),
        replays,
        args.max_matches as usize,
        keep,
    );
    serve(&host, listener, api, alone, stop).await
}

async fn serve(
    host: &Host,
    listener: Listener,
    api: Api,
    matches: impl Matches,
    stop: impl Future,
) -> Result<()> {
    let server = listener.serve(host, api.router(matches.clone())).await;
    info!(address = %server.local_addr(), url = server.url(), "listening");
    stop.await;
    info!("stopping");
    let drained = matches.drain().await;
    _ = tokio::time::timeout(LAST_WRITES, host.idle()).await;
    drained
}

/// It listens from this call, and not only once it is awaited.
#[cfg(unix)]
fn stop_signal() -> Result<impl Future> {
    use tokio::signal::unix::{SignalKind, signal};

    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn stop_signal() -> Result<impl Future> {
    Ok(tokio::signal::ctrl_c())
}
