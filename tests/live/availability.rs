//! berth is never the reason that a cluster is down.

use std::{collections::BTreeSet, thread};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::json;

use crate::support::*;

/// Creates annotated pods from two threads for as long as `during` runs. Each must be admitted and
/// rewritten.
fn while_creating_pods(plane: &Plane, during: impl FnOnce()) {
    let create = |number| {
        let name = format!("pod-{number}");
        let made = plane
            .try_create(&pod(&name).annotated("berth/spread", "zone"))
            .unwrap();
        assert!(
            made["spec"]["affinity"].is_object(),
            "{name} missed its rewrite"
        );
    };
    assert!(under_load(create, during) > 20);
}

/// Started together, with no Secret yet.
fn two_replicas(plane: &Plane, args: &[&str]) -> (Proxy, [Server; 2]) {
    let proxy = Proxy::start(&plane.deploy());
    let start = || plane.replica("127.0.0.1:0", args);
    let replicas = thread::scope(|scope| {
        [scope.spawn(start), scope.spawn(start)].map(|starting| starting.join().unwrap())
    });
    for replica in &replicas {
        replica.await_ready();
        proxy.add(replica);
    }
    plane.await_webhooks();
    (proxy, replicas)
}

/// On a new connection, since a pooled one would hide a bad certificate.
fn is_trusted(plane: &Plane, replica: &Server) -> bool {
    ["Mutating", "Validating"].iter().all(|kind| {
        let configuration = plane.get(&webhook_configuration(kind)).unwrap();
        let bundle = BASE64_STANDARD
            .decode(
                configuration["webhooks"][0]["clientConfig"]["caBundle"]
                    .as_str()
                    .unwrap_or_default(),
            )
            .unwrap();
        replica
            .client_trusting(&bundle)
            .build()
            .unwrap()
            .post(replica.url("/mutate"))
            .send()
            .is_ok()
    })
}

#[test]
fn two_replicas_agree_on_one_ca_and_pods_are_created_throughout_a_rolling_restart() {
    let plane = Plane::start(&[]);
    let (proxy, mut replicas) = two_replicas(&plane, &[]);
    let bundle = plane.stored("ca.crt");
    assert_eq!(
        String::from_utf8_lossy(&bundle)
            .matches("BEGIN CERTIFICATE")
            .count(),
        1
    );
    assert!(replicas.iter().all(|replica| is_trusted(&plane, replica)));

    while_creating_pods(&plane, || {
        for old in &mut replicas {
            let new = plane.replica("127.0.0.1:0", &[]);
            new.await_ready();
            proxy.add(&new);
            old.signal("TERM");
            assert_eq!(old.exit_status(), Some(0));
            *old = new;
        }
    });
    assert_eq!(plane.stored("ca.crt"), bundle);

    plane.delete(&tls_secret());
    plane
        .kubectl(
            &[
                "patch",
                "mutatingwebhookconfiguration/berth",
                "--type=json",
                "-p",
                r#"[{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}]"#,
            ],
            "",
        )
        .succeeded();
    until("the Secret and the caBundle to be put back", || {
        plane.get(&tls_secret()).is_some() && is_trusted(&plane, &replicas[0])
    });
    assert_eq!(plane.stored("ca.crt"), bundle);
}

#[test]
fn pods_are_created_throughout_a_rotation_of_the_ca() {
    let plane = Plane::start(&[]);
    let (_proxy, replicas) = two_replicas(&plane, &["--cert-lifetime", "30s"]);
    let expiry = |replica: &Server| replica.metric("berth_certificate_expiry_timestamp_seconds");
    let first = expiry(&replicas[0]);
    let mut bundles = BTreeSet::new();
    while_creating_pods(&plane, || {
        until("both replicas to serve a new certificate", || {
            bundles.insert(plane.stored("ca.crt"));
            let are_renewed = replicas.iter().all(|replica| expiry(replica) != first);
            assert!(replicas.iter().all(|replica| is_trusted(&plane, replica)));
            are_renewed
        });
    });
    assert!(bundles.len() > 1);
}

/// Writes these files of `from` over the same keys of the Secret.
fn restore(plane: &Plane, keys: &[&str], from: &Pki) {
    let encoded = |key: &str| BASE64_STANDARD.encode(std::fs::read(from.dir().join(key)).unwrap());
    let data: serde_json::Value = keys.iter().map(|key| (*key, encoded(key))).collect();
    plane.patch(&tls_secret(), &json!({"data": data})).unwrap();
}

