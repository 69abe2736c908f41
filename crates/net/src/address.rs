//! Where a match can be reached.

use serde::{Deserialize, Serialize};

/// With status 404, these words tell an address route's own answer from a proxy's.
#[allow(dead_code, reason = "it is unused with no features")]
pub(crate) const NO_SUCH_MATCH: &str = "there is no such match";

/// The URLs of one match. As JSON, it is what an address route replies. It holds no secret.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Address {
    /// A `ws://` or `wss://` URL.
    pub websocket: String,
    /// `quic://HOST:PORT/MATCH?sha256=HEX`, if the server speaks QUIC. The digest is that of its certificate.
    pub quic: Option<String>,
}

impl Address {
    /// For a match behind your own router.
    #[must_use]
    pub fn websocket(url: impl Into<String>) -> Self {
        Self { websocket: url.into(), quic: None }
    }
}
