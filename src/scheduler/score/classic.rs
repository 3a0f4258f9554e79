//! The score of the early kube-scheduler, as in Open Policy Agent's scheduler example: three parts from 0 to 10.

#![expect(clippy::cast_precision_loss, reason = "shares are approximate")]

use super::resources::Resources;
use crate::{
    index::{IndexKey, NodeId},
    model::{LabelSelector, PodInfo},
    scheduler::Fit,
};

pub const CLASSIC_PARTS: [&str; 3] = [
    "least_requested",
    "balanced_allocation",
    "selector_spreading",
];

/// In the order of the nodes' names. Peers are the pods of its own controller, and of those whose `selectors` match it.
pub fn classic(fit: &Fit<'_>, selectors: &[&LabelSelector]) -> Vec<(NodeId, [f64; 3])> {
    let (context, own) = (fit.context, &fit.context.pod.metadata);
    let is_peer = |pod: &PodInfo| {
        own.controller.is_some() && pod.controller == own.controller
            || selectors
                .iter()
                .any(|selector| selector.matches(&pod.labels))
    };
    let mut peers = vec![0_u32; context.nodes().slots()];
    for peer in context.existing_pods(
        context
            .cluster
            .pods
            .with_keys([IndexKey::Namespace(own.namespace.clone())]),
        is_peer,
    ) {
        peers[peer.node] += 1;
    }
    let (resources, most) = (
        Resources::new(context),
        f64::from(peers.iter().copied().fold(1, u32::max)),
    );
    let score = |node: NodeId| {
        let share = |index: usize| {
            (resources.loads[node].assumed[index] + resources.asked.assumed[index]) as f64
                / resources.allocatable[index].get(node).max(1) as f64
        };
        let [cpu, memory] = [0, 1].map(|index| share(index).min(1.0));
        let balanced = if cpu.max(memory) < 1.0 {
            10.0 - 10.0 * (cpu - memory).abs()
        } else {
            0.0
        };
        (
            node,
            [
                5.0 * (2.0 - cpu - memory),
                balanced,
                10.0 * (most - f64::from(peers[node])) / most,
            ],
        )
    };
    context.nodes().in_order(&fit.feasible).map(score).collect()
}
