//! Replicas that are bunched up against a spread, and the plan that restores it.

use serde_json::{Value, json};

use crate::support::*;

/// Three zones of two nodes, with this many replicas in each zone.
fn bunched(when_unsatisfiable: &str, counts: [usize; 3]) -> Vec<Value> {
    let constraint = json!({
        "maxSkew": 1,
        "topologyKey": ZONE,
        "whenUnsatisfiable": when_unsatisfiable,
        "labelSelector": {"matchLabels": {"app": "web"}},
    });
    let mut cluster = Vec::new();
    let mut pods = Vec::new();
    for (zone, count) in ["a", "b", "c"].into_iter().zip(counts) {
        cluster.extend([1, 2].map(|number| node(&format!("{zone}{number}"), json!({ZONE: zone}))));
        for number in 0..count {
            let pod = replica("web", pods.len(), &format!("{zone}{}", number % 2 + 1));
            pods.push(pod.spec(json!({"topologySpreadConstraints": [constraint]})));
        }
    }
    [cluster, pods].concat()
}

#[test]
fn a_broken_constraint_is_reported_and_evicts_nothing_by_itself() {
    let findings = audit(&bunched("DoNotSchedule", [5, 3, 3]), &[]);
    assert_eq!((findings.len(), evicted(&findings).len()), (1, 0));
    assert_has(
        &findings[0].violation,
        "5 of 11 replicas share zone a, against maxSkew 1 from the emptiest, which has 3",
    );
    assert!(audit(&bunched("DoNotSchedule", [4, 3, 3]), &[]).is_empty());
}

#[test]
fn the_plan_evicts_the_fewest_pods_that_restore_a_hard_or_a_soft_spread() {
    for when_unsatisfiable in ["DoNotSchedule", "ScheduleAnyway"] {
        for (counts, fewest) in [
            ([4, 3, 3], 0),
            ([6, 3, 3], 2),
            ([7, 0, 0], 4),
            ([4, 4, 1], 2),
            ([2, 0, 0], 1),
        ] {
            let findings = audit(&bunched(when_unsatisfiable, counts), &["--rebalance"]);
            assert_eq!(
                (findings.len(), evicted(&findings).len()),
                (fewest, fewest),
                "{when_unsatisfiable} {counts:?}: {findings:?}"
            );
        }
    }
}

#[test]
fn protections_budgets_and_room_hold_for_it_too() {
    let evictions = |cluster: &[Value]| evicted(&audit(cluster, &["--rebalance"])).join(" ");
    let mut cluster = bunched("DoNotSchedule", [3, 0, 0]);
    assert_eq!(evictions(&cluster), "web-1 web-2");

    let with_budget = [&cluster[..], &[budget("web", json!({"maxUnavailable": 1}))]].concat();
    assert_eq!(evictions(&with_budget), "web-2");

    let last = cluster.pop().unwrap();
    cluster.push(last.annotated("karpenter.sh/do-not-disrupt", "true"));
    assert_eq!(evictions(&cluster), "web-0 web-1");

    for node in &mut cluster[2..6] {
        *node = node.clone().spec(json!({"unschedulable": true}));
    }
    let findings = audit(&cluster, &["--rebalance"]);
    assert_eq!((findings.len(), evicted(&findings).len()), (1, 0));
    assert_has(
        &findings[0].why,
        "No emptier domain can take one of them now.",
    );
}

#[test]
fn the_pod_that_moves_is_one_that_can_and_that_helps_most() {
    let evictions = |cluster: &[Value]| evicted(&audit(cluster, &["--rebalance"])).join(" ");
    let mut held = bunched("DoNotSchedule", [2, 0, 0]);
    let last = held.pop().unwrap();
    held.push(last.spec(mounting("data")));
    held.extend(bound_claim("data", ZONE, "a"));
    assert_eq!(evictions(&held), "web-0");

    let mut cluster = bunched("DoNotSchedule", [0, 0, 0])[..4].to_vec();
    for (number, node) in ["a1", "a1", "a2", "b1"].into_iter().enumerate() {
        cluster.push(rewritten(
            &replica("web", number, node).annotated("berth/spread", "zone=even, host"),
        ));
    }
    assert_eq!(evictions(&cluster), "web-1");
}
