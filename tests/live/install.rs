//! Installing, upgrading and removing berth, with real Helm and controllers.

use serde_json::{Value, json};

use crate::support::*;

fn deployment() -> Value {
    object("apps/v1", "Deployment", "berth").within("berth")
}

#[test]
fn the_chart_installs_upgrades_and_uninstalls_on_one_node_while_no_berth_answers() {
    let plane = Plane::start(&["scheduler", "controllers"]);
    let restricted =
        json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    plane.create(&[
        node("only", json!({"kubernetes.io/os": "linux", ZONE: "a"})),
        object("v1", "Namespace", "berth").with(restricted),
    ]);
    let release = |args: &[&str], values: &Value| {
        helm(
            &[
                args,
                &[
                    "--namespace",
                    "berth",
                    "--kubeconfig",
                    &plane.file("kubeconfig"),
                ],
            ]
            .concat(),
            values,
        )
        .succeeded()
    };

    release(
        &["install", "berth", "deploy/chart"],
        &json!({"replicas": 0, "networkPolicy": {"enabled": true}}),
    );
    until("the webhook to fail closed", || {
        plane.dry_run(&requiring("a=b")).is_err()
    });
    release(
        &["upgrade", "berth", "deploy/chart"],
        &json!({"replicas": 2}),
    );
    plane.await_rollout(&deployment());

    let published =
        json!([{"op": "add", "path": "/webhooks/0/clientConfig/caBundle", "value": "YQ=="}])
            .to_string();
    plane
        .kubectl(
            &[
                "patch",
                "mutatingwebhookconfiguration/berth",
                "--type=json",
                "-p",
                &published,
            ],
            "",
        )
        .succeeded();
    release(
        &["upgrade", "berth", "deploy/chart"],
        &json!({"config": {"fit": "warn"}}),
    );
    plane.await_rollout(&deployment());
    assert_eq!(
        plane
            .items("/apis/apps/v1/namespaces/berth/replicasets")
            .len(),
        2,
        "a new configuration brings new pods"
    );
    assert_eq!(
        plane.get(&webhook_configuration("Mutating")).unwrap()["webhooks"][0]["clientConfig"]["caBundle"],
        "YQ=="
    );

    release(&["uninstall", "berth"], &Value::Null);
    for resource in [
        "mutatingwebhookconfigurations",
        "validatingwebhookconfigurations",
        "validatingadmissionpolicies",
    ] {
        assert_eq!(
            plane.items(&format!("/apis/admissionregistration.k8s.io/v1/{resource}")),
            [Value::Null; 0]
        );
    }
}

#[test]
fn the_kustomization_applies_again_without_a_diff_and_deletes_whole() {
    let plane = Plane::start(&["controllers"]);
    let _berth = plane.install(&[]);
    assert_eq!(
        plane
            .kubectl(&["apply", "-k", "deploy"], "")
            .succeeded()
            .err,
        ""
    );
    assert_eq!(
        plane.kubectl(&["diff", "-k", "deploy"], "").succeeded().out,
        ""
    );
    plane.await_webhooks();
    until("berth's own pods", || {
        plane.items("/api/v1/namespaces/berth/pods").len() == 2
    });
    plane
        .kubectl(&["delete", "-k", "deploy", "--wait=false"], "")
        .succeeded();
    assert!(
        ["Mutating", "Validating"]
            .iter()
            .all(|kind| plane.get(&webhook_configuration(kind)).is_none())
    );
}
