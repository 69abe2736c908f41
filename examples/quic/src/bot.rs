//! A player, with the loop that a game has: give orders, poll, draw. Nothing here is async.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use lockstep_net::{Dialer, Route};
use lockstep_room::{Client, ClientConfig, ClientEvent, Tick, Ticket};
use skirmish::bot::Bot;
use skirmish::game::{BUILD_ID, World};

const DROP_TICK: Tick = 40;
const FRAME: Duration = Duration::from_millis(16);

/// Returns the saved world of the last tick.
pub fn play(route: Route, ticket: Ticket, mut drops: bool) -> Result<Vec<u8>> {
    let config = ClientConfig::builder(ticket).build_id(BUILD_ID).build()?;
    let mut dialer = Dialer::new(Client::new(config, World::default()), route);
    let (mut bot, start) = (Bot::new(getrandom::u64()?), Instant::now());
    while !dialer.is_finished() && start.elapsed() < crate::PATIENCE {
        give_orders(&mut bot, &mut dialer.client_mut());
        if dialer.client().tick() >= DROP_TICK && std::mem::take(&mut drops) {
            dialer.client_mut().reconnect();
        }
        while let Some(event) = dialer.poll() {
            if let ClientEvent::Disconnected { .. } = event {
                println!("a player: {event}");
            }
        }
        // A game would draw `dialer.client().world()` here.
        std::thread::sleep(FRAME);
    }
    let client = dialer.client();
    ensure!(client.reached_end(), "stopped: {:?}", *client);
    crate::state(client.world())
}

fn give_orders(bot: &mut Bot, client: &mut Client<World>) {
    if let Some(order) =
        client.seat().and_then(|seat| bot.think(client.world(), seat, client.tick()))
    {
        // It is refused once the match is ending.
        _ = client.submit(&order);
    }
}
