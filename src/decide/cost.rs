//! What a workload costs, and what its constraints do.

use super::{Evaluation, Evaluator, evaluation::EvaluationError};
use crate::{
    diagnostic::Diagnostic,
    index::NodeSet,
    model::{Name, Workload, WorkloadKind},
    price::{Price, Pricer},
    scheduler::FilterPlugin,
};

pub struct Cost {
    pub pod: Option<Price>,
    pub replicas: usize,
    /// The cheapest node or pool that it may use.
    pub cheapest: Option<(Name, Price)>,
    /// The same, if it had no selector, affinity or volume.
    pub cheapest_unconstrained: Option<(Name, Price)>,
}

impl Evaluator<'_> {
    /// Fails for a broken annotation.
    pub fn cost(&self, workload: &Workload, pricer: Pricer<'_>) -> Result<Cost, Diagnostic> {
        match self.evaluate(workload, |evaluation| evaluation.cost(pricer)) {
            Ok(cost) => Ok(cost),
            Err(EvaluationError::BrokenAnnotation(broken)) => Err(broken),
            Err(EvaluationError::OverLimit) => Ok(Cost {
                pod: None,
                replicas: workload.replicas,
                cheapest: None,
                cheapest_unconstrained: None,
            }),
        }
    }
}

impl Evaluation<'_> {
    fn cost(&self, pricer: Pricer<'_>) -> Cost {
        let (nodes, fit) = (&self.evaluator.cluster.nodes, self.fit);
        let mut unconstrained = fit.offered.clone();
        for rejection in fit.rejections.iter().filter(|one| {
            matches!(
                one.constraint.plugin(),
                FilterPlugin::Resources | FilterPlugin::Taints
            )
        }) {
            unconstrained.remove(&rejection.permanent);
        }
        let cheapest = |some: &NodeSet| {
            let of_nodes = nodes
                .in_order(some)
                .map(|id| nodes.get(id))
                .filter_map(|node| Some((node.name.clone(), pricer.node(node)?)));
            of_nodes
                .chain(self.priced_pools(pricer))
                .min_by(|a, b| a.1.hourly.total_cmp(&b.1.hourly))
        };
        // A pod that fits nowhere still has a price, where the cluster's provider prices by the resource.
        let by_resource = || {
            let provider = nodes
                .in_order(&fit.offered)
                .find_map(|id| pricer.provider_of(nodes.get(id)));
            Pricer {
                provider: pricer.provider.or(provider),
                ..pricer
            }
            .pod(fit.context.requests, std::iter::empty())
        };
        Cost {
            pod: pricer
                .pod(
                    fit.context.requests,
                    nodes.in_order(&fit.possible).map(|id| nodes.get(id)),
                )
                .or_else(|| fit.possible.is_empty().then(by_resource)?),
            replicas: if self.workload.kind == WorkloadKind::DaemonSet {
                fit.possible.len()
            } else {
                self.workload.replicas
            },
            cheapest: cheapest(&fit.possible),
            cheapest_unconstrained: cheapest(&unconstrained),
        }
    }
}
