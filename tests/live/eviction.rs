//! `berth audit --evict`, behind the real API server, controllers and scheduler.

use serde_json::{Value, json};

use crate::support::*;

fn audit_with(plane: &Plane, kubeconfig: &str, args: &[&str]) -> Ran {
    berth(
        &[
            &[
                "audit",
                "-o",
                "json",
                "--kubeconfig",
                &plane.file(kubeconfig),
            ],
            args,
        ]
        .concat(),
        "",
    )
}

fn outcomes(ran: &Ran) -> Vec<String> {
    Finding::all(ran)
        .into_iter()
        .map(|one| format!("{} {}", one.workload, one.outcome.unwrap_or(one.action)))
        .collect()
}

fn terminating(plane: &Plane) -> usize {
    plane
        .items("/api/v1/pods")
        .iter()
        .filter(|pod| pod["metadata"]["deletionTimestamp"].is_string())
        .count()
}

fn events(plane: &Plane) -> Vec<Value> {
    plane.items("/api/v1/events?fieldSelector=source=berth")
}

/// Runs the workloads on one node, and then taints it and adds another.
fn taint_under(plane: &Plane, deployments: &[Value]) {
    let red = node("red", json!({}));
    plane.create(&[std::slice::from_ref(&red), deployments].concat());
    for deployment in deployments {
        plane.await_rollout(deployment);
    }
    plane
        .patch(&red, &json!({"spec": tainted("team=red:NoSchedule")}))
        .unwrap();
    plane.create(&[node("spare", json!({}))]);
}

#[test]
fn pods_move_within_their_budget_and_only_if_they_have_somewhere_to_go() {
    let plane = Plane::start(&["scheduler", "controllers"]);
    let web = workload("Deployment", 2, &pod("web"));
    let guard = budget("web", json!({"maxUnavailable": 1}));
    taint_under(
        &plane,
        &[
            web.clone(),
            workload(
                "Deployment",
                1,
                &pod("stuck").spec(json!({"nodeSelector": {HOST: "red"}})),
            ),
        ],
    );
    plane.create(std::slice::from_ref(&guard));
    let await_budget = || {
        until("the budget to allow one", || {
            plane.get(&guard).unwrap()["status"]["disruptionsAllowed"] == 1
        });
    };
    let evict = |args: &[&str]| audit_with(&plane, "kubeconfig", &[&["--evict"], args].concat());
    let of_pods = |ran: &Ran| {
        let mut outcomes = outcomes(ran).split_off(1);
        outcomes.sort();
        outcomes
    };

    await_budget();
    assert_eq!(
        evicted(&Finding::all(&audit_with(&plane, "kubeconfig", &[]))).len(),
        1
    );
    assert_eq!(
        of_pods(&evict(&["--dry-run=server"])),
        [
            "Deployment/stuck keep",
            "Deployment/web dry-run",
            "Deployment/web keep"
        ]
    );
    assert_eq!(terminating(&plane), 0);
    assert_eq!(events(&plane).len(), 0);

    let first = evict(&[]);
    assert_eq!(
        of_pods(&first),
        [
            "Deployment/stuck keep",
            "Deployment/web evicted",
            "Deployment/web refused"
        ]
    );
    assert_has(&first.out, "disruption budget web");
    assert_eq!(first.status, 1);
    assert_eq!(terminating(&plane), 1);
    assert_has(
        events(&plane)[0]["message"].as_str().unwrap(),
        "team=red:NoSchedule",
    );

    until("the replacement to run", || {
        plane.act_as_kubelet();
        plane
            .pods_of("web")
            .iter()
            .any(|pod| pod["spec"]["nodeName"] == "spare" && pod["status"]["phase"] == "Running")
    });
    await_budget();
    assert_eq!(
        of_pods(&evict(&[])),
        ["Deployment/stuck keep", "Deployment/web evicted"]
    );
    until("both replacements to be placed", || {
        plane.act_as_kubelet();
        plane
            .pods_of("web")
            .iter()
            .map(|pod| &pod["spec"]["nodeName"])
            .eq(["spare"; 2])
    });

    assert_eq!(outcomes(&evict(&["-l", "app=web"]).succeeded()), [""; 0]);
    assert_eq!(plane.await_placed("stuck", 1), ["red"]);
    assert_eq!(events(&plane).len(), 2);
}

