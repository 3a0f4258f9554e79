//! `PodTopologySpread`, for `ScheduleAnyway` constraints: the fewer matching pods a node's domains
//! hold, the better.
//!
//! Each constraint adds `matching pods * ln(domains + 2) + maxSkew - 1` to a node's raw score. The
//! sum is rounded, and then reversed by `100 * (max + min - raw) / max`. With one constraint over
//! three zones and a `maxSkew` of 1:
//!
//! ```text
//! matching pods in the zone   0     1      3
//! times ln(5)                 0     1.61   4.83
//! rounded                     0     2      5
//! score                       100   60     0
//! ```

#![expect(
    clippy::cast_precision_loss,
    clippy::cast_possible_truncation,
    reason = "the scheduler computes in floats, and rounds"
)]

use super::{
    MAX_NODE_SCORE, Partition, ScorePlugin, ScoreSink,
    normalize::{ScoreRange, cached},
};
use crate::{
    index::{NodeId, NodeSet, Nodes},
    model::{LabelSelector, List, SpreadConstraint, label},
    scheduler::{Fit, filter::spread},
    work,
};

/// The domain number of the nodes that lack the topology key. Real domains count from 1.
const NO_DOMAIN: usize = 0;

/// The `PodTopologySpread` score for one pod.
pub struct SpreadScorer {
    constraints: Vec<DomainCounts>,
    /// The nodes that have every topology key of the pod's own constraints. The rest score 0.
    eligible: NodeSet,
}

/// A node that is being scored, with its position among all of those.
struct ScoredNode {
    position: usize,
    id: NodeId,
}

impl SpreadScorer {
    pub fn new(fit: &Fit<'_>, default_selector: Option<&LabelSelector>) -> Self {
        let nodes = fit.context.nodes();
        let declared = &fit.context.pod.spec.topology_spread;
        let soft = declared
            .iter()
            .filter(|constraint| !constraint.do_not_schedule);

        let mut eligible = nodes.all().clone();
        for constraint in soft.clone() {
            eligible.intersect_with(&nodes.labels().with_key(&constraint.topology_key));
        }

        let mut constraints = Vec::new();
        for constraint in soft {
            constraints.push(DomainCounts::new(fit, constraint, &eligible));
        }
        if let Some(selector) = default_selector
            && declared.is_empty()
        {
            for constraint in system_default_constraints(selector) {
                constraints.push(DomainCounts::new(fit, &constraint, &eligible));
            }
        }
        Self {
            constraints,
            eligible,
        }
    }

    pub fn place(&mut self, node: NodeId) {
        for counts in &mut self.constraints {
            if counts.selects_own_pod {
                counts.add_pods(node, 1);
            }
        }
    }

    pub fn split(&self, classes: &mut Partition) {
        if !self.constraints.is_empty() {
            classes.split_by(|node| self.eligible.contains(node).into());
        }
        for counts in &self.constraints {
            classes.split_by(|node| counts.class_of(node));
        }
    }

    /// `nodes` must include one of each class that `feasible` has.
    pub fn score(&self, nodes: &[NodeId], feasible: &NodeSet, sink: &mut impl ScoreSink) {
        if self.constraints.is_empty() {
            return;
        }
        let mut scored = Vec::new();
        for (position, &id) in nodes.iter().enumerate() {
            if self.eligible.contains(id) {
                scored.push(ScoredNode { position, id });
            }
        }

        work::charge(self.constraints.len() * (1 + nodes.len() / 3));
        let mut sums = vec![0.0; scored.len()];
        let hosts = self.eligible.count_in(feasible);
        for counts in &self.constraints {
            counts.add_raw_scores(&scored, hosts, &mut sums);
        }
        // No sum is negative, so adding a half and truncating rounds it.
        let raw_scores: Vec<_> = sums.into_iter().map(|sum| (sum + 0.5) as i64).collect();

        let range = ScoreRange::of(raw_scores.iter().copied());
        let mut normalize = cached(|raw| reverse(raw, &range));
        for (node, raw) in scored.iter().zip(raw_scores) {
            sink.record(
                ScorePlugin::PodTopologySpread,
                node.position,
                normalize(raw),
            );
        }
    }
}

