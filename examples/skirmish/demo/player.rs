//! A bot in a match, and the mishaps that are staged for it.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use lockstep_room::{Client, ClientConfig, ClientEvent, ClientStatus, Reason, Tick, Ticket, codec};
use skirmish::bot::Bot;
use skirmish::drive::{self, Player};
use skirmish::game::{BUILD_ID, World};

use crate::{Result, report};

/// Times are in seconds, from the start of the match.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Mishaps {
    pub outage: Option<Outage>,
    pub corrupt_at: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outage {
    pub at: u64,
    pub length: u64,
}

/// Plays one seat to the end of the match, and returns its last tick and checksum.
pub fn run(
    room: SocketAddr,
    ticket: Ticket,
    mishaps: Mishaps,
    log: impl FnMut(&ClientEvent),
) -> Result<(Tick, u64)> {
    let config = ClientConfig::builder(ticket).build_id(BUILD_ID).build()?;
    let mut client = Client::new(config, World::default());
    let bot = Bot::new(codec::checksum(&ticket.to_bytes()));
    let online_at = Instant::now();
    let mut player =
        BotPlayer { bot, room, mishaps, online_at, ended: false, diverged: false, log };
    drive::play(&mut client, &mut player);

    match client.status() {
        ClientStatus::Closed(reason) if reason != Reason::Ended => Err(reason.into()),
        _ if !player.ended => Err("the match ended before this bot had played it all".into()),
        _ if player.diverged => Err("the world diverged, and was not repaired".into()),
        _ => Ok((client.tick(), report::checksum(client.world())?)),
    }
}

struct BotPlayer<L> {
    bot: Bot,
    room: SocketAddr,
    /// Those still to come.
    mishaps: Mishaps,
    online_at: Instant,
    ended: bool,
    diverged: bool,
    log: L,
}

impl<L: FnMut(&ClientEvent)> Player<World> for BotPlayer<L> {
    fn update(&mut self, client: &mut Client<World>) {
        let (Some(seat), Some(setup), tick @ 1..) = (client.seat(), client.setup(), client.tick())
        else {
            return;
        };
        let second = tick / u64::from(setup.tick_rate);
        if let Some(order) = self.bot.think(client.world(), seat, tick) {
            // If it is refused, as when the match is ending, the bot just thinks again.
            client.submit(&order).ok();
        }
        if self.mishaps.corrupt_at.take_if(|at| second >= *at).is_some() {
            report::line(tick, format_args!("(a bug is planted in {seat}'s world)"));
            client.world().plant_bug();
        }
        if let Some(Outage { length, .. }) = self.mishaps.outage.take_if(|it| second >= it.at) {
            report::line(tick, format_args!("({seat} loses its network for {length} s)"));
            self.online_at = Instant::now() + Duration::from_secs(length);
            client.reconnect();
        }
    }

    fn on_event(&mut self, event: ClientEvent) {
        match event {
            ClientEvent::Desync { .. } => self.diverged = true,
            ClientEvent::SnapshotLoaded { .. } => self.diverged = false,
            ClientEvent::Ended { .. } => self.ended = true,
            _ => {}
        }
        (self.log)(&event);
    }

    fn room_address(&self) -> Option<SocketAddr> {
        (Instant::now() >= self.online_at).then_some(self.room)
    }
}

/// Whoever guesses a ticket takes the seat, so it comes from the operating system's generator.
pub fn new_ticket() -> Result<Ticket> {
    let mut secret = [0; 16];
    getrandom::fill(&mut secret)?;
    Ok(Ticket::new(secret))
}
