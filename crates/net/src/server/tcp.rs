//! Accepts HTTP connections. `axum::serve` would do, but it has no TLS and no limit on a handshake.

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, Request, StatusCode};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::{sleep, timeout};
use tower_service::Service;
use tracing::warn;

use super::Identity;
use crate::host::{Admitted, Host};

/// The longest head of a request.
const MAX_HEAD: usize = 32 << 10;
/// Accepting fails when the process is out of files, and would at once fail again.
const REST_AFTER_ERROR: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(super) struct Site {
    pub(super) host: Host,
    pub(super) router: Router,
    pub(super) identity: Option<Identity>,
    pub(super) behind_proxy: bool,
}

impl Site {
    pub(super) async fn accept(self, listener: TcpListener) {
        loop {
            match listener.accept().await {
                Ok((stream, peer)) => {
                    let address = (!self.behind_proxy).then_some(peer.ip());
                    if let Some(admitted) = Admitted::new(&self.host, address) {
                        tokio::spawn(self.clone().secure(stream, peer, admitted));
                    }
                }
                Err(error) => {
                    warn!(%error, "can't accept a connection");
                    sleep(REST_AFTER_ERROR).await;
                }
            }
        }
    }

    async fn secure(self, stream: TcpStream, peer: SocketAddr, admitted: Admitted) {
        _ = stream.set_nodelay(true);
        let Some(acceptor) = self.identity.as_ref().map(Identity::acceptor) else {
            return self.serve(stream, peer, admitted).await;
        };
        let handshake = timeout(self.host.config().handshake_timeout, acceptor.accept(stream));
        if let Ok(Ok(stream)) = handshake.await {
            self.serve(stream, peer, admitted).await;
        }
    }

    async fn serve(
        self,
        stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
        peer: SocketAddr,
        admitted: Admitted,
    ) {
        let service = service_fn(|request| self.clone().answer(request, peer, admitted.clone()));
        // A connection that fails is the peer's concern.
        _ = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(self.host.config().handshake_timeout)
            .max_buf_size(MAX_HEAD)
            .serve_connection(TokioIo::new(stream), service)
            .with_upgrades()
            .await;
    }

    async fn answer(
        mut self,
        mut request: Request<Incoming>,
        peer: SocketAddr,
        admitted: Admitted,
    ) -> Result<Response, Infallible> {
        let address = forwarded_for(request.headers()).filter(|_| self.behind_proxy);
        let Some(admitted) = admitted.counted_for(&self.host, address) else {
            return Ok((StatusCode::TOO_MANY_REQUESTS, "too many connections").into_response());
        };
        let peer = address.map_or(peer, |address| (address, 0).into());
        request.extensions_mut().insert(admitted);
        request.extensions_mut().insert(ConnectInfo(peer));
        self.router.call(request).await
    }
}

/// Only the last entry is the proxy's own word. Some proxies add the port.
fn forwarded_for(headers: &HeaderMap) -> Option<IpAddr> {
    let list = headers.get_all("x-forwarded-for").iter().next_back()?.as_bytes();
    let last = str::from_utf8(list.rsplit(|&byte| byte == b',').next()?).ok()?.trim();
    last.parse().or_else(|_| last.parse().map(|it: SocketAddr| it.ip())).ok()
}
