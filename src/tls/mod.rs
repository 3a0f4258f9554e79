//! The webhook's serving certificate.
//!
//! [`ServingCertificate`] holds the certificate that new connections get. One of two tasks keeps it
//! current:
//!
//! - `files` reloads a certificate that the user or cert-manager provides.
//! - `managed` keeps a self-signed certificate in a Secret, and its CA in the webhooks' `caBundle`.
//!   It makes the API calls, and `renewal` decides what the Secret should hold.
//!
//! `pair` parses and issues a certificate with its key, and `bundle` tells whether the API server
//! would trust that certificate.

mod bundle;
mod files;
mod managed;
mod pair;
mod renewal;
#[cfg(test)]
mod tests;

use std::{
    fmt::Display,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::RwLock;
use rustls::{
    RootCertStore, ServerConfig,
    crypto::{CryptoProvider, aws_lc_rs},
    pki_types::{CertificateDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert, WebPkiClientVerifier, danger::ClientCertVerifier},
    sign::CertifiedKey,
};

use self::pair::CertKeyPair;
pub use self::{files::CertificateFiles, managed::CertificateManager, pair::common_name};
use crate::model::Timestamp;

/// Why the TLS files that the user named cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    #[error("{}: cannot read it: {error}", path.display())]
    Read {
        path: PathBuf,
        error: std::io::Error,
    },
    #[error("{} and {}: {reason}", certificate.display(), key.display())]
    InvalidPair {
        certificate: PathBuf,
        key: PathBuf,
        reason: String,
    },
    #[error("{}: cannot read a PEM CA certificate from it: {reason}", path.display())]
    ClientCa { path: PathBuf, reason: String },
    #[error(transparent)]
    Rustls(#[from] rustls::Error),
}

impl TlsError {
    fn client_ca(path: &Path, reason: impl Display) -> Self {
        Self::ClientCa {
            path: path.into(),
            reason: reason.to_string(),
        }
    }
}

/// The certificate and key that new connections get. It can be replaced while the server runs.
#[derive(Debug, Default)]
pub struct ServingCertificate {
    current: RwLock<Option<CertKeyPair>>,
}

impl ServingCertificate {
    /// When the certificate expires, or `None` while there is no certificate yet.
    pub fn expiry(&self) -> Option<Timestamp> {
        self.current.read().as_ref().map(|pair| pair.not_after)
    }

    /// A rustls configuration that always serves the current certificate.
    ///
    /// With `client_ca`, each client must present a certificate that this CA has signed.
    pub fn server_config(
        self: &Arc<Self>,
        client_ca: Option<&Path>,
    ) -> Result<ServerConfig, TlsError> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let verifier = match client_ca {
            Some(path) => client_verifier(path, provider.clone())?,
            None => WebPkiClientVerifier::no_client_auth(),
        };
        let mut config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(self.clone());
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(config)
    }

    fn set(&self, pair: CertKeyPair) {
        let mut current = self.current.write();
        if let Some(old) = &*current
            && old.certified_key.cert == pair.certified_key.cert
        {
            return;
        }
        tracing::info!(not_after = pair.not_after, "using a new certificate");
        *current = Some(pair);
    }
}

impl ResolvesServerCert for ServingCertificate {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let current = self.current.read();
        Some(current.as_ref()?.certified_key.clone())
    }
}

fn client_verifier(
    ca_path: &Path,
    provider: Arc<CryptoProvider>,
) -> Result<Arc<dyn ClientCertVerifier>, TlsError> {
    let certificates = CertificateDer::pem_file_iter(ca_path)
        .map_err(|error| TlsError::client_ca(ca_path, error))?;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates.flatten());
    WebPkiClientVerifier::builder_with_provider(roots.into(), provider)
        .build()
        .map_err(|error| TlsError::client_ca(ca_path, error))
}
