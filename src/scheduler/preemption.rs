//! `DefaultPreemption`: whether evicting the pods of lower priority from one
//! node would let the pod run there.

use super::{FilterContext, Fit, context::request_of, filter::Obstacle};
use crate::index::NodeId;

/// Each attempt runs every filter. After this many, the next node that would
/// have enough resources is assumed to pass.
const MAX_ATTEMPTS: usize = 32;

/// The first node, by name, on which preemption would succeed.
pub fn find_node(fit: &Fit<'_>) -> Option<NodeId> {
    let context = fit.context;
    if !context.outranks_some_pod() || context.bypasses_scheduler() {
        return None;
    }
    let mut candidates = fit.possible.clone();
    for rejection in &fit.rejections {
        if rejection.constraint.obstacle() == Obstacle::Unresolvable {
            candidates.remove(&rejection.nodes);
        }
    }
    let mut attempts = 0;
    for node in context.nodes().in_order(&candidates) {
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
    let pods = || context.simulation.remaining_on(&context.cluster.pods, node);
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
        let allocatable = context.nodes().room(resource).allocatable.get(node);
        if needed > allocatable.into() {
            return false;
        }
    }
    true
}

fn passes_after_preemption(context: FilterContext<'_>, node: NodeId) -> bool {
    let simulation = context.simulation.with_preemption(node, context.priority());
    let after_preemption = FilterContext {
        simulation: &simulation,
        ..context
    };
    after_preemption.fit().feasible.contains(node)
}
