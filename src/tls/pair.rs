//! A certificate with its private key: parsing a pair, and issuing a new one.

use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::{
    crypto::aws_lc_rs,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};
use time::OffsetDateTime;
use x509_parser::parse_x509_certificate;

use crate::model::Timestamp;

/// A new certificate is valid from this long ago, in case an API server's clock is behind.
pub const BACKDATED_SECONDS: i64 = 300;

/// A certificate chain and the private key that matches it.
#[derive(Clone, Debug)]
pub struct CertKeyPair {
    pub certified_key: Arc<CertifiedKey>,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
}

impl CertKeyPair {
    /// Fails with the reason if either PEM is malformed, if the certificate has expired, or if the
    /// key does not match it.
    pub fn parse(chain_pem: &[u8], key_pem: &[u8], now: Timestamp) -> Result<Self, String> {
        let chain = CertificateDer::pem_slice_iter(chain_pem)
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| format!("the certificate is not whole PEM: {error}"))?;
        let Ok(private_key) = PrivateKeyDer::from_pem_slice(key_pem) else {
            return Err("the key is not a whole PEM private key".into());
        };
        let leaf = chain.first().ok_or("there is no PEM certificate")?;
        let (_, leaf) = parse_x509_certificate(leaf)
            .map_err(|error| format!("the certificate is malformed: {error}"))?;
        let not_before = leaf.validity().not_before;
        let not_after = leaf.validity().not_after;
        if not_after.timestamp() <= now {
            return Err(format!("the certificate expired on {not_after}; renew it"));
        }
        let provider = aws_lc_rs::default_provider();
        let certified_key = CertifiedKey::from_der(chain.clone(), private_key, &provider)
            .map_err(|error| format!("the key is not this certificate's: {error}"))?;
        Ok(Self {
            certified_key: certified_key.into(),
            not_before: not_before.timestamp(),
            not_after: not_after.timestamp(),
        })
    }
}

/// A new serving certificate, its key and its CA, each as PEM.
pub struct IssuedCertificate {
    pub ca: String,
    pub certificate: String,
    pub key: String,
}

/// Makes a new CA, and a certificate from it for `host` that lasts `lifetime` seconds.
///
/// The CA's key is dropped afterwards, so nobody can ever sign another certificate with it.
pub fn issue(host: &str, now: Timestamp, lifetime: i64) -> Result<IssuedCertificate, rcgen::Error> {
    let mut ca = certificate_params(&format!("berth CA {now}"), Vec::new(), now, lifetime)?;
    ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
    ca.key_usages = vec![KeyUsagePurpose::KeyCertSign];
    let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;

    let mut leaf = certificate_params("berth", vec![host.into()], now, lifetime)?;
    leaf.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    leaf.use_authority_key_identifier_extension = true;
    let key = KeyPair::generate()?;
    Ok(IssuedCertificate {
        certificate: leaf.signed_by(&key, &ca)?.pem(),
        key: key.serialize_pem(),
        ca: ca.pem(),
    })
}

fn certificate_params(
    common_name: &str,
    hosts: Vec<String>,
    now: Timestamp,
    lifetime: i64,
) -> Result<CertificateParams, rcgen::Error> {
    let mut params = CertificateParams::new(hosts)?;
    params
        .distinguished_name
        .push(DnType::CommonName, common_name);
    params.not_before = date_time(now - BACKDATED_SECONDS)?;
    params.not_after = date_time(now.saturating_add(lifetime))?;
    Ok(params)
}

fn date_time(timestamp: Timestamp) -> Result<OffsetDateTime, rcgen::Error> {
    OffsetDateTime::from_unix_timestamp(timestamp).map_err(|_| rcgen::Error::Time)
}

/// The common name of a DER certificate's subject.
pub fn common_name(certificate: &[u8]) -> Option<String> {
    let (_, parsed) = parse_x509_certificate(certificate).ok()?;
    let name = parsed.subject().iter_common_name().next()?;
    Some(name.as_str().ok()?.into())
}
