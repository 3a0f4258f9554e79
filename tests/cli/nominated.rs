//! Pending pods that hold a node. The differential test found each oddity here in kube-scheduler
//! 1.34.

use serde_json::{Value, json};

use crate::support::*;

/// Which of the nodes `held` and `free` the pod fits.
fn nodes(nominee: &Value, more: &[Value], pod: &Value) -> String {
    let nominee = nominee
        .clone()
        .with(json!({"status": {"nominatedNodeName": "held"}}));
    check(
        &[
            &[node("held", json!({})), node("free", json!({})), nominee],
            more,
        ]
        .concat(),
        pod,
    )
    .nodes
    .join(" ")
}

#[test]
fn a_nominee_holds_its_room_against_all_but_a_higher_priority() {
    let large = |name| pod(name).requesting(json!({"cpu": "3"}));
    assert_eq!(nodes(&large("nominee"), &[], &large("web")), "free");
    assert_eq!(
        nodes(
            &large("nominee"),
            &[],
            &large("web").spec(json!({"priority": 1}))
        ),
        "free held"
    );
}

#[test]
fn an_empty_spread_selector_counts_no_running_pod_but_does_count_a_nominee() {
    let constraint = json!({
        "maxSkew": 1,
        "topologyKey": HOST,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {},
    });
    let spreading = pod("web").spec(json!({"topologySpreadConstraints": [constraint]}));
    assert_eq!(
        nodes(&pod("nominee"), &[running("other", "free")], &spreading),
        "free"
    );
}

#[test]
fn a_nominees_anti_affinity_counts_only_if_the_rule_runs_anyway() {
    let nominee = pod("nominee").spec(towards("podAntiAffinity", "web", HOST));
    assert_eq!(nodes(&nominee, &[], &pod("web")), "free held");
    assert_eq!(
        nodes(
            &nominee,
            &[],
            &pod("web").spec(towards("podAntiAffinity", "absent", HOST))
        ),
        "free"
    );
}

#[test]
fn a_nominees_read_write_once_pod_claim_counts_only_beside_a_disk_and_then_in_any_namespace() {
    let [claim, volume] = bound_claim("data", HOST, "held");
    let storage = [
        claim.spec(json!({"accessModes": ["ReadWriteOncePod"]})),
        volume,
    ];
    let nominee = pod("nominee").spec(mounting("data"));
    let mut web = pod("web").spec(mounting("data"));
    assert_eq!(nodes(&nominee, &storage, &web), "held");
    web["spec"]["volumes"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "disk", "gcePersistentDisk": {"pdName": "d"}}));
    assert_eq!(nodes(&nominee.within("other"), &storage, &web), "");
}

#[test]
fn the_message_is_the_same_in_whichever_order_the_held_nodes_come() {
    let nominee = |node: &str, requests| {
        pod(node)
            .requesting(requests)
            .with(json!({"status": {"nominatedNodeName": node}}))
    };
    let mut cluster = vec![
        node("a", json!({})),
        node("b", json!({})),
        nominee("a", json!({"cpu": "3"})),
        nominee("b", json!({"memory": "14Gi"})),
    ];
    let web = pod("web").requesting(json!({"cpu": "2", "memory": "2Gi"}));
    let first = check(&cluster, &web);
    cluster.reverse();
    assert_eq!(first.verdict.as_str(), "waits");
    assert_eq!(&first, &check(&cluster, &web));
}
