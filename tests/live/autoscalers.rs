//! APIs that come and go, and data that cannot be trusted.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::*;

/// It has Karpenter's names, and no schema.
fn node_pool_definition() -> Value {
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "nodepools.karpenter.sh").annotated("api-approved.kubernetes.io", "unapproved").spec(json!({
        "group": "karpenter.sh", "scope": "Cluster", "names": {"plural": "nodepools", "kind": "NodePool"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}],
    }))
}

/// Waits until berth says `part` about an object, and returns whether it was allowed.
#[track_caller]
fn await_answer(berth: &Server, object: &Value, part: &str) -> bool {
    eventually(part, || Some(berth.validate(object)).filter(|response| response.to_string().contains(part)))["allowed"]
        == true
}

#[test]
fn a_gpu_deployment_follows_the_pools_as_they_come_and_go() {
    let plane = Plane::start(&[]);
    plane.create(&usual_cluster()[..6]);
    let berth = plane.install(&[]);
    let category = "karpenter.k8s.aws/instance-category";
    let template = pod("train").annotated("berth/require", &format!("{category}=g"));
    let train = workload("Deployment", 1, &template.spec(json!({"containers": [{"name": "app", "image": "example/app", "resources": {"limits": {"nvidia.com/gpu": 1}}}]})));
    assert!(plane.dry_run(&train).is_err());

    plane.create(&[node_pool_definition()]);
    assert!(await_answer(&berth, &train, "Karpenter may add such a node"));
    let snapshot = self::berth(&["snapshot", "--kubeconfig", &plane.file("kubeconfig")], "").succeeded().json();
    assert_eq!(check(snapshot["items"].as_array().unwrap(), &train).verdict, "unknown");

    plane.create(&[node_pool("general", &[(category, "In", &["c", "m", "r"])])]);
    assert!(!await_answer(&berth, &train, "did you mean"));
    assert!(plane.dry_run(&train).is_err());

    plane.create(&[node_pool("gpu", &[(category, "In", &["g", "p"])])]);
    assert!(await_answer(&berth, &train, "wait for pool gpu"));
    assert_has(
        &plane.kubectl(&["apply", "--dry-run=server", "-f", "-"], train.to_string()).succeeded().err,
        "Warning: no node suits it yet",
    );

    plane.delete(&node_pool_definition());
    until("berth to do without Karpenter", || plane.dry_run(&train).is_err());

    plane.create(&[object("v1", "ConfigMap", "cluster-autoscaler-status").within("kube-system")]);
    assert!(await_answer(&berth, &train, "cluster-autoscaler may add such a node"));
}

#[test]
fn a_quiet_cluster_is_trusted_and_a_cut_watch_is_not() {
    let plane = Plane::start(&[]);
    plane.create(&usual_cluster());
    let berth = plane.install(&[]);
    let typo = requiring("disktype=sdd");
    let a_watch_has_run_out = || {
        let metrics = plane.call(Method::GET, "/metrics", None).unwrap_err();
        metrics.lines().any(|line| {
            line.starts_with("apiserver_request_total") && line.contains("\"nodes\"") && line.contains("WATCH")
        })
    };
    until("a watch to end with no event", || {
        assert_eq!(berth.validate(&typo)["allowed"], false);
        a_watch_has_run_out()
    });

    plane.command("stop apiserver");
    assert!(await_answer(&berth, &typo, "the watch is cut off"));
    berth.signal("STOP");
    plane.command("start apiserver");
    plane.create(&[node("late", json!({"disktype": "sdd"}))]);
    berth.signal("CONT");
    until("berth to recover", || {
        let response = berth.validate(&typo);
        assert_eq!(response["allowed"], true, "a wrong denial: {response}");
        response["warnings"].is_null()
    });
    until("denials to resume", || berth.validate(&requiring("disktype=none"))["allowed"] == false);
}

#[test]
fn with_a_list_forbidden_nothing_is_denied_and_the_warning_says_why() {
    let plane = Plane::start(&[]);
    plane.create(&usual_cluster());
    drop(plane.install(&[]));
    let role = object("rbac.authorization.k8s.io/v1", "ClusterRole", "berth");
    let rules = plane.get(&role).unwrap()["rules"].to_string();
    let forbid = |resource: &str| {
        plane.patch(&role, &json!({"rules": serde_json::from_str::<Value>(&rules.replace(&format!("\"{resource}\""), "\"none\"")).unwrap()})).unwrap();
        until("RBAC to change", || {
            plane.kubectl(&["auth", "can-i", "list", resource, "--as=system:serviceaccount:berth:berth"], "").status
                != 0
        });
    };
    let (kubeconfig, typo) = (plane.file("berth.kubeconfig"), requiring("disktype=sdd"));

    for resource in ["nodes", "pods"] {
        forbid(resource);
        let server = Server::start(&["--kubeconfig", &kubeconfig]);
        server.await_ready();
        assert!(await_answer(&server, &typo, &format!("forbidden to list or watch {resource}")));
        let ran = berth(&["check", "-f", "-", "--kubeconfig", &kubeconfig], typo.to_string()).succeeded();
        assert_has(&ran.err, &format!("cannot list resource \"{resource}\""));
        assert_eq!(berth(&["snapshot", "--kubeconfig", &kubeconfig], "").status, 2);
    }

    let server = Server::start(&["--kubeconfig", &kubeconfig, "--config", path(&file("readPods: false"))]);
    assert!(!await_answer(&server, &typo, "\"allowed\":false"));
}
