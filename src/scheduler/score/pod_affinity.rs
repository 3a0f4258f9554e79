//! `InterPodAffinity`: the pod's preferred terms about others, and theirs about it.

#![expect(
    clippy::cast_precision_loss,
    clippy::cast_possible_truncation,
    reason = "the scheduler computes in floats, and truncates"
)]

use std::collections::BTreeMap;

use super::{MOST, range, remembering};
use crate::{
    index::{IndexKey, NodeId, Nodes},
    model::{Name, PodAffinityTerm, PodInfo},
    scheduler::{FilterContext, filter::pod_affinity},
    work,
};

pub struct Attraction<'a> {
    nodes: &'a Nodes,
    /// By node, or empty while no term has counted.
    sums: Vec<i64>,
    /// What a copy of the pod adds to its domains, by label.
    of_a_copy: BTreeMap<Name, i64>,
}

impl<'a> Attraction<'a> {
    pub fn new(context: FilterContext<'a>) -> Self {
        let (own, nodes) = (&context.pod.metadata, context.nodes());
        let namespace_labels = context.cluster.objects.namespace_labels(&own.namespace);
        let selects_it = |home: &Name, term: &PodAffinityTerm| {
            term.selects(&own.labels) && term.covers(home, &own.namespace, &namespace_labels)
        };
        // By label and value, so that each domain is walked once.
        let (mut weights, mut of_a_copy) = (
            BTreeMap::<(Name, &Name), (NodeId, i64)>::new(),
            BTreeMap::new(),
        );
        let mut weigh = |node: NodeId, key: &Name, weight: i32| {
            if let Some(value) = nodes.get(node).labels.get(key) {
                work::charge(12);
                weights.entry((key.clone(), value)).or_insert((node, 0)).1 += i64::from(weight);
            }
        };
        for (weight, term) in context.pod.spec.preferred_peers() {
            for pod in pod_affinity::avoided(context, term) {
                weigh(pod.node, &term.topology_key, weight);
            }
            if pod_affinity::own_term_selects(context, term, &own.namespace, &own.labels) {
                *of_a_copy.entry(term.topology_key.clone()).or_default() += i64::from(weight);
            }
        }
        for one in PodInfo::of(context.pod)
            .attractions
            .iter()
            .filter(|one| selects_it(&own.namespace, &one.term))
        {
            *of_a_copy.entry(one.term.topology_key.clone()).or_default() += i64::from(one.weight);
        }
        let tags = own
            .labels
            .iter()
            .map(|(key, value)| IndexKey::Weighs(key.clone(), value.clone()))
            .chain([IndexKey::WeighsAny]);
        for other in context.existing_pods(context.cluster.pods.with_keys(tags), |pod| {
            pod.attractions
                .iter()
                .any(|one| selects_it(&pod.namespace, &one.term))
        }) {
            for one in other
                .pod
                .attractions
                .iter()
                .filter(|one| selects_it(&other.pod.namespace, &one.term))
            {
                weigh(other.node, &one.term.topology_key, one.weight);
            }
        }
        let mut sums = Vec::new();
        for ((key, _), (node, weight)) in weights {
            add(&mut sums, nodes, node, &key, weight);
        }
        Self {
            nodes,
            sums,
            of_a_copy,
        }
    }

    pub fn place(&mut self, node: NodeId) {
        for (key, weight) in &self.of_a_copy {
            add(&mut self.sums, self.nodes, node, key, *weight);
        }
    }

    pub fn score(&self, nodes: &[NodeId], mut each: impl FnMut(usize, i64)) {
        let (least, most) = range(nodes.iter().map_while(|node| self.sums.get(*node).copied()));
        if least < most {
            let mut relative = remembering(|sum| {
                (MOST as f64 * ((sum - least) as f64 / (most - least) as f64)) as i64
            });
            for (at, node) in nodes.iter().enumerate() {
                each(at, relative(self.sums[*node]));
            }
        }
    }
}

fn add(sums: &mut Vec<i64>, nodes: &Nodes, node: NodeId, key: &str, weight: i64) {
    if let Some(domain) = nodes.domain(node, key) {
        sums.resize(nodes.slots(), 0);
        domain
            .to_set()
            .iter()
            .for_each(|there| sums[there] += weight);
    }
}
