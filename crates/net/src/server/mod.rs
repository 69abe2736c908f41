//! The sockets by which players reach a host.

mod config;
mod error;
mod identity;
mod lookup;
mod tcp;
mod udp;

use std::future::ready;
use std::net::SocketAddr;

use axum::Router;
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::CancellationToken;

pub use config::ServerConfig;
pub use error::ServerError;
pub use identity::Identity;
pub use lookup::address_router;

use crate::{Address, Host};
use config::PublicUrl;
use tcp::Site;

/// Connections that the system holds until they are accepted. Every player of a host may come at once.
const BACKLOG: u32 = 4096;

/// Where a [`Host`]'s players reach it, over WebSocket and QUIC. It listens until it is
/// [closed](Self::close), or its runtime ends.
#[derive(Clone, Debug)]
pub struct Server {
    local_addr: SocketAddr,
    url: PublicUrl,
    /// The port, and the certificate's fingerprint.
    quic: Option<(u16, String)>,
    closed: CancellationToken,
}

/// The sockets of a [`Server`] that is to have routes of your own.
#[derive(Debug)]
#[must_use = "nobody is let in until it serves"]
pub struct Listener {
    server: Server,
    config: ServerConfig,
    tcp: TcpListener,
    quic: Option<quinn::Endpoint>,
}

impl Listener {
    /// Opens the sockets.
    ///
    /// # Errors
    /// When a port is taken, or the settings would expose tickets or give out a useless address.
    pub async fn bind(config: ServerConfig) -> Result<Self, ServerError> {
        config.check()?;
        let failed = |cause| ServerError::Bind { address: config.listen, protocol: "TCP", cause };
        let tcp = listen(config.listen).map_err(failed)?;
        let local_addr = tcp.local_addr().map_err(failed)?;
        let (endpoint, quic) = config.quic.then(|| udp::bind(config.listen)).transpose()?.unzip();
        let (url, closed) = (config.url_at(local_addr)?, CancellationToken::new());
        Ok(Self { server: Server { local_addr, url, quic, closed }, config, tcp, quic: endpoint })
    }

    /// For routes that give out addresses.
    #[must_use]
    pub fn server(&self) -> &Server {
        &self.server
    }

    /// Serves QUIC and `/matches/{id}/socket` in the background, and `routes` beside them, with the same TLS and
    /// limits. Their handlers can extract `ConnectInfo<SocketAddr>`.
    pub async fn serve(self, host: &Host, routes: Router) -> Server {
        let Self { server, config: ServerConfig { identity, behind_proxy, .. }, tcp, quic } = self;
        let router = host.router().fallback_service(routes);
        let site = Site { host: host.clone(), router, identity, behind_proxy };
        tokio::spawn(server.closed.clone().run_until_cancelled_owned(site.accept(tcp)));
        if let Some(endpoint) = quic {
            let accept = udp::accept(endpoint, host.clone());
            tokio::spawn(server.closed.clone().run_until_cancelled_owned(accept));
        }
        server
    }
}

impl Server {
    /// Serves QUIC, `/matches/{id}/socket` and `/matches/{id}/address` in the background. To add routes, use a
    /// [`Listener`].
    ///
    /// # Errors
    /// As [`Listener::bind`].
    pub async fn start(host: &Host, config: ServerConfig) -> Result<Self, ServerError> {
        let listener = Listener::bind(config).await?;
        let routes = listener.server().address_router(host);
        Ok(listener.serve(host, routes).await)
    }

    /// Takes no more connections. Those that are open go on.
    pub fn close(&self) {
        self.closed.cancel();
    }

    /// The TCP address that it listens on.
    #[must_use]
    pub fn local_addr(&self) -> SocketAddr {
        self.local_addr
    }

    /// Its public `http` or `https` URL, with no slash at the end.
    #[must_use]
    pub fn url(&self) -> String {
        self.url.with_scheme("http")
    }

    /// Where a match is reached here. The QUIC URL holds only until the server restarts.
    #[must_use]
    pub fn address(&self, match_id: u64) -> Address {
        let Self { url, quic, .. } = self;
        let quic_url = |(port, pin): &(u16, String)| {
            format!("quic://{}:{port}/{match_id}?sha256={pin}", url.host)
        };
        Address {
            websocket: format!("{}/matches/{match_id}/socket", url.with_scheme("ws")),
            quic: quic.as_ref().map(quic_url),
        }
    }

    /// The route `GET /matches/{id}/address`, which gives the [`Address`] of each match that `host` runs or
    /// lately ran.
    pub fn address_router(&self, host: &Host) -> Router {
        let (server, host) = (self.clone(), host.clone());
        address_router(move |id| {
            ready(Ok::<_, ()>(host.doors().knows(id).then(|| server.address(id))))
        })
    }
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // So that a restart need not wait. On Windows it would let another process take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}
