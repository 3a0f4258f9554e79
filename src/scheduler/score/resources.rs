//! `NodeResourcesFit` and `NodeResourcesBalancedAllocation`: the emptier a node is the better, and
//! the closer its use of CPU is to its use of memory the better.
//!
//! Both look at the node as it would be with the pod on it. Take a node with 4 CPUs and 8Gi, whose
//! pods request 1 CPU and 1Gi, and a new pod that requests the same again:
//!
//! ```text
//!           requested   allocatable   percent free   fraction requested
//! cpu       2000m       4000m         50             0.5
//! memory    2Gi         8Gi           75             0.25
//!
//! NodeResourcesFit                  (50 + 75) / 2                  = 62
//! NodeResourcesBalancedAllocation   (1 - |0.5 - 0.25| / 2) * 100   = 87
//! ```
//!
//! Every step rounds down, as the scheduler's does. Newer schedulers score the change in balance.

#![expect(
    clippy::cast_precision_loss,
    clippy::cast_possible_truncation,
    reason = "the scheduler computes in floats, and truncates"
)]

use super::{MAX_NODE_SCORE, ScorePlugin, ScoreSink};
use crate::{
    index::{Column, NodeId},
    model::{CPU, Feature, KubeVersion, MEMORY, ScoringRequests},
    scheduler::FilterContext,
};

/// One resource of one node, with the pod on it.
#[derive(Clone, Copy)]
pub struct Utilization {
    pub allocatable: i64,
    pub requested: i128,
    /// The same, with the scheduler's default for each container that requests none.
    pub non_zero_requested: i128,
}

impl Utilization {
    /// `None` if the node has none of the resource, which leaves it out of the score.
    fn percent_free(self) -> Option<i64> {
        if self.allocatable <= 0 {
            return None;
        }
        let free = self.allocatable - self.capped(self.non_zero_requested);
        Some(free.saturating_mul(MAX_NODE_SCORE) / self.allocatable)
    }

    /// `None` if the node has none of the resource, which leaves it out of the score.
    fn fraction_requested(self) -> Option<f64> {
        if self.allocatable <= 0 {
            return None;
        }
        Some(self.capped(self.requested) as f64 / self.allocatable as f64)
    }

    /// An overcommitted node counts as exactly full.
    fn capped(self, amount: i128) -> i64 {
        let amount = i64::try_from(amount).unwrap_or(i64::MAX);
        amount.min(self.allocatable)
    }
}

/// The default strategy of `NodeResourcesFit`: the mean of the percentages that stay free.
fn least_allocated(cpu: Utilization, memory: Utilization) -> i64 {
    match (cpu.percent_free(), memory.percent_free()) {
        (Some(cpu), Some(memory)) => cpu.midpoint(memory),
        (Some(only), None) | (None, Some(only)) => only,
        (None, None) => 0,
    }
}

/// One less the standard deviation of the requested fractions, as a percentage. The standard
/// deviation of two numbers is half their difference, and that of fewer is 0.
fn balanced_allocation(cpu: Utilization, memory: Utilization) -> i64 {
    let (Some(cpu), Some(memory)) = (cpu.fraction_requested(), memory.fraction_requested()) else {
        return MAX_NODE_SCORE;
    };
    let deviation = ((cpu - memory) / 2.0).abs();
    ((1.0 - deviation) * MAX_NODE_SCORE as f64) as i64
}

/// The CPU and memory of every node, and what the pod would add to any of them.
pub struct NodeUtilization<'a> {
    allocatable_cpu: &'a Column,
    allocatable_memory: &'a Column,
    /// The requests of the pods that are there already, by node id.
    existing: Vec<ScoringRequests>,
    incoming: ScoringRequests,
    version: KubeVersion,
}

impl<'a> NodeUtilization<'a> {
    pub fn new(context: FilterContext<'a>) -> Self {
        let nodes = context.nodes();
        let existing: Vec<_> = (0..nodes.id_bound())
            .map(|node| nodes.scoring_requests(node))
            .collect();
        Self {
            allocatable_cpu: &nodes.resource(CPU).allocatable,
            allocatable_memory: &nodes.resource(MEMORY).allocatable,
            existing,
            incoming: ScoringRequests::of_incoming_pod(&context.pod.spec, context.requests),
            version: context.version(),
        }
    }

    pub fn cpu(&self, node: NodeId) -> Utilization {
        self.of(node, ScoringRequests::CPU, self.allocatable_cpu)
    }

    pub fn memory(&self, node: NodeId) -> Utilization {
        self.of(node, ScoringRequests::MEMORY, self.allocatable_memory)
    }

    fn of(&self, node: NodeId, resource: usize, allocatable: &Column) -> Utilization {
        let existing = &self.existing[node];
        Utilization {
            allocatable: allocatable.get(node),
            requested: existing.requested[resource] + self.incoming.requested[resource],
            non_zero_requested: existing.non_zero_requested[resource]
                + self.incoming.non_zero_requested[resource],
        }
    }

    fn scores(&self, node: NodeId) -> ResourceScores {
        let cpu = self.cpu(node);
        let memory = self.memory(node);
        ResourceScores {
            least_allocated: least_allocated(cpu, memory),
            balanced: self.balance_score(cpu, memory),
        }
    }

