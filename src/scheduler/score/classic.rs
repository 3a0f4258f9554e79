//! The score of the early kube-scheduler, as in Open Policy Agent's scheduler example.
//!
//! It has three parts, each from 0 to 10. Take a node on which, with the pod, 0.5 of the CPU and
//! 0.25 of the memory are requested. It runs 1 peer of the pod, and the busiest node runs 2:
//!
//! ```text
//! least_requested       5 * (2 - 0.5 - 0.25)     = 6.25
//! balanced_allocation   10 - 10 * |0.5 - 0.25|   = 7.5
//! selector_spreading    10 * (2 - 1) / 2         = 5
//! ```

use super::resources::{NodeUtilization, Utilization};
use crate::{
    index::NodeId,
    model::LabelSelector,
    scheduler::{FilterContext, Fit, SelectedPods},
};

/// The names of the parts, in the order in which [`classic`] returns them.
pub const CLASSIC_PARTS: [&str; 3] = [
    "least_requested",
    "balanced_allocation",
    "selector_spreading",
];

/// Each feasible node, sorted by name, with the parts of its score.
///
/// `selectors` are those of the controllers that select the pod. Its peers are the pods that they
/// select, and the pods of its own controller.
pub fn classic(fit: &Fit<'_>, selectors: &[&LabelSelector]) -> Vec<(NodeId, [f64; 3])> {
    let context = fit.context;
    let utilization = NodeUtilization::new(context);
    let peers_by_node = count_peers(context, selectors);
    let max_peers = f64::from(peers_by_node.iter().copied().fold(1, u32::max));

    let mut scores = Vec::new();
    for node in context.nodes().sorted_by_name(&fit.feasible) {
        let cpu = fraction_requested(utilization.cpu(node));
        let memory = fraction_requested(utilization.memory(node));
        let least_requested = 5.0 * (2.0 - cpu - memory);
        let spreading = 10.0 * (max_peers - f64::from(peers_by_node[node])) / max_peers;
        scores.push((
            node,
            [least_requested, balanced_allocation(cpu, memory), spreading],
        ));
    }
    scores
}

#[expect(clippy::cast_precision_loss, reason = "fractions are approximate")]
fn fraction_requested(resource: Utilization) -> f64 {
    let fraction = resource.non_zero_requested as f64 / resource.allocatable.max(1) as f64;
    fraction.min(1.0)
}

/// A node that is full in either resource scores 0.
fn balanced_allocation(cpu: f64, memory: f64) -> f64 {
    if cpu.max(memory) < 1.0 {
        10.0 - 10.0 * (cpu - memory).abs()
    } else {
        0.0
    }
}

/// The number of the pod's peers, by node id.
fn count_peers(context: FilterContext<'_>, selectors: &[&LabelSelector]) -> Vec<u32> {
    let mut peers = SelectedPods::none(context);
    for selector in selectors {
        peers.union_with(&SelectedPods::in_own_namespace(context, selector));
    }
    let mut peers_by_node = vec![0; context.nodes().id_bound()];
    for (node, count) in peers.with_siblings().counts_by_node() {
        peers_by_node[node] += count;
    }
    peers_by_node
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{
        super::tests::{labelled_app, requesting},
        *,
    };
    use crate::{
        fixtures::{cluster, merged, node, pod, running_pod, with_fit},
        model::Requirement,
    };

    #[test]
    fn the_worked_example_holds_and_a_full_node_is_not_balanced() {
        let web = |cpu, memory| merged(requesting(cpu, memory), &labelled_app("web"));
        let cluster = cluster(&[
            node("a", &json!({})),
            node("b", &json!({})),
            running_pod("web-0", "a", &web("1", "1Gi")),
            running_pod("web-1", "b", &web("1", "1Gi")),
            running_pod("web-2", "b", &web("2", "2Gi")),
        ]);
        let selector = LabelSelector::from_iter([Requirement::equals("app", "web")]);
        let scores = with_fit(&cluster, &pod("web", &web("1", "1Gi")), |fit| {
            classic(fit, &[&selector])
        });
        let parts: Vec<_> = scores.into_iter().map(|(_, parts)| parts).collect();
        assert_eq!(parts, [[6.25, 7.5, 5.0], [2.5, 0.0, 0.0]]);
    }
}
