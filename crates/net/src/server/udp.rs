//! Accepts QUIC connections.

use std::future::ready;
use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;

use quinn::crypto::rustls::QuicServerConfig;
use quinn::{Endpoint, EndpointConfig, Incoming, TokioRuntime};
use quinn_proto::RandomConnectionIdGenerator;
use rcgen::{CertificateParams, KeyPair, PKCS_ECDSA_P256_SHA256};
use rustls::pki_types::PrivateKeyDer;
use tokio::io::AsyncReadExt;
use tokio::time::timeout;

use super::ServerError;
use super::identity::tls_config;
use crate::host::{Admitted, Host};
use crate::link::quic::{self, Quic};

/// All players share one socket, and Linux's default holds some 200 packets. The system may grant less.
const SOCKET_BUFFER: usize = 8 << 20;

/// Returns the endpoint, its port, and the fingerprint of the certificate that was made for it.
pub(super) fn bind(address: SocketAddr) -> Result<(Endpoint, (u16, String)), ServerError> {
    // rcgen's default is P-384, which makes a handshake several times dearer.
    let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).map_err(ServerError::tls)?;
    let made = CertificateParams::new(["lockstep".into()]).and_then(|it| it.self_signed(&key));
    let certificate = made.map_err(ServerError::tls)?.der().clone();
    let fingerprint = quic::fingerprint(&certificate);
    let tls = tls_config(
        vec![certificate],
        PrivateKeyDer::Pkcs8(key.serialize_der().into()),
        quic::ALPN,
    )?;
    let tls = QuicServerConfig::try_from(tls).map_err(ServerError::tls)?;
    let mut config = quinn::ServerConfig::with_crypto(Arc::new(tls));
    config.transport_config(quic::transport(1));
    let (endpoint, port) = open(address, config).map_err(|cause| ServerError::Bind {
        address,
        protocol: "UDP",
        cause,
    })?;
    Ok((endpoint, (port, fingerprint)))
}

fn open(address: SocketAddr, config: quinn::ServerConfig) -> io::Result<(Endpoint, u16)> {
    let socket = UdpSocket::bind(address)?;
    _ = socket2::SockRef::from(&socket).set_recv_buffer_size(SOCKET_BUFFER);
    let port = socket.local_addr()?.port();
    // The default ids have 24 random bits. A retry's id then sometimes equals that of an open connection, which
    // takes the newcomer's packets, and the handshake hangs.
    let mut endpoint = EndpointConfig::default();
    endpoint.cid_generator(|| Box::new(RandomConnectionIdGenerator::new(8)));
    Ok((Endpoint::new(endpoint, Some(config), socket, Arc::new(TokioRuntime))?, port))
}

pub(super) async fn accept(endpoint: Endpoint, host: Host) {
    while let Some(incoming) = endpoint.accept().await {
        if !incoming.remote_address_validated() {
            // It costs a round trip. Without it, forged packets could use up another address's places.
            _ = incoming.retry();
        } else if let Some(admitted) = Admitted::new(&host, Some(incoming.remote_address().ip())) {
            tokio::spawn(serve(incoming, host.clone(), admitted));
        } else {
            incoming.refuse();
        }
    }
}

async fn serve(incoming: Incoming, host: Host, admitted: Admitted) {
    let handshake = async {
        let connection = incoming.await?;
        let mut streams = connection.accept_bi().await?;
        io::Result::Ok((streams.1.read_u64().await?, connection, streams))
    };
    if let Ok(Ok((match_id, connection, streams))) =
        timeout(host.config().handshake_timeout, handshake).await
    {
        host.connect(match_id, admitted, |limits| ready(Quic::new(connection, streams, limits)))
            .await;
    }
}
