//! `DefaultPreemption`: whether evicting the pods of lower priority from one
//! node would let the pod run there.

use std::cmp::Reverse;

use super::{
    FilterContext, Fit, context::request_of, devices::is_left_to_a_class, filter::Obstacle,
};
use crate::index::{IndexedPod, NodeId, PodSet, Simulation};

/// Each attempt runs every filter. After this many, the next node that would
/// have enough resources is assumed to pass.
const MAX_ATTEMPTS: usize = 32;

/// The first node, by name, on which preemption would succeed.
pub fn find_node(fit: &Fit<'_>) -> Option<NodeId> {
    let context = fit.context;
    if !context.outranks_some_pod() || context.bypasses_scheduler() {
        return None;
    }
    let mut candidates = fit.feasible_if_empty.clone();
    for rejection in &fit.rejections {
        if rejection.constraint.obstacle() == Obstacle::Unresolvable {
            candidates.subtract(&rejection.nodes);
        }
    }
    let mut attempts = 0;
    for node in context.nodes().sorted_by_name(&candidates) {
        if !frees_enough_resources(context, node) {
            continue;
        }
        if attempts >= MAX_ATTEMPTS || passes_after_preemption(context, node) {
            return Some(node);
        }
        attempts += 1;
    }
    None
}

/// A cheap first test: the node has a victim, and the pods that stay leave room.
fn frees_enough_resources(context: FilterContext<'_>, node: NodeId) -> bool {
    let priority = context.priority();
    let pods = || context.pods_on(node);
    if pods().all(|pod| pod.priority >= priority) {
        return false;
    }
    for (resource, amount) in context.requested() {
        let mut needed = i128::from(amount);
        for pod in pods() {
            if pod.priority >= priority {
                needed += request_of(pod, resource);
            }
        }
        let allocatable = context.nodes().resource(resource).allocatable.get(node);
        if needed > allocatable.into() && !is_left_to_a_class(context, resource, node) {
            return false;
        }
    }
    true
}

/// The pods that the scheduler would evict from a node on which preemption succeeds. It spares each
/// that it can, those of the highest priority first.
pub fn victims_on(context: FilterContext<'_>, node: NodeId) -> PodSet {
    let mut candidates = pods_of_lower_priority(context, node);
    candidates.sort_by_key(|pod| (Reverse(pod.info.priority), &pod.info.namespace, pod.name));
    let mut victims: PodSet = candidates.iter().map(|pod| pod.id).collect();
    for pod in candidates {
        victims.remove(pod.id);
        if !passes_without(context, node, &victims) {
            victims.insert(pod.id);
        }
    }
    victims
}

fn pods_of_lower_priority(context: FilterContext<'_>, node: NodeId) -> Vec<IndexedPod<'_>> {
    let pods = context.cluster.pods.on_node(node);
    pods.filter(|pod| pod.info.priority < context.priority())
        .collect()
}

fn passes_after_preemption(context: FilterContext<'_>, node: NodeId) -> bool {
    let victims = pods_of_lower_priority(context, node).into_iter();
    passes_without(context, node, &victims.map(|pod| pod.id).collect())
}

fn passes_without(context: FilterContext<'_>, node: NodeId, victims: &PodSet) -> bool {
    let mut simulation = Simulation::of(context.cluster);
    simulation.remove_pods(victims);
    let after_preemption = FilterContext {
        cluster: simulation.cluster(),
        ..context
    };
    after_preemption.fit().feasible.contains(node)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::{
        fixtures::{cluster, merged, node, pod, running_pod, with_fit},
        index::Cluster,
        scheduler::tests::{plain_node, requesting_at_priority, using_port},
    };

    fn preempts(cluster: &Cluster, changes: &Value) -> bool {
        with_fit(cluster, &pod("new", changes), |fit| {
            assert!(fit.feasible.is_empty(), "{changes} needs no preemption");
            fit.preemption().is_some()
        })
    }

    #[test]
    fn only_pods_of_lower_priority_make_room() {
        let cluster = cluster(&[
            plain_node("a"),
            running_pod("low", "a", &requesting_at_priority("2", 10)),
            running_pod("high", "a", &requesting_at_priority("2", 30)),
        ]);
        for (cpu, priority, expected) in [
            ("2", 20, true),
            ("2", 10, false),
            ("3", 20, false),
            ("4", 40, true),
            ("5", 40, false),
        ] {
            let changes = requesting_at_priority(cpu, priority);
            assert_eq!(preempts(&cluster, &changes), expected, "{changes}");
        }
    }

    #[test]
    fn a_policy_of_never_a_node_name_or_a_cordon_rules_it_out() {
        for (node_spec, pod_spec) in [
            (json!({}), json!({"preemptionPolicy": "Never"})),
            (json!({}), json!({"nodeName": "a"})),
            (json!({"unschedulable": true}), json!({})),
        ] {
            let low = running_pod("low", "a", &requesting_at_priority("4", 0));
            let cluster = cluster(&[node("a", &json!({"spec": node_spec})), low]);
            let changes = merged(requesting_at_priority("1", 10), &json!({"spec": pod_spec}));
            assert!(!preempts(&cluster, &changes), "{changes}");
        }
    }

    #[test]
    fn a_host_port_is_freed_only_if_its_user_is_a_victim() {
        let at_priority = |priority: i32| {
            merged(
                using_port(80, "TCP"),
                &json!({"spec": {"priority": priority}}),
            )
        };
        for (priority_of_user, expected) in [(0, true), (20, false)] {
            let cluster = cluster(&[
                plain_node("a"),
                running_pod("user", "a", &at_priority(priority_of_user)),
                running_pod("low", "a", &json!({})),
            ]);
            assert_eq!(preempts(&cluster, &at_priority(10)), expected);
        }
    }
}
