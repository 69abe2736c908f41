//! A fleet of servers that have a world, built on `lockstep_net::fleet` as a game's own would be.

use std::error::Error;
use std::net::Ipv4Addr;

use lockstep_net::fleet::{Fleet, FleetConfig, FleetMatch, Resume};
use lockstep_net::{Host, Listener, ServerConfig};
use lockstep_room::{Room, RoomConfig, Ticket};
use serde::{Deserialize, Serialize};

use super::stage::*;
use crate::node::*;

#[derive(Serialize, Deserialize)]
struct Solo(Ticket);

impl FleetMatch for Solo {
    type World = Ledger;
    type Request = ();
    type Reply = ();

    fn room(
        &self,
        match_id: u64,
        resume: Option<Resume<'_>>,
    ) -> Result<Room<Ledger>, Box<dyn Error>> {
        let config = RoomConfig::builder(match_id).tickets([self.0]).record(true).build()?;
        Ok(match resume {
            Some(resume) => {
                Room::restore(config, Ledger::default(), resume.checkpoint, resume.epoch)?
            }
            None => Room::new(config, Ledger::default())?,
        })
    }

    fn answer(&mut self, room: Option<&mut Room<Ledger>>, (): ()) {
        room.map(Room::end);
    }
}

/// Returns the node, and its URL.
async fn join(valkey: &Valkey) -> (Fleet<Solo>, String) {
    let (host, listener) = (
        Host::default(),
        Listener::bind(ServerConfig::new((Ipv4Addr::LOCALHOST, 0))).await.unwrap(),
    );
    let fleet = Fleet::join(FleetConfig::new(valkey.url(), "secret"), &host, listener.server())
        .await
        .unwrap();
    let server = listener.serve(&host, fleet.address_router()).await;
    (fleet, server.url())
}

#[tokio::test]
#[ignore = "needs valkey-server"]
async fn a_room_with_a_world_moves_too() {
    let (valkey, ticket) = (Valkey::new().await, Ticket::new([1; 16]));
    let (first, _) = join(&valkey).await;
    let match_id = first.create(&Solo(ticket)).await.unwrap();
    let (second, url) = join(&valkey).await;
    let mut players =
        [Player::new(ticket, format!("{url}/matches/{match_id}/address").parse().unwrap())];
    play_ticks(&mut players, 30).await;
    beside(&mut players, first.drain()).await.unwrap();
    play_ticks(&mut players, 30).await;
    finish(&mut players, async { second.ask(match_id, ()).await.unwrap() }).await;
    assert_each_ran_once(&players);
    let replay = eventually("the replay", async || second.replay(match_id).await.ok()).await;
    assert_eq!((play_back(&replay), players[0].drops().len()), (players[0].world(), 1));
}
