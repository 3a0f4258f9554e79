//! Pretended taints, labels and losses.

use serde_json::json;

use super::only;
use crate::support::*;

#[test]
fn a_pretended_taint_or_label_gives_the_findings_of_a_real_one() {
    let pods = [
        replica("web", 0, "a1").spec(json!({"nodeSelector": {"disktype": "ssd"}})),
        replica("db", 0, "a1"),
    ];
    for (args, change, count) in [
        (
            ["--if-tainted", "a1", "team=red:NoSchedule"],
            json!({"spec": tainted("team=red:NoSchedule")}),
            2,
        ),
        (
            ["--if-labelled", "a1", "disktype=hdd"],
            json!({"metadata": {"labels": {"disktype": "hdd"}}}),
            1,
        ),
        (
            ["--if-labelled", "zone=eu-1a,rack=r1", "disktype-"],
            json!({"metadata": {"labels": {"disktype": null}}}),
            1,
        ),
    ] {
        let mut cluster = usual_cluster_with(&pods);
        let pretended = audit(&cluster, &args);
        cluster[0] = cluster[0].clone().with(change);
        assert_eq!(evicted(&pretended).len(), count);
        assert_eq!(&pretended, &audit(&cluster, &[]));
    }
}

#[test]
fn a_toleration_that_expires_does_not_keep_a_pod() {
    let tolerating = |seconds| {
        json!({"tolerations": [{
            "key": "node.kubernetes.io/unreachable",
            "operator": "Exists",
            "tolerationSeconds": seconds,
        }]})
    };
    let cluster = usual_cluster_with(&[
        replica("brief", 0, "a1").spec(tolerating(Some(300))),
        replica("permanent", 0, "a1").spec(tolerating(None)),
    ]);
    assert_eq!(
        only(audit(
            &cluster,
            &[
                "--if-tainted",
                "a1",
                "node.kubernetes.io/unreachable:NoExecute"
            ]
        ))
        .name,
        "brief-0"
    );
}

#[test]
fn losing_a_zone_tells_who_moves_who_cannot_and_which_budgets_block() {
    let mut objects = vec![
        replica("agent", 0, "a1").owned_by("DaemonSet", "agent"),
        running("bare", "a1"),
        replica("cache", 0, "a1").spec(json!({"volumes": [{"name": "a", "emptyDir": {}}]})),
        replica("db", 0, "a2").spec(mounting("data")),
        replica("web", 0, "a1"),
        replica("web", 1, "a2"),
        replica("web", 2, "b1"),
        budget("web", json!({"maxUnavailable": 1})),
        budget("db", json!({"minAvailable": 1})),
        budget("cache", json!({"minAvailable": 0})),
    ];
    objects.extend(bound_claim("data", ZONE, "eu-1a"));
    for nodes in ["zone=eu-1a", "a1, a2,gpu-a"] {
        let ran = run_audit(&usual_cluster_with(&objects), &["--if-gone", nodes]);
        let findings = Finding::all(&ran);
        assert_eq!(evicted(&findings), ["cache-0", "web-0", "web-1"]);
        assert!(
            findings
                .iter()
                .filter_map(|finding| finding.destination.as_ref())
                .all(|node| node.starts_with(['b', 'c']))
        );
        assert_eq!(
            findings
                .iter()
                .filter(|finding| finding.why.starts_with("Nowhere"))
                .map(|finding| &finding.name)
                .collect::<Vec<_>>(),
            ["bare", "db-0"]
        );
        let budgets = ran.json()["budgets"]
            .as_array()
            .unwrap()
            .iter()
            .map(|budget| json!([budget["name"], budget["blocks"]]))
            .collect::<Vec<_>>();
        assert_eq!(budgets, [json!(["db", true]), json!(["web", false])]);
    }
}

#[test]
fn a_what_if_that_names_nothing_is_an_error() {
    for (args, fault) in [
        (&["--if-gone", "gpu-z"][..], "did you mean gpu-a?"),
        (&["--if-gone", "zone=eu-la"], "did you mean eu-1a?"),
        (&["--if-gone", ""], "no node is named"),
        (&["--if-tainted", "a1", "team=red"], "has no effect"),
        (
            &["--if-tainted", "a1", "team:NoSchedul"],
            "did you mean NoSchedule?",
        ),
        (&["--if-labelled", "a1", "disktype"], "KEY=VALUE"),
    ] {
        let ran = run_audit(&usual_cluster(), args);
        assert_eq!(ran.status, 2, "{ran:?}");
        assert_has(&ran.err, fault);
    }
}

#[test]
fn a_pod_follows_the_peer_that_it_needs_whichever_is_tried_first() {
    let near = |app, peer| replica(app, 0, "a1").spec(towards("podAffinity", peer, HOST));
    let pods = [
        near("api", "cache"),
        near("cache", "db"),
        replica("db", 0, "a1"),
        near("lost", "nobody"),
    ];
    let findings = audit(&usual_cluster_with(&pods), &["--if-gone", "a1"]);
    assert_eq!(evicted(&findings), vec!["api-0", "cache-0", "db-0"]);
    assert_eq!(findings.len(), 4);
    assert!(
        findings[..3]
            .iter()
            .all(|finding| finding.destination == findings[2].destination)
    );
}

#[test]
fn a_stranded_pod_is_told_where_it_could_preempt() {
    let sized = |app, node| replica(app, 0, node).requesting(json!({"cpu": "3"}));
    let pods = [
        sized("web", "x").spec(json!({"priority": 10})),
        sized("batch", "y"),
    ];
    let cluster = [[node("x", json!({})), node("y", json!({}))], pods].concat();
    assert_has(
        &only(audit(&cluster, &["--if-gone", "x"])).why,
        "it could preempt pods on y.",
    );
}

#[test]
fn a_pretended_cordon_is_said_to_move_nothing() {
    let ran = run_audit(
        &usual_cluster(),
        &[
            "--if-tainted",
            "a1",
            "node.kubernetes.io/unschedulable:NoSchedule",
        ],
    );
    assert_has(&ran.succeeded().err, "for a drain, use --if-gone");
}
