//! Opens QUIC connections. Each has one stream, which starts with the id of its match.

use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::Result;
use quinn::rustls::RootCertStore;
use quinn::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use quinn::{
    ClientConfig, Connection, Endpoint, Incoming, RecvStream, SendStream, ServerConfig,
    TransportConfig,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

pub struct Link {
    pub connection: Connection,
    pub send: SendStream,
    pub recv: RecvStream,
}

/// Where a match is, as a matchmaker would tell a player.
#[derive(Clone)]
pub struct Address {
    pub server: SocketAddr,
    /// The name that the server's certificate must bear.
    pub name: &'static str,
    pub match_id: u64,
}

impl Link {
    pub async fn dial(endpoint: Endpoint, address: Address) -> Result<Self> {
        let connection = endpoint.connect(address.server, address.name)?.await?;
        let (mut send, recv) = connection.open_bi().await?;
        send.write_u64(address.match_id).await?;
        Ok(Self { connection, send, recv })
    }

    /// Also returns the match that the peer asks for.
    pub async fn accept(incoming: Incoming) -> Result<(u64, Self)> {
        let connection = incoming.await?;
        let (send, mut recv) = connection.accept_bi().await?;
        Ok((recv.read_u64().await?, Self { connection, send, recv }))
    }
}

/// A server with a new self-signed certificate for `name`, and that certificate.
pub fn server_endpoint(
    bind: SocketAddr,
    name: &str,
) -> Result<(Endpoint, CertificateDer<'static>)> {
    let made = rcgen::generate_simple_self_signed([name.to_owned()])?;
    let certificate = made.cert.der().clone();
    let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    let mut config = ServerConfig::with_single_cert(vec![certificate.clone()], key)?;
    config.transport_config(transport(1));
    Ok((Endpoint::server(config, bind)?, certificate))
}

/// A client that trusts only this certificate.
pub fn client_endpoint(bind: SocketAddr, certificate: CertificateDer<'static>) -> Result<Endpoint> {
    let mut roots = RootCertStore::empty();
    roots.add(certificate)?;
    let mut config = ClientConfig::with_root_certificates(Arc::new(roots))?;
    config.transport_config(transport(0));
    let mut endpoint = Endpoint::client(bind)?;
    endpoint.set_default_client_config(config);
    Ok(endpoint)
}

/// It needs no keep-alive: rooms and clients send their own.
fn transport(peer_streams: u8) -> Arc<TransportConfig> {
    let mut config = TransportConfig::default();
    // By default a peer may open 200 streams, and fill a buffer of over 1 MB for each.
    config.max_concurrent_bidi_streams(peer_streams.into()).max_concurrent_uni_streams(0u8.into());
    // An old datagram is of no use, and a full buffer drops its oldest.
    config.datagram_send_buffer_size(16 << 10).datagram_receive_buffer_size(Some(64 << 10));
    Arc::new(config)
}
