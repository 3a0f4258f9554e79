//! `--if-applied`, `--if-deleted`, and the workloads that are left with no node.

use serde_json::{Value, json};

use super::only;
use crate::support::*;

fn run_with_file(cluster: &[Value], flag: &str, objects: &[Value], more: &[&str]) -> Ran {
    let objects = file(list(objects).to_string());
    run_audit(cluster, &[&[flag, path(&objects)], more].concat())
}

/// Each finding as its workload and its rules.
fn found(ran: &Ran) -> Vec<String> {
    let findings = Finding::all(ran).into_iter();
    findings
        .map(|finding| format!("{} {}", finding.workload, finding.rules.join(",")))
        .collect()
}

fn ssd_nodes() -> Vec<Value> {
    let nodes = usual_cluster().into_iter();
    nodes
        .filter(|node| node["metadata"]["labels"]["disktype"] == "ssd")
        .collect()
}

fn shop() -> Vec<Value> {
    usual_cluster_with(&[needing("CronJob", "nightly", "disktype=ssd")])
}

#[test]
fn the_nodes_in_a_file_change_all_at_once() {
    let relabelled: Vec<_> = ssd_nodes()
        .into_iter()
        .map(|node| node.labelled("disktype", None))
        .collect();
    for (flag, nodes) in [("--if-applied", relabelled), ("--if-deleted", ssd_nodes())] {
        let ran = run_with_file(&shop(), flag, &nodes, &[]);
        assert_eq!(found(&ran), ["CronJob/nightly stranded"]);
        assert_eq!(ran.json()["findings"][0]["kind"], "CronJob");
        assert_has(&only(Finding::all(&ran)).why, "no node has disktype=ssd");
        assert_eq!(
            found(&run_with_file(&shop(), flag, &nodes[..2], &[])),
            [""; 0]
        );
    }
}

#[test]
fn a_file_combines_with_the_other_what_ifs() {
    let two = &ssd_nodes()[..2];
    let ran = run_with_file(
        &shop(),
        "--if-deleted",
        two,
        &["--if-tainted", "c1", "team=red:NoSchedule"],
    );
    assert_eq!(found(&ran), ["CronJob/nightly stranded"]);

    let replacement = file(node("d1", json!({"disktype": "ssd"})).to_string());
    let ran = run_with_file(
        &shop(),
        "--if-deleted",
        &ssd_nodes(),
        &["--if-applied", path(&replacement)],
    );
    assert_eq!(found(&ran), [""; 0]);

    assert_eq!(
        found(&run_audit(&shop(), &["--if-gone", "disktype=ssd"])),
        ["CronJob/nightly denied"]
    );
}

#[test]
fn a_workload_that_had_no_node_before_is_not_stranded() {
    let cluster = usual_cluster_with(&[needing("Deployment", "broken", "disktype=tape")]);
    assert_eq!(
        found(&run_with_file(&cluster, "--if-deleted", &ssd_nodes(), &[])),
        ["Deployment/broken denied"]
    );
}

#[test]
fn a_short_manifest_leaves_a_node_its_size_and_its_kubelets_labels() {
    let sized = pod("db")
        .annotated("berth/require", "host=a1, zone=eu-1a")
        .requesting(json!({"cpu": "2"}));
    let cluster = usual_cluster_with(&[
        workload("Deployment", 1, &sized),
        needing("CronJob", "nightly", "host=a1, disktype=ssd"),
    ]);
    let manifest = object("v1", "Node", "a1").labelled("owner", Some("data"));
    assert_eq!(
        found(&run_with_file(&cluster, "--if-applied", &[manifest], &[])),
        ["CronJob/nightly stranded"]
    );
}

#[test]
fn a_deleted_node_pool_takes_its_nodes_and_their_pods() {
    let pool = labelled_pool("highmem");
    let cluster = usual_cluster_with(&[
        pool.clone(),
        node(
            "big",
            json!({"pool": "highmem", "karpenter.sh/nodepool": "highmem"}),
        ),
        replica("web", 0, "big"),
        needing("CronJob", "nightly", "pool=highmem"),
    ]);
    assert_eq!(
        found(&run_with_file(&cluster, "--if-deleted", &[pool], &[])),
        ["ReplicaSet/web node-gone", "CronJob/nightly stranded"]
    );
}

