//! Soft spreads that the cluster will not honour.

use crate::{
    annotation::{SPREAD, Spread, Strength},
    decide::Evaluation,
    model::{Pool, PoolSource, WorkloadKind, label},
    text,
};

impl Evaluation<'_> {
    fn soft_levels(&self) -> impl Iterator<Item = &Spread> {
        self.effective
            .placement
            .spread
            .iter()
            .filter(|spread| spread.strength != Strength::Required)
    }

    /// A node without the label is in no domain, so no peer repels a pod from it.
    pub(super) fn unlabelled_nodes(&self) -> impl Iterator<Item = String> {
        let (nodes, possible) = (&self.evaluator.cluster.nodes, &self.fit.possible);
        self.soft_levels().filter_map(move |Spread { label, named, .. }| {
            let lacking = possible.without(&nodes.labels().with_key(label));
            let names = || text::some_of(nodes.names(&lacking).collect::<Vec<_>>().into_iter(), 3);
            match lacking.len() {
                0 => None,
                // `all` asks for whichever levels the cluster has.
                all if all == possible.len() => named
                    .then(|| format!("no matching node has a {label} label, so {SPREAD} has no effect on that level.")),
                1 => Some(format!("node {} has no {label} label, so replicas may pile up there.", names())),
                _ => Some(format!("nodes {} have no {label} label, so replicas may pile up there.", names())),
            }
        })
    }

    /// Karpenter tries each preferred term as a required one, and drops the heaviest first. So to get rid of one that
    /// can never be met, it drops every heavier one too.
    pub(super) fn costly_level(&self) -> Option<String> {
        let is_replicated = self.workload.replicas > 1 || self.workload.kind == WorkloadKind::Pod;
        if !is_replicated || self.soft_levels().nth(1).is_none() {
            return None;
        }
        let mut pools = self.serving_pools();
        pools.retain(|pool| pool.source == PoolSource::Karpenter);
        let can_vary = |spread: &&Spread| {
            let with_label = || {
                pools
                    .iter()
                    .filter(|pool| pool.may_have_label(&spread.label))
            };
            let values = |pool: &&Pool| {
                pool.values(&spread.label)
                    .map(|values| values.cloned().collect::<Vec<_>>())
            };
            let listed = with_label()
                .map(values)
                .collect::<Option<Vec<_>>>()
                .map(|lists| lists.concat());
            match spread.label.as_str() {
                label::HOSTNAME => true,
                // One Karpenter serves one region.
                label::REGION => false,
                _ => listed.is_none_or(|values| values.iter().any(|value| *value != values[0])),
            }
        };
        let (met, unmet): (Vec<_>, Vec<_>) = self.soft_levels().partition(can_vary);
        let lightest = unmet
            .iter()
            .map(|spread| spread.strength)
            .min()
            .filter(|_| !pools.is_empty())?;
        let names = |levels: Vec<&Spread>| {
            levels
                .iter()
                .map(|spread| self.evaluator.config.level_name(&spread.label))
                .collect::<Vec<_>>()
                .join(", ")
        };
        let lost = names(
            met.iter()
                .copied()
                .filter(|spread| spread.strength >= lightest)
                .collect(),
        );
        (!lost.is_empty()).then(|| {
            format!(
                "Karpenter cannot spread over {}, and then gives up {lost} too when it adds nodes; write {SPREAD}: {}.",
                names(unmet),
                names(met)
            )
        })
    }
}
