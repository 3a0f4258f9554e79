//! Warnings about workloads that can run.

use serde_json::{Value, json};

use crate::support::*;

fn spread(replicas: usize, levels: &str) -> Value {
    workload(
        "Deployment",
        replicas,
        &pod("web").annotated("berth/spread", levels),
    )
}

#[track_caller]
fn warnings(cluster: &[Value], workload: &Value) -> Vec<String> {
    let checked = check(cluster, workload);
    assert_eq!(checked.verdict, "fits", "{checked:?}");
    checked.warnings
}

#[track_caller]
fn assert_warns(cluster: &[Value], workload: &Value, part: &str) {
    let warnings = warnings(cluster, workload);
    assert_eq!(warnings.len(), 1, "{warnings:?}");
    assert_has(&warnings[0], part);
}

#[test]
fn a_healthy_workload_gets_no_warning() {
    let preferring = pod("web")
        .annotated("berth/node-selector", "disktype=ssd,hdd; zone=eu-1a")
        .annotated("berth/prefer", "pool=general");
    let racked: Vec<_> = usual_cluster()
        .into_iter()
        .filter(|node| node["metadata"]["name"] != "c2")
        .collect();
    for workload in [
        pod("web"),
        spread(3, "zone=required, host"),
        spread(50, "all"),
        workload("StatefulSet", 5, &preferring),
        workload("Job", 100, &pod("web").requesting(json!({"cpu": "3"}))),
        workload(
            "DaemonSet",
            0,
            &pod("web").spec(json!({"nodeSelector": {"kubernetes.io/os": "windows"}})),
        ),
    ] {
        assert_eq!(check(&racked, &workload).warnings, [""; 0], "{workload}");
    }
}

#[test]
fn too_few_domains_for_a_hard_spread() {
    assert_eq!(
        warnings(&usual_cluster(), &spread(4, "zone=required")),
        [
            "only 3 of 4 replicas can run: berth/spread allows one per zone and there are 3 zones; for more, write zone=even."
        ]
    );
    assert_warns(
        &usual_cluster(),
        &spread(5, "rack=required"),
        "only 2 of 5 replicas can run: berth/spread allows one per rack and there are 2 racks; for more, write rack=even.",
    );
    let server = Server::on_files(&usual_cluster(), &Value::Null);
    assert_has(
        &server.validate(&spread(1000, "host=required"))["warnings"].to_string(),
        "only 6 of 1000 replicas",
    );
}

#[test]
fn a_pool_adds_hosts_and_room_but_only_the_zones_that_it_lists() {
    let cluster = usual_cluster_with(&[node_pool("main", &[(ZONE, "In", &["eu-1a", "eu-1d"])])]);
    let large = workload(
        "Deployment",
        10,
        &pod("web").requesting(json!({"cpu": "3"})),
    );
    assert_warns(
        &usual_cluster(),
        &large,
        "only 6 of 10 replicas can run: the matching nodes have room for no more.",
    );
    for workload in [
        large,
        spread(10, "host=required"),
        spread(4, "zone=required"),
    ] {
        assert_eq!(warnings(&cluster, &workload), [""; 0]);
    }
    assert_warns(&cluster, &spread(5, "zone=required"), "only 3 of 5");
}

#[test]
fn a_rollout_that_cannot_surge_past_its_own_hard_spread() {
    let handwritten = pod("web").spec(towards("podAntiAffinity", "web", ZONE));
    let relaxed = json!({"strategy": {"rollingUpdate": {"maxUnavailable": 1}}});
    assert_warns(
        &usual_cluster(),
        &workload("Deployment", 3, &handwritten),
        "the next rollout cannot surge",
    );
    assert_eq!(
        warnings(&usual_cluster(), &workload("Deployment", 2, &handwritten)),
        [""; 0]
    );

    // The old pods' own rule repels the new ones, though the new template no longer has it.
    let old = ["a1", "b1", "c1"].map(|node| {
        let metadata = json!({
            "metadata": {"name": format!("web-old-{node}"), "labels": {"pod-template-hash": "old"}},
        });
        handwritten
            .clone()
            .with(metadata)
            .owned_by("ReplicaSet", "web-old")
            .spec(json!({"nodeName": node}))
    });
    assert_warns(
        &usual_cluster_with(&old),
        &spread(3, "zone=required"),
        "maxUnavailable: 1",
    );
    assert_eq!(
        warnings(
            &usual_cluster_with(&old),
            &spread(3, "zone=required").spec(relaxed)
        ),
        [""; 0]
    );
}

