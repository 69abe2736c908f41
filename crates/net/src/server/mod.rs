//! The sockets by which players reach a host.

mod config;
mod error;
mod identity;
mod tcp;
mod udp;

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::Path;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use http::StatusCode;
use http::header::{ACCESS_CONTROL_ALLOW_ORIGIN, CACHE_CONTROL};
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::task::AbortOnDropHandle;

pub use config::ServerConfig;
pub use error::ServerError;
pub use identity::Identity;

use crate::{Address, Host};
use config::PublicUrl;
use tcp::Site;

/// Connections that the system holds until they are accepted. Every player of a host may come at once.
const BACKLOG: u32 = 4096;

/// Listens for a [`Host`]'s players, over WebSocket and QUIC.
///
/// Clones share the sockets. When the last is dropped nobody else can connect, and those who have play on.
#[derive(Clone, Debug)]
#[must_use = "a server stops listening when it is dropped"]
pub struct Server {
    local_addr: SocketAddr,
    directory: Directory,
    _listeners: Arc<Vec<AbortOnDropHandle<()>>>,
}

/// Gives the address of any match.
#[derive(Clone, Debug)]
struct Directory {
    url: PublicUrl,
    /// The port, and the certificate's fingerprint.
    quic: Option<(u16, String)>,
}

impl Server {
    /// Serves `/matches/{id}/socket` and `/matches/{id}/address`.
    ///
    /// # Errors
    /// When a port is taken, or the settings would expose tickets or give out a useless address.
    pub async fn start(host: &Host, config: ServerConfig) -> Result<Self, ServerError> {
        Self::start_with(host, config, |server| server.address_router(host)).await
    }

    /// Serves `/matches/{id}/socket`, and your own `routes` beside it, with the same TLS and limits. Handlers
    /// can extract `ConnectInfo<SocketAddr>`. The server that `routes` is given keeps no socket open.
    ///
    /// # Errors
    /// As [`Self::start`].
    pub async fn start_with(
        host: &Host,
        config: ServerConfig,
        routes: impl FnOnce(Self) -> Router,
    ) -> Result<Self, ServerError> {
        config.check()?;
        let failed = |cause| ServerError::Bind { address: config.listen, protocol: "TCP", cause };
        let listener = listen(config.listen).map_err(failed)?;
        let local_addr = listener.local_addr().map_err(failed)?;
        let (mut listeners, mut quic) = (Vec::new(), None);
        if config.quic {
            let (endpoint, fingerprint) = udp::bind(config.listen)?;
            quic = Some((endpoint.local_addr().map_err(failed)?.port(), fingerprint));
            listeners
                .push(AbortOnDropHandle::new(tokio::spawn(udp::accept(endpoint, host.clone()))));
        }
        let directory = Directory { url: config.url_at(local_addr)?, quic };
        let server = Self { local_addr, directory, _listeners: Arc::default() };
        let router = host.router().fallback_service(routes(server.clone()));
        let ServerConfig { identity, behind_proxy, .. } = config;
        let site = Site { host: host.clone(), router, identity, behind_proxy };
        listeners.push(AbortOnDropHandle::new(tokio::spawn(site.accept(listener))));
        Ok(Self { _listeners: Arc::new(listeners), ..server })
    }

    /// The TCP address that it listens on.
    #[must_use]
    pub fn local_addr(&self) -> SocketAddr {
        self.local_addr
    }

    /// Its public `http` or `https` URL, with no slash at the end.
    #[must_use]
    pub fn url(&self) -> String {
        self.directory.url.with_scheme("http")
    }

    /// Where a match is reached here. The QUIC URL holds only until the server restarts.
    #[must_use]
    pub fn address(&self, match_id: u64) -> Address {
        let Directory { url, quic } = &self.directory;
        let quic_url = |(port, pin): &(u16, String)| {
            format!("quic://{}:{port}/{match_id}?sha256={pin}", url.host)
        };
        Address {
            websocket: format!("{}/matches/{match_id}/socket", url.with_scheme("ws")),
            quic: quic.as_ref().map(quic_url),
        }
    }

    /// The route `GET /matches/{id}/address`, which gives the [`Address`] of each match that `host` runs or
    /// lately ran. Pages of any origin may ask.
    pub fn address_router(self, host: &Host) -> Router {
        let host = host.clone();
        let answer = async move |Path(id)| address_reply(host.knows(id).then(|| self.address(id)));
        Router::new().route("/matches/{id}/address", get(answer))
    }
}

fn address_reply(address: Option<Address>) -> Response {
    let headers = [(ACCESS_CONTROL_ALLOW_ORIGIN, "*"), (CACHE_CONTROL, "no-store")];
    let unknown =
        || (StatusCode::NOT_FOUND, Json(serde_json::json!({"error": "there is no such match"})));
    (headers, address.map(Json).ok_or_else(unknown)).into_response()
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // So that a restart need not wait. On Windows it would let another process take the port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}
