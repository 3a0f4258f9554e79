//! The serving certificate: from files that are watched, or made and renewed by berth itself.

mod bundle;
mod files;
mod managed;
mod pair;
mod renewal;
#[cfg(test)]
mod tests;

use std::{path::Path, sync::Arc};

use parking_lot::RwLock;
use rustls::{
    RootCertStore, ServerConfig,
    pki_types::{CertificateDer, pem::PemObject},
    server::{ClientHello, ResolvesServerCert, WebPkiClientVerifier},
    sign::CertifiedKey,
};

use self::pair::Pair;
pub use self::{files::Files, managed::Managed, pair::common_name};
use crate::model::Timestamp;

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TlsError(String);

/// The pair that new connections get.
#[derive(Debug, Default)]
pub struct Serving(RwLock<Option<Pair>>);

impl Serving {
    /// `None` until there is a pair.
    pub fn expiry(&self) -> Option<Timestamp> {
        self.0.read().as_ref().map(|pair| pair.not_after)
    }

    fn set(&self, pair: Pair) {
        let mut serving = self.0.write();
        if serving
            .as_ref()
            .is_none_or(|old| old.key.cert != pair.key.cert)
        {
            tracing::info!(not_after = pair.not_after, "using a new certificate");
            *serving = Some(pair);
        }
    }

    /// With `client_ca`, only a client with a certificate from it is let in.
    pub fn config(self: &Arc<Self>, client_ca: Option<&Path>) -> Result<ServerConfig, TlsError> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let verifier = match client_ca {
            None => WebPkiClientVerifier::no_client_auth(),
            Some(path) => {
                let unusable = |error: &dyn std::fmt::Display| {
                    TlsError(format!(
                        "{}: cannot read a PEM CA certificate from it: {error}",
                        path.display()
                    ))
                };
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(
                    CertificateDer::pem_file_iter(path)
                        .map_err(|error| unusable(&error))?
                        .flatten(),
                );
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone())
                    .build()
                    .map_err(|error| unusable(&error))?
            }
        };
        let builder = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| TlsError(error.to_string()))?;
        let mut config = builder
            .with_client_cert_verifier(verifier)
            .with_cert_resolver(self.clone());
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(config)
    }
}

impl ResolvesServerCert for Serving {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        self.0.read().as_ref().map(|pair| pair.key.clone())
    }
}