/// Gives the lowest raw score 100, and higher ones less.
fn reverse(raw: i64, range: &ScoreRange) -> i64 {
    if range.max == 0 {
        return MAX_NODE_SCORE;
    }
    MAX_NODE_SCORE * (range.max + range.min - raw) / range.max
}

/// What the scheduler applies to a pod that has no constraints of its own.
fn system_default_constraints(selector: &LabelSelector) -> [SpreadConstraint; 2] {
    [(label::HOSTNAME, 3), (label::ZONE, 5)].map(|(topology_key, max_skew)| SpreadConstraint {
        topology_key: topology_key.into(),
        max_skew,
        do_not_schedule: false,
        selector: Some(selector.clone()),
        match_label_keys: List::new(),
        min_domains: 1,
        honors_affinity: true,
        honors_taints: false,
    })
}

/// The matching pods in each domain of one constraint.
struct DomainCounts {
    /// The domain number, by node id.
    domain_of_node: Vec<usize>,
    /// The number of matching pods, by domain number.
    pods_in_domain: Vec<u32>,
    /// The nodes whose pods count, by the constraint's node inclusion policies.
    counted_nodes: NodeSet,
    /// Whether a placed copy of the pod is itself a matching pod.
    selects_own_pod: bool,
    /// The scheduler counts by node for the hostname key, whatever values the label has.
    is_by_hostname: bool,
    max_skew: f64,
}

impl DomainCounts {
    fn new(fit: &Fit<'_>, constraint: &SpreadConstraint, eligible: &NodeSet) -> Self {
        let context = fit.context;
        let nodes = context.nodes();
        let is_by_hostname = constraint.topology_key == label::HOSTNAME;
        let counted_nodes = if is_by_hostname {
            nodes.all().clone()
        } else {
            spread::eligible_nodes(constraint, eligible.clone(), &fit.rejections)
        };
        let mut counts = Self {
            domain_of_node: number_domains(nodes, &constraint.topology_key),
            pods_in_domain: vec![0; nodes.id_bound() + 1],
            counted_nodes,
            selects_own_pod: spread::counts_replicas(context, constraint),
            is_by_hostname,
            max_skew: constraint.max_skew as f64,
        };
        for (node, pods) in spread::peers(context, constraint).counts_by_node() {
            counts.add_pods(node, pods);
        }
        counts
    }

    fn add_pods(&mut self, node: NodeId, pods: u32) {
        if self.counted_nodes.contains(node) {
            self.pods_in_domain[self.domain_of_node[node]] += pods;
        }
    }

    /// Hosts with equal counts are alike, since only a pod on the host itself changes its count.
    fn class_of(&self, node: NodeId) -> i64 {
        match self.domain_of_node[node] {
            NO_DOMAIN => -1,
            host if self.is_by_hostname => self.pods_in_domain[host].into(),
            domain => i64::try_from(domain).unwrap_or(i64::MAX),
        }
    }

    /// Adds this constraint's raw score for each of `nodes` to the same position of `sums`. `hosts` is
    /// the number of nodes that they stand for.
    fn add_raw_scores(&self, nodes: &[ScoredNode], hosts: usize, sums: &mut [f64]) {
        let domains = if self.is_by_hostname {
            hosts
        } else {
            self.count_domains(nodes)
        };
        let pod_weight = ((domains + 2) as f64).ln();
        for (node, sum) in nodes.iter().zip(sums) {
            let domain = self.domain_of_node[node.id];
            if domain != NO_DOMAIN {
                *sum += f64::from(self.pods_in_domain[domain]) * pod_weight + (self.max_skew - 1.0);
            }
        }
    }

