//! Peers that flood, stall or never read, beside players who must not notice.

use std::net::Ipv4Addr;
use std::time::Duration;

use futures_util::{SinkExt, StreamExt};
use lockstep_room::{Client, ClientOutput, refusal};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::{WebSocketStream, client_async};

use crate::stage::*;

type Socket = WebSocketStream<TcpStream>;

/// It has a small buffer, so that what it leaves unread stays with the host.
async fn socket(stage: &Stage, request: impl IntoClientRequest + Unpin) -> Result<Socket, String> {
    let tcp = TcpSocket::new_v4().unwrap();
    tcp.set_recv_buffer_size(4 << 10).unwrap();
    let stream = tcp.connect(stage.server.local_addr()).await.unwrap();
    client_async(request, stream).await.map(|it| it.0).map_err(|error| error.to_string())
}

/// A spectator of match 1 who has said hello.
async fn spectator(stage: &Stage) -> Socket {
    let config = ClientConfig::builder(ticket(9)).spectator(true).build().unwrap();
    let mut client = Client::new(config, Ledger::default());
    let ClientOutput::Connect(conn) = client.poll(Duration::ZERO) else { panic!("it must dial") };
    client.handle(lockstep_room::Message::connected(conn));
    let ClientOutput::Send(hello) = client.poll(Duration::ZERO) else { panic!("it must greet") };
    let mut socket = socket(stage, stage.url(1, Transport::WebSocket)).await.unwrap();
    socket.send(hello.bytes.to_vec().into()).await.unwrap();
    socket
}

fn watched() -> RoomConfigBuilder {
    config(1, 2).spectator_tickets([ticket(9)])
}

#[tokio::test]
async fn a_peer_that_never_reads_is_dropped_when_its_queue_is_full() {
    let stage = Stage::with(HostConfig::default().max_queued_bytes(1 << 20), any_port()).await;
    let config = watched().max_unacked_bytes(1 << 30).silence_timeout(PATIENCE);
    let config = config.command_bytes_per_second(16 << 20).max_waiting_bytes(4 << 20);
    let room = stage.host.open(Room::relay(config.auto_start(false).build().unwrap())).unwrap();
    let _deaf = spectator(&stage).await;
    await_event(&room, |event| matches!(event, Event::SpectatorJoined { .. })).await;
    room.call(Room::start).await.unwrap();
    let fill = |room: &mut Room<_>| {
        (0..40).for_each(|_| _ = room.submit_any(&vec![0u8; 16_000]));
        (room.stats().spectators == 0).then(|| room.stats().bytes_sent)
    };
    let sent = eventually("the drop", async || room.call(fill).await.unwrap()).await;
    assert!(sent < 32 << 20, "{sent}");
    let is_lost =
        |it: &Event| matches!(it, Event::SpectatorLeft { reason: Reason::ConnectionLost, .. });
    await_event(&room, is_lost).await;
}

#[tokio::test]
async fn a_flood_is_read_no_faster_than_the_limit() {
    let stage = Stage::with(HostConfig::default().max_bytes_per_second(1 << 20), any_port()).await;
    let (room, mut players) = stage.duel(watched()).await;
    let (mut sink, stream) = spectator(&stage).await.split();
    let start = std::time::Instant::now();
    let flood = tokio::spawn(async move {
        for _ in 0..100_000 {
            let ack = Message::from(&[0x80, 0][..]);
            _ = (sink.feed(ack).await, sink.feed(Message::Ping("".into())).await);
        }
        _ = sink.flush().await;
        stream.count().await
    });
    play_ticks(&mut players, 60).await;
    let stats =
        room.call(|room| (room.stats(), room.players().map(|it| it.1.bytes_received).sum::<u64>()));
    let (stats, from_players) = stats.await.unwrap();
    let acks = (stats.bytes_received - from_players) as f64 / 2.0;
    assert_eq!(stats.spectators, 1);
    assert!((50.0..128.0 * (start.elapsed().as_secs_f64() + 1.0)).contains(&acks), "{acks}");
    flood.abort();
    room.call(|room| room.bar(ticket(9), "")).await.unwrap().unwrap();
    end_undisturbed(&room, &mut players).await;
}

