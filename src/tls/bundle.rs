//! A PEM bundle of CAs, and whether an API server that has it would accept a pair.

use std::time::Duration;

use rustls::{
    RootCertStore,
    client::{verify_server_cert_signed_by_trust_anchor, verify_server_name},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};
use x509_parser::parse_x509_certificate;

use super::Pair;
use crate::model::Timestamp;

const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";

pub struct Bundle(Vec<Authority>);

struct Authority {
    pem: String,
    der: CertificateDer<'static>,
    not_before: Timestamp,
    not_after: Timestamp,
    may_sign: bool,
}

impl Bundle {
    /// Whatever is no whole certificate is passed over.
    pub fn parse(pem: &[u8]) -> Self {
        Self(
            String::from_utf8_lossy(pem)
                .split_inclusive(END)
                .filter_map(Authority::parse)
                .collect(),
        )
    }

    pub fn without_expired(mut self, now: Timestamp) -> Self {
        self.0.retain(|authority| authority.not_after > now);
        self
    }

    /// Each certificate is on lines of its own, since the API server would pass over one that is not.
    pub fn to_pem(&self) -> String {
        self.0
            .iter()
            .map(|authority| authority.pem.as_str())
            .collect()
    }

    /// When the pair, or else the CA that signed it, expires. `None` if it would be refused for `host` now.
    pub fn trusts_until(&self, pair: &Pair, host: &str, now: Timestamp) -> Option<Timestamp> {
        let (leaf, intermediates) = pair.key.cert.split_first()?;
        let leaf = ParsedCertificate::try_from(leaf).ok()?;
        verify_server_name(&leaf, &ServerName::try_from(host).ok()?).ok()?;

        let time = UnixTime::since_unix_epoch(Duration::from_secs(now.try_into().ok()?));
        let algorithms = rustls::crypto::aws_lc_rs::default_provider()
            .signature_verification_algorithms
            .all;
        let has_signed = |authority: &&Authority| {
            let mut roots = RootCertStore::empty();
            roots.add(authority.der.clone()).is_ok()
                && verify_server_cert_signed_by_trust_anchor(
                    &leaf,
                    &roots,
                    intermediates,
                    time,
                    algorithms,
                )
                .is_ok()
        };
        let signers = self
            .0
            .iter()
            .filter(|authority| authority.is_usable(now))
            .filter(has_signed);
        signers
            .map(|authority| authority.not_after.min(pair.not_after))
            .max()
    }
}

impl Authority {
    fn parse(text: &str) -> Option<Self> {
        let pem: String = text[text.rfind(BEGIN)?..]
            .lines()
            .flat_map(|line| [line.trim(), "\n"])
            .collect();
        let der = CertificateDer::from_pem_slice(pem.as_bytes()).ok()?;
        let (_, parsed) = parse_x509_certificate(&der).ok()?;
        let (not_before, not_after) = (
            parsed.validity().not_before.timestamp(),
            parsed.validity().not_after.timestamp(),
        );
        let may_sign = parsed.is_ca()
            && parsed
                .key_usage()
                .ok()?
                .is_none_or(|usage| usage.value.key_cert_sign());
        Some(Self {
            pem,
            der,
            not_before,
            not_after,
            may_sign,
        })
    }

    /// rustls takes a root for just a name and a key, but the API server asks these of it too.
    fn is_usable(&self, now: Timestamp) -> bool {
        self.may_sign && (self.not_before..self.not_after).contains(&now)
    }
}
