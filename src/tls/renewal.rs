//! What the Secret should hold at a given time.
//!
//! A renewal has two steps, so that no API server meets a certificate that it does not trust yet.
//! First the new pair is only *staged*, and its CA is added to the bundle. Once the webhooks have
//! had that bundle for a while, the staged pair is promoted, and becomes the *served* pair.
//!
//! Each step follows from the Secret alone, so any replica may take it.

use std::collections::BTreeMap;

use super::{
    bundle::CaBundle,
    pair::{self, BACKDATED_SECONDS, CertKeyPair},
};
use crate::model::Timestamp;

/// The Secret's key for the CA bundle.
const BUNDLE_KEY: &str = "ca.crt";
/// The longest time for which a pair is staged, once its CA is published.
const MAX_STAGING_SECONDS: i64 = 600;

/// The two keys under which the Secret holds a pair.
#[derive(Clone, Copy)]
pub struct PairKeys {
    pub certificate: &'static str,
    pub private_key: &'static str,
}

pub const SERVED: PairKeys = PairKeys {
    certificate: "tls.crt",
    private_key: "tls.key",
};
pub const STAGED: PairKeys = PairKeys {
    certificate: "next.crt",
    private_key: "next.key",
};

/// The certificate that berth needs.
pub struct CertificateSpec {
    /// The DNS name of berth's Service.
    pub host: String,
    pub lifetime_seconds: i64,
}

/// The Secret's data. Keys that berth does not know are kept.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SecretData(pub BTreeMap<String, Vec<u8>>);

/// A pair that a bundle trusts.
struct TrustedPair {
    pair: CertKeyPair,
    trusted_until: Timestamp,
}

impl SecretData {
    /// The CA bundle as PEM, which is empty if the Secret has none.
    pub fn bundle(&self) -> &[u8] {
        self.get(BUNDLE_KEY)
    }

    /// The pair under `keys`, if the Secret's own bundle trusts it for berth's Service.
    pub fn pair(
        &self,
        keys: PairKeys,
        spec: &CertificateSpec,
        now: Timestamp,
    ) -> Option<CertKeyPair> {
        Some(self.trusted_by(self.bundle(), keys, spec, now)?.pair)
    }

    /// Repairs a Secret whose served pair and bundle do not belong together.
    ///
    /// It goes back to one of the bundles that the webhooks have, and to a pair that this bundle
    /// trusts: the Secret's own, or the one that this replica last saw. Unlike a new pair, that
    /// fails no request.
    pub fn recover(
        &mut self,
        last_seen: &Self,
        published_bundles: &[Vec<u8>],
        spec: &CertificateSpec,
        now: Timestamp,
    ) {
        // An operator gets rid of a leaked key by emptying one of these. It must not come back.
        let was_emptied = self.bundle().is_empty() || self.get(SERVED.private_key).is_empty();
        if was_emptied || self.pair(SERVED, spec, now).is_some() {
            return;
        }
        if let Some(bundle) = self.find_trusting_bundle(published_bundles, spec, now) {
            self.set(BUNDLE_KEY, bundle);
        } else if let Some(bundle) = last_seen.find_trusting_bundle(published_bundles, spec, now) {
            self.set(SERVED.certificate, last_seen.get(SERVED.certificate));
            self.set(SERVED.private_key, last_seen.get(SERVED.private_key));
            self.set(BUNDLE_KEY, bundle);
        }
    }

    /// Takes the step of issuing or renewing that is due at `now`, if any.
    ///
    /// `is_published` says whether every webhook has the Secret's present bundle.
    pub fn advance(
        &mut self,
        spec: &CertificateSpec,
        now: Timestamp,
        is_published: bool,
    ) -> Result<(), rcgen::Error> {
        // Rewriting the bundle ensures that the API server reads the same CAs in it as berth does.
        self.set(BUNDLE_KEY, CaBundle::parse(self.bundle()).to_pem());
        let served = self.trusted_by(self.bundle(), SERVED, spec, now);
        let staged = self.pair(STAGED, spec, now);
        if staged.is_none() {
            self.0.remove(STAGED.certificate);
            self.0.remove(STAGED.private_key);
        }
        match (served, staged) {
            (None, None) => self.issue(SERVED, spec, now)?,
            (None, Some(_)) => self.promote_staged(),
            (Some(served), None) => {
                if served.trusted_until - now <= spec.lifetime_seconds / 2 {
                    self.issue(STAGED, spec, now)?;
                }
            }
            (Some(_), Some(staged)) => {
                let staged_at = staged.not_before + BACKDATED_SECONDS;
                let staging_seconds = (spec.lifetime_seconds / 10).min(MAX_STAGING_SECONDS);
                if is_published && now >= staged_at + staging_seconds {
                    self.promote_staged();
                }
            }
        }
        Ok(())
    }

    fn trusted_by(
        &self,
        bundle: &[u8],
        keys: PairKeys,
        spec: &CertificateSpec,
        now: Timestamp,
    ) -> Option<TrustedPair> {
        let certificate = self.get(keys.certificate);
        let private_key = self.get(keys.private_key);
        let pair = CertKeyPair::parse(certificate, private_key, now).ok()?;
        let trusted_until = CaBundle::parse(bundle).trusts_until(&pair, &spec.host, now)?;
        Some(TrustedPair {
            pair,
            trusted_until,
        })
    }

    /// The first of `bundles` that trusts the served pair.
    fn find_trusting_bundle<'a>(
        &self,
        bundles: &'a [Vec<u8>],
        spec: &CertificateSpec,
        now: Timestamp,
    ) -> Option<&'a [u8]> {
        bundles
            .iter()
            .map(Vec::as_slice)
            .find(|bundle| self.trusted_by(bundle, SERVED, spec, now).is_some())
    }

    /// Puts a new pair under `keys`, adds its CA to the bundle, and drops the CAs that expired.
    fn issue(
        &mut self,
        keys: PairKeys,
        spec: &CertificateSpec,
        now: Timestamp,
    ) -> Result<(), rcgen::Error> {
        let issued = pair::issue(&spec.host, now, spec.lifetime_seconds)?;
        let unexpired = CaBundle::parse(self.bundle()).without_expired(now);
        self.set(BUNDLE_KEY, unexpired.to_pem() + &issued.ca);
        self.set(keys.certificate, issued.certificate);
        self.set(keys.private_key, issued.key);
        Ok(())
    }

    fn promote_staged(&mut self) {
        let certificate = self.0.remove(STAGED.certificate).unwrap_or_default();
        let private_key = self.0.remove(STAGED.private_key).unwrap_or_default();
        self.set(SERVED.certificate, certificate);
        self.set(SERVED.private_key, private_key);
    }

    /// A missing key reads as empty.
    fn get(&self, key: &str) -> &[u8] {
        self.0.get(key).map_or(&[], Vec::as_slice)
    }

    fn set(&mut self, key: &str, value: impl Into<Vec<u8>>) {
        self.0.insert(key.into(), value.into());
    }
}
