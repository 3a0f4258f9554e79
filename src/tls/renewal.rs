//! What the Secret should hold at a given time. Any replica may take any step, since each follows from the Secret alone.
//!
//! A renewal has two steps, so that no API server meets a certificate that it does not trust yet. The new pair is first
//! only staged, with its CA added to the bundle. Once the bundle has been published for a while, it is served.

use std::collections::BTreeMap;

use super::pair::{self, BACKDATED_SECONDS, Pair};
use crate::model::Timestamp;

pub const BUNDLE: &str = "ca.crt";
pub const SERVED: [&str; 2] = ["tls.crt", "tls.key"];
const STAGED: [&str; 2] = ["next.crt", "next.key"];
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

    pub fn pair(&self, [certificate, key]: [&str; 2], policy: &Policy, now: Timestamp) -> Option<Pair> {
        Pair::parse(self.0.get(certificate)?, self.0.get(key)?, now)
            .ok()
            .filter(|pair| pair.hosts.contains(&policy.host))
    }

    /// `is_published` says whether the webhooks have the present bundle.
    pub fn step(&mut self, policy: &Policy, now: Timestamp, is_published: bool) -> Result<(), rcgen::Error> {
        let is_trusted = !pair::unexpired(self.bundle(), now).is_empty();
        let [served, staged] = [SERVED, STAGED].map(|keys| self.pair(keys, policy, now).filter(|_| is_trusted));
        let overlap = (policy.lifetime / 10).min(LONGEST_OVERLAP_SECONDS);
        match (served, staged) {
            (None, None) => self.issue(SERVED, policy, now)?,
            (Some(served), None) if served.not_after - now <= policy.lifetime / 2 => self.issue(STAGED, policy, now)?,
            (None, Some(_)) => self.promote(),
            (Some(_), Some(staged)) if is_published && now >= staged.not_before + BACKDATED_SECONDS + overlap => {
                self.promote();
            }
            _ => {}
        }
        Ok(())
    }

    fn issue(&mut self, [certificate, key]: [&str; 2], policy: &Policy, now: Timestamp) -> Result<(), rcgen::Error> {
        let issued = pair::issue(&policy.host, now, policy.lifetime)?;
        let bundle = pair::unexpired(self.bundle(), now) + &issued.ca;
        self.0.extend(
            [(BUNDLE, bundle), (certificate, issued.certificate), (key, issued.key)]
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

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: i64 = 86_400;

    fn policy(host: &str) -> Policy {
        Policy { host: host.into(), lifetime: 100 * DAY }
    }

    fn authorities(stored: &Stored) -> usize {
        String::from_utf8_lossy(stored.bundle()).matches("BEGIN").count()
    }

    #[test]
    fn a_pair_is_staged_at_half_its_life_and_served_only_after_its_ca_is_published() {
        let (policy, mut stored, start) = (policy("a.b.svc"), Stored::default(), 1_800_000_000);
        stored.step(&policy, start, false).unwrap();
        let first = stored.clone();
        stored.step(&policy, start + 49 * DAY, true).unwrap();
        assert_eq!(stored, first);

        for (seconds, is_published) in [(0, true), (599, true), (DAY, false)] {
            stored.step(&policy, start + 50 * DAY + seconds, is_published).unwrap();
            assert_eq!((&stored.0["tls.crt"], authorities(&stored)), (&first.0["tls.crt"], 2));
        }
        stored.step(&policy, start + 51 * DAY, true).unwrap();
        assert_eq!(stored.pair(SERVED, &policy, start).unwrap().not_after, start + 150 * DAY);

        stored.step(&policy, start + 101 * DAY, true).unwrap();
        assert_eq!(authorities(&stored), 2, "the first CA has expired, and the third has come");
    }

    #[test]
    fn a_pair_that_is_expired_broken_or_for_another_host_is_replaced_at_once() {
        let (start, mut good) = (1_800_000_000, Stored([("other".into(), b"kept".into())].into()));
        good.step(&policy("a.b.svc"), start, false).unwrap();
        let damaged =
            |key: &str| Stored(good.0.clone().into_iter().chain([(key.into(), b"-----BEGIN".into())]).collect());
        for (mut stored, host, now) in [
            (good.clone(), "a.b.svc", start + 100 * DAY),
            (good.clone(), "c.d.svc", start),
            (damaged("tls.key"), "a.b.svc", start),
            (damaged("ca.crt"), "a.b.svc", start),
        ] {
            stored.step(&policy(host), now, true).unwrap();
            assert!(stored.pair(SERVED, &policy(host), now).is_some() && stored.0["tls.crt"] != good.0["tls.crt"]);
            assert_eq!(stored.0["other"], b"kept");
        }
    }
}
