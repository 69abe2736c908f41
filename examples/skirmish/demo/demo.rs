//! The default run: a server and four bots in one process, with a mishap for three of them.

use std::net::Ipv4Addr;
use std::path::Path;
use std::thread;
use std::time::Duration;

use crate::player::{self, Mishaps, Outage};
use crate::{Result, args, report, server};

/// By seat. The room sends frames to a player who is up to 100 ticks behind, and else a snapshot.
const MISHAPS: [Mishaps; 4] = [
    Mishaps { outage: None, corrupt_at: None },
    Mishaps { outage: Some(Outage { at: 2, length: 1 }), corrupt_at: None },
    Mishaps { outage: Some(Outage { at: 5, length: 4 }), corrupt_at: None },
    Mishaps { outage: None, corrupt_at: Some(12) },
];

/// On a busy machine a thread can stand still for seconds, and that should not fail the run.
const PATIENCE: Duration = Duration::from_secs(60);

pub fn run(record: Option<&Path>) -> Result<()> {
    let tickets = MISHAPS.iter().map(|_| player::new_ticket()).collect::<Result<Vec<_>, _>>()?;
    let config = server::config()?
        .tickets(tickets.clone())
        .limbo(PATIENCE)
        .checksum_timeout(PATIENCE)
        .checksum_slots(2000)
        .closing_timeout(PATIENCE);
    let listener = server::listen((Ipv4Addr::LOCALHOST, 0).into())?;
    let address = listener.local_addr()?;

    let spawn =
        |(ticket, mishaps)| thread::spawn(move || player::run(address, ticket, mishaps, |_| {}));
    let bots: Vec<_> = tickets.into_iter().zip(MISHAPS).map(spawn).collect();
    let room = server::run(config, listener, args::SECONDS, record)?;

    let finals = bots.into_iter().map(|bot| bot.join().unwrap_or(Err("the bot panicked".into())));
    report::verdict(&room, finals.collect())
}
