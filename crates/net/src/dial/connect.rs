//! One attempt to reach a match: the lookup, and the race of QUIC and WebSocket.

use std::error::Error;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::select_ok;
use quinn::crypto::rustls::QuicClientConfig;
use quinn::{Connection, Endpoint};
use tokio::io::AsyncWriteExt;
use tokio::net::lookup_host;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_tungstenite::{Connector, connect_async_tls_with_config};

use super::error::explain;
use super::route::{LOOKUP_TIMEOUT, QuicTarget, Sockets, Target};
use super::{DialError, Route, tls};
use crate::link::quic::{self, Quic};
use crate::link::{Limits, Link, websocket};

/// A network that blocks UDP says nothing, so the WebSocket is tried after this.
const QUIC_HEAD_START: Duration = Duration::from_millis(500);
const MAX_REPLY: usize = 16 << 10;

type Attempt<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// Where the route says that the match is now.
pub(super) async fn resolve(route: &Route) -> Result<Sockets, DialError> {
    let asked = route.clone();
    let target = spawn_blocking(move || asked.target()).await;
    let mut target = target.map_err(|error| DialError::Lookup(error.to_string()))??;
    loop {
        target = match target {
            Target::Sockets(sockets) => return Ok(sockets),
            Target::Lookup(url) => {
                let reply = fetch(&url, route).await;
                let (status, body) = reply.map_err(|error| DialError::Lookup(explain(&*error)))?;
                Target::from_reply(status, &body)?
            }
        };
    }
}

pub(super) async fn open(
    Sockets { websocket, quic }: Sockets,
    route: &Route,
    limits: Limits,
) -> Result<Link, DialError> {
    let websocket = websocket.map(|url| open_websocket(url, route, limits));
    let link = race(quic.map(|target| open_quic(target, limits)), websocket).await;
    link.map_err(|error| DialError::Connect(explain(&*error)))
}

async fn race(
    quic: Option<impl Future<Output = Attempt<Link>> + Send>,
    websocket: Option<impl Future<Output = Attempt<Link>> + Send>,
) -> Attempt<Link> {
    let Some(websocket) = websocket else {
        return quic.ok_or("the address names no socket")?.await;
    };
    let Some(mut quic) = quic.map(FutureExt::boxed) else {
        return websocket.await;
    };
    match timeout(QUIC_HEAD_START, &mut quic).await {
        Ok(Ok(link)) => Ok(link),
        Ok(Err(_)) => websocket.await,
        Err(_) => Ok(select_ok([quic, websocket.boxed()]).await?.0),
    }
}

async fn fetch(url: &str, route: &Route) -> Attempt<(u16, Vec<u8>)> {
    // Neither kind of socket goes through a proxy, so an address that only a proxy can give is of no use.
    let client = reqwest::Client::builder().no_proxy().timeout(LOOKUP_TIMEOUT);
    let client = client.tls_backend_preconfigured(tls::web_config(&route.roots)?).build()?;
    let mut reply = client.get(url).send().await?;
    let mut body = Vec::new();
    while let Some(chunk) = reply.chunk().await?.filter(|_| body.len() < MAX_REPLY) {
        body.extend(chunk);
    }
    Ok((reply.status().as_u16(), body))
}

async fn open_websocket(url: String, route: &Route, limits: Limits) -> Attempt<Link> {
    let tls = Connector::Rustls(Arc::new(tls::web_config(&route.roots)?));
    let (config, no_delay) = (Some(websocket::config(limits)), true);
    let (socket, _) = connect_async_tls_with_config(url, config, no_delay, Some(tls)).await?;
    Ok(Link::new(socket, limits))
}

/// A name may have addresses that lead nowhere, so all are tried at once.
async fn open_quic(target: QuicTarget, limits: Limits) -> Attempt<Link> {
    let tls = QuicClientConfig::try_from(tls::quic_config(target.fingerprint)?)?;
    let mut config = quinn::ClientConfig::new(Arc::new(tls));
    config.transport_config(quic::transport(0));
    let addresses = lookup_host(target.authority).await?;
    let attempts: Vec<_> =
        addresses.map(|address| handshake(address, config.clone()).boxed()).collect();
    if attempts.is_empty() {
        return Err("the name has no address".into());
    }
    let connection = select_ok(attempts).await?.0;
    let mut streams = connection.open_bi().await?;
    streams.0.write_u64(target.match_id).await?;
    Ok(Link::new(Quic::new(connection, streams, limits), limits))
}

async fn handshake(server: SocketAddr, config: quinn::ClientConfig) -> Attempt<Connection> {
    let local: SocketAddr = match server {
        _ if server.ip().is_loopback() => (server.ip(), 0).into(),
        SocketAddr::V4(_) => (Ipv4Addr::UNSPECIFIED, 0).into(),
        SocketAddr::V6(_) => (Ipv6Addr::UNSPECIFIED, 0).into(),
    };
    Ok(Endpoint::client(local)?.connect_with(config, server, "lockstep")?.await?)
}