/// Applies the audit's part of the chart.
fn install_audit(plane: &Plane, evict: bool) {
    let policy = policy(TAINTS, &json!({}), &json!({}));
    let values = json!({"audit": {"enabled": true, "evict": evict, "policy": policy}});
    let only = "--show-only=templates/audit.yaml";
    let rendered = helm(&["template", "berth", "deploy/chart", only], &values).succeeded();
    let apply = ["apply", "--warnings-as-errors", "-f", "-"];
    plane.kubectl(&apply, rendered.out).succeeded();
}

/// Whether one of berth's service accounts has a permission.
fn may(plane: &Plane, account: &str, what: &[&str]) -> bool {
    let user = format!("--as=system:serviceaccount:berth:{account}");
    let args = [&["auth", "can-i", &user], what].concat();
    plane.kubectl(&args, "").status == 0
}

/// Gives `berth.kubeconfig` the token of the audit's service account.
fn act_as_the_job(plane: &Plane) {
    let create = ["create", "token", "berth-audit", "--namespace", "berth"];
    let token = plane.kubectl(&create, "").succeeded().out;
    let token = format!("--token={}", token.trim());
    let kubeconfig = format!("--kubeconfig={}", plane.file("berth.kubeconfig"));
    let set = [&kubeconfig, "config", "set-credentials", "admin", &token];
    plane.kubectl(&set, "").succeeded();
}

#[test]
fn the_charts_job_may_evict_and_gives_a_true_account_when_it_cannot() {
    let plane = Plane::start(&[]);
    plane.deploy();
    let may_evict = |account| {
        may(
            &plane,
            account,
            &["create", "pods", "--subresource=eviction"],
        )
    };
    plane.create(&[
        node("red", json!({})).spec(tainted("team=red:NoSchedule")),
        node("spare", json!({})),
    ]);
    plane.create(&[
        replica("a", 0, "red"),
        replica("b", 0, "red"),
        replica("c", 0, "red"),
    ]);

    let blind = audit_with(&plane, "berth.kubeconfig", &["--evict"]);
    assert_eq!(blind.status, 2);
    assert_eq!(evicted(&Finding::all(&blind)).len(), 0);
    assert_has(
        &blind.err,
        "nothing was evicted, since the view is incomplete",
    );

    install_audit(&plane, false);
    act_as_the_job(&plane);
    until("RBAC to change", || {
        may(&plane, "berth-audit", &["list", "poddisruptionbudgets"])
    });
    let stored = plane
        .get(&object("v1", "ConfigMap", "berth-audit").within("berth"))
        .unwrap();
    let policy = file(stored["data"]["policy.yaml"].as_str().unwrap());
    let evict = || {
        audit_with(
            &plane,
            "berth.kubeconfig",
            &["--evict", "--policy", path(&policy)],
        )
    };
    assert_eq!(
        outcomes(&evict()),
        ["a", "b", "c"].map(|app| format!("ReplicaSet/{app} failed"))
    );
    assert_eq!(terminating(&plane), 0);

    install_audit(&plane, true);
    until("RBAC to change", || may_evict("berth-audit"));
    assert!(!may_evict("berth"));
    // With nothing behind it, this webhook makes the API server fail on the second pod.
    let rule = json!({
        "apiGroups": [""],
        "apiVersions": ["v1"],
        "operations": ["CREATE"],
        "resources": ["pods/eviction"],
    });
    let webhook = json!({
        "name": "down.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "rules": [rule],
        "clientConfig": {"url": "https://127.0.0.1:1/"},
        "matchConditions": [{"name": "b", "expression": "request.name == 'b-0'"}],
    });
    plane.create(&[webhook_configuration("Validating")
        .with(json!({"metadata": {"name": "down"}, "webhooks": [webhook]}))]);
    until("the webhook to be called", || {
        audit_with(&plane, "berth.kubeconfig", &["--evict", "--dry-run"]).status == 2
    });
    let halfway = evict();
    assert_eq!(
        outcomes(&halfway),
        [
            "ReplicaSet/a evicted",
            "ReplicaSet/b unknown",
            "ReplicaSet/c not-tried"
        ]
    );
    assert_eq!(halfway.status, 2);
    assert_eq!(terminating(&plane), 1);
    assert_eq!(events(&plane).len(), 1);
}
