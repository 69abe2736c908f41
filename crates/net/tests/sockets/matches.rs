//! Playing, coming back and being turned away.

use std::net::{Ipv4Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use parking_lot::Mutex;

use crate::stage::*;

#[tokio::test]
async fn websocket_and_quic_players_share_a_room_or_a_relay() {
    let stage = Stage::new().await;
    let (room, mut players) = stage.duel(config(1, 2)).await;
    end_undisturbed(&room, &mut players).await;
    assert_eq!(room.call(|room| room.world().cloned()).await, Ok(Some(players[0].world())));

    let relay = stage.host.open(Room::relay(config(u64::MAX, 2).build().unwrap())).unwrap();
    end_undisturbed(&relay, &mut stage.pair(u64::MAX)).await;
    await_event(&relay, |event| matches!(event, Event::Ended { .. })).await;
    stage.host.idle().await;
}

#[tokio::test]
async fn quic_players_use_datagrams_both_ways() {
    let stage = Stage::new().await;
    let room = stage.host.open(room(config(1, 2))).unwrap();
    let mut players = stage.pair(1);
    while players[0].tick() < 90 {
        players.iter_mut().for_each(|player| while player.dialer.poll().is_some() {});
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    // An empty frame is one byte on a stream, and two or more as a datagram.
    let [stream, datagrams] = players.each_ref().map(|player| player.dialer.client().stats());
    assert!(datagrams.bytes_received > stream.bytes_received + 60, "{datagrams:?} {stream:?}");
    assert_eq!(room.call(|room| room.stats().desyncs).await, Ok(0));
}

#[tokio::test]
async fn a_large_snapshot_reaches_a_late_player() {
    let stage = Stage::new().await;
    let world = Ledger { ballast: vec![7; 20 << 20], ..Ledger::default() };
    let room = Room::new(config(1, 2).auto_start(false).build().unwrap(), world).unwrap();
    let room = stage.host.open(room).unwrap();
    room.call(Room::start).await.unwrap();
    eventually("a tick", async || room.call(|room| room.tick() > 0).await.unwrap().then_some(()))
        .await;
    let mut players = stage.pair(1);
    play_ticks(&mut players, 1).await;
    end_undisturbed(&room, &mut players).await;
    assert_eq!(players[0].world().ballast.len(), 20 << 20);
}

#[tokio::test]
async fn a_dead_link_is_noticed_and_loses_no_command() {
    let stage = Stage::new().await;
    let proxy = Proxy::to(stage.server.local_addr()).await;
    let room = stage.host.open(room(config(1, 1).silence_timeout(Duration::from_secs(2)))).unwrap();
    let url = format!("ws://{}/matches/1/socket", proxy.address());
    let mut players = [Player::new(ticket(0), url.parse().unwrap())];
    play_ticks(&mut players, 10).await;
    proxy.set_dead(true);
    beside(&mut players, tokio::time::sleep(Duration::from_millis(500))).await;
    proxy.set_dead(false);
    play_ticks(&mut players, 30).await;
    end(&room, &mut players).await;
    assert_eq!((players[0].drops(), players[0].lost()), (vec![Reason::Silent], 0));
}

#[tokio::test]
async fn players_follow_a_match_to_another_host() {
    let stages = [Stage::new().await, Stage::new().await];
    let lookups = stages.each_ref().map(|it| format!("{}/matches/1/address", it.server.url()));
    let lookup = Arc::new(Mutex::new(lookups[0].clone()));
    let asked = lookup.clone();
    let route = Route::ask(move || Ok(asked.lock().clone()));
    let mut players = [0, 1].map(|seat| Player::new(ticket(seat), route.clone()));
    let mut room = stages[0].host.open(room(config(1, 2))).unwrap();
    for (epoch, next) in [(1, 1), (2, 1), (3, 0)] {
        play_ticks(&mut players, 10).await;
        let checkpoint = room.call(Room::hand_over).await.unwrap().unwrap();
        let restored =
            Room::restore(config(1, 2).build().unwrap(), Ledger::default(), &checkpoint, epoch);
        room = stages[next].host.open(restored.unwrap()).unwrap();
        lookup.lock().clone_from(&lookups[next]);
    }
    play_ticks(&mut players, 10).await;
    end(&room, &mut players).await;
    assert_eq!((players[0].drops(), players[0].lost()), (vec![Reason::HandedOver; 3], 0));
}

#[tokio::test]
async fn a_network_that_blocks_udp_falls_back_on_the_websocket() {
    let stage = Stage::new().await;
    let room = stage.host.open(room(config(1, 1))).unwrap();
    let silent = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let mut address = stage.server.address(1);
    address.quic = Some(format!("quic://{}/1?sha256={:064}", silent.local_addr().unwrap(), 0));
    end_undisturbed(&room, &mut [Player::new(ticket(0), address.try_into().unwrap())]).await;
    silent.set_nonblocking(true).unwrap();
    assert!(silent.recv(&mut [0; 2000]).is_ok(), "QUIC was not tried");
}

#[tokio::test]
async fn a_reason_arrives_before_each_close() {
    let stage = Stage::new().await;
    for (match_id, transport) in (1..).zip(TRANSPORTS) {
        let player = |seat| stage.player(match_id, seat, transport);
        assert_eq!(closing_reason(player(0)).await, Reason::UnknownTicket);

        let room = stage.host.open(room(config(match_id, 1))).unwrap();
        assert_eq!(closing_reason(player(9)).await, Reason::UnknownTicket);
        let mut players = [player(0)];
        play_ticks(&mut players, 5).await;
        room.call(|room| room.kick(Seat(0), "out")).await.unwrap().unwrap();
        let [kicked] = players;
        assert_eq!(closing_reason(kicked).await, Reason::Kicked("out".into()));

        room.finished().await;
        assert_eq!(closing_reason(player(0)).await, Reason::Ended);
    }
    for (match_id, reason) in [(1, Reason::Ended), (3, Reason::UnknownTicket)] {
        let lookup = format!("{}/matches/{match_id}/address", stage.server.url());
        assert_eq!(closing_reason(Player::new(ticket(0), lookup.parse().unwrap())).await, reason);
    }
}

#[tokio::test]
async fn a_dialler_says_why_it_can_not_connect() {
    let mut players = [Player::new(ticket(0), Route::ask(|| Err("the matchmaker is down".into())))];
    play(&mut players, |players| players[0].drops().len() == 2).await;
    assert_eq!(
        players[0].dialer.last_error(),
        Some(DialError::Lookup("the matchmaker is down".into()))
    );
}

#[tokio::test]
async fn the_websocket_route_works_in_another_router() {
    let host = Host::new(HostConfig::default().max_connections_per_address(1));
    let room = host.open(room(config(1, 1))).unwrap();
    let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let url = format!("ws://{}/game/matches/1/socket", listener.local_addr().unwrap());
    let app = Router::new()
        .nest("/game", host.router())
        .into_make_service_with_connect_info::<SocketAddr>();
    tokio::spawn(axum::serve(listener, app).into_future());

    let mut players = [Player::new(ticket(0), url.parse().unwrap())];
    play_ticks(&mut players, 5).await;
    let second = beside(&mut players, tokio_tungstenite::connect_async(url)).await;
    assert!(second.unwrap_err().to_string().contains("429"));
    end_undisturbed(&room, &mut players).await;
}

#[test]
fn a_dialler_can_be_a_resource_of_an_engine() {
    fn shared<T: Send + Sync>() {}
    shared::<(Dialer<Ledger>, RoomHandle<Ledger>, Host, Server)>();
}
