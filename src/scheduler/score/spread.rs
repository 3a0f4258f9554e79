//! `PodTopologySpread`, for soft constraints: the fewer peers in a node's domains, the better.

#![expect(
    clippy::cast_precision_loss,
    clippy::cast_possible_truncation,
    reason = "the scheduler computes in floats, and rounds"
)]

use super::{MOST, range, remembering};
use crate::{
    index::{NodeId, NodeSet},
    model::{LabelSelector, List, SpreadConstraint, label},
    scheduler::{Fit, filter::spread},
    work,
};

/// The domain of the nodes that lack the label.
const NONE: usize = 0;

pub struct Spread {
    constraints: Vec<Counts>,
    /// A node that lacks a label of the pod's own constraints scores 0.
    scored: NodeSet,
}

struct Counts {
    /// By node.
    domains: Vec<usize>,
    /// By domain.
    peers: Vec<u32>,
    /// The nodes whose pods are counted.
    counted: NodeSet,
    selects_copies: bool,
    is_by_host: bool,
    max_skew: f64,
}

impl Spread {
    pub fn new(fit: &Fit<'_>, peers: Option<&LabelSelector>) -> Self {
        let (context, own) = (fit.context, &fit.context.pod.spec.spread);
        let nodes = context.nodes();
        let usual = |(key, max_skew): (&str, _)| {
            let selector = Some(peers.filter(|_| own.is_empty())?.clone());
            Some(SpreadConstraint {
                topology_key: key.into(),
                max_skew,
                hard: false,
                selector,
                match_label_keys: List::new(),
                min_domains: 1,
                honors_affinity: true,
                honors_taints: false,
            })
        };
        let defaults: Vec<_> = [(label::HOSTNAME, 3), (label::ZONE, 5)]
            .into_iter()
            .filter_map(usual)
            .collect();
        let soft = || own.iter().filter(|constraint| !constraint.hard);
        let scored = soft().fold(nodes.all().clone(), |left, one| {
            left.and(&nodes.labels().with_key(&one.topology_key))
        });

        let count = |constraint: &SpreadConstraint| {
            let (key, mut domains) = (&constraint.topology_key, vec![NONE; nodes.slots()]);
            let is_by_host = key == label::HOSTNAME;
            if is_by_host {
                nodes
                    .labels()
                    .with_key(key)
                    .iter()
                    .for_each(|node| domains[node] = node + 1);
            } else {
                for (index, (_, some)) in nodes.labels().values(key).enumerate() {
                    some.to_set()
                        .iter()
                        .for_each(|node| domains[node] = index + 1);
                }
            }
            let counted = if is_by_host {
                nodes.all().clone()
            } else {
                spread::taking_part(constraint, scored.clone(), &fit.rejections)
            };
            let selects_itself = |selector: &LabelSelector| {
                !selector.requirements().is_empty()
                    && selector.matches(&context.pod.metadata.labels)
            };
            let (peers, selects_copies) = (
                vec![0; nodes.slots() + 1],
                constraint.selector.as_ref().is_some_and(selects_itself),
            );
            let mut counts = Counts {
                domains,
                peers,
                counted,
                selects_copies,
                is_by_host,
                max_skew: constraint.max_skew as f64,
            };
            for node in spread::peers(context, constraint) {
                counts.add(node);
            }
            counts
        };
        Self {
            constraints: soft().chain(&defaults).map(count).collect(),
            scored,
        }
    }

    pub fn place(&mut self, node: NodeId) {
        for counts in self
            .constraints
            .iter_mut()
            .filter(|counts| counts.selects_copies)
        {
            counts.add(node);
        }
    }

    pub fn score(&self, nodes: &[NodeId], mut each: impl FnMut(usize, i64)) {
        if self.constraints.is_empty() {
            return;
        }
        let scored: Vec<_> = nodes
            .iter()
            .copied()
            .enumerate()
            .filter(|(_, node)| self.scored.contains(*node))
            .collect();
        work::charge(self.constraints.len() * (1 + nodes.len() / 3));
        let mut sums = vec![0.0; scored.len()];
        for counts in &self.constraints {
            let domains = if counts.is_by_host {
                scored.len()
            } else {
                let mut seen = vec![false; counts.peers.len()];
                scored
                    .iter()
                    .filter(|(_, node)| !std::mem::replace(&mut seen[counts.domains[*node]], true))
                    .count()
            };
            let weight = ((domains + 2) as f64).ln();
            for (sum, domain) in sums
                .iter_mut()
                .zip(scored.iter().map(|(_, node)| counts.domains[*node]))
                .filter(|(_, domain)| *domain != NONE)
            {
                *sum += f64::from(counts.peers[domain]) * weight + (counts.max_skew - 1.0);
            }
        }
        // No sum is negative, so this rounds.
        let raw: Vec<_> = sums.into_iter().map(|sum| (sum + 0.5) as i64).collect();
        let (least, most) = range(raw.iter().copied());
        let mut relative = remembering(|raw| {
            if most == 0 {
                MOST
            } else {
                MOST * (most + least - raw) / most
            }
        });
        for ((at, _), raw) in scored.into_iter().zip(raw) {
            each(at, relative(raw));
        }
    }
}

impl Counts {
    fn add(&mut self, node: NodeId) {
        self.peers[self.domains[node]] += u32::from(self.counted.contains(node));
    }
}
