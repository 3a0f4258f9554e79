//! `TaintToleration` and `NodeAffinity`: what the pod would rather avoid and rather have. Neither changes as pods come.

use super::{MOST, remembering};
use crate::{index::NodeId, model::Effect, scheduler::FilterContext};

/// Each is by node, or empty if nothing counts.
pub struct Preferences {
    taints: Vec<i64>,
    weights: Vec<i64>,
}

impl Preferences {
    pub fn new(context: FilterContext<'_>) -> Self {
        let (nodes, spec) = (context.nodes(), &context.pod.spec);
        let mut taints = Vec::new();
        for (_, some) in nodes.taints().filter(|(taint, _)| {
            taint.effect == Effect::PreferNoSchedule && !taint.tolerated_by(&spec.tolerations)
        }) {
            taints.resize(nodes.slots(), 0);
            some.to_set().iter().for_each(|node| taints[node] += 1);
        }
        let weights = if spec.preferred_node_terms().is_empty() {
            Vec::new()
        } else {
            context.preference_by_node()
        };
        Self { taints, weights }
    }

    pub fn score_taints(&self, nodes: &[NodeId], mut each: impl FnMut(usize, i64)) {
        if !relative(&self.taints, nodes, |at, score| each(at, MOST - score)) {
            (0..nodes.len()).for_each(|at| each(at, MOST));
        }
    }

    pub fn score_affinity(&self, nodes: &[NodeId], each: impl FnMut(usize, i64)) {
        relative(&self.weights, nodes, each);
    }
}

/// As a share of the greatest. Returns whether there is any above 0.
fn relative(sums: &[i64], nodes: &[NodeId], mut each: impl FnMut(usize, i64)) -> bool {
    let Some(most) = nodes
        .iter()
        .map_while(|node| sums.get(*node))
        .max()
        .filter(|most| **most > 0)
    else {
        return false;
    };
    let mut share = remembering(|sum| MOST * sum / most);
    for (at, node) in nodes.iter().enumerate() {
        each(at, share(sums[*node]));
    }
    true
}
