//! What the Secret should hold at a given time. Any replica may take any step, since each follows from the Secret alone.
//!
//! A renewal has two steps, so that no API server meets a certificate that it does not trust yet. The new pair is first
//! only staged, with its CA added to the bundle. Once the bundle has been published for a while, it is served.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{
    bundle::Bundle,
    pair::{self, BACKDATED_SECONDS, Pair},
};
use crate::model::Timestamp;

pub const BUNDLE: &str = "ca.crt";
pub const SERVED: [&str; 2] = ["tls.crt", "tls.key"];
pub const STAGED: [&str; 2] = ["next.crt", "next.key"];
const LONGEST_OVERLAP_SECONDS: i64 = 600;

/// The Secret's data. Keys that berth does not know are kept.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stored(pub BTreeMap<String, Vec<u8>>);

pub struct Policy {
    pub host: String,
    /// In seconds.
    pub lifetime: i64,
}

impl Stored {
    pub fn bundle(&self) -> &[u8] {
        self.0.get(BUNDLE).map_or(&[], Vec::as_slice)
    }

    /// Only one that the bundle trusts for berth's Service.
    pub fn pair(&self, keys: [&str; 2], policy: &Policy, now: Timestamp) -> Option<Pair> {
        Some(self.trusted_by(self.bundle(), keys, policy, now)?.0)
    }

    /// The pair, and the time until which `bundle` trusts it.
    fn trusted_by(
        &self,
        bundle: &[u8],
        [certificate, key]: [&str; 2],
        policy: &Policy,
        now: Timestamp,
    ) -> Option<(Pair, Timestamp)> {
        let pair = Pair::parse(self.0.get(certificate)?, self.0.get(key)?, now).ok()?;
        let until = Bundle::parse(bundle).trusts_until(&pair, &policy.host, now)?;
        Some((pair, until))
    }

    /// If the parts do not belong together, goes back to a bundle that the webhooks have and a pair that it trusts: the
    /// Secret's own, or the one that this replica saw `last`. Unlike a new pair, that fails no request.
    pub fn recover(&mut self, last: &Self, published: &[Vec<u8>], policy: &Policy, now: Timestamp) {
        // Emptying either of these is how an operator gets rid of a leaked key, which must not come back.
        let is_emptied = [BUNDLE, SERVED[1]]
            .iter()
            .any(|key| self.0.get(*key).is_none_or(Vec::is_empty));
        if is_emptied || self.pair(SERVED, policy, now).is_some() {
            return;
        }
        let working = [&*self, last]
            .into_iter()
            .cartesian_product(published)
            .find(|(stored, bundle)| stored.trusted_by(bundle, SERVED, policy, now).is_some());
        if let Some((stored, bundle)) = working {
            let pair = SERVED.map(|key| (key.into(), stored.0[key].clone()));
            self.0.extend(pair);
            self.0.insert(BUNDLE.into(), bundle.clone());
        }
    }

    /// `is_published` says whether the webhooks have the present bundle.
    pub fn step(
        &mut self,
        policy: &Policy,
        now: Timestamp,
        is_published: bool,
    ) -> Result<(), rcgen::Error> {
        // The API server must read the same CAs in it as berth does.
        self.0
            .insert(BUNDLE.into(), Bundle::parse(self.bundle()).to_pem().into());
        let served_until = self
            .trusted_by(self.bundle(), SERVED, policy, now)
            .map(|(_, until)| until);
        let staged = self.pair(STAGED, policy, now);
        if staged.is_none() {
            self.0.retain(|key, _| !STAGED.contains(&key.as_str()));
        }
        let overlap = (policy.lifetime / 10).min(LONGEST_OVERLAP_SECONDS);
        match (served_until, staged) {
            (None, None) => self.issue(SERVED, policy, now)?,
            (Some(until), None) if until - now <= policy.lifetime / 2 => {
                self.issue(STAGED, policy, now)?
            }
            (None, Some(_)) => self.promote(),
            (Some(_), Some(staged))
                if is_published && now >= staged.not_before + BACKDATED_SECONDS + overlap =>
            {
                self.promote();
            }
            _ => {}
        }
        Ok(())
    }

    fn issue(
        &mut self,
        [certificate, key]: [&str; 2],
        policy: &Policy,
        now: Timestamp,
    ) -> Result<(), rcgen::Error> {
        let issued = pair::issue(&policy.host, now, policy.lifetime)?;
        let bundle = Bundle::parse(self.bundle()).without_expired(now).to_pem() + &issued.ca;
        self.0.extend(
            [
                (BUNDLE, bundle),
                (certificate, issued.certificate),
                (key, issued.key),
            ]
            .map(|(name, pem)| (name.into(), pem.into())),
        );
        Ok(())
    }

    fn promote(&mut self) {
        for (served, staged) in SERVED.into_iter().zip(STAGED) {
            let pem = self.0.remove(staged).unwrap_or_default();
            self.0.insert(served.into(), pem);
        }
    }
}
