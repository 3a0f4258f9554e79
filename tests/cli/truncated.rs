//! Stored objects that are too large to keep whole. What is left out may cause doubt, and never a
//! denial.

use serde_json::{Value, json};

use crate::support::*;

const TOO_LARGE: &str = "is too large for berth to keep whole";

/// The verdict in strict mode on the nodes `a` and `b`, and whether it is in doubt for a pod's
/// size.
fn verdict(stored: &[Value], pod: Value) -> (String, bool) {
    let nodes = ["a", "b"].map(|name| node(name, json!({ZONE: "z"})));
    let checked = check(
        &[&nodes, stored].concat(),
        &pod.annotated("berth/fit", "strict"),
    );
    assert_eq!(
        checked.denied,
        ["never", "waits"].contains(&checked.verdict.as_str())
    );
    (checked.verdict, checked.message.contains(TOO_LARGE))
}

fn sure(verdict: &str) -> (String, bool) {
    (verdict.into(), false)
}

fn in_doubt() -> (String, bool) {
    ("unknown".into(), true)
}

/// Its `app` label comes after all the others, and so is left out.
fn with_many_labels(name: &str, node: &str) -> Value {
    let labels: Value = words(2000).map(|word| (format!("0{word}"), "")).collect();
    running(name, node).with(json!({"metadata": {"labels": labels}}))
}

#[test]
fn a_label_that_was_left_out_may_be_the_one_that_a_rule_looks_for() {
    let stored = [with_many_labels("db", "a")];
    assert_eq!(
        verdict(&stored, pod("web").spec(towards("podAffinity", "db", HOST))),
        in_doubt()
    );

    let others =
        json!({"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["db"]}]});
    let apart = json!({
        "affinity": {
            "podAntiAffinity": {REQUIRED: [{"topologyKey": ZONE, "labelSelector": others}]},
        },
    });
    assert_eq!(verdict(&stored, pod("web").spec(apart)), in_doubt());
}

#[test]
fn a_truncated_pod_casts_no_doubt_where_it_could_not_matter() {
    let stored = [
        with_many_labels("db", "a").requesting(json!({"cpu": "3"})),
        large_stored_pod(1, "b"),
    ];
    assert_eq!(verdict(&stored, pod("web")), sure("fits"));
    assert_eq!(verdict(&stored, requiring("disk=none")), sure("never"));
    assert_eq!(
        verdict(&stored, requiring("host=a").requesting(json!({"cpu": "2"}))),
        sure("waits")
    );
    assert_eq!(
        verdict(
            &stored,
            pod("web")
                .within("other")
                .spec(towards("podAffinity", "db", HOST))
        ),
        sure("waits")
    );
}

#[test]
fn a_term_that_was_left_out_makes_a_fit_doubtful_only_if_no_other_node_would_do() {
    let labelled = || {
        pod("web")
            .within("team-1")
            .with(json!({"metadata": {"labels": {"k1": "ffff"}}}))
    };
    let on_b = large_stored_pod(1, "b").with(json!({"metadata": {"name": "another"}}));
    assert_eq!(
        verdict(&[large_stored_pod(1, "a")], labelled()),
        sure("fits")
    );
    assert_eq!(
        verdict(&[large_stored_pod(1, "a"), on_b], labelled()),
        in_doubt()
    );
}

#[test]
fn a_term_with_too_many_values_to_index_still_repels() {
    let selector = json!({
        "matchExpressions": [{
            "key": "app",
            "operator": "In",
            "values": words(100).collect::<Value>(),
        }],
    });
    let term = json!({"topologyKey": ZONE, "labelSelector": selector});
    let stored =
        [running("db", "a").spec(json!({"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}))];
    assert_eq!(verdict(&stored, pod("5f")), sure("waits"));
    assert_eq!(verdict(&stored, pod("web")), sure("fits"));
}

#[test]
fn a_port_that_was_left_out_may_be_taken() {
    let ports = |ports: std::ops::Range<u16>| {
        let ports: Value = ports
            .map(|port| json!({"containerPort": port, "hostPort": port}))
            .collect();
        json!({"containers": [{"name": "app", "ports": ports}]})
    };
    let stored = [running("media", "a").spec(ports(1..5000))];
    assert_eq!(
        verdict(&stored, requiring("host=a").spec(ports(1..2))),
        sure("waits")
    );
    assert_eq!(
        verdict(&stored, requiring("host=a").spec(ports(4000..4001))),
        in_doubt()
    );
}

#[test]
fn another_object_that_is_too_large_counts_as_unreadable() {
    let selector = json!({
        "matchExpressions": [{
            "key": "a",
            "operator": "In",
            "values": words(20_000).collect::<Value>(),
        }],
    });
    let cluster = usual_cluster_with(&[claim("data").spec(json!({"selector": selector}))]);
    let checked = check(
        &cluster,
        &pod("web")
            .spec(mounting("data"))
            .annotated("berth/fit", "strict"),
    );
    assert_eq!(checked.verdict.as_str(), "unknown");
    assert!(!checked.denied);
    assert_has(
        &checked.message,
        "PersistentVolumeClaim data could not be read",
    );
}
