//! Turns an HTTP request into a player's WebSocket.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{ConnectInfo, Path, Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use hyper_util::rt::TokioIo;
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::handshake::server::create_response_with_body;
use tokio_tungstenite::tungstenite::protocol::Role;

use super::Host;
use super::gate::{AddressPlace, Place};
use crate::link::websocket;

/// A connection that counts against the limits until this is dropped. A [`Server`](crate::Server) puts it in
/// each request, so that it can go on with a WebSocket.
#[derive(Clone, Debug)]
pub(crate) struct Admitted {
    _place: Arc<Place>,
    _address_place: Option<Arc<AddressPlace>>,
}

impl Admitted {
    pub(crate) fn new(host: &Host, address: Option<IpAddr>) -> Option<Self> {
        Self { _place: Arc::new(host.gate().enter()?), _address_place: None }
            .counted_for(host, address)
    }

    /// Counts it against this address, in place of any other.
    pub(crate) fn counted_for(self, host: &Host, address: Option<IpAddr>) -> Option<Self> {
        let Some(address) = address else {
            return Some(self);
        };
        Some(Self { _address_place: Some(Arc::new(host.gate().enter_from(address)?)), ..self })
    }
}

pub(super) async fn upgrade(
    State(host): State<Host>,
    Path(match_id): Path<u64>,
    mut request: Request,
) -> Response {
    let response = match create_response_with_body(&request, Body::empty) {
        Ok(response) => response,
        Err(error) => return (StatusCode::BAD_REQUEST, error.to_string()).into_response(),
    };
    let address = request.extensions().get::<ConnectInfo<SocketAddr>>().map(|info| info.ip());
    let admitted = request.extensions_mut().remove().or_else(|| Admitted::new(&host, address));
    let Some(admitted) = admitted else {
        return (StatusCode::TOO_MANY_REQUESTS, "too many connections").into_response();
    };
    let upgrading = hyper::upgrade::on(request);
    tokio::spawn(async move {
        let Ok(stream) = upgrading.await else {
            return;
        };
        let open = |limits| {
            WebSocketStream::from_raw_socket(
                TokioIo::new(stream),
                Role::Server,
                Some(websocket::config(limits)),
            )
        };
        host.connect(match_id, admitted, open).await;
    });
    response
}
