//! The rules that depend on the node alone.

use serde_json::{Value, json};

use crate::support::*;

fn numbered() -> Vec<Value> {
    vec![
        node("n6", json!({"gen": "6"})),
        node("n7", json!({"gen": "007"})),
        node("nx", json!({"gen": "x"})),
        node("none", json!({})),
    ]
}

#[test]
fn each_operator_selects_what_the_scheduler_does() {
    for (operator, values, nodes) in [
        ("In", json!(["6", "7"]), "n6"),
        ("NotIn", json!(["6"]), "n7 none nx"),
        ("Exists", json!([]), "n6 n7 nx"),
        ("DoesNotExist", json!(null), "none"),
        ("Gt", json!(["6"]), "n7"),
        ("Lt", json!(["7"]), "n6"),
        ("Gt", json!(["1.5"]), ""),
        ("NotIn", json!([]), ""),
        ("Exists", json!(["6"]), ""),
        ("Near", json!(["6"]), ""),
    ] {
        let terms =
            json!([{"matchExpressions": [{"key": "gen", "operator": operator, "values": values}]}]);
        assert_eq!(
            check(&numbered(), &pod("a").node_terms(terms))
                .nodes
                .join(" "),
            nodes,
            "{operator} {values}"
        );
    }
}

#[test]
fn terms_are_alternatives_and_an_empty_or_malformed_one_matches_nothing() {
    let by_name = |operator, name| {
        json!({
            "matchFields": [{"key": "metadata.name", "operator": operator, "values": [name]}],
        })
    };
    let malformed =
        json!({"matchExpressions": [{"key": "gen", "operator": "Gt", "values": ["x"]}]});
    for (terms, nodes) in [
        (json!([{}]), ""),
        (json!([{}, malformed, by_name("In", "nx")]), "nx"),
        (json!([by_name("In", "n6"), by_name("In", "n7")]), "n6 n7"),
        (json!([by_name("NotIn", "n6")]), "n7 none nx"),
    ] {
        assert_eq!(
            check(&numbered(), &pod("a").node_terms(terms.clone()))
                .nodes
                .join(" "),
            nodes,
            "{terms}"
        );
    }
}

#[test]
fn a_request_fits_up_to_the_last_unit_of_allocatable() {
    for (requests, verdict) in [
        (json!({"cpu": "3.92", "memory": "16106127360"}), "fits"),
        (json!({"cpu": "3920001u"}), "never"),
        (json!({"memory": 16_106_127_361_u64}), "never"),
        (json!({"memory": "9Ei"}), "never"),
        (json!({"example.com/dongle": 0}), "fits"),
        (json!({"example.com/dongle": 1}), "never"),
    ] {
        assert_eq!(
            check(&numbered(), &pod("a").requesting(requests.clone())).verdict,
            verdict,
            "{requests}"
        );
    }
}

#[test]
fn a_cordon_or_transient_taint_means_waiting_and_another_taint_means_never() {
    let tainted = |key, effect| json!({"taints": [{"key": key, "effect": effect}]});
    for (spec, verdict) in [
        (json!({"unschedulable": true}), "waits"),
        (
            tainted("node.kubernetes.io/not-ready", "NoSchedule"),
            "waits",
        ),
        (tainted("dedicated", "PreferNoSchedule"), "fits"),
        (tainted("dedicated", "NoSchedule"), "never"),
        (tainted("dedicated", "NoExecute"), "never"),
    ] {
        let cluster = [node("n", json!({})).spec(spec.clone())];
        let checked = check(&cluster, &pod("a"));
        assert_eq!(checked.verdict.as_str(), verdict, "{spec}");
        assert_eq!(checked.denied, verdict == "never", "{spec}");
        assert_eq!(
            check(
                &cluster,
                &pod("a").spec(json!({"tolerations": [{"operator": "Exists"}]}))
            )
            .verdict,
            "fits"
        );
    }
}

#[test]
fn ignored_nodes_are_never_offered() {
    assert_eq!(
        check_with(
            &json!({"ignoreNodes": ["n6", "nx", "gone"]}),
            &numbered(),
            &pod("a")
        )
        .nodes,
        ["n7", "none"]
    );
}

#[test]
fn an_unreadable_node_is_left_out_and_turns_never_into_unknown() {
    let mut cluster = numbered();
    cluster.push(node("odd", json!({})).with(json!({"status": {"allocatable": {"cpu": "lots"}}})));
    cluster.push(node("nameless", json!({})).with(json!({"metadata": {"name": 7}})));
    assert_eq!(check(&cluster, &pod("a")).nodes.len(), 4);
    let large = check(&cluster, &pod("a").requesting(json!({"cpu": "64"})));
    assert_eq!(large.verdict.as_str(), "unknown");
    assert!(!large.denied);
}