#[test]
fn once_the_last_node_pool_is_gone_the_audit_names_who_needed_it() {
    let workloads = [
        needing("CronJob", "nightly", "pool=highmem"),
        needing("Deployment", "web", "pool=general"),
    ];
    let with = |more: &[Value]| usual_cluster_with(&[&workloads, more].concat());
    let finding = only(audit(&with(&[node_pool_definition()]), &[]));
    assert_eq!(
        [&*finding.workload, &finding.rules[0]],
        ["CronJob/nightly", "stranded"]
    );
    assert_has(&finding.why, "Karpenter has no NodePool");
    assert_eq!(
        audit(
            &with(&[node_pool_definition(), labelled_pool("highmem")]),
            &[]
        ),
        []
    );

    // Its nodes alone do not show that the NodePools would be in these files.
    assert_eq!(
        audit(
            &with(&[node("k", json!({"karpenter.sh/nodepool": "general"}))]),
            &[]
        ),
        []
    );
}

#[test]
fn a_file_that_would_change_nothing_is_an_error() {
    let broken = node("a1", json!({})).spec(json!({"taints": "none"}));
    for (flag, object, fault) in [
        (
            "--if-deleted",
            node("gpu-z", json!({})),
            "did you mean gpu-a?",
        ),
        (
            "--if-deleted",
            labelled_pool("highmem"),
            "no NodePool is named \"highmem\"",
        ),
        ("--if-applied", pod("web"), "found no Node and no NodePool"),
        (
            "--if-applied",
            object("karpenter.sh/v1", "Nodepool", "a"),
            "did you mean NodePool?",
        ),
        ("--if-applied", broken, "spec.taints"),
    ] {
        let ran = run_with_file(&shop(), flag, &[object], &[]);
        assert_eq!(ran.status, 2, "{ran:?}");
        assert_has(&ran.err, fault);
    }
}

#[test]
fn a_misspelt_or_misplaced_field_is_no_all_clear() {
    let a1 = || object("v1", "Node", "a1");
    let taints = &tainted("team=red:NoSchedule")["taints"];
    let pool = |spec| labelled_pool("highmem").spec(spec);
    for (object, fault) in [
        (a1().spec(json!({"taint": taints})), "did you mean taints?"),
        (a1().with(json!({"taints": taints})), "it belongs in spec"),
        (
            a1().with(json!({"metadata": {"lables": {}}})),
            "did you mean labels?",
        ),
        (
            a1().spec(json!({"taints": [{"key": "a", "vaule": "b", "effect": "NoSchedule"}]})),
            "did you mean value?",
        ),
        (
            pool(json!({"taints": taints})),
            "it belongs in spec.template.spec",
        ),
        (pool(json!({"limit": {"cpu": "0"}})), "did you mean limits?"),
        (
            pool(json!({"template": {"spec": {"requirments": []}}})),
            "did you mean requirements?",
        ),
    ] {
        let objects = [object];
        let ran = run_with_file(&shop(), "--if-applied", &objects, &[]);
        assert_eq!(ran.status, 2, "{ran:?}");
        assert_has(&ran.err, fault);
    }
}

#[test]
fn the_fields_that_berth_does_not_read_are_no_mistakes() {
    let taint =
        json!({"key": "a", "effect": "PreferNoSchedule", "timeAdded": "2026-01-01T00:00:00Z"});
    let node = ssd_nodes()[0]
        .clone()
        .spec(json!({"taints": [taint], "podCIDR": "10.0.0.0/24", "providerID": "aws:///i-1"}));
    let requirement = json!({"key": ZONE, "operator": "Exists", "minValues": 2});
    let pool = labelled_pool("highmem").spec(json!({
        "weight": 10,
        "limits": {"cpu": 100, "nodes": 10},
        "disruption": {"budgets": [{"nodes": "10%"}]},
        "template": {"spec": {"requirements": [requirement], "expireAfter": "720h", "startupTaints": [taint]}},
    }));
    let ran = run_with_file(&shop(), "--if-applied", &[node, pool], &[]);
    assert_eq!((ran.status, ran.err.as_str()), (0, ""));
}

#[test]
fn a_new_node_with_no_status_may_have_any_size_and_is_said_to_be_new() {
    let new = file(
        object("v1", "Node", "c11")
            .labelled("disktype", Some("ssd"))
            .to_string(),
    );
    let ran = run_with_file(
        &shop(),
        "--if-deleted",
        &ssd_nodes(),
        &["--if-applied", path(&new)],
    );
    assert_eq!(found(&ran), [""; 0]);
    assert_has(
        &ran.err,
        "it counts as a new node, since no node is named \"c11\"; did you mean c1?",
    );
}

#[test]
fn with_node_changes_the_audit_names_all_that_the_gauge_counts() {
    let idle = needing("Deployment", "idle", "disktype=tape").spec(json!({"replicas": 0}));
    let cluster = usual_cluster_with(&[idle]);
    let under = |mode| {
        found(&on_files(
            "audit -o json",
            &json!({"nodeChanges": mode}),
            &cluster,
            &[],
        ))
    };
    assert_eq!(under("skip"), [""; 0]);
    assert_eq!(under("warn"), ["Deployment/idle stranded"]);
}
