//! The least that a server of ticks can do. One task owns a table's eight sockets, keeps what each player last
//! sent, and writes one message to each at every tick. It has no queues, no limits and no rooms.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use futures_util::stream::select_all;
use futures_util::{Stream, StreamExt, stream};
use tokio::io::AsyncReadExt;
use tokio::net::TcpSocket;
use tokio_tungstenite::tungstenite::handshake::server::Request;

use crate::trial::Trial;
use crate::{SEATS, TICK_RATE, Transport, wire};

/// The sizes of a busy room's messages, down and up.
pub fn sizes(transport: Transport) -> (usize, usize) {
    if transport == Transport::Quic { (91, 26) } else { (81, 23) }
}

pub async fn start(trial: Trial) -> Result<SocketAddr> {
    let address = (Ipv4Addr::LOCALHOST, 0).into();
    match trial.transport {
        Transport::WebSocket => start_websocket(address),
        Transport::Quic => start_quic(address),
    }
}

fn start_websocket(address: SocketAddr) -> Result<SocketAddr> {
    let socket = TcpSocket::new_v4()?;
    socket.bind(address)?;
    let (listener, tables) = (socket.listen(4096)?, Tables::default());
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let tables = tables.clone();
            tokio::spawn(async move {
                stream.set_nodelay(true)?;
                let mut table = String::new();
                let note = |request: &Request, response| {
                    table = request.uri().path().into();
                    Ok(response)
                };
                let config = Some(wire::websocket_config());
                let socket =
                    tokio_tungstenite::accept_hdr_async_with_config(stream, note, config).await?;
                let (sink, stream) = socket.split();
                tables.seat(
                    table,
                    sink,
                    stream.map(|it| it.map(|it| it.into_data()).ok()),
                    Transport::WebSocket,
                );
                anyhow::Ok(())
            });
        }
    });
    Ok(address)
}

fn start_quic(address: SocketAddr) -> Result<SocketAddr> {
    let (endpoint, tables) = (wire::quic_server(address)?, Tables::default());
    let address = endpoint.local_addr()?;
    tokio::spawn(async move {
        while let Some(incoming) = endpoint.accept().await {
            let tables = tables.clone();
            tokio::spawn(async move {
                let connection = incoming.await?;
                let mut streams = connection.accept_bi().await?;
                let table = streams.1.read_u64().await?.to_string();
                let datagrams = stream::unfold((connection.clone(), streams), async |kept| {
                    Some((kept.0.read_datagram().await.ok(), kept))
                });
                tables.seat(table, connection, Box::pin(datagrams), Transport::Quic);
                anyhow::Ok(())
            });
        }
    });
    Ok(address)
}

/// Those that are not yet full.
struct Tables<W, R>(Arc<Mutex<HashMap<String, Seats<W, R>>>>);

type Seats<W, R> = Vec<(W, R)>;

impl<W, R> Default for Tables<W, R> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<W, R> Clone for Tables<W, R> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<W: wire::Write, R: Stream<Item = Option<Bytes>> + Send + Unpin + 'static> Tables<W, R> {
    fn seat(&self, table: String, writer: W, reader: R, transport: Transport) {
        let mut tables = self.0.lock().expect("nothing panics under it");
        let seats = tables.entry(table).or_default();
        seats.push((writer, reader));
        if seats.len() == SEATS {
            tokio::spawn(run(std::mem::take(seats), sizes(transport).0));
        }
    }
}

async fn run(
    seats: Seats<impl wire::Write, impl Stream<Item = Option<Bytes>> + Unpin>,
    frame_size: usize,
) -> Option<()> {
    let (mut writers, readers): (Vec<_>, Vec<_>) = seats.into_iter().unzip();
    let mut inputs =
        select_all(readers.into_iter().enumerate().map(|(seat, it)| it.map(move |it| (seat, it))));
    let mut ticks = tokio::time::interval(Duration::from_secs(1) / TICK_RATE);
    let mut frame = vec![0; frame_size];
    loop {
        tokio::select! {
            input = inputs.next() => {
                let (seat, bytes) = input?;
                frame[8 * seat..][..8].copy_from_slice(bytes?.get(..8)?);
            }
            _ = ticks.tick() => {
                let bytes = Bytes::copy_from_slice(&frame);
                for writer in &mut writers {
                    writer.write(bytes.clone()).await.ok()?;
                }
            }
        }
    }
}
