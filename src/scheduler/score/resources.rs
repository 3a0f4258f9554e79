//! `NodeResourcesFit` and `NodeResourcesBalancedAllocation`: the emptier the better, and CPU in step with memory.

#![expect(
    clippy::cast_precision_loss,
    clippy::cast_possible_truncation,
    reason = "the scheduler computes in floats, and truncates"
)]

use super::MOST;
use crate::{
    index::{Column, NodeId},
    model::{CPU, Load, MEMORY},
    scheduler::FilterContext,
};

pub struct Resources<'a> {
    pub allocatable: [&'a Column; 2],
    /// By node, without the pod.
    pub loads: Vec<Load>,
    /// The pod's own while it is scored, and once it runs.
    pub asked: Load,
    placed: Load,
    pub scores: Vec<[i64; 2]>,
}

impl<'a> Resources<'a> {
    pub fn new(context: FilterContext<'a>) -> Self {
        let (nodes, spec) = (context.nodes(), &context.pod.spec);
        let mut loads: Vec<_> = (0..nodes.slots()).map(|node| nodes.load(node)).collect();
        for (node, pod, sign) in context.changed() {
            loads[node].add(pod.load, sign);
        }
        let placed = spec.load(context.requests);
        // For the new pod alone, the scheduler overlooks pod-level requests here.
        let asked = Load {
            assumed: spec.assumed_requests(false, [true; 2]).map(Into::into),
            ..placed
        };
        let allocatable = [CPU, MEMORY].map(|resource| &nodes.room(resource).allocatable);
        let mut resources = Self {
            allocatable,
            loads,
            asked,
            placed,
            scores: Vec::new(),
        };
        resources.scores = (0..nodes.slots())
            .map(|node| resources.score(node))
            .collect();
        resources
    }

    pub fn place(&mut self, node: NodeId) {
        self.loads[node].add(self.placed, 1);
        self.scores[node] = self.score(node);
    }

    fn score(&self, node: NodeId) -> [i64; 2] {
        let (mut load, mut left, mut shares) = (self.loads[node], (0, 0), [None; 2]);
        load.add(self.asked, 1);
        for (index, allocatable) in self
            .allocatable
            .iter()
            .map(|column| column.get(node))
            .enumerate()
            .filter(|(_, amount)| *amount > 0)
        {
            let [assumed, requested] = [load.assumed[index], load.requested[index]]
                .map(|used| i64::try_from(used).unwrap_or(i64::MAX).min(allocatable));
            left = (
                left.0 + (allocatable - assumed).saturating_mul(MOST) / allocatable,
                left.1 + 1,
            );
            shares[index] = Some(requested as f64 / allocatable as f64);
        }
        let balanced = match shares {
            _ if self.asked.requested == [0; 2] => 0,
            [Some(cpu), Some(memory)] => {
                ((1.0 - ((cpu - memory) / 2.0).abs()) * MOST as f64) as i64
            }
            _ => MOST,
        };
        [left.0 / left.1.max(1), balanced]
    }
}
