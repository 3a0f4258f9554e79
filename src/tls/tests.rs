//! The Secret through renewals, and after damage.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair, KeyUsagePurpose};
use time::OffsetDateTime;

use super::renewal::{CertificateSpec, SERVED, STAGED, SecretData};

const DAY: i64 = 86_400;
const START: i64 = 1_800_000_000;
const HOST: &str = "a.b.svc";

fn spec(host: &str) -> CertificateSpec {
    CertificateSpec {
        host: host.into(),
        lifetime_seconds: 100 * DAY,
    }
}

fn ca_count(secret: &SecretData) -> usize {
    String::from_utf8_lossy(secret.bundle())
        .matches("BEGIN")
        .count()
}

#[test]
fn a_pair_is_staged_at_half_its_life_and_served_only_after_its_ca_is_published() {
    let spec = spec(HOST);
    let mut secret = SecretData::default();
    secret.advance(&spec, START, false).unwrap();
    let first = secret.clone();
    secret.advance(&spec, START + 49 * DAY, true).unwrap();
    assert_eq!(secret, first);

    for (seconds, is_published) in [(0, true), (599, true), (DAY, false)] {
        secret
            .advance(&spec, START + 50 * DAY + seconds, is_published)
            .unwrap();
        assert_eq!(secret.0["tls.crt"], first.0["tls.crt"]);
        assert_eq!(ca_count(&secret), 2);
    }
    secret.advance(&spec, START + 51 * DAY, true).unwrap();
    assert_eq!(
        secret
            .pair(SERVED, &spec, START + 51 * DAY)
            .unwrap()
            .not_after,
        START + 150 * DAY
    );

    secret.advance(&spec, START + 101 * DAY, true).unwrap();
    assert_eq!(
        ca_count(&secret),
        2,
        "the first CA has expired, and the third has come"
    );
}

#[test]
fn a_pair_that_is_expired_broken_or_for_another_host_is_replaced_at_once() {
    let mut good = SecretData([("other".into(), b"kept".into())].into());
    good.advance(&spec("a.b.svc"), START, false).unwrap();
    let damaged = |key: &str| {
        let mut secret = good.clone();
        secret.0.insert(key.into(), b"-----BEGIN".into());
        secret
    };
    for (mut secret, host, now) in [
        (good.clone(), "a.b.svc", START + 100 * DAY),
        (good.clone(), "c.d.svc", START),
        (damaged("tls.key"), "a.b.svc", START),
        (damaged("ca.crt"), "a.b.svc", START),
    ] {
        secret.advance(&spec(host), now, true).unwrap();
        assert!(
            secret.pair(SERVED, &spec(host), now).is_some()
                && secret.0["tls.crt"] != good.0["tls.crt"]
        );
        assert_eq!(secret.0["other"], b"kept");
    }
}

fn advanced(secret: &SecretData, now: i64) -> SecretData {
    let mut secret = secret.clone();
    secret.advance(&spec(HOST), now, true).unwrap();
    secret
}

/// A newly issued Secret. The CAs of any two have the same name and dates, so only the signature
/// tells them apart.
fn fresh() -> SecretData {
    advanced(&SecretData::default(), START)
}

/// A copy of `secret`, with the values of `keys` taken from another Secret.
fn with_keys_from(secret: &SecretData, keys: &[&str], from: &SecretData) -> SecretData {
    let mut secret = secret.clone();
    for &key in keys {
        let value = from.0.get(key).cloned().unwrap_or_default();
        secret.0.insert(key.into(), value);
    }
    secret
}

/// The Secret after one reconcile by a replica that last saw `last_seen`, while the webhooks have
/// the bundle of `published`.
fn repaired(
    damaged: &SecretData,
    last_seen: &SecretData,
    published: &SecretData,
    now: i64,
) -> SecretData {
    let mut secret = damaged.clone();
    secret.recover(last_seen, &[published.bundle().into()], &spec(HOST), now);
    advanced(&secret, now)
}

/// A pair that is valid for 100 days, from a CA that berth did not make.
fn signed_by(change: impl FnOnce(&mut CertificateParams)) -> SecretData {
    let mut ca = CertificateParams::default();
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    change(&mut ca);
    let ca = CertifiedIssuer::self_signed(ca, KeyPair::generate().unwrap()).unwrap();
    let mut leaf = CertificateParams::new([HOST.into()]).unwrap();
    leaf.not_after = day(100);
    let key = KeyPair::generate().unwrap();
    let leaf = leaf.signed_by(&key, &ca).unwrap();
    let parts = [
        ("ca.crt", ca.pem()),
        ("tls.crt", leaf.pem()),
        ("tls.key", key.serialize_pem()),
    ];
    SecretData(parts.map(|(key, pem)| (key.into(), pem.into())).into())
}

fn day(number: i64) -> OffsetDateTime {
    OffsetDateTime::from_unix_timestamp(START + number * DAY).unwrap()
}

