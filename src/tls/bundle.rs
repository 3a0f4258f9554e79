//! A PEM bundle of CAs, and whether an API server with that bundle would trust a certificate.

use std::time::Duration;

use rustls::{
    RootCertStore,
    client::{verify_server_cert_signed_by_trust_anchor, verify_server_name},
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use x509_parser::parse_x509_certificate;

use super::CertKeyPair;
use crate::model::Timestamp;

const PEM_BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const PEM_END: &str = "-----END CERTIFICATE-----";

/// The CAs of a Secret's `ca.crt`, or of a webhook's `caBundle`.
pub struct CaBundle(Vec<CaCertificate>);

struct CaCertificate {
    pem: String,
    der: CertificateDer<'static>,
    not_before: Timestamp,
    not_after: Timestamp,
    /// Whether its basic constraints and key usage allow it to sign certificates.
    may_sign: bool,
}

impl CaBundle {
    /// Skips anything that is not a complete certificate.
    pub fn parse(pem: &[u8]) -> Self {
        let pem = String::from_utf8_lossy(pem);
        let blocks = pem.split_inclusive(PEM_END);
        Self(blocks.filter_map(CaCertificate::parse).collect())
    }

    pub fn without_expired(mut self, now: Timestamp) -> Self {
        self.0.retain(|ca| ca.not_after > now);
        self
    }

    /// Each certificate starts on a new line, because the API server skips one that does not.
    pub fn to_pem(&self) -> String {
        self.0.iter().map(|ca| ca.pem.as_str()).collect()
    }

    /// When the bundle stops trusting `pair`, because the pair or the CA that signed it expires.
    ///
    /// Returns `None` if the bundle does not trust the pair for `host` now.
    pub fn trusts_until(
        &self,
        pair: &CertKeyPair,
        host: &str,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let (leaf, intermediates) = pair.certified_key.cert.split_first()?;
        let leaf = ParsedCertificate::try_from(leaf).ok()?;
        let host = ServerName::try_from(host).ok()?;
        verify_server_name(&leaf, &host).ok()?;

        let time = UnixTime::since_unix_epoch(Duration::from_secs(now.try_into().ok()?));
        let mut trusted_until = None;
        for ca in &self.0 {
            if ca.is_usable(now) && ca.has_signed(&leaf, intermediates, time) {
                let until = ca.not_after.min(pair.not_after);
                trusted_until = trusted_until.max(Some(until));
            }
        }
        trusted_until
    }
}

impl CaCertificate {
    /// Reads the certificate with which `block` ends.
    fn parse(block: &str) -> Option<Self> {
        let start = block.rfind(PEM_BEGIN)?;
        let mut pem = String::new();
        for line in block[start..].lines() {
            pem.push_str(line.trim());
            pem.push('\n');
        }
        let der = CertificateDer::from_pem_slice(pem.as_bytes()).ok()?;
        let (_, parsed) = parse_x509_certificate(&der).ok()?;
        let not_before = parsed.validity().not_before.timestamp();
        let not_after = parsed.validity().not_after.timestamp();
        let mut may_sign = parsed.is_ca();
        if may_sign && let Some(key_usage) = parsed.key_usage().ok()? {
            may_sign = key_usage.value.key_cert_sign();
        }
        Some(Self {
            pem,
            der,
            not_before,
            not_after,
            may_sign,
        })
    }

    /// rustls takes a root as only a name and a key, but the API server checks these fields too.
    fn is_usable(&self, now: Timestamp) -> bool {
        self.may_sign && (self.not_before..self.not_after).contains(&now)
    }

    fn has_signed(
        &self,
        leaf: &ParsedCertificate<'_>,
        intermediates: &[CertificateDer<'_>],
        time: UnixTime,
    ) -> bool {
        let mut roots = RootCertStore::empty();
        if roots.add(self.der.clone()).is_err() {
            return false;
        }
        let algorithms = aws_lc_rs::default_provider()
            .signature_verification_algorithms
            .all;
        verify_server_cert_signed_by_trust_anchor(leaf, &roots, intermediates, time, algorithms)
            .is_ok()
    }
}
