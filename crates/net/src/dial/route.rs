//! How a dialler finds its match.

use std::error::Error;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use http::Uri;

use super::DialError;
use super::error::explain;
use crate::Address;
use crate::address::NO_SUCH_MATCH;

/// How long an address route has to answer. It is short, so that a route can try another server.
pub(super) const LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);

type Ask = dyn Fn() -> Result<String, Box<dyn Error + Send + Sync>> + Send + Sync;

/// Where a [`Dialer`](crate::Dialer) looks for its match. Parse one from a URL:
///
/// | URL | The dialler |
/// | --- | --- |
/// | `https://…/matches/ID/address`, or `http` | asks there for the [`Address`] at each attempt, and so follows a match that moves |
/// | `wss://…`, or `ws` | opens that WebSocket |
/// | `quic://…` | opens that QUIC connection, except in a browser |
///
/// Where an address has both, QUIC gets half a second's start, and the first to open is used.
///
/// A server that dies may not close its connections. So outside a browser, a dialler that has heard nothing for
/// three seconds asks again each second, and leaves as soon as the answer changes.
#[derive(Clone)]
pub struct Route {
    source: Source,
    #[cfg(not(target_arch = "wasm32"))]
    pub(super) roots: Vec<rustls::pki_types::TrustAnchor<'static>>,
}

#[derive(Clone)]
enum Source {
    Fixed(Target),
    Ask(Arc<Ask>),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Target {
    Lookup(String),
    Sockets(Sockets),
}

/// At least one of the two is given.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Sockets {
    pub(super) websocket: Option<String>,
    pub(super) quic: Option<QuicTarget>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct QuicTarget {
    /// The host and the port.
    pub(super) authority: String,
    pub(super) match_id: u64,
    pub(super) fingerprint: String,
}

impl Route {
    /// Calls `ask` for a URL at each attempt: to ask your own matchmaker, or to take turns among servers. It runs
    /// on a thread that may block, except in a browser, where it must not.
    pub fn ask(
        ask: impl Fn() -> Result<String, Box<dyn Error + Send + Sync>> + Send + Sync + 'static,
    ) -> Self {
        Self::new(Source::Ask(Arc::new(ask)))
    }

    /// Also trusts the certificate authorities in this PEM text, beside those of Mozilla's list.
    ///
    /// # Errors
    /// When it holds none.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn trust(mut self, pem: impl AsRef<[u8]>) -> Result<Self, DialError> {
        self.roots.extend(super::tls::roots(pem.as_ref())?);
        Ok(self)
    }

    fn new(source: Source) -> Self {
        Self {
            source,
            #[cfg(not(target_arch = "wasm32"))]
            roots: Vec::new(),
        }
    }

    /// It may block.
    pub(super) fn target(&self) -> Result<Target, DialError> {
        match &self.source {
            Source::Fixed(target) => Ok(target.clone()),
            Source::Ask(ask) => ask().map_err(|error| DialError::Lookup(explain(&*error)))?.parse(),
        }
    }
}

impl FromStr for Route {
    type Err = DialError;

    fn from_str(url: &str) -> Result<Self, DialError> {
        Ok(Self::new(Source::Fixed(url.parse()?)))
    }
}

impl TryFrom<Address> for Route {
    type Error = DialError;

    fn try_from(address: Address) -> Result<Self, DialError> {
        Ok(Self::new(Source::Fixed(Target::of(&address)?)))
    }
}

impl fmt::Debug for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Source::Fixed(target) => target.fmt(f),
            Source::Ask(_) => f.write_str("Ask(..)"),
        }
    }
}

impl FromStr for Target {
    type Err = DialError;

    fn from_str(text: &str) -> Result<Self, DialError> {
        let bad = |problem| DialError::BadUrl { url: text.into(), problem };
        let (scheme, rest) = text.trim().split_once("://").unwrap_or_default();
        let scheme = scheme.to_ascii_lowercase();
        let url = format!("{scheme}://{rest}");
        let uri =
            url.parse::<Uri>().ok().filter(|uri| uri.host().is_some_and(|host| !host.is_empty()));
        match (&*scheme, uri) {
            ("http" | "https", Some(_)) => Ok(Self::Lookup(url)),
            ("ws" | "wss", Some(_)) => {
                Ok(Self::Sockets(Sockets { websocket: Some(url), quic: None }))
            }
            ("quic", Some(uri)) => match QuicTarget::of(&uri) {
                None => Err(bad("its form must be quic://HOST:PORT/MATCH?sha256=HEX")),
                quic => Ok(Self::Sockets(Sockets { websocket: None, quic })),
            },
            _ => Err(bad(
                "it must start with https://, http://, wss://, ws:// or quic://, and a host",
            )),
        }
    }
}

impl Target {
    /// Reads the reply of an address route.
    pub(super) fn from_reply(status: u16, body: &[u8]) -> Result<Self, DialError> {
        let json = serde_json::from_slice::<serde_json::Value>(body).unwrap_or_default();
        match status {
            200 => serde_json::from_value(json)
                .map_err(|_| DialError::Lookup("the reply is no address".into()))
                .and_then(|address| Self::of(&address)),
            // A proxy says 404 too, while the server behind it restarts.
            404 if json["error"] == NO_SUCH_MATCH => Err(DialError::NoSuchMatch),
            _ => Err(DialError::Lookup(format!("the reply has status {status}"))),
        }
    }

    fn of(address: &Address) -> Result<Self, DialError> {
        let sockets = |url: &String| match url.parse()? {
            Self::Sockets(Sockets { websocket, quic }) => Ok((websocket, quic)),
            Self::Lookup(url) => {
                Err(DialError::BadUrl { url, problem: "an address must name a socket" })
            }
        };
        let (websocket, quic) = sockets(&address.websocket)?;
        let quic = address.quic.as_ref().map(sockets).transpose()?.and_then(|it| it.1).or(quic);
        Ok(Self::Sockets(Sockets { websocket, quic }))
    }
}

impl QuicTarget {
    fn of(uri: &Uri) -> Option<Self> {
        let pin = uri.query()?.split('&').find_map(|pair| pair.strip_prefix("sha256="))?;
        Some(Self {
            authority: format!("{}:{}", uri.host()?, uri.port_u16()?),
            match_id: uri.path().strip_prefix('/')?.parse().ok()?,
            fingerprint: Some(pin).filter(|pin| pin.len() == 64)?.to_ascii_lowercase(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_taken_as_people_paste_it() {
        let socket = Target::Sockets(Sockets { websocket: Some("wss://a/B".into()), quic: None });
        assert_eq!(" WSS://a/B\r\n".parse(), Ok(socket));
        let short_pin = "quic://a:1/7?sha256=00";
        for bad in ["", "a:7777", "ftp://a", "ws://", "ws://a b", "quic://a:1/7", short_pin] {
            assert!(matches!(bad.parse::<Target>(), Err(DialError::BadUrl { .. })), "{bad}");
        }
    }

    #[test]
    fn only_the_route_itself_can_say_that_there_is_no_match() {
        let reply = |status, body: &str| Target::from_reply(status, body.as_bytes());
        assert_eq!(
            reply(404, r#"{"error": "there is no such match"}"#),
            Err(DialError::NoSuchMatch)
        );
        for (status, body) in [(404, "<html>"), (404, r#"{"error": "no route"}"#), (200, "<html>")]
        {
            assert!(matches!(reply(status, body), Err(DialError::Lookup(_))), "{status} {body}");
        }
        assert!(reply(200, r#"{"websocket": "ws://a", "later": 1}"#).is_ok());
    }
}
