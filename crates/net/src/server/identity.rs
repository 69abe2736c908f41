//! A server's certificate and key.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::ServerError;

/// A certificate chain and its key, for `https` and `wss`.
#[derive(Clone)]
pub struct Identity(Arc<rustls::ServerConfig>);

impl Identity {
    /// Reads two PEM files, as certbot and openssl write them. The chain starts with the server's own
    /// certificate. One file may hold both.
    ///
    /// # Errors
    /// Names the file that is missing or is no such PEM, or says that the two do not match.
    pub fn from_pem_files(
        chain: impl AsRef<Path>,
        key: impl AsRef<Path>,
    ) -> Result<Self, ServerError> {
        let chain = read(chain.as_ref(), "certificate", |text| {
            CertificateDer::from_pem_slice(text)?;
            CertificateDer::pem_slice_iter(text).collect()
        })?;
        let key = read(key.as_ref(), "unencrypted private key", PrivateKeyDer::from_pem_slice)?;
        Ok(Self(tls_config(chain, key, b"http/1.1")?))
    }

    pub(super) fn acceptor(&self) -> tokio_rustls::TlsAcceptor {
        self.0.clone().into()
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Identity(..)")
    }
}

fn read<T>(
    path: &Path,
    what: &str,
    parse: impl FnOnce(&[u8]) -> Result<T, pem::Error>,
) -> Result<T, ServerError> {
    let failed = |problem| ServerError::File { path: path.into(), problem };
    let bytes = std::fs::read(path).map_err(|error| failed(error.to_string()))?;
    // Windows tools write byte order marks, and UTF-16.
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    parse(text.as_bytes()).map_err(|error| match error {
        pem::Error::NoItemsFound => failed(format!("it holds no {what} in PEM form")),
        // The others may quote the file.
        _ => failed(format!("its {what} is cut short or damaged")),
    })
}

pub(super) fn tls_config(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
    protocol: &[u8],
) -> Result<Arc<rustls::ServerConfig>, ServerError> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let mut config = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, key))
        .map_err(ServerError::tls)?;
    config.alpn_protocols = vec![protocol.to_vec()];
    Ok(Arc::new(config))
}