/// The sets of keys that a partial restore may replace.
const PARTIAL_RESTORES: [&[&str]; 5] = [
    &["ca.crt"],
    &["tls.crt"],
    &["tls.key"],
    &["tls.crt", "tls.key"],
    &["ca.crt", "tls.key"],
];

#[test]
fn a_partial_restore_is_undone_by_a_replica_that_was_running() {
    let good = fresh();
    for keys in PARTIAL_RESTORES {
        assert_eq!(
            repaired(&with_keys_from(&good, keys, &fresh()), &good, &good, START),
            good,
            "{keys:?}"
        );
    }
}

#[test]
fn a_new_replica_takes_the_ca_back_from_the_webhooks() {
    let good = fresh();
    assert_eq!(
        repaired(
            &with_keys_from(&good, &["ca.crt"], &fresh()),
            &SecretData::default(),
            &good,
            START
        ),
        good
    );
}

#[test]
fn with_nothing_to_go_back_to_a_new_pair_is_made_once() {
    for keys in PARTIAL_RESTORES {
        let damaged = with_keys_from(&fresh(), keys, &fresh());
        let new = repaired(&damaged, &SecretData::default(), &damaged, START);
        assert_ne!(new.0["tls.crt"], damaged.0["tls.crt"], "{keys:?}");
        assert!(
            new.bundle().starts_with(damaged.bundle()),
            "other replicas may still need the old CA"
        );
        assert_eq!(advanced(&new, START), new);
    }
}

#[test]
fn a_pair_that_the_webhooks_no_longer_trust_is_not_brought_back() {
    let old = fresh();
    let good = fresh();
    let new = repaired(
        &with_keys_from(&good, &["tls.crt", "tls.key"], &old),
        &old,
        &good,
        START,
    );
    assert_ne!(new.0["tls.key"], old.0["tls.key"]);
}

#[test]
fn a_staged_pair_whose_ca_is_lost_is_never_served() {
    let first = fresh();
    let now = START + 50 * DAY;
    let damaged = with_keys_from(&advanced(&first, now), &["ca.crt"], &first);
    let restaged = advanced(&damaged, now + DAY);
    assert_eq!(restaged.0["tls.crt"], first.0["tls.crt"]);
    assert_ne!(restaged.0["next.crt"], damaged.0["next.crt"]);
    assert!(restaged.pair(STAGED, &spec(HOST), now + DAY).is_some());
}

#[test]
fn emptying_the_key_and_the_bundle_leaves_nothing_of_a_leaked_secret() {
    let now = START + 50 * DAY;
    let leaked = advanced(&fresh(), now);
    for keys in [&["tls.key", "ca.crt"][..], &["ca.crt"]] {
        let new = repaired(
            &with_keys_from(&leaked, keys, &SecretData::default()),
            &leaked,
            &leaked,
            now,
        );
        assert_eq!(new.0.len(), 3);
        assert_eq!(ca_count(&new), 1);
        assert!(
            new.0
                .values()
                .all(|part| !leaked.0.values().any(|old| old == part))
        );
    }
    let new = repaired(
        &with_keys_from(&leaked, &["tls.key"], &SecretData::default()),
        &leaked,
        &leaked,
        now,
    );
    assert_ne!(new.0["tls.key"], leaked.0["tls.key"]);
}

#[test]
fn a_ca_that_the_api_server_would_refuse_is_not_relied_on() {
    let valid = signed_by(|_| {});
    assert_eq!(advanced(&valid, START), valid);
    for (fault, secret) in [
        ("expired", signed_by(|ca| ca.not_after = day(-1))),
        ("not yet valid", signed_by(|ca| ca.not_before = day(1))),
        ("no CA", signed_by(|ca| ca.is_ca = IsCa::ExplicitNoCa)),
        (
            "not for signing",
            signed_by(|ca| ca.key_usages = vec![KeyUsagePurpose::DigitalSignature]),
        ),
        (
            "made by a clock that ran ahead",
            advanced(&SecretData::default(), START + DAY),
        ),
    ] {
        assert_ne!(
            advanced(&secret, START).0["tls.crt"],
            secret.0["tls.crt"],
            "{fault}"
        );
    }
}

#[test]
fn a_pair_is_renewed_before_its_ca_expires() {
    let secret = signed_by(|ca| ca.not_after = day(10));
    let renewing = advanced(&secret, START);
    assert!(renewing.0["tls.crt"] == secret.0["tls.crt"] && renewing.0.contains_key("next.crt"));
}

#[test]
fn a_bundle_that_an_editor_has_saved_keeps_its_cas() {
    let good = advanced(&fresh(), START + 50 * DAY);
    let pem = String::from_utf8_lossy(good.bundle());
    for saved in [
        pem.trim_end().into(),
        pem.replace('\n', "\r\n"),
        pem.replace("-\n-", "--"),
        format!("-----BEGIN CERTIFICATE-----\nMIIB\n{pem}"),
    ] {
        let mut secret = good.clone();
        secret.0.insert("ca.crt".into(), saved.into());
        assert_eq!(advanced(&secret, START + 50 * DAY), good);
    }
}