#[test]
fn nodes_that_lack_the_label_of_a_soft_spread() {
    assert_eq!(
        warnings(&usual_cluster(), &spread(5, "rack")),
        [format!(
            "node c2 has no {RACK} label, so replicas may pile up there."
        )]
    );
    assert_warns(
        &usual_cluster(),
        &spread(2, "region"),
        "no matching node has a topology.kubernetes.io/region label",
    );
    assert!(
        !check(&usual_cluster(), &spread(2, "rack=required"))
            .nodes
            .contains(&"c2".into())
    );
}

#[test]
fn a_preference_that_matches_nothing_or_is_malformed() {
    assert_eq!(
        warnings(
            &usual_cluster(),
            &pod("web").annotated("berth/prefer", "disktype=nvme")
        ),
        ["berth/prefer disktype=nvme matches no node and has no effect."]
    );
    let preference = json!({
        "weight": 1,
        "preference": {"matchExpressions": [{"key": "gen", "operator": "Gt", "values": ["x"]}]},
    });
    let malformed = pod("web").spec(json!({
        "affinity": {
            "nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [preference]},
        },
    }));
    assert_warns(
        &usual_cluster(),
        &malformed,
        "gen>x will make the scheduler fail",
    );
}

#[test]
fn a_listed_value_that_is_really_a_label_key() {
    assert_warns(
        &usual_cluster(),
        &requiring("disktype=ssd,pool"),
        "pool is read as one more value of disktype",
    );
    assert_eq!(
        warnings(&usual_cluster(), &requiring("disktype=ssd;pool")),
        [""; 0]
    );
}

#[test]
fn annotations_in_the_wrong_place() {
    let on_itself = |kind| workload(kind, 1, &pod("web")).annotated("berth/spread", "all");
    assert_warns(
        &usual_cluster(),
        &on_itself("Deployment"),
        "metadata.annotations[berth/spread] has no effect there; \
         move it to spec.template.metadata.annotations.",
    );
    assert_warns(
        &usual_cluster(),
        &on_itself("CronJob"),
        "move it to spec.jobTemplate.spec.template.metadata.annotations.",
    );
    assert_warns(
        &usual_cluster(),
        &pod("web").with(json!({"metadata": {"labels": {"berth/fit": "warn"}}})),
        "metadata.labels[berth/fit]",
    );
    assert_eq!(
        warnings(
            &usual_cluster(),
            &on_itself("ReplicaSet").owned_by("Deployment", "web")
        ),
        [""; 0]
    );
}

#[test]
fn a_daemonset_is_told_to_use_rewrite_until_it_has() {
    let agent = workload("DaemonSet", 0, &requiring("disktype=ssd"));
    assert_warns(&usual_cluster(), &agent, "berth rewrite");
    let rewritten = berth(&["rewrite", "-f", "-", "-o", "json"], agent.to_string()).json();
    assert_eq!(warnings(&usual_cluster(), &rewritten["items"][0]), [""; 0]);
}

#[test]
fn a_hard_spread_under_an_unknown_operator() {
    let member = pod("db")
        .with(json!({"metadata": {"name": "db-1"}}))
        .annotated("berth/spread", "zone=required");
    assert_warns(
        &usual_cluster(),
        &member.clone().owned_by("Cluster", "db"),
        "berth/spread-by",
    );
    assert_eq!(
        warnings(
            &usual_cluster(),
            &member
                .clone()
                .owned_by("Cluster", "db")
                .annotated("berth/spread-by", "app")
        ),
        [""; 0]
    );
    assert_eq!(
        warnings(&usual_cluster(), &member.owned_by("StatefulSet", "db")),
        [""; 0]
    );
}

#[test]
fn under_karpenter_a_level_that_can_never_be_met_costs_the_others() {
    let cluster = [node("n", json!({ZONE: "a"})), node_pool("main", &[])];
    assert_warns(
        &cluster,
        &spread(3, "all"),
        "cannot spread over region, rack, and then gives up zone, host too when it adds nodes; \
         write berth/spread: zone, host.",
    );
    assert_eq!(warnings(&cluster, &spread(3, "zone, host")), [""; 0]);
}

#[test]
fn a_class_that_does_not_exist() {
    for (field, kind) in [
        ("priorityClassName", "PriorityClass"),
        ("runtimeClassName", "RuntimeClass"),
    ] {
        assert_warns(
            &usual_cluster(),
            &workload("Deployment", 1, &pod("web").spec(json!({field: "absent"}))),
            &format!("{kind} \"absent\" does not exist"),
        );
    }
}
