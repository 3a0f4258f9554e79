//! What is a finding, and what is not.

use serde_json::{Value, json};

use super::{only, red_and_spare};
use crate::support::*;

/// The pod as the webhook would have admitted it.
fn admitted(pod: &Value) -> Value {
    berth(&["rewrite", "-f", "-", "-o", "json"], pod.to_string())
        .succeeded()
        .json()["items"][0]
        .take()
}

/// A replica of `web` on each of `nodes`, admitted with `berth/spread: levels`.
fn spreading(levels: &str, nodes: &[&str]) -> Vec<Value> {
    let pods = nodes
        .iter()
        .enumerate()
        .map(|(number, node)| replica("web", number, node));
    pods.map(|pod| admitted(&pod.annotated("berth/spread", levels)))
        .collect()
}

#[test]
fn each_effect_has_its_own_severity_and_finished_pods_are_skipped() {
    let mut cluster = vec![node("spare", json!({}))];
    for effect in ["NoExecute", "NoSchedule", "PreferNoSchedule"] {
        let name = effect.to_lowercase();
        cluster.extend([
            node(&name, json!({})).spec(tainted(&format!("team=red:{effect}"))),
            replica(&name, 0, &name),
        ]);
        cluster.push(replica(&name, 1, &name).with(json!({"status": {"phase": "Succeeded"}})));
        cluster.push(
            replica(&name, 2, &name)
                .with(json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})),
        );
    }
    let findings = audit(&cluster, &[]);
    let seen: Vec<_> = findings
        .iter()
        .map(|finding| (finding.severity.as_str(), finding.action.as_str()))
        .collect();
    assert_eq!(
        seen,
        [
            ("critical", "keep"),
            ("warning", "evict"),
            ("advisory", "keep")
        ]
    );
    assert_eq!(
        findings[1].violation,
        "does not tolerate taint team=red:NoSchedule"
    );
}

#[test]
fn a_cordon_and_other_transient_taints_are_no_violation() {
    for taint in [
        "node.kubernetes.io/unschedulable:NoSchedule",
        "node.kubernetes.io/unreachable:NoExecute",
    ] {
        let cordoned = node("a", json!({}))
            .spec(tainted(taint))
            .spec(json!({"unschedulable": true}));
        assert_eq!(
            audit(
                &[cordoned, node("spare", json!({})), replica("web", 0, "a")],
                &[]
            ),
            []
        );
    }
}

#[test]
fn an_unmet_selector_or_requirement_is_a_violation_and_an_unmet_preference_is_not() {
    let on_hdd = |annotation| {
        usual_cluster_with(&[admitted(
            &replica("web", 0, "a2").annotated(annotation, "disktype=ssd"),
        )])
    };
    let selecting = usual_cluster_with(&[
        replica("web", 0, "a2").spec(json!({"nodeSelector": {"disktype": "ssd"}}))
    ]);
    for cluster in [on_hdd("berth/require"), selecting] {
        let finding = only(audit(&cluster, &[]));
        assert_has(&finding.violation, "disktype=ssd");
        assert_eq!(finding.action.as_str(), "evict");
        assert_eq!(finding.destination.as_deref(), Some("a1"));
    }
    assert_eq!(audit(&on_hdd("berth/prefer"), &[]), []);
}

#[test]
fn of_pods_that_clash_all_but_one_move_and_the_oldest_stays() {
    let mut pods = spreading("zone=required", &["a1", "a2", "a1"]);
    for (pod, day) in pods.iter_mut().zip([2, 1, 3]) {
        pod["status"] = json!({"startTime": format!("2026-01-0{day}T00:00:00Z")});
    }
    let findings = audit(&usual_cluster_with(&pods), &[]);
    assert_eq!(evicted(&findings), ["web-0", "web-2"]);
    assert_has(
        &findings[0].violation,
        "shares a zone with pod default/web-1",
    );
    assert_eq!(findings[1].why, "Moving the other pod ends the clash.");
    let zones = [0, 2].map(|index| findings[index].destination.as_ref().unwrap()[..1].to_owned());
    assert_eq!(zones, ["c", "b"]);

    pods[0]["metadata"]["deletionTimestamp"] = json!("2026-01-05T00:00:00Z");
    assert_eq!(audit(&usual_cluster_with(&pods[..2]), &[]), []);
}

#[test]
fn annotations_that_were_never_applied_are_reported_and_not_evicted_for() {
    for (pod, fix) in [
        (
            replica("web", 0, "a2").annotated("berth/require", "disktype=ssd"),
            "make it again",
        ),
        (
            replica("web", 0, "a2")
                .annotated("berth/spread", "zone")
                .owned_by("DaemonSet", "web"),
            "berth rewrite",
        ),
        (
            replica("web", 0, "a2").annotated("berth/require", "a b c"),
            "Fix them",
        ),
    ] {
        let finding = only(audit(&usual_cluster_with(&[pod]), &[]));
        assert_eq!(finding.rules[0].as_str(), "not-applied");
        assert_eq!(finding.action.as_str(), "keep");
        assert_has(&finding.why, fix);
    }
}

