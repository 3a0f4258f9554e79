//! The Secret through renewals, and after damage.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair, KeyUsagePurpose};
use time::OffsetDateTime;

use super::renewal::{Policy, SERVED, STAGED, Stored};

const DAY: i64 = 86_400;
const START: i64 = 1_800_000_000;
const HOST: &str = "a.b.svc";

fn policy(host: &str) -> Policy {
    Policy {
        host: host.into(),
        lifetime: 100 * DAY,
    }
}

fn authorities(stored: &Stored) -> usize {
    String::from_utf8_lossy(stored.bundle())
        .matches("BEGIN")
        .count()
}

#[test]
fn a_pair_is_staged_at_half_its_life_and_served_only_after_its_ca_is_published() {
    let (policy, mut stored, start) = (policy("a.b.svc"), Stored::default(), 1_800_000_000);
    stored.step(&policy, start, false).unwrap();
    let first = stored.clone();
    stored.step(&policy, start + 49 * DAY, true).unwrap();
    assert_eq!(stored, first);

    for (seconds, is_published) in [(0, true), (599, true), (DAY, false)] {
        stored
            .step(&policy, start + 50 * DAY + seconds, is_published)
            .unwrap();
        assert_eq!(
            (&stored.0["tls.crt"], authorities(&stored)),
            (&first.0["tls.crt"], 2)
        );
    }
    stored.step(&policy, start + 51 * DAY, true).unwrap();
    assert_eq!(
        stored
            .pair(SERVED, &policy, start + 51 * DAY)
            .unwrap()
            .not_after,
        start + 150 * DAY
    );

    stored.step(&policy, start + 101 * DAY, true).unwrap();
    assert_eq!(
        authorities(&stored),
        2,
        "the first CA has expired, and the third has come"
    );
}

#[test]
fn a_pair_that_is_expired_broken_or_for_another_host_is_replaced_at_once() {
    let (start, mut good) = (
        1_800_000_000,
        Stored([("other".into(), b"kept".into())].into()),
    );
    good.step(&policy("a.b.svc"), start, false).unwrap();
    let damaged = |key: &str| {
        Stored(
            good.0
                .clone()
                .into_iter()
                .chain([(key.into(), b"-----BEGIN".into())])
                .collect(),
        )
    };
    for (mut stored, host, now) in [
        (good.clone(), "a.b.svc", start + 100 * DAY),
        (good.clone(), "c.d.svc", start),
        (damaged("tls.key"), "a.b.svc", start),
        (damaged("ca.crt"), "a.b.svc", start),
    ] {
        stored.step(&policy(host), now, true).unwrap();
        assert!(
            stored.pair(SERVED, &policy(host), now).is_some()
                && stored.0["tls.crt"] != good.0["tls.crt"]
        );
        assert_eq!(stored.0["other"], b"kept");
    }
}

fn stepped(stored: &Stored, now: i64) -> Stored {
    let mut stored = stored.clone();
    stored.step(&policy(HOST), now, true).unwrap();
    stored
}

/// The CAs of any two have the same name and dates, so only the signature tells them apart.
fn fresh() -> Stored {
    stepped(&Stored::default(), START)
}

fn with(stored: &Stored, keys: &[&str], from: &Stored) -> Stored {
    let mut stored = stored.clone();
    stored.0.extend(
        keys.iter()
            .map(|key| ((*key).into(), from.0.get(*key).cloned().unwrap_or_default())),
    );
    stored
}

/// After a turn of a replica that has seen `last`, while the webhooks have the bundle of `published`.
fn repaired(damaged: &Stored, last: &Stored, published: &Stored, now: i64) -> Stored {
    let mut stored = damaged.clone();
    stored.recover(last, &[published.bundle().into()], &policy(HOST), now);
    stepped(&stored, now)
}

/// A pair that is valid for 100 days, from a CA that berth did not make.
fn signed_by(change: impl FnOnce(&mut CertificateParams)) -> Stored {
    let (mut ca, mut leaf) = (
        CertificateParams::default(),
        CertificateParams::new([HOST.into()]).unwrap(),
    );
    ca.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    change(&mut ca);
    leaf.not_after = day(100);
    let (ca, key) = (
        CertifiedIssuer::self_signed(ca, KeyPair::generate().unwrap()).unwrap(),
        KeyPair::generate().unwrap(),
    );
    let leaf = leaf.signed_by(&key, &ca).unwrap();
    let parts = [
        ("ca.crt", ca.pem()),
        ("tls.crt", leaf.pem()),
        ("tls.key", key.serialize_pem()),
    ];
    Stored(parts.map(|(key, pem)| (key.into(), pem.into())).into())
}