    fn balance_score(&self, mut cpu: Utilization, mut memory: Utilization) -> i64 {
        let requested = self.incoming.requested;
        if requested == [0; 2] && self.version.has(Feature::NoBalanceWithoutRequests) {
            return 0;
        }
        let with_pod = balanced_allocation(cpu, memory);
        if !self.version.has(Feature::BalanceByChange) {
            return with_pod;
        }
        cpu.requested -= requested[ScoringRequests::CPU];
        memory.requested -= requested[ScoringRequests::MEMORY];
        let change = with_pod - balanced_allocation(cpu, memory);
        // The change is from -50 to 50, so the score is from 50 to 100.
        let half = MAX_NODE_SCORE / 2;
        half + half.midpoint(change)
    }
}

#[derive(Clone, Copy)]
struct ResourceScores {
    least_allocated: i64,
    balanced: i64,
}

/// The `NodeResourcesFit` and `NodeResourcesBalancedAllocation` scores for one pod.
pub struct ResourceScorer<'a> {
    utilization: NodeUtilization<'a>,
    /// What a copy of the pod adds to its node once it is placed.
    placed_load: ScoringRequests,
    /// The scores by node id. They do not depend on other nodes, so they are computed ahead.
    scores: Vec<ResourceScores>,
}

impl<'a> ResourceScorer<'a> {
    pub fn new(context: FilterContext<'a>) -> Self {
        let utilization = NodeUtilization::new(context);
        let node_ids = 0..context.nodes().id_bound();
        let scores = node_ids.map(|node| utilization.scores(node)).collect();
        Self {
            utilization,
            placed_load: ScoringRequests::of_assigned_pod(
                &context.pod.spec,
                context.requests,
                context.version(),
            ),
            scores,
        }
    }

    pub fn place(&mut self, node: NodeId) {
        self.utilization.existing[node].add(self.placed_load, 1);
        self.scores[node] = self.utilization.scores(node);
    }

    /// What the two plugins add to a node's total.
    pub fn total(&self, node: NodeId) -> i64 {
        let scores = self.scores[node];
        scores.least_allocated * ScorePlugin::NodeResourcesFit.weight()
            + scores.balanced * ScorePlugin::NodeResourcesBalancedAllocation.weight()
    }

    pub fn score(&self, nodes: &[NodeId], sink: &mut impl ScoreSink) {
        use ScorePlugin::{NodeResourcesBalancedAllocation, NodeResourcesFit};
        for (position, node) in nodes.iter().enumerate() {
            let scores = self.scores[*node];
            sink.record(NodeResourcesFit, position, scores.least_allocated);
            sink.record(NodeResourcesBalancedAllocation, position, scores.balanced);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::{
        ScorePlugin::{NodeResourcesBalancedAllocation, NodeResourcesFit},
        tests::{requesting, scores, scores_after_placing},
    };
    use crate::fixtures::{node, pod, requesting_cpu, running_pod};

    fn empty_nodes() -> [Value; 2] {
        [node("a", &json!({})), node("b", &json!({}))]
    }

    #[test]
    fn the_worked_example_holds() {
        let requests = requesting("1", "1Gi");
        let objects = [node("a", &json!({})), running_pod("old", "a", &requests)];
        let pod = pod("web", &requests);
        assert_eq!(scores(NodeResourcesFit, &objects, &pod), [62]);
        assert_eq!(
            scores(NodeResourcesBalancedAllocation, &objects, &pod),
            [87]
        );
    }

    #[test]
    fn a_placed_copy_counts_on_its_own_node_only() {
        let pod = pod("web", &requesting("1", "1Gi"));
        // With one pod, 75% of the CPU and 87% of the memory are free.
        let scores = scores_after_placing(NodeResourcesFit, &empty_nodes(), &pod, &["a"]);
        assert_eq!(scores, [62, 81]);
    }

    #[test]
    fn a_pod_without_requests_counts_as_100m_and_200mi_and_is_not_balanced() {
        let pod = pod("web", &json!({}));
        // 3900m of 4000m and 7992Mi of 8192Mi are both 97%.
        assert_eq!(scores(NodeResourcesFit, &empty_nodes(), &pod), [97; 2]);
        assert_eq!(
            scores(NodeResourcesBalancedAllocation, &empty_nodes(), &pod),
            [0; 2]
        );
    }

    #[test]
    fn a_resource_that_the_node_lacks_is_left_out() {
        let nodes = [node(
            "a",
            &json!({"status": {"allocatable": {"memory": null}}}),
        )];
        let pod = pod("web", &requesting_cpu("1"));
        assert_eq!(scores(NodeResourcesFit, &nodes, &pod), [75]);
        assert_eq!(scores(NodeResourcesBalancedAllocation, &nodes, &pod), [100]);
    }

    #[test]
    fn an_overcommitted_resource_counts_as_full() {
        let objects = [
            node("a", &json!({})),
            running_pod("old", "a", &requesting("1", "16Gi")),
        ];
        let pod = pod("web", &requesting_cpu("1"));
        // Half of the CPU and none of the memory is free.
        assert_eq!(scores(NodeResourcesFit, &objects, &pod), [25]);
        assert_eq!(
            scores(NodeResourcesBalancedAllocation, &objects, &pod),
            [75]
        );
    }
}