#[test]
fn a_soft_spread_that_has_bunched_up_is_advice_if_a_better_place_exists() {
    let finding = only(audit(
        &usual_cluster_with(&spreading("zone, host", &["a1"; 3])),
        &[],
    ));
    assert_eq!(finding.severity.as_str(), "advisory");
    assert_eq!(finding.action.as_str(), "keep");
    assert_has(&finding.violation, "3 of 3 replicas share host a1");

    assert_eq!(
        audit(
            &usual_cluster_with(&spreading("zone", &["a1", "a2", "b1", "c1"])),
            &[]
        ),
        []
    );
    assert_eq!(
        audit(&red_and_spare(&spreading("host", &["spare"; 3])), &[]),
        []
    );

    let constraint = |skew| {
        json!({"topologySpreadConstraints": [{
            "maxSkew": skew,
            "topologyKey": ZONE,
            "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": {"matchLabels": {"app": "web"}},
        }]})
    };
    let bunched = |skew| {
        audit(
            &usual_cluster_with(
                &[0, 1].map(|number| replica("web", number, "a1").spec(constraint(skew))),
            ),
            &[],
        )
        .len()
    };
    assert_eq!([bunched(1), bunched(2)], [1, 0]);
}

#[test]
fn each_pending_pod_gets_its_diagnosis() {
    let pending = [
        pod("a-typo").spec(json!({"nodeSelector": {"disktype": "sdd"}})),
        pod("b-waits").spec(towards("podAffinity", "absent", HOST)),
        // The scheduler sees only the spec.
        pod("c-fits").annotated("berth/require", "disktype=sdd"),
    ];
    let findings = audit(&usual_cluster_with(&pending), &[]);
    assert_eq!(
        findings
            .iter()
            .map(|finding| &finding.severity)
            .collect::<Vec<_>>(),
        ["critical", "warning", "advisory"]
    );
    for (finding, part) in findings
        .iter()
        .zip(["did you mean ssd?", "app=absent", "fits 6 nodes"])
    {
        assert_has(&finding.why, part);
    }
}

#[test]
fn workloads_that_enforce_would_deny_are_listed_whatever_the_mode() {
    let typo = |name| pod(name).annotated("berth/require", "disktype=sdd");
    let cluster = usual_cluster_with(&[
        workload("Deployment", 2, &typo("web")),
        workload("CronJob", 1, &typo("nightly")),
        workload("Deployment", 0, &typo("parked")),
        workload(
            "StatefulSet",
            1,
            &typo("placeholder").annotated("berth/fit", "skip"),
        ),
        workload("ReplicaSet", 2, &typo("web-1")).owned_by("Deployment", "web"),
        workload("Job", 1, &typo("done"))
            .with(json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}})),
    ]);
    for mode in ["skip", "warn", "strict"] {
        let findings = audit(&cluster, &["--config", path(&file(format!("fit: {mode}")))]);
        assert_eq!(
            findings
                .iter()
                .map(|finding| &finding.workload)
                .collect::<Vec<_>>(),
            ["CronJob/nightly", "Deployment/web"]
        );
        assert_has(&findings[1].why, "did you mean ssd?");
    }
}

#[test]
fn findings_are_grouped_by_workload_and_filtered() {
    let of_web = |number| {
        replica("web", number, "red")
            .owned_by("ReplicaSet", "web-5d")
            .with(json!({"metadata": {"labels": {"pod-template-hash": "5d"}}}))
    };
    let cluster = red_and_spare(&[of_web(0), of_web(1), replica("db", 0, "red").within("shop")]);
    assert_eq!(evicted(&audit(&cluster, &["-n", "shop"])), ["db-0"]);
    assert_eq!(
        evicted(&audit(&cluster, &["-A", "-l", "app in (web, api),!tier"])),
        ["web-0", "web-1"]
    );
    let ran = berth(
        &["audit", "--cluster", "-", "--exit-zero"],
        list(&cluster).to_string(),
    )
    .succeeded();
    assert_eq!(
        ran.out.matches("Deployment default/web\n").count(),
        1,
        "{ran:?}"
    );
    assert_has(
        &ran.out,
        "3 pods on 2 nodes audited, 3 findings, 3 to evict.",
    );
}

#[test]
fn a_snapshot_gives_the_same_audit() {
    let cluster = red_and_spare(&[
        replica("web", 0, "red"),
        replica("web", 1, "red").with(json!({"status": {"startTime": "2026-01-01T00:00:00Z"}})),
        replica("cache", 0, "red").spec(json!({"volumes": [{"name": "a", "emptyDir": {}}]})),
        budget("web", json!({"maxUnavailable": 1})),
        pod("huge").requesting(json!({"cpu": "99"})),
        workload("StatefulSet", 1, &requiring("disktype=ssd")),
    ]);
    let snapshot = berth(&["snapshot", "--cluster", "-"], list(&cluster).to_string())
        .succeeded()
        .json();
    let findings = audit(&cluster, &[]);
    assert_eq!(findings.len(), 5);
    assert_eq!(evicted(&findings), vec!["web-1"]);
    assert_eq!(audit(snapshot["items"].as_array().unwrap(), &[]), findings);
}

#[test]
fn a_control_planes_static_pods_belong_under_its_taint() {
    let master =
        node("master", json!({})).spec(tainted("node-role.kubernetes.io/control-plane:NoSchedule"));
    let etcd = running("etcd", "master")
        .annotated("kubernetes.io/config.mirror", "1")
        .owned_by("Node", "master");
    assert_eq!(
        only(audit(
            &usual_cluster_with(&[master, etcd, replica("web", 0, "master")]),
            &[]
        ))
        .name,
        "web-0"
    );
}
