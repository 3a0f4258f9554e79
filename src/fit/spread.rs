//! `PodTopologySpread`: with the pod there, a domain may hold at most `maxSkew` more peers than the emptiest one.

use foldhash::HashMap;

use super::{Demand, Question, Rejection, Rejections, Rule};
use crate::{
    index::{NodeId, NodeSet},
    model::{Footprint, SpreadConstraint},
};

/// Runs after the node affinity rule, whose rejections it reads.
pub(super) fn reject<'a>(question: Question<'a>, found: &mut Rejections<'a>) {
    let (nodes, spec) = (question.nodes(), &question.pod.spec);
    let mut with_every_key = None;
    for (index, constraint) in spec.hard_spread() {
        let counted = with_every_key
            .get_or_insert_with(|| {
                spec.hard_spread()
                    .fold(nodes.all().clone(), |left, (_, one)| left.and(&nodes.labels().with_key(&one.topology_key)))
            })
            .clone();
        let counted = taking_part(constraint, counted, &found.0);
        found.lasting(
            Demand::SpreadLabel(index, constraint),
            nodes.all().without(&nodes.labels().with_key(&constraint.topology_key)),
        );
        found.passing(Demand::Skew(index, constraint), skewed(question, constraint, counted));
    }
}

/// Those of `nodes` that the constraint's policies let count.
pub(super) fn taking_part(constraint: &SpreadConstraint, mut nodes: NodeSet, rejections: &[Rejection<'_>]) -> NodeSet {
    for rejection in rejections {
        let rule = rejection.demand.rule();
        if rule == Rule::NodeAffinity && constraint.honors_affinity || rule == Rule::Taints && constraint.honors_taints
        {
            nodes.remove(&rejection.nodes);
        }
    }
    nodes
}

/// The node of each pod that the constraint counts.
pub(super) fn peers(question: Question<'_>, constraint: &SpreadConstraint) -> Vec<NodeId> {
    let (Some(selector), namespace) = (&constraint.selector, &question.pod.metadata.namespace) else {
        return Vec::new();
    };
    let is_peer = |pod: &Footprint| !pod.deleting && pod.namespace == *namespace && selector.matches(&pod.labels);
    if selector.requirements().is_empty() {
        // Here, unlike everywhere else, an empty selector counts no pod. Only nominees escape that rule.
        return question.counted_nominees().filter(|(_, pod)| is_peer(pod)).map(|(node, _)| node).collect();
    }
    let groups = question.cluster.pods.candidates(selector, Some(std::slice::from_ref(namespace)));
    question.neighbours(groups, is_peer).iter().map(|peer| peer.node).collect()
}

/// `counted` are the nodes that take part.
fn skewed(question: Question<'_>, constraint: &SpreadConstraint, counted: NodeSet) -> NodeSet {
    let (nodes, own, key) = (question.nodes(), &question.pod.metadata, constraint.topology_key.as_str());
    let Some(selector) = &constraint.selector else { return NodeSet::default() };
    let peers = peers(question, constraint);
    let mut counts: HashMap<&str, usize> = HashMap::default();
    for value in
        peers.iter().filter(|peer| counted.contains(**peer)).filter_map(|peer| nodes.get(*peer).labels.get(key))
    {
        *counts.entry(value).or_default() += 1;
    }
    let domains: Vec<_> =
        counts.into_iter().filter_map(|(value, count)| Some((nodes.labels().with_value(key, value)?, count))).collect();
    let mut occupied = NodeSet::default();
    for (domain, _) in &domains {
        domain.add_to(&mut occupied);
    }
    let mut in_empty_domains = counted;
    in_empty_domains.remove(&occupied);
    let has_empty_domain = !in_empty_domains.is_empty() || domains.len() < constraint.min_domains;
    let least = domains.iter().map(|(_, count)| *count).min().filter(|_| !has_empty_domain).unwrap_or(0);

    let (itself, mut skewed) = (usize::from(selector.matches(&own.labels)), NodeSet::default());
    for (domain, _) in domains.iter().filter(|(_, count)| count + itself - least > constraint.max_skew) {
        domain.add_to(&mut skewed);
    }
    skewed
}
