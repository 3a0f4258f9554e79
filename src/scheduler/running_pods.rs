//! The same rules, asked about replicas that already have their nodes.

use foldhash::HashMap;

use super::{
    Constraint, ExistingPod, FilterContext, Rejections,
    filter::{node_affinity, pod_affinity, spread},
};
use crate::{
    explain::Diagnosis,
    index::{NodeId, NodeSet},
    model::Name,
};

/// For each required anti-affinity term, the pods that it selects, by their domain.
pub struct AntiAffinityConflicts<'a> {
    context: FilterContext<'a>,
    terms: Vec<(&'a Name, HashMap<&'a Name, Vec<ExistingPod<'a>>>)>,
}

/// A level over which the pod would rather be apart from its own kind.
pub struct SoftSpread<'a> {
    pub label: &'a Name,
    /// The node of each peer, the pod itself included.
    pub peers: Vec<NodeId>,
    /// By how many peers two domains may differ.
    pub skew: usize,
}

impl<'a> FilterContext<'a> {
    /// Each part of the node selector and the required node affinity, in words, with the nodes that fail it.
    pub fn unmet_node_affinity(self) -> Vec<(String, NodeSet)> {
        let mut found = Rejections::default();
        node_affinity::reject(self, &mut found);
        let parts = found
            .0
            .into_iter()
            .filter(|one| !matches!(one.constraint, Constraint::Named { .. }));
        parts
            .map(|one| (Diagnosis::wanted(&one.constraint), one.nodes))
            .collect()
    }

    pub fn clashes(self) -> AntiAffinityConflicts<'a> {
        let terms = self.pod.spec.required_anti_affinity().iter().map(|term| {
            let mut domains: HashMap<_, Vec<_>> = HashMap::default();
            for other in pod_affinity::avoided(self, term)
                .into_iter()
                .filter(|other| !other.pod.deleting)
            {
                if let Some(value) = self.nodes().get(other.node).labels.get(&term.topology_key) {
                    domains.entry(value).or_default().push(other);
                }
            }
            (&term.topology_key, domains)
        });
        AntiAffinityConflicts {
            context: self,
            terms: terms.collect(),
        }
    }

    pub fn soft_spreads(self) -> Vec<SoftSpread<'a>> {
        let (own, spec) = (&self.pod.metadata, &self.pod.spec);
        let terms = spec.preferred_peers().filter(|(weight, term)| {
            *weight < 0 && pod_affinity::own_term_selects(self, term, &own.namespace, &own.labels)
        });
        let terms = terms.map(|(_, term)| {
            let peers = pod_affinity::avoided(self, term)
                .into_iter()
                .filter(|peer| !peer.pod.deleting);
            SoftSpread {
                label: &term.topology_key,
                peers: peers.map(|peer| peer.node).collect(),
                skew: 1,
            }
        });
        let constraints = spec.spread.iter().filter(|one| {
            !one.hard
                && one
                    .selector
                    .as_ref()
                    .is_some_and(|selector| selector.matches(&own.labels))
        });
        let constraints = constraints.map(|one| SoftSpread {
            label: &one.topology_key,
            peers: spread::peers(self, one),
            skew: one.max_skew.max(1),
        });
        terms.chain(constraints).collect()
    }
}

impl<'a> AntiAffinityConflicts<'a> {
    /// For the replica of this name on this node: a pod that it should be apart from, and the label that they share.
    pub fn of(&self, name: &Name, node: NodeId) -> Option<(ExistingPod<'a>, &'a Name)> {
        let (labels, namespace) = (
            &self.context.nodes().get(node).labels,
            &self.context.pod.metadata.namespace,
        );
        self.terms.iter().find_map(|(label, domains)| {
            let others = domains.get(labels.get(label)?)?.iter();
            let others = others
                .filter(|other| other.name != Some(name) || other.pod.namespace != *namespace);
            Some((
                *others.min_by_key(|other| (&other.pod.namespace, other.name))?,
                *label,
            ))
        })
    }
}
