//! Nominated pods. While preemption clears a node for a Pending pod, the
//! scheduler reserves that room against pods of equal or lower priority.

use super::{FilterContext, Rejection, filter};
use crate::index::NodeSet;

/// A node must pass the filters both with and without its nominated pods. Such
/// pods affect no other node, so one more pass serves for all the nodes.
pub fn add_rejections<'a>(context: FilterContext<'a>, rejections: &mut Vec<Rejection<'a>>) {
    let context = context.with_nominees();
    let reserved: NodeSet = context.nominees(|_| true).map(|pod| pod.node).collect();
    if reserved.is_empty() || context.bypasses_scheduler() {
        return;
    }

    let (mut with_nominees, _) = filter::run_all(context);
    let mut rejected = NodeSet::default();
    for rejection in &mut with_nominees {
        rejection.nodes.intersect_with(&reserved);
        rejection.permanent = NodeSet::default();
        rejected.union_with(&rejection.nodes);
    }
    with_nominees.retain(|rejection| !rejection.nodes.is_empty());

    // The scheduler tries with nominated pods first, and reports those reasons.
    for rejection in rejections.iter_mut() {
        rejection.nodes.subtract(&rejected);
    }
    rejections.append(&mut with_nominees);
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::{
        fixtures::{cluster, merged, pod},
        model::label,
        scheduler::tests::{
            Permanent, Transient, assert_rejects, node_in_zone, of_app, plain_node,
            requesting_at_priority,
        },
    };

    const SHORT: &str = "Insufficient cpu";

    fn nominated_for_a(name: &str, changes: &Value) -> Value {
        merged(
            pod(name, changes),
            &json!({"status": {"nominatedNodeName": "a"}}),
        )
    }

    #[test]
    fn a_nominated_pod_reserves_its_room_against_other_pods_of_no_higher_priority() {
        for (name, priority, expected) in [
            ("other", 5, vec![("a", Transient, SHORT)]),
            ("other", 10, vec![("a", Transient, SHORT)]),
            ("other", 11, vec![]),
            // The pod that is being scheduled has this name.
            ("new", 10, vec![]),
        ] {
            let nominee = nominated_for_a(name, &requesting_at_priority("3", 10));
            let cluster = cluster(&[plain_node("a"), plain_node("b"), nominee]);
            assert_rejects(&cluster, &requesting_at_priority("2", priority), &expected);
        }
    }

    #[test]
    fn a_reserved_node_that_is_too_small_is_still_permanent() {
        let nominee = nominated_for_a("other", &requesting_at_priority("1", 10));
        let cluster = cluster(&[plain_node("a"), nominee]);
        let expected = [("a", Permanent, SHORT), ("a", Transient, SHORT)];
        assert_rejects(&cluster, &requesting_at_priority("5", 0), &expected);
    }

    #[test]
    fn a_nominated_pod_repels_from_its_own_node_but_attracts_to_none() {
        const APART: &str = "node(s) didn't match pod anti-affinity rules";
        const NEAR: &str = "node(s) didn't match pod affinity rules";
        let nominee = nominated_for_a("db", &of_app("db"));
        let cluster = cluster(&[node_in_zone("a", "z"), node_in_zone("b", "z"), nominee]);
        let term = json!({
            "labelSelector": {"matchLabels": {"app": "db"}},
            "topologyKey": label::ZONE,
        });
        let required = json!({"requiredDuringSchedulingIgnoredDuringExecution": [term]});
        for (list, expected) in [
            ("podAntiAffinity", vec![("a", Transient, APART)]),
            (
                "podAffinity",
                vec![("a", Transient, NEAR), ("b", Transient, NEAR)],
            ),
        ] {
            assert_rejects(
                &cluster,
                &json!({"spec": {"affinity": {list: required}}}),
                &expected,
            );
        }
    }
}
