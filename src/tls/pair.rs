//! A certificate with its key: reading one, and making one.

use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose,
};
use rustls::{
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};
use time::OffsetDateTime;
use x509_parser::parse_x509_certificate;

use crate::model::Timestamp;

/// A new certificate is valid from this long ago, for an API server whose clock is behind.
pub const BACKDATED_SECONDS: i64 = 300;

#[derive(Clone, Debug)]
pub struct Pair {
    pub key: Arc<CertifiedKey>,
    pub not_before: Timestamp,
    pub not_after: Timestamp,
}

impl Pair {
    /// Fails with what is wrong. One that has expired is no pair.
    pub fn parse(certificates: &[u8], key: &[u8], now: Timestamp) -> Result<Self, String> {
        let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(certificates).collect();
        let chain = chain.map_err(|error| format!("the certificate is not whole PEM: {error}"))?;
        let private = PrivateKeyDer::from_pem_slice(key)
            .map_err(|_| "the key is not a whole PEM private key")?;
        let (_, leaf) = parse_x509_certificate(chain.first().ok_or("there is no PEM certificate")?)
            .map_err(|error| format!("the certificate is malformed: {error}"))?;
        let (not_before, not_after) = (
            leaf.validity().not_before.timestamp(),
            leaf.validity().not_after.timestamp(),
        );
        if not_after <= now {
            return Err(format!(
                "the certificate expired on {}; renew it",
                leaf.validity().not_after
            ));
        }
        let key = CertifiedKey::from_der(
            chain.clone(),
            private,
            &rustls::crypto::aws_lc_rs::default_provider(),
        );
        Ok(Self {
            key: key
                .map_err(|error| format!("the key is not this certificate's: {error}"))?
                .into(),
            not_before,
            not_after,
        })
    }
}

/// As PEM.
pub struct Issued {
    pub ca: String,
    pub certificate: String,
    pub key: String,
}

/// The CA signs this one certificate and its key is dropped, so nobody can ever sign another with it.
pub fn issue(host: &str, now: Timestamp, lifetime: i64) -> Result<Issued, rcgen::Error> {
    let at = |seconds| OffsetDateTime::from_unix_timestamp(seconds).map_err(|_| rcgen::Error::Time);
    let params = |name: String, hosts: Vec<String>| {
        let mut params = CertificateParams::new(hosts)?;
        params.distinguished_name.push(DnType::CommonName, name);
        (params.not_before, params.not_after) = (
            at(now - BACKDATED_SECONDS)?,
            at(now.saturating_add(lifetime))?,
        );
        Ok::<_, rcgen::Error>(params)
    };
    let mut ca = params(format!("berth CA {now}"), Vec::new())?;
    (ca.is_ca, ca.key_usages) = (
        IsCa::Ca(BasicConstraints::Constrained(0)),
        vec![KeyUsagePurpose::KeyCertSign],
    );
    let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate()?)?;

    let (mut leaf, key) = (
        params("berth".into(), vec![host.into()])?,
        KeyPair::generate()?,
    );
    (
        leaf.extended_key_usages,
        leaf.use_authority_key_identifier_extension,
    ) = (vec![ExtendedKeyUsagePurpose::ServerAuth], true);
    Ok(Issued {
        certificate: leaf.signed_by(&key, &ca)?.pem(),
        key: key.serialize_pem(),
        ca: ca.pem(),
    })
}

pub fn common_name(certificate: &[u8]) -> Option<String> {
    let (_, parsed) = parse_x509_certificate(certificate).ok()?;
    Some(
        parsed
            .subject()
            .iter_common_name()
            .next()?
            .as_str()
            .ok()?
            .into(),
    )
}
