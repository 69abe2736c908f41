//! A host on loopback, and shorthands for its matches.

use std::net::Ipv4Addr;

pub use lockstep_net::*;
pub use lockstep_room::{
    ClientConfig, ClientStatus, Event, Fault, Reason, Room, RoomConfig, RoomConfigBuilder, Seat,
    Simulation, Ticket,
};
pub use net_support::*;

pub const TRANSPORTS: [Transport; 2] = [Transport::WebSocket, Transport::Quic];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transport {
    WebSocket,
    Quic,
}

pub struct Stage {
    pub host: Host,
    pub server: Server,
}

pub fn any_port() -> ServerConfig {
    ServerConfig::new((Ipv4Addr::LOCALHOST, 0))
}

pub fn ticket(seat: u8) -> Ticket {
    Ticket::new([seat; 16])
}

pub fn config(match_id: u64, seats: u8) -> RoomConfigBuilder {
    RoomConfig::builder(match_id).tickets((0..seats).map(ticket))
}

pub fn room(config: RoomConfigBuilder) -> Room<Ledger> {
    Room::new(config.build().unwrap(), Ledger::default()).unwrap()
}

impl Stage {
    pub async fn new() -> Self {
        Self::with(HostConfig::default(), any_port()).await
    }

    pub async fn with(host: HostConfig, server: ServerConfig) -> Self {
        let host = Host::new(host);
        Self { server: Server::start(&host, server).await.unwrap(), host }
    }

    pub fn url(&self, match_id: u64, transport: Transport) -> String {
        let address = self.server.address(match_id);
        if transport == Transport::Quic { address.quic.unwrap() } else { address.websocket }
    }

    pub fn player(&self, match_id: u64, seat: u8, transport: Transport) -> Player {
        Player::new(ticket(seat), self.url(match_id, transport).parse().unwrap())
    }

    /// A match that is under way, of a WebSocket player and a QUIC one.
    pub async fn duel(&self, config: RoomConfigBuilder) -> (RoomHandle<Ledger>, [Player; 2]) {
        let room = self.host.open(room(config)).unwrap();
        let mut players = self.pair(room.match_id());
        play_ticks(&mut players, 10).await;
        (room, players)
    }

    pub fn pair(&self, match_id: u64) -> [Player; 2] {
        [0, 1].map(|seat| self.player(match_id, seat, TRANSPORTS[usize::from(seat)]))
    }
}

pub async fn end<S: Simulation + 'static>(room: &RoomHandle<S>, players: &mut [Player]) {
    finish(players, room.call(Room::end)).await;
    assert_each_ran_once(players);
}

/// Plays on, and checks that nothing has disturbed these players.
pub async fn end_undisturbed<S: Simulation + 'static>(
    room: &RoomHandle<S>,
    players: &mut [Player],
) {
    play_ticks(players, 10).await;
    end(room, players).await;
    players.iter().for_each(|player| assert_eq!((player.drops(), player.lost()), (vec![], 0)));
}

/// Runs `work` while the players play.
pub async fn beside<T>(players: &mut [Player], work: impl Future<Output = T>) -> T {
    tokio::select! {
        value = work => value,
        () = play(players, |_| false) => unreachable!(),
    }
}

pub async fn closing_reason(mut player: Player) -> Reason {
    play(std::slice::from_mut(&mut player), |players| players[0].dialer.is_finished()).await;
    let ClientStatus::Closed(reason) = player.status() else { unreachable!() };
    reason
}

pub async fn await_event<S: Simulation>(room: &RoomHandle<S>, is_it: impl Fn(&Event) -> bool) {
    while !is_it(&room.next_event().await.expect("the room finished first")) {}
}
