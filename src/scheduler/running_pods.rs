//! The filters' rules, applied to replicas that already have their nodes. Each
//! answer is worked out once for a template, and serves all its replicas.

use std::cell::LazyCell;

use foldhash::HashMap;

use super::{
    Constraint, ExistingPod, FilterContext,
    filter::{Rejections, node_affinity, pod_affinity, spread},
};
use crate::{
    index::{NodeId, NodeSet},
    model::Name,
};

/// The pods that a template's required anti-affinity selects, by topology domain.
pub struct AntiAffinityConflicts<'a> {
    context: FilterContext<'a>,
    terms: Vec<SelectedByTerm<'a>>,
}

struct SelectedByTerm<'a> {
    topology_key: &'a Name,
    /// By the value of the topology key on the pod's node.
    by_domain: HashMap<&'a Name, Vec<ExistingPod<'a>>>,
}

/// A topology over which a pod is to be apart from its peers, by preferred
/// anti-affinity or by a topology spread constraint.
pub struct Spread<'a> {
    /// Only for a `DoNotSchedule` constraint: the number of peers in its emptiest domain.
    pub hard_minimum: Option<usize>,
    /// The topology key.
    pub label: &'a Name,
    /// The node of each peer, the pod itself included.
    pub peers: Vec<NodeId>,
    /// By how many peers two domains may differ.
    pub skew: usize,
}

impl<'a> AntiAffinityConflicts<'a> {
    pub(super) fn new(context: FilterContext<'a>) -> Self {
        let mut terms = Vec::new();
        for term in context.pod.spec.required_pod_anti_affinity() {
            let topology_key = &term.topology_key;
            let mut by_domain: HashMap<_, Vec<_>> = HashMap::default();
            for selected in pod_affinity::pods_selected_by(context, term)
                .not_deleting()
                .iter()
            {
                let node = context.nodes().get(selected.node);
                if let Some(domain) = node.labels.get(topology_key) {
                    by_domain.entry(domain).or_default().push(selected);
                }
            }
            terms.push(SelectedByTerm {
                topology_key,
                by_domain,
            });
        }
        Self { context, terms }
    }

    /// A pod that the named replica on `node` should be apart from, and the
    /// topology key of the domain that they share.
    pub fn of(&self, name: &Name, node: NodeId) -> Option<(ExistingPod<'a>, &'a Name)> {
        let node_labels = &self.context.nodes().get(node).labels;
        let namespace = &self.context.pod.metadata.namespace;
        for term in &self.terms {
            let Some(domain) = node_labels.get(term.topology_key) else {
                continue;
            };
            let Some(selected) = term.by_domain.get(domain) else {
                continue;
            };
            let first_other = selected
                .iter()
                .filter(|other| other.name != Some(name) || other.pod.namespace != *namespace)
                .min_by_key(|other| (&other.pod.namespace, other.name));
            if let Some(other) = first_other {
                return Some((*other, term.topology_key));
            }
        }
        None
    }
}

pub(super) fn unmet_node_affinity(context: FilterContext<'_>) -> Vec<(String, NodeSet)> {
    let mut rejections = Rejections::default();
    node_affinity::check(context, &mut rejections);
    let mut unmet = Vec::new();
    for rejection in rejections.into_vec() {
        if let Constraint::NodeAffinity(mismatch) = rejection.constraint
            && !mismatch.is_from_pre_filter()
        {
            unmet.push((mismatch.to_string(), rejection.nodes));
        }
    }
    unmet
}

pub(super) fn spreads(context: FilterContext<'_>) -> Vec<Spread<'_>> {
    let pod = context.pod;
    let mut spreads = Vec::new();
    for (weight, term) in pod.spec.preferred_pod_terms() {
        let is_anti_affinity = weight < 0;
        if !is_anti_affinity || !pod_affinity::selects_own_pod(context, term) {
            continue;
        }
        let peers = pod_affinity::pods_selected_by(context, term).not_deleting();
        spreads.push(Spread {
            hard_minimum: None,
            label: &term.topology_key,
            peers: peers.iter().map(|peer| peer.node).collect(),
            skew: 1,
        });
    }
    let fit = LazyCell::new(|| context.fit());
    for constraint in &pod.spec.topology_spread {
        let selector = constraint.selector.as_ref();
        if !selector.is_some_and(|selector| selector.matches(&pod.metadata.labels)) {
            continue;
        }
        let peers = spread::peers(context, constraint);
        let mut peers: Vec<_> = peers.iter().map(|peer| peer.node).collect();
        let mut hard_minimum = None;
        if constraint.do_not_schedule {
            let eligible = spread::eligible_nodes(
                constraint,
                spread::nodes_with_every_key(context),
                &fit.rejections,
            );
            peers.retain(|node| eligible.contains(*node));
            hard_minimum = Some(spread::fewest_peers(context, constraint, &eligible));
        }
        spreads.push(Spread {
            hard_minimum,
            label: &constraint.topology_key,
            peers,
            skew: constraint.max_skew.max(1),
        });
    }
    spreads
}
