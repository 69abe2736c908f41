//! Whom a dialler trusts: authorities for `https` and `wss`, and one pinned certificate for QUIC.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, TrustAnchor, UnixTime};
use rustls::{
    CertificateError, ClientConfig, ConfigBuilder, DigitallySignedStruct, Error, RootCertStore,
    SignatureScheme, WantsVerifier,
};

use super::DialError;
use crate::link::quic;

pub(super) fn roots(pem: &[u8]) -> Result<Vec<TrustAnchor<'static>>, DialError> {
    let bad = |cause: &dyn ToString| DialError::BadCertificate(cause.to_string());
    let (text, ..) = encoding_rs::UTF_8.decode(pem);
    let mut store = RootCertStore::empty();
    for certificate in CertificateDer::pem_slice_iter(text.as_bytes()) {
        store.add(certificate.map_err(|error| bad(&error))?).map_err(|error| bad(&error))?;
    }
    if store.is_empty() { Err(bad(&"the text holds none in PEM form")) } else { Ok(store.roots) }
}

pub(super) fn web_config(extra_roots: &[TrustAnchor<'static>]) -> Result<ClientConfig, Error> {
    let roots = webpki_roots::TLS_SERVER_ROOTS.iter().chain(extra_roots).cloned();
    Ok(builder()?.with_root_certificates(RootCertStore::from_iter(roots)).with_no_client_auth())
}

pub(super) fn quic_config(fingerprint: String) -> Result<ClientConfig, Error> {
    let algorithms = aws_lc_rs::default_provider().signature_verification_algorithms;
    let pin = Arc::new(Pin { fingerprint, algorithms });
    let mut config =
        builder()?.dangerous().with_custom_certificate_verifier(pin).with_no_client_auth();
    config.alpn_protocols = vec![quic::ALPN.to_vec()];
    Ok(config)
}

fn builder() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>, Error> {
    ClientConfig::builder_with_provider(Arc::new(aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
}

/// Takes one certificate, whatever its name and dates. The server must still prove that it has the key.
#[derive(Debug)]
struct Pin {
    fingerprint: String,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Pin {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match quic::fingerprint(certificate) == self.fingerprint {
            true => Ok(ServerCertVerified::assertion()),
            false => Err(CertificateError::UnknownIssuer.into()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
