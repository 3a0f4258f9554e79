//! Soft spreads that have bunched up, where one replica could move to a better place.

use std::{cmp::Reverse, collections::BTreeMap};

use itertools::Itertools;

use super::{Rule, Severity, finding::Violation};
use crate::{
    decide::{Evaluator, NodeSearch, Verdict},
    index::{NodeId, NodeSet, Nodes},
    model::{Name, PodRecord},
    scheduler::{FilterContext, SoftSpread},
};

pub struct Bunch<'a> {
    pod: &'a PodRecord,
    peers: usize,
    violation: Violation,
}

/// A soft spread, with the number of peers for each value of its label.
struct Counted<'a> {
    spread: SoftSpread<'a>,
    counts: BTreeMap<&'a Name, usize>,
    nodes: &'a Nodes,
}

impl<'a> Counted<'a> {
    fn new(spread: SoftSpread<'a>, nodes: &'a Nodes) -> Self {
        let mut counts = BTreeMap::new();
        for value in spread
            .peers
            .iter()
            .filter_map(|peer| nodes.get(*peer).labels.get(spread.label))
        {
            *counts.entry(value).or_default() += 1;
        }
        Self {
            spread,
            counts,
            nodes,
        }
    }

    fn value(&self, node: NodeId) -> Option<&'a Name> {
        self.nodes.get(node).labels.get(self.spread.label)
    }

    fn at(&self, node: NodeId) -> usize {
        self.value(node)
            .and_then(|value| self.counts.get(value))
            .copied()
            .unwrap_or(0)
    }

    /// The nodes of the domains that have at least this many peers, but for the domain of `except`.
    fn holding(&self, least: usize, except: Option<NodeId>) -> NodeSet {
        let (own, mut nodes) = (except.and_then(|node| self.value(node)), NodeSet::default());
        let values = self
            .counts
            .iter()
            .filter(|(value, count)| **count >= least && Some(**value) != own);
        for domain in
            values.filter_map(|(value, _)| self.nodes.labels().with_value(self.spread.label, value))
        {
            domain.add_to(&mut nodes);
        }
        nodes
    }
}

/// The replica with the most peers beside it, of those that would be better off elsewhere.
pub fn worst<'a>(
    evaluator: Evaluator<'_>,
    context: FilterContext<'_>,
    placed: &[(&'a PodRecord, NodeId)],
    ready: &NodeSet,
) -> Option<Bunch<'a>> {
    let nodes = context.nodes();
    let levels: Vec<_> = context
        .soft_spreads()
        .into_iter()
        .map(|spread| Counted::new(spread, nodes))
        .collect();
    let bunch = |level: &Counted<'_>| {
        let &(pod, node) = placed
            .iter()
            .max_by_key(|(pod, node)| (level.at(*node), &pod.name))?;
        let (peers, SoftSpread { label, skew, .. }) = (level.at(node), &level.spread);
        let crowded = level.holding(peers.checked_sub(*skew).filter(|least| *least > 0)?, None);
        let mut better = nodes.labels().with_key(label).and(ready).without(&crowded);
        // A move must cost nothing on another level, or in what the pod prefers.
        for other in levels.iter().filter(|other| other.at(node) > 0) {
            better.keep(&nodes.labels().with_key(other.spread.label));
            better.remove(&other.holding(other.at(node), Some(node)));
        }
        for (_, preferred) in context
            .preferred_nodes()
            .filter(|(_, preferred)| preferred.contains(node))
        {
            better.keep(&preferred);
        }
        if better.is_empty() {
            return None;
        }
        let prospect = evaluator
            .schedule_replacement(
                pod.to_pod(),
                NodeSearch {
                    among: &better,
                    scored: false,
                },
            )
            .ok()?;
        let there = prospect
            .placed
            .filter(|_| prospect.verdict == Verdict::Fits)?
            .node;
        let (name, value, all) = (
            evaluator.config.level_name(label),
            level.value(node)?,
            level.spread.peers.len(),
        );
        let text = format!(
            "has bunched up: {peers} of {all} replicas share {name} {value}, against their soft spread"
        );
        let fix = format!("This is only advice. One of them could move to {there}.");
        let violation = Violation {
            fix: Some(fix),
            ..Violation::new(Rule::Spread, Severity::Advisory, text)
        };
        Some(Bunch {
            pod,
            peers,
            violation,
        })
    };
    // Of equal ones the last, which is the narrower level.
    levels
        .iter()
        .filter_map(bunch)
        .max_by_key(|bunch| bunch.peers)
}

/// Each pod of a StatefulSet has a template of its own, and would repeat the advice.
pub fn one_a_workload(
    mut bunches: Vec<Bunch<'_>>,
) -> impl Iterator<Item = (&PodRecord, Violation)> {
    bunches.sort_by_key(|bunch| Reverse((bunch.peers, &bunch.pod.name)));
    let firsts = bunches
        .into_iter()
        .unique_by(|bunch| (bunch.pod.namespace(), bunch.pod.workload()));
    firsts.map(|bunch| (bunch.pod, bunch.violation))
}