#[tokio::test]
async fn what_is_no_message_is_named_as_a_fault() {
    let stage = Stage::new().await;
    let (room, mut players) = stage.duel(config(1, 2)).await;
    for bad in
        [Message::text("hello"), Message::binary(vec![0xff; 9]), Message::binary(vec![0; 100_000])]
    {
        let answers = beside(&mut players, async {
            let mut socket = socket(&stage, stage.url(1, Transport::WebSocket)).await.unwrap();
            socket.send(bad).await.unwrap();
            socket.take(2).map(Result::unwrap).collect::<Vec<_>>().await
        });
        assert_eq!(
            answers.await,
            [refusal(Reason::Fault(Fault::Malformed)).into(), Message::Close(None)]
        );
    }
    end_undisturbed(&room, &mut players).await;
}

#[tokio::test]
async fn a_handshake_that_never_ends_is_closed() {
    let limits = HostConfig::default().handshake_timeout(Duration::from_secs(2));
    let stage = Stage::with(limits, any_port()).await;
    let mut stalled = Vec::new();
    for start in
        ["", "GET /matches/1/socket HTTP/1.1\r\nHost: a\r\n", "GET / HTTP/1.1\r\n\r\n"].repeat(50)
    {
        let mut stream = TcpStream::connect(stage.server.local_addr()).await.unwrap();
        stream.write_all(start.as_bytes()).await.unwrap();
        stalled.push(stream);
    }
    let (room, mut players) = stage.duel(config(1, 2)).await;
    for mut stream in stalled {
        _ = beside(&mut players, stream.read_to_end(&mut Vec::new())).await;
    }
    end_undisturbed(&room, &mut players).await;
}

#[tokio::test]
async fn one_address_uses_up_only_its_own_places() {
    let stage = Stage::with(HostConfig::default().max_connections_per_address(2), any_port()).await;
    let (room, mut players) = stage.duel(config(1, 2)).await;
    for transport in TRANSPORTS {
        let mut third = [stage.player(1, 0, transport)];
        beside(&mut players, play(&mut third, |third| third[0].dialer.last_error().is_some()))
            .await;
    }
    // Only Linux has a second loopback address by default.
    if cfg!(target_os = "linux") {
        let tcp = TcpSocket::new_v4().unwrap();
        tcp.bind((Ipv4Addr::new(127, 0, 0, 2), 0).into()).unwrap();
        let stream = tcp.connect(stage.server.local_addr()).await.unwrap();
        client_async(stage.url(1, Transport::WebSocket), stream).await.unwrap();
    }
    end_undisturbed(&room, &mut players).await;
}

#[tokio::test]
async fn a_full_host_takes_another_when_one_goes() {
    let stage = Stage::with(HostConfig::default().max_connections(1), any_port()).await;
    let room = stage.host.open(room(config(1, 1))).unwrap();
    let first = socket(&stage, stage.url(1, Transport::WebSocket)).await.unwrap();
    let mut players = [stage.player(1, 0, Transport::Quic)];
    play(&mut players, |players| players[0].dialer.last_error().is_some()).await;
    drop(first);
    play_ticks(&mut players, 10).await;
    end(&room, &mut players).await;
}

#[tokio::test]
async fn behind_a_proxy_only_its_own_word_for_the_address_counts() {
    let server = any_port().behind_proxy(true).public_url("https://example.com");
    let stage = Stage::with(HostConfig::default().max_connections_per_address(1), server).await;
    let _room = stage.host.open(room(config(1, 1))).unwrap();
    let from = async |addresses: &str| {
        let mut request = "ws://example.com/matches/1/socket".into_client_request().unwrap();
        request.headers_mut().insert("x-forwarded-for", addresses.parse().unwrap());
        socket(&stage, request).await
    };
    let _open = (from("192.0.2.1").await.unwrap(), from("192.0.2.2:443").await.unwrap());
    assert!(from("192.0.2.3, 192.0.2.2").await.unwrap_err().contains("429"));
}
