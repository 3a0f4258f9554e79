//! A fit in full, for a person who asks: the nodes, the scheduler's own counts, and the funnel.

use std::collections::BTreeMap;

use super::{FilterPlugin, Fit};
use crate::{index::NodeSet, model::Name};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FilterSummary {
    pub offered: usize,
    pub feasible: Vec<Name>,
    /// kube-scheduler's strings, each with the number of nodes that it would give it for.
    pub reasons: BTreeMap<String, usize>,
    /// How many nodes are left after each rule that rejects some.
    pub funnel: Vec<(FilterPlugin, usize)>,
}

impl Fit<'_> {
    pub fn report(&self) -> FilterSummary {
        let (mut left, mut funnel) = (self.offered.clone(), Vec::new());
        let mut reasons: BTreeMap<_, NodeSet> = BTreeMap::new();
        for of_rule in self
            .rejections
            .chunk_by(|a, b| a.constraint.plugin() == b.constraint.plugin())
        {
            let (rule, before) = (of_rule[0].constraint.plugin(), left.clone());
            for rejection in of_rule {
                let counted = rejection.nodes.and(if rule.gives_every_reason() {
                    &before
                } else {
                    &left
                });
                left.remove(&counted);
                if !counted.is_empty() {
                    reasons
                        .entry(rejection.constraint.reason())
                        .or_default()
                        .add(&counted);
                }
            }
            if left.len() < before.len() {
                funnel.push((rule, left.len()));
            }
        }
        FilterSummary {
            offered: self.offered.len(),
            feasible: self
                .context
                .nodes()
                .names(&self.feasible)
                .cloned()
                .collect(),
            reasons: reasons
                .into_iter()
                .map(|(reason, nodes)| (reason.into_owned(), nodes.len()))
                .collect(),
            funnel,
        }
    }
}