fn day(number: i64) -> OffsetDateTime {
    OffsetDateTime::from_unix_timestamp(START + number * DAY).unwrap()
}

const PARTS: [&[&str]; 5] = [
    &["ca.crt"],
    &["tls.crt"],
    &["tls.key"],
    &SERVED,
    &["ca.crt", "tls.key"],
];

#[test]
fn a_partial_restore_is_undone_by_a_replica_that_was_running() {
    let good = fresh();
    for keys in PARTS {
        assert_eq!(
            repaired(&with(&good, keys, &fresh()), &good, &good, START),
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
            &with(&good, &["ca.crt"], &fresh()),
            &Stored::default(),
            &good,
            START
        ),
        good
    );
}

#[test]
fn with_nothing_to_go_back_to_a_new_pair_is_made_once() {
    for keys in PARTS {
        let damaged = with(&fresh(), keys, &fresh());
        let new = repaired(&damaged, &Stored::default(), &damaged, START);
        assert_ne!(new.0["tls.crt"], damaged.0["tls.crt"], "{keys:?}");
        assert!(
            new.bundle().starts_with(damaged.bundle()),
            "other replicas may still need the old CA"
        );
        assert_eq!(stepped(&new, START), new);
    }
}

#[test]
fn a_pair_that_the_webhooks_no_longer_trust_is_not_brought_back() {
    let (old, good) = (fresh(), fresh());
    let new = repaired(&with(&good, &SERVED, &old), &old, &good, START);
    assert_ne!(new.0["tls.key"], old.0["tls.key"]);
}

#[test]
fn a_staged_pair_whose_ca_is_lost_is_never_served() {
    let (first, now) = (fresh(), START + 50 * DAY);
    let damaged = with(&stepped(&first, now), &["ca.crt"], &first);
    let restaged = stepped(&damaged, now + DAY);
    assert_eq!(restaged.0["tls.crt"], first.0["tls.crt"]);
    assert_ne!(restaged.0["next.crt"], damaged.0["next.crt"]);
    assert!(restaged.pair(STAGED, &policy(HOST), now + DAY).is_some());
}

#[test]
fn emptying_the_key_and_the_bundle_leaves_nothing_of_a_leaked_secret() {
    let now = START + 50 * DAY;
    let leaked = stepped(&fresh(), now);
    for keys in [&["tls.key", "ca.crt"][..], &["ca.crt"]] {
        let new = repaired(
            &with(&leaked, keys, &Stored::default()),
            &leaked,
            &leaked,
            now,
        );
        assert_eq!((new.0.len(), authorities(&new)), (3, 1));
        assert!(
            new.0
                .values()
                .all(|part| !leaked.0.values().any(|old| old == part))
        );
    }
    let new = repaired(
        &with(&leaked, &["tls.key"], &Stored::default()),
        &leaked,
        &leaked,
        now,
    );
    assert_ne!(new.0["tls.key"], leaked.0["tls.key"]);
}

#[test]
fn a_ca_that_the_api_server_would_refuse_is_not_relied_on() {
    let sound = signed_by(|_| {});
    assert_eq!(stepped(&sound, START), sound);
    for (fault, stored) in [
        ("expired", signed_by(|ca| ca.not_after = day(-1))),
        ("not yet valid", signed_by(|ca| ca.not_before = day(1))),
        ("no CA", signed_by(|ca| ca.is_ca = IsCa::ExplicitNoCa)),
        (
            "not for signing",
            signed_by(|ca| ca.key_usages = vec![KeyUsagePurpose::DigitalSignature]),
        ),
        (
            "made by a clock that ran ahead",
            stepped(&Stored::default(), START + DAY),
        ),
    ] {
        assert_ne!(
            stepped(&stored, START).0["tls.crt"],
            stored.0["tls.crt"],
            "{fault}"
        );
    }
}

#[test]
fn a_pair_is_renewed_before_its_ca_expires() {
    let stored = signed_by(|ca| ca.not_after = day(10));
    let renewing = stepped(&stored, START);
    assert!(renewing.0["tls.crt"] == stored.0["tls.crt"] && renewing.0.contains_key("next.crt"));
}

#[test]
fn a_bundle_that_an_editor_has_saved_keeps_its_cas() {
    let good = stepped(&fresh(), START + 50 * DAY);
    let pem = String::from_utf8_lossy(good.bundle());
    for saved in [
        pem.trim_end().into(),
        pem.replace('\n', "\r\n"),
        pem.replace("-\n-", "--"),
        format!("-----BEGIN CERTIFICATE-----\nMIIB\n{pem}"),
    ] {
        let mut stored = good.clone();
        stored.0.insert("ca.crt".into(), saved.into());
        assert_eq!(stepped(&stored, START + 50 * DAY), good);
    }
}
