//! The players' process. Each answers every tick at once, with a command and a checksum.
//!
//! They run on plain sockets, and not on a `Dialer`, so that both servers meet the same kind of peer.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use bench_driver::world::{self, command};
use bytes::Bytes;
use cpu_time::ProcessTime;
use futures_util::{SinkExt, StreamExt};
use lockstep_room::{Client, ClientConfig, ClientEvent, ClientOutput, Lane, Message, Ticket};
use quinn::{Connection, Endpoint, RecvStream, SendStream};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio_tungstenite::{WebSocketStream, client_async_with_config};
use tokio_util::codec::{FramedRead, FramedWrite, LengthDelimitedCodec};

use crate::trial::Trial;
use crate::{Kind, SEATS, Transport, bare, wire};

/// For all to connect.
const PATIENCE: Duration = Duration::from_secs(60);
const DATAGRAM_SIZE: usize = 1100;

static TICKS: AtomicU64 = AtomicU64::new(0);

#[derive(Debug, Serialize, Deserialize)]
pub struct Order {
    pub trial: Trial,
    pub server: SocketAddr,
}

/// Totals so far.
#[derive(Debug, Serialize, Deserialize)]
pub struct Tally {
    pub cpu_ms: f64,
    pub ticks: u64,
}

/// Once all have connected, prints a tally for each line of input. It ends with its input.
pub fn play(order: Order) -> Result<()> {
    let runtime = tokio::runtime::Runtime::new()?;
    runtime.block_on(async { tokio::time::timeout(PATIENCE, connect_all(order)).await })??;
    for _ in std::io::stdin().lines() {
        let cpu_ms = ProcessTime::try_now()?.as_duration().as_secs_f64() * 1e3;
        println!(
            "{}",
            serde_json::to_string(&Tally { cpu_ms, ticks: TICKS.load(Ordering::Relaxed) })?
        );
    }
    std::process::exit(0)
}

/// One room after another, so that their ticks are spread as those of real matches are.
async fn connect_all(Order { trial, server }: Order) -> Result<()> {
    for room in 0..trial.rooms as u64 {
        let endpoint = (trial.transport == Transport::Quic).then(wire::quic_client).transpose()?;
        let sockets = (0..SEATS).map(|_| Socket::open(server, room, endpoint.as_ref()));
        for (seat, socket) in (0..).zip(futures_util::future::try_join_all(sockets).await?) {
            tokio::spawn(async move {
                let error = match trial.kind {
                    Kind::Bare => echo(socket, bare::sizes(trial.transport).1).await,
                    _ => play_seat(socket, seat).await,
                };
                eprintln!("a player failed: {error:?}");
                std::process::exit(1);
            });
        }
    }
    Ok(())
}

async fn echo(mut socket: Socket, size: usize) -> Result<()> {
    let input = vec![0; size];
    loop {
        socket.receive().await?;
        TICKS.fetch_add(1, Ordering::Relaxed);
        socket.send(Lane::Datagram, &input).await?;
    }
}

async fn play_seat(mut socket: Socket, seat: u8) -> Result<()> {
    let config = ClientConfig::builder(Ticket::new([seat; 16])).even_pace(false).step_events(true);
    let (mut client, start) =
        (Client::new(config.build()?, world::Tally::default()), Instant::now());
    let (mut conn, mut stepped) = (0, None);
    loop {
        // As a game would, it polls again before the next frame comes. Otherwise it can't tell that its steps are
        // quick, and sends an acknowledgement of its own before some of them.
        let (mut now, mut has_waited) = (start.elapsed(), false);
        loop {
            match client.poll(now) {
                ClientOutput::Connect(id) => {
                    conn = id;
                    client.handle(Message::connected(conn));
                    if let Socket::Quic(..) = socket {
                        client.handle(Message::datagram_size(conn, DATAGRAM_SIZE));
                    }
                }
                ClientOutput::Send(send) => socket.send(send.lane, send.bytes).await?,
                ClientOutput::Event(ClientEvent::Stepped { tick }) => {
                    TICKS.fetch_add(1, Ordering::Relaxed);
                    stepped = Some(tick);
                }
                ClientOutput::Event(
                    event @ (ClientEvent::Desync { .. } | ClientEvent::Disconnected { .. }),
                ) => {
                    bail!("{event}");
                }
                ClientOutput::Event(_) | ClientOutput::Close(_) => {}
                ClientOutput::Wait(_) if has_waited => break,
                ClientOutput::Wait(_) => (now, has_waited) = (start.elapsed(), true),
                ClientOutput::Finished => bail!("{:?}", client.status()),
            }
        }
        match socket.receive().await? {
            (Lane::Reliable, bytes) => client.handle(Message::received(conn, &bytes)),
            (Lane::Datagram, bytes) => client.handle(Message::datagram(conn, &bytes)),
        }
        // Before the poll, so that it leaves in one message with the checksum.
        if let Some(tick) = stepped.take() {
            client.submit(&command(tick, seat.into()).to_le_bytes())?;
        }
    }
}

enum Socket {
    WebSocket(WebSocketStream<TcpStream>),
    Quic(
        Connection,
        FramedWrite<SendStream, LengthDelimitedCodec>,
        FramedRead<RecvStream, LengthDelimitedCodec>,
    ),
}

impl Socket {
    async fn open(server: SocketAddr, room: u64, quic: Option<&Endpoint>) -> Result<Self> {
        let Some(endpoint) = quic else {
            let stream = TcpStream::connect(server).await?;
            stream.set_nodelay(true)?;
            let url = format!("ws://{server}/matches/{room}/socket");
            return Ok(Self::WebSocket(
                client_async_with_config(url, stream, Some(wire::websocket_config())).await?.0,
            ));
        };
        let connection = endpoint.connect(server, "lockstep")?.await?;
        let (mut send, recv) = connection.open_bi().await?;
        send.write_u64(room).await?;
        let codec = LengthDelimitedCodec::new;
        Ok(Self::Quic(connection, FramedWrite::new(send, codec()), FramedRead::new(recv, codec())))
    }

    async fn send(&mut self, lane: Lane, bytes: &[u8]) -> Result<()> {
        let bytes = Bytes::copy_from_slice(bytes);
        match (self, lane) {
            (Self::WebSocket(socket), _) => socket.send(bytes.into()).await?,
            (Self::Quic(_, stream, _), Lane::Reliable) => stream.send(bytes).await?,
            (Self::Quic(connection, ..), Lane::Datagram) => connection.send_datagram(bytes)?,
        }
        Ok(())
    }

    async fn receive(&mut self) -> Result<(Lane, Bytes)> {
        Ok(match self {
            Self::WebSocket(socket) => {
                (Lane::Reliable, socket.next().await.context("closed")??.into_data())
            }
            Self::Quic(connection, _, stream) => tokio::select! {
                bytes = stream.next() => (Lane::Reliable, bytes.context("closed")??.freeze()),
                bytes = connection.read_datagram() => (Lane::Datagram, bytes?),
            },
        })
    }
}