#[test]
fn pods_are_created_throughout_the_repair_of_a_partly_restored_secret() {
    let plane = Plane::start(&[]);
    let backup = Pki::new();
    let (_proxy, replicas) = two_replicas(&plane, &[]);
    let data = || plane.get(&tls_secret()).unwrap()["data"].take();
    let good = data();
    while_creating_pods(&plane, || {
        for keys in [&["ca.crt"][..], &["tls.crt", "tls.key"], &["tls.key"]] {
            restore(&plane, keys, &backup);
            until("the Secret to be as it was", || {
                assert!(
                    replicas.iter().all(|replica| is_trusted(&plane, replica)),
                    "{keys:?}"
                );
                data() == good
            });
        }
    });
    until("the repair to be logged", || {
        replicas
            .iter()
            .any(|replica| replica.log().contains("repaired the Secret"))
    });
}

#[test]
fn a_replica_that_starts_on_a_ca_which_did_not_sign_the_pair_is_trusted() {
    let plane = Plane::start(&[]);
    let backup = Pki::new();
    let address = plane.deploy();
    let data = json!({"type": "kubernetes.io/tls", "data": {"tls.crt": "", "tls.key": ""}});
    plane.create(&[tls_secret().with(data)]);
    restore(&plane, &["tls.crt", "tls.key"], &backup);
    restore(&plane, &["ca.crt"], &Pki::new());

    let replica = plane.replica(&address, &[]);
    replica.await_ready();
    assert!(is_trusted(&plane, &replica));
    plane.await_webhooks();
}

#[test]
fn with_berth_hung_or_killed_only_annotated_pods_are_refused() {
    let plane = Plane::start(&[]);
    let berth = plane.install(&[]);
    for signal in ["STOP", "KILL"] {
        berth.signal(signal);
        let annotated = pod("web").annotated("berth/spread", "zone");
        assert_has(
            &plane.dry_run(&annotated).unwrap_err(),
            "failed calling webhook \"mutate.berth.svc\"",
        );
        for admitted in [
            pod("web"),
            pod("web").annotated("berth/fit", "strict"),
            annotated.within("kube-system"),
        ] {
            plane.dry_run(&admitted).unwrap();
        }
    }
}

#[test]
fn berths_service_account_can_read_no_other_secret_and_change_only_the_ca_bundle() {
    let plane = Plane::start(&[]);
    let _berth = plane.install(&[]);
    plane.create(
        &["berth", "default"].map(|namespace| object("v1", "Secret", "other").within(namespace)),
    );
    let as_berth = |args: &[&str]| {
        plane.kubectl(
            &[&["--as=system:serviceaccount:berth:berth"], args].concat(),
            "",
        )
    };
    for args in [
        &["get", "secret/other", "-n=berth"][..],
        &["get", "secret/other"],
        &["get", "secrets", "-n=berth"],
        &["get", "configmaps", "-A"],
    ] {
        assert_has(&as_berth(args).err, "Forbidden");
    }
    let create = || {
        as_berth(&[
            "create",
            "secret",
            "generic",
            "token",
            "-n=berth",
            "--dry-run=server",
        ])
    };
    until("the policies to be in force", || {
        create().err.contains("may create only the TLS Secret")
    });

    for kind in ["mutating", "validating"] {
        let patch = |operation: serde_json::Value| {
            as_berth(&[
                "patch",
                &format!("{kind}webhookconfiguration/berth"),
                "--dry-run=server",
                "--type=json",
                "-p",
                &json!([operation]).to_string(),
            ])
        };
        let set = |path, value| json!({"op": "add", "path": path, "value": value});
        patch(set("/webhooks/0/clientConfig/caBundle", json!("YQ=="))).succeeded();
        for operation in [
            set("/webhooks/0/rules/0/resources/-", json!("secrets")),
            set(
                "/webhooks/0/clientConfig",
                json!({"url": "https://127.0.0.1/"}),
            ),
            set(
                "/webhooks/0/clientConfig/service/namespace",
                json!("default"),
            ),
            set("/webhooks/0/name", json!("other.berth.svc")),
            set(
                "/webhooks/0/matchConditions",
                json!([{"name": "all", "expression": "true"}]),
            ),
            set(
                "/metadata/annotations",
                json!({"cert-manager.io/inject-ca-from": "a/b"}),
            ),
            json!({"op": "remove", "path": "/webhooks/0/namespaceSelector"}),
            json!({"op": "remove", "path": "/webhooks/0"}),
        ] {
            assert_has(&patch(operation).err, "berth-ca-bundle");
        }
    }
}
