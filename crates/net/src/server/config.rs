//! Where a server listens, and what protects its connections.

use std::net::{Ipv4Addr, SocketAddr};

use super::{Identity, ServerError};

/// The settings of a [`Server`](crate::Server). By default it listens on `127.0.0.1:7777`.
#[derive(Clone, Debug)]
#[must_use = "settings do nothing until a server has them"]
pub struct ServerConfig {
    pub(super) listen: SocketAddr,
    pub(super) identity: Option<Identity>,
    pub(super) behind_proxy: bool,
    pub(super) quic: bool,
    allow_plain_text: bool,
    public_url: Option<String>,
}

/// How players reach a server.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct PublicUrl {
    pub(super) is_secure: bool,
    pub(super) host: String,
    /// The host, the port and any path, with no slash at the end.
    pub(super) root: String,
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self::new((Ipv4Addr::LOCALHOST, 7777))
    }
}

impl ServerConfig {
    /// Listens there for HTTP and WebSocket, and on the same UDP port for QUIC. Port 0 takes any free ones.
    pub fn new(listen: impl Into<SocketAddr>) -> Self {
        Self {
            listen: listen.into(),
            identity: None,
            behind_proxy: false,
            quic: true,
            allow_plain_text: false,
            public_url: None,
        }
    }

    /// Serves `https` and `wss`. QUIC needs none of this: it has a certificate of its own, which clients pin.
    pub fn tls(self, identity: Identity) -> Self {
        Self { identity: Some(identity), ..self }
    }

    /// Says that a proxy ends TLS, and that nobody else can reach the TCP port. A request then counts against
    /// the last address in its `X-Forwarded-For`. Default false.
    pub fn behind_proxy(self, behind_proxy: bool) -> Self {
        Self { behind_proxy, ..self }
    }

    /// Allows plain text beyond loopback, for a network in which nobody would steal a ticket. Default false.
    pub fn allow_plain_text(self, allow_plain_text: bool) -> Self {
        Self { allow_plain_text, ..self }
    }

    /// Where players reach the server, such as `https://play.example.com`. QUIC is reached at the same host, on
    /// the UDP port that the server listens on. Default: the address that it listens on.
    pub fn public_url(self, url: impl Into<String>) -> Self {
        Self { public_url: Some(url.into()), ..self }
    }

    /// Whether it speaks QUIC too. Default true.
    pub fn quic(self, quic: bool) -> Self {
        Self { quic, ..self }
    }

    pub(super) fn check(&self) -> Result<(), ServerError> {
        let ip = self.listen.ip().to_canonical();
        if !(ip.is_loopback()
            || self.identity.is_some()
            || self.behind_proxy
            || self.allow_plain_text)
        {
            Err(ServerError::PlainText(self.listen))
        } else if self.public_url.is_none() && (ip.is_unspecified() || self.behind_proxy) {
            Err(ServerError::NoPublicUrl(self.listen))
        } else {
            self.url_at(self.listen).map(drop)
        }
    }

    pub(super) fn url_at(&self, bound: SocketAddr) -> Result<PublicUrl, ServerError> {
        let scheme = if self.identity.is_some() { "https" } else { "http" };
        let text = self.public_url.clone().unwrap_or_else(|| format!("{scheme}://{bound}"));
        PublicUrl::parse(&text).ok_or(ServerError::BadPublicUrl(text))
    }
}

impl PublicUrl {
    fn parse(text: &str) -> Option<Self> {
        let uri: http::Uri =
            Some(text.trim()).filter(|it| !it.contains(['?', '#', '@']))?.parse().ok()?;
        let is_secure = uri.scheme_str().filter(|it| ["http", "https"].contains(it))? == "https";
        let root = format!("{}{}", uri.authority()?, uri.path().trim_end_matches('/'));
        Some(Self { is_secure, host: uri.host().filter(|it| !it.is_empty())?.into(), root })
    }

    /// `scheme` is `http` or `ws`.
    pub(super) fn with_scheme(&self, scheme: &str) -> String {
        format!("{scheme}{}://{}", if self.is_secure { "s" } else { "" }, self.root)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_needs_no_more_settings() {
        let everywhere = || ServerConfig::new(([0, 0, 0, 0], 1));
        assert!(ServerConfig::default().check().is_ok());
        assert!(matches!(everywhere().check(), Err(ServerError::PlainText(_))));
        let proxied = everywhere().behind_proxy(true);
        assert!(matches!(proxied.check(), Err(ServerError::NoPublicUrl(_))));
        assert!(proxied.public_url("https://example.com").check().is_ok());
    }

    #[test]
    fn a_public_url_is_taken_as_people_type_it() {
        let socket = |text| PublicUrl::parse(text).map(|url| url.with_scheme("ws"));
        assert_eq!(socket(" HTTPS://example.com/ ").unwrap(), "wss://example.com");
        assert_eq!(socket("http://[::1]:80/a/").unwrap(), "ws://[::1]:80/a");
        for bad in ["example.com", "wss://example.com", "https://", "https://a/?b", "https://u:p@a"]
        {
            assert_eq!(socket(bad), None, "{bad}");
        }
    }
}
