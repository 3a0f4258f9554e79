//! Lets a client certificate be of X.509 version 1, as `openssl x509 -req` long made them.
//!
//! rustls parses the client's own certificate only to compare its public key with the private one, and
//! that parser refuses version 1. It skips the comparison for a key that does not tell its public half.
//! The API server still verifies both.

use std::sync::Arc;

use rustls::{
    SignatureAlgorithm, SignatureScheme,
    crypto::{CryptoProvider, KeyProvider, aws_lc_rs},
    pki_types::PrivateKeyDer,
    sign::{Signer, SigningKey},
};

/// Sets the provider of kube's client. The webhook's server names its own.
pub fn install_crypto_provider() {
    let provider = CryptoProvider {
        key_provider: &OpaqueKeys,
        ..aws_lc_rs::default_provider()
    };
    // This fails only if it is installed already.
    _ = provider.install_default();
}

#[derive(Debug)]
struct OpaqueKeys;

impl KeyProvider for OpaqueKeys {
    fn load_private_key(
        &self,
        der: PrivateKeyDer<'static>,
    ) -> Result<Arc<dyn SigningKey>, rustls::Error> {
        Ok(Arc::new(OpaqueKey(aws_lc_rs::sign::any_supported_type(
            &der,
        )?)))
    }
}

#[derive(Debug)]
struct OpaqueKey(Arc<dyn SigningKey>);

impl SigningKey for OpaqueKey {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        self.0.choose_scheme(offered)
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        self.0.algorithm()
    }
}
