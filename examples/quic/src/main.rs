//! Plays several matches over QUIC on the loopback interface, on `lockstep-net`. It fails unless the players who
//! dropped came back, and all worlds agree.
//!
//! This file is the server, and `bot.rs` is the game.

mod bot;

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use lockstep_net::{Host, Server, ServerConfig};
use lockstep_room::{Event, Room, RoomConfig, Tick, Ticket, codec};
use skirmish::game::{BUILD_ID, World};
use tokio::task::{JoinSet, spawn_blocking};
use tokio::time::{sleep, timeout};

const MATCHES: u64 = 4;
/// Whether each player changes its network in mid-match.
const DROPS: [bool; 3] = [true, true, false];
const SHORTEST_MATCH: Tick = 120;
/// A match takes about four seconds.
const PATIENCE: Duration = Duration::from_secs(90);

#[tokio::main]
async fn main() -> Result<()> {
    ensure!(std::env::args_os().len() <= 1, "quic-example takes no arguments");
    let host = Host::default();
    let server = Server::start(&host, ServerConfig::new((Ipv4Addr::LOCALHOST, 0))).await?;

    let mut matches = JoinSet::new();
    for match_id in 1..=MATCHES {
        let url = server.address(match_id).quic.context("the server speaks no QUIC")?;
        let run = timeout(PATIENCE, run_match(host.clone(), match_id, url));
        matches
            .spawn(async move { run.await?.with_context(|| format!("match {match_id} failed")) });
    }
    while let Some(result) = matches.join_next().await {
        result??;
    }
    host.idle().await;
    println!("all worlds of {MATCHES} matches agree");
    Ok(())
}

async fn run_match(host: Host, match_id: u64, url: String) -> Result<()> {
    let tickets = DROPS.iter().map(|_| new_ticket()).collect::<Result<Vec<_>>>()?;
    let config = RoomConfig::builder(match_id).build_id(BUILD_ID).tickets(tickets.clone());
    let room = host.open(Room::new(config.build()?, World::default())?)?;

    let mut bots = Vec::new();
    for (ticket, drops) in tickets.into_iter().zip(DROPS) {
        let route = url.parse()?;
        bots.push(spawn_blocking(move || bot::play(route, ticket, drops)));
    }
    let listener = room.clone();
    let log = tokio::spawn(async move {
        while let Some(event) = listener.next_event().await {
            println!("match {match_id}: {event}");
            // A repair would leave the worlds equal.
            ensure!(!matches!(event, Event::Desync { .. }), "a world diverged");
        }
        Ok(())
    });

    // It ends when all has been shown, not at a set time, so a slow machine only makes it longer.
    while !room.call(|room| has_played(room)).await? {
        sleep(Duration::from_millis(100)).await;
    }
    room.call(Room::end).await?;
    log.await??;

    let (tick, truth) = room.call(|room| (room.tick(), room.world().map(state))).await?;
    let truth = truth.context("the room has no world")??;
    for (seat, bot) in bots.into_iter().enumerate() {
        ensure!(bot.await?? == truth, "seat {seat}'s world differs from the room's");
    }
    println!("match {match_id}: all agree on {:016x} at tick {tick}", codec::checksum(&truth));
    Ok(())
}

/// Whether all have given orders, and those who dropped are back.
fn has_played(room: &Room<World>) -> bool {
    let (stats, drops) = (room.stats(), DROPS.iter().filter(|&&drops| drops).count());
    room.tick() >= SHORTEST_MATCH
        && stats.frame_resyncs + stats.snapshot_resyncs >= drops as u64
        && room.missing().next().is_none()
        && room.players().all(|(_, player)| player.commands > 0)
}

fn new_ticket() -> Result<Ticket> {
    let mut secret = [0; 16];
    getrandom::fill(&mut secret)?;
    Ok(Ticket::new(secret))
}

fn state(world: &World) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    codec::encode(world, &mut bytes)?;
    Ok(bytes)
}
