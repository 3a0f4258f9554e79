//! Rules about other pods, and what ends a wait.

use serde_json::{Value, json};

use crate::support::*;

#[track_caller]
fn waiting(cluster: &[Value], pod: &Value) -> Checked {
    let checked = check(cluster, pod);
    assert_eq!(checked.verdict.as_str(), "waits", "{checked:?}");
    assert!(!checked.denied, "{checked:?}");
    checked
}

#[test]
fn a_transient_reason_does_not_hide_a_permanent_one() {
    let cordoned = [node("n", json!({})).spec(json!({"unschedulable": true}))];
    let checked = check(&cordoned, &pod("web").requesting(json!({"cpu": "8"})));
    assert_eq!(checked.verdict.as_str(), "never");
    assert_eq!(
        checked.reasons[0].reason.as_str(),
        "node(s) were unschedulable"
    );
    assert_eq!(
        waiting(&cordoned, &pod("web")).warnings,
        ["the only matching node, n, is cordoned; pods will wait."]
    );
}

#[test]
fn a_pod_with_no_room_beside_the_daemonsets_is_allowed_with_a_warning() {
    let agents = ["a1", "a2", "b1", "b2", "c1", "c2"].map(|node| {
        running(&format!("agent-{node}"), node)
            .requesting(json!({"cpu": "200m"}))
            .owned_by("DaemonSet", "agent")
    });
    let cluster = usual_cluster_with(&agents);
    let wanting = |cpu| pod("web").requesting(json!({"cpu": cpu}));
    let warning = "needs 3800m CPU, but beside the DaemonSets the largest node it may use has 3720m left; pods will wait.";
    assert_eq!(waiting(&cluster, &wanting("3800m")).warnings, [warning]);
    assert_eq!(check(&cluster, &wanting("3720m")).verdict, "fits");
}

#[test]
fn the_running_pod_that_repels_is_named() {
    let guard = running("guard", "a2").spec(towards("podAntiAffinity", "web", ZONE));
    let checked = waiting(&usual_cluster_with(&[guard]), &requiring("zone=eu-1a"));
    assert_eq!(
        checked.first_line(),
        "all 2 matching nodes are in a zone with pod default/guard, \
         whose anti-affinity repels this pod; pods will wait."
    );
}

#[test]
fn a_host_pin_that_clashes_with_anti_affinity_names_both_rules() {
    let mover = requiring("host=a1").spec(towards("podAntiAffinity", "source", HOST));
    let message = waiting(&usual_cluster_with(&[running("source", "a1")]), &mover).message;
    assert_has(
        &message,
        "with pod default/source, which its anti-affinity avoids",
    );
    assert_has(&message, "kubernetes.io/hostname=a1");
}

#[test]
fn an_absent_peer_never_denies_and_one_on_an_excluded_node_is_shown() {
    let task = requiring("disktype=ssd").spec(towards("podAffinity", "assistant", HOST));
    assert_has(
        &waiting(&usual_cluster(), &task).message,
        "without a pod that has app=assistant",
    );
    let clash = waiting(&usual_cluster_with(&[running("assistant", "a2")]), &task);
    assert_has(
        &clash.message,
        "That would be pod default/assistant, but a2 is without disktype=ssd.",
    );
    assert_eq!(
        check(&usual_cluster_with(&[running("assistant", "b1")]), &task).nodes,
        ["b1"]
    );
}

#[test]
fn a_taken_host_port_is_named_with_its_pod() {
    let listening = json!({
        "hostNetwork": true,
        "containers": [{"name": "app", "ports": [{"containerPort": 53}]}],
    });
    let cluster = [
        node("n", json!({})),
        running("dns", "n").spec(listening.clone()),
    ];
    assert_has(
        &waiting(
            &cluster,
            &workload("Deployment", 1, &pod("web").spec(listening)),
        )
        .message,
        "using host port 53/TCP for pod default/dns",
    );
}

fn spread_over(key: &str, selector: &Value) -> Value {
    pod("web").spec(json!({
        "topologySpreadConstraints": [{
            "maxSkew": 1,
            "topologyKey": key,
            "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": selector,
        }],
    }))
}

#[test]
fn a_misspelt_topology_key_is_denied_with_the_right_one() {
    let denied = check(
        &usual_cluster(),
        &spread_over("topology.kubernetes.io/zoen", &json!({})),
    );
    assert!(
        denied.denied
            && denied
                .first_line()
                .ends_with(&format!("did you mean {ZONE}?")),
        "{denied:?}"
    );
    assert_eq!(
        check(&usual_cluster(), &spread_over(ZONE, &json!({}))).verdict,
        "fits"
    );
}

#[test]
fn preemption_is_foreseen_only_where_it_would_work() {
    let filler = running("filler", "n").requesting(json!({"cpu": "3"}));
    let class = object("scheduling.k8s.io/v1", "PriorityClass", "high").with(json!({"value": 10}));
    let urgent = pod("web")
        .requesting(json!({"cpu": "2"}))
        .spec(json!({"priorityClassName": "high"}));
    for (priority, class, preempts) in [
        (0, class.clone(), true),
        (10, class.clone(), false),
        (0, class.with(json!({"preemptionPolicy": "Never"})), false),
    ] {
        let cluster = [
            node("n", json!({})),
            filler.clone().spec(json!({"priority": priority})),
            class,
        ];
        assert_eq!(
            waiting(&cluster, &urgent)
                .message
                .contains("preemption would place it, on n"),
            preempts
        );
        assert_eq!(
            check_with(&json!({"fit": "strict"}), &cluster, &urgent).denied,
            !preempts
        );
    }
}

#[test]
fn a_workload_that_runs_is_not_counted_against_itself() {
    let template = pod("web")
        .spec(towards("podAntiAffinity", "web", HOST))
        .requesting(json!({"cpu": "3"}));
    let own = template
        .clone()
        .with(json!({"metadata": {"name": "web-abc-1", "labels": {"pod-template-hash": "abc"}}}))
        .spec(json!({"nodeName": "n"}));
    for (owner, verdict) in [("web-abc", "fits"), ("other-abc", "waits")] {
        let cluster = [
            node("n", json!({})),
            own.clone().owned_by("ReplicaSet", owner),
        ];
        assert_eq!(
            check(&cluster, &workload("Deployment", 1, &template)).verdict,
            verdict
        );
    }
}

#[test]
fn every_reason_against_one_node_is_listed() {
    let cluster = file(list(&usual_cluster()).to_string());
    let large = requiring("disktype=ssd")
        .requesting(json!({"cpu": "5"}))
        .to_string();
    let ran = berth(
        &[
            "check",
            "-f",
            "-",
            "--cluster",
            path(&cluster),
            "--node",
            "gpu-a",
        ],
        &large,
    );
    for reason in [
        "is tainted nvidia.com/gpu=present:NoSchedule",
        "is without disktype=ssd",
        "is short of 5 CPU: 3920m allocatable",
    ] {
        assert_has(&ran.out, &format!("* gpu-a {reason}"));
    }
    let ran = berth(
        &[
            "check",
            "-f",
            "-",
            "--cluster",
            path(&cluster),
            "--node",
            "gpu-aa",
        ],
        &large,
    );
    assert_eq!(ran.status, 2);
    assert_eq!(
        ran.err.as_str(),
        "error: --node: no node is named gpu-aa; did you mean gpu-a?\n"
    );
}
