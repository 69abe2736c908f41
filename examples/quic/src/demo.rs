//! One match of bots, in which two lose their connections, and the checks on it.
//!
//! It ends when all that it is meant to show has happened, not at a set time, so a slow machine
//! only makes it longer.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, ensure};
use lockstep_room::{
    Client, ClientConfig, ClientStatus, Reason, Room, RoomConfig, Tick, Ticket, codec,
};
use quinn::Endpoint;
use skirmish::bot::Bot;
use skirmish::game::{BUILD_ID, World};

use crate::link::{Address, Link};
use crate::pipes::Received;
use crate::player;
use crate::server::Server;

/// What befalls each player, at [`MISHAP_TICK`].
const PLAYERS: [Mishap; 3] = [Mishap::Cut, Mishap::NewNetwork, Mishap::None];
const MISHAP_TICK: Tick = 40;
const SHORTEST_MATCH: Tick = 120;

#[derive(Clone, Copy, PartialEq)]
enum Mishap {
    /// The connection closes without warning, and loses what was under way.
    Cut,
    /// The game asks for a new connection.
    NewNetwork,
    None,
}

pub async fn run(server: Server, clients: Endpoint, address: Address) -> Result<()> {
    let match_id = address.match_id;
    let tickets = PLAYERS.iter().map(|_| new_ticket()).collect::<Result<Vec<_>>>()?;
    let config = RoomConfig::builder(match_id).build_id(BUILD_ID).tickets(tickets.clone());
    let mut room = Room::new(config.build()?, World::default())?;

    let mut players = Vec::new();
    let mut hear_datagrams = Vec::new();
    for (ticket, mishap) in tickets.into_iter().zip(PLAYERS) {
        let hears = Arc::new(AtomicBool::new(false));
        hear_datagrams.push(Arc::clone(&hears));
        players.push(tokio::spawn(bot(clients.clone(), address.clone(), ticket, mishap, hears)));
    }
    let end_when_shown = |room: &mut Room<World>, received| {
        if has_played(room)
            && datagrams_carry_data(received, PLAYERS.len())
            && hear_datagrams.iter().all(|hears| hears.load(Ordering::Relaxed))
        {
            room.end();
        }
    };
    server.host(&mut room, end_when_shown).await?;

    let (tick, truth) = (room.tick(), state(room.world().expect("it is no relay"))?);
    // A repair would leave the worlds equal.
    ensure!(room.stats().desyncs == 0, "a world diverged");
    for (seat, player) in players.into_iter().enumerate() {
        let client = player.await??;
        ensure!(client.status() == ClientStatus::Closed(Reason::Ended), "stopped: {client:?}");
        ensure!(client.tick() == tick, "seat {seat} is at tick {}, not {tick}", client.tick());
        ensure!(state(client.world())? == truth, "seat {seat}'s world differs from the room's");
    }
    println!("match {match_id}: all agree on {:016x} at tick {tick}", codec::checksum(&truth));
    Ok(())
}

async fn bot(
    endpoint: Endpoint,
    address: Address,
    ticket: Ticket,
    mut mishap: Mishap,
    hears_datagrams: Arc<AtomicBool>,
) -> Result<Client<World>> {
    let config = ClientConfig::builder(ticket).build_id(BUILD_ID).build()?;
    let mut client = Client::new(config, World::default());
    let mut bot = Bot::new(getrandom::u64()?);
    // Kept only in order to cut it.
    let (opened, connection) = tokio::sync::watch::channel(None);
    let dial = || {
        let (dialing, opened) = (Link::dial(endpoint.clone(), address.clone()), opened.clone());
        async move { dialing.await.inspect(|link| _ = opened.send(Some(link.connection.clone()))) }
    };
    let act = |client: &mut Client<World>, received| {
        if let Some(seat) = client.seat()
            && let Some(order) = bot.think(client.world(), seat, client.tick())
        {
            // It is refused once the match is ending.
            _ = client.submit(&order);
        }
        if client.tick() >= MISHAP_TICK && client.status() == ClientStatus::Playing {
            match (std::mem::replace(&mut mishap, Mishap::None), &*connection.borrow()) {
                (Mishap::Cut, Some(connection)) => connection.close(1u8.into(), b"cut"),
                (Mishap::NewNetwork, _) => client.reconnect(),
                _ => {}
            }
        }
        if client.tick() >= SHORTEST_MATCH && datagrams_carry_data(received, 1) {
            hears_datagrams.store(true, Ordering::Relaxed);
        }
    };
    player::play(&mut client, dial, act).await;
    Ok(client)
}

/// Whether all have given orders, and those who dropped are back.
fn has_played(room: &Room<World>) -> bool {
    let stats = room.stats();
    let mishaps = PLAYERS.iter().filter(|&&mishap| mishap != Mishap::None).count();
    stats.frame_resyncs + stats.snapshot_resyncs >= mishaps as u64
        && room.missing().next().is_none()
        && room.players().all(|(_, player)| player.commands > 0)
}

/// A sender that has fallen back on the stream still sends an empty datagram beside each message.
/// Only those beyond that show that the lane is in use: here, a second's worth from each peer.
fn datagrams_carry_data(received: Received, peers: usize) -> bool {
    received.datagrams >= received.reliable + 30 * peers as u64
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
