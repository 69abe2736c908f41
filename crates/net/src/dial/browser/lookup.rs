//! Finds the URL of a match's WebSocket.

use gloo_net::http::Request;
use web_sys::AbortSignal;

use crate::dial::route::Target;
use crate::dial::{DialError, Route};

const MAX_REPLY: usize = 16 << 10;

pub(super) async fn websocket_url(route: &Route, abort: &AbortSignal) -> Result<String, DialError> {
    let mut target = route.target()?;
    loop {
        target = match target {
            Target::Lookup(url) => {
                let reply = fetch(&url, abort).await;
                let (status, body) = reply.map_err(|error| DialError::Lookup(error.to_string()))?;
                Target::from_reply(status, &body)?
            }
            Target::Sockets(sockets) => {
                let no_quic =
                    || DialError::Connect("a browser has no QUIC: give a WebSocket".into());
                return sockets.websocket.ok_or_else(no_quic);
            }
        };
    }
}

async fn fetch(url: &str, abort: &AbortSignal) -> Result<(u16, Vec<u8>), gloo_net::Error> {
    let reply = Request::get(url).abort_signal(Some(abort)).send().await?;
    let status = reply.status();
    let failed = |thrown| gloo_net::Error::GlooError(super::describe(&thrown));
    // The browser holds the body, so that a huge one never grows the module's memory, which can't shrink.
    let body = web_sys::Response::from(reply).array_buffer().map_err(failed)?;
    let body = wasm_bindgen_futures::JsFuture::from(body).await.map_err(failed)?;
    Ok((status, js_sys::Uint8Array::new(&body).subarray(0, MAX_REPLY as u32).to_vec()))
}