    /// As in the scheduler, the nodes that lack the topology key count as one more domain.
    fn count_domains(&self, nodes: &[ScoredNode]) -> usize {
        let mut is_seen = vec![false; self.pods_in_domain.len()];
        let mut count = 0;
        for node in nodes {
            let domain = self.domain_of_node[node.id];
            count += usize::from(!is_seen[domain]);
            is_seen[domain] = true;
        }
        count
    }
}

/// Gives each domain of the topology key a number, and returns the numbers by node id.
fn number_domains(nodes: &Nodes, topology_key: &str) -> Vec<usize> {
    let mut domain_of_node = vec![NO_DOMAIN; nodes.id_bound()];
    if topology_key == label::HOSTNAME {
        for node in nodes.labels().with_key(topology_key).iter() {
            domain_of_node[node] = node + 1;
        }
        return domain_of_node;
    }
    for (index, (_, members)) in nodes.labels().values(topology_key).enumerate() {
        for node in members.to_set().iter() {
            domain_of_node[node] = index + 1;
        }
    }
    domain_of_node
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::{
        ScorePlugin::PodTopologySpread,
        Scorer,
        tests::{labelled_app, node_in_zone, scores, scores_after_placing, unweighted},
    };
    use crate::{
        fixtures::{cluster, merged, node, pod, running_pod, with_fit},
        model::{LabelSelector, Requirement, label},
    };

    fn spreading_over_zones() -> Value {
        let constraint = json!({
            "topologyKey": label::ZONE,
            "maxSkew": 1,
            "whenUnsatisfiable": "ScheduleAnyway",
            "labelSelector": {"matchLabels": {"app": "web"}},
        });
        let changes = json!({"spec": {"topologySpreadConstraints": [constraint]}});
        merged(pod("web", &labelled_app("web")), &changes)
    }

    /// Nodes a, b and c, each in its own zone, with one matching pod for each name in `replicas`.
    fn three_zones(replicas: &[&str]) -> Vec<Value> {
        let mut objects = vec![
            node_in_zone("a", "1"),
            node_in_zone("b", "2"),
            node_in_zone("c", "3"),
        ];
        for (index, node) in replicas.iter().enumerate() {
            objects.push(running_pod(
                &format!("web-{index}"),
                node,
                &labelled_app("web"),
            ));
        }
        objects
    }

    #[test]
    fn the_worked_example_holds() {
        let objects = three_zones(&["b", "c", "c", "c"]);
        assert_eq!(
            scores(PodTopologySpread, &objects, &spreading_over_zones()),
            [100, 60, 0]
        );
    }

    #[test]
    fn placed_copies_count_like_running_pods() {
        let pod = spreading_over_zones();
        let placed = ["b", "c", "c", "c"];
        let scores = scores_after_placing(PodTopologySpread, &three_zones(&[]), &pod, &placed);
        assert_eq!(scores, [100, 60, 0]);
    }

    #[test]
    fn a_node_without_the_topology_key_scores_zero() {
        let nodes = [node_in_zone("a", "1"), node("b", &json!({}))];
        assert_eq!(
            scores(PodTopologySpread, &nodes, &spreading_over_zones()),
            [100, 0]
        );
    }

    #[test]
    fn a_pod_without_constraints_gets_the_system_defaults() {
        let cluster = cluster(&three_zones(&["c"]));
        let selector = LabelSelector::from_iter([Requirement::equals("app", "web")]);
        let scores = with_fit(&cluster, &pod("web", &labelled_app("web")), |fit| {
            unweighted(PodTopologySpread, &Scorer::new(fit, Some(&selector)), fit)
        });
        // The two skews add 2 + 4 everywhere, and the pod adds 2 * ln(5), so the raw scores are
        // 6, 6 and 9.
        assert_eq!(scores, [100, 100, 66]);
    }
}
