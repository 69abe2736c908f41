//! Why a server could not start.

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

/// A [`Server`](crate::Server) or an [`Identity`](crate::Identity) could not be made.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ServerError {
    /// The address is not loopback, and nothing protects the tickets.
    #[error("{0} is not loopback, and tickets would travel in plain text")]
    PlainText(SocketAddr),
    /// The server listens on every interface or behind a proxy, so it can't tell where players reach it.
    #[error("the public URL must be given, since players do not reach the server at {0}")]
    NoPublicUrl(SocketAddr),
    /// The public URL is not of the form `https://host[:port][/path]`, or the same with `http`.
    #[error("the public URL must look like https://play.example.com, not {0:?}")]
    BadPublicUrl(String),
    /// A socket could not be opened.
    #[error("can't listen on {address} ({protocol}): {cause}")]
    Bind {
        /// Where.
        address: SocketAddr,
        /// `TCP` or `UDP`.
        protocol: &'static str,
        /// Why.
        cause: io::Error,
    },
    /// A certificate or key file could not be read.
    #[error("{}: {problem}", path.display())]
    File {
        /// Which.
        path: PathBuf,
        /// What is wrong with it.
        problem: String,
    },
    /// The certificate and key are unusable, or do not belong together.
    #[error("the certificate and key can't be used: {0}")]
    Tls(String),
}

impl ServerError {
    pub(super) fn tls(cause: impl ToString) -> Self {
        Self::Tls(cause.to_string())
    }
}
