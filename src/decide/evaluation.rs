//! One workload's first pod, weighed against the nodes and the pools.

use super::{
    Audience, Evaluator,
    effective_pod::{EffectivePod, REVISION},
};
use crate::{
    annotation::Placement,
    autoscaler::PodRequirements,
    diagnostic::Diagnostic,
    explain::Diagnosis,
    model::{Amounts, Autoscaler, Controller, Pod, Pool, PoolSource, Taint, Workload},
    scheduler::{FilterContext, Fit, Simulation},
    work::{Exceeded, Limit},
};

#[derive(Clone, Copy)]
pub struct Evaluation<'a> {
    pub evaluator: Evaluator<'a>,
    pub workload: &'a Workload,
    pub effective: &'a EffectivePod,
    pub fit: &'a Fit<'a>,
    pub pools: &'a [&'a Pool],
}

/// Why a workload has no answer.
pub enum EvaluationError {
    BrokenAnnotation(Diagnostic),
    OverLimit,
}

impl<'a> Evaluator<'a> {
    /// There is no other way to a case than this and the next, so all that is asked of one is under the limit on work.
    pub(super) fn evaluate<T>(
        &self,
        workload: &Workload,
        then: impl FnOnce(Evaluation<'_>) -> T,
    ) -> Result<T, EvaluationError> {
        let answer =
            Limit::FULL.run(|| Ok(self.weigh(workload, &self.make(workload, 0, REVISION)?, then)));
        answer
            .map_err(|Exceeded| EvaluationError::OverLimit)?
            .map_err(EvaluationError::BrokenAnnotation)
    }

    /// The scheduler takes a stored pod as it is, whatever its annotations say.
    pub(super) fn with_stored_pod<T>(
        &self,
        pod: Pod,
        then: impl FnOnce(Evaluation<'_>) -> T,
    ) -> Result<T, Exceeded> {
        let effective = EffectivePod {
            pod: pod.clone(),
            placement: Placement::default(),
            is_admitted: true,
        };
        Limit::FULL.run(|| self.weigh(&pod.into(), &effective, then))
    }

    fn weigh<T>(
        &self,
        workload: &Workload,
        effective: &EffectivePod,
        then: impl FnOnce(Evaluation<'_>) -> T,
    ) -> T {
        let owner = Controller {
            kind: workload.kind.name().into(),
            name: workload.metadata.name.clone(),
        };
        let simulation =
            Simulation::without_pods_of(owner, &workload.metadata.namespace, self.cluster);
        let (requests, starting) = (effective.pod.spec.requests(), self.starting_nodes());
        let fit = self.fit(&effective.pod, &requests, &simulation);
        // A new node is of no use to a pod that names its node.
        let pools = self
            .config
            .pools
            .iter()
            .chain(self.cluster.objects.pools())
            .chain(&starting);
        let pools: Vec<_> = pools
            .filter(|_| !fit.context.bypasses_scheduler())
            .collect();
        then(Evaluation {
            evaluator: *self,
            workload,
            effective,
            fit: &fit,
            pools: &pools,
        })
    }

    pub(super) fn fit<'b>(
        &self,
        pod: &'b Pod,
        requests: &'b Amounts,
        simulation: &'b Simulation,
    ) -> Fit<'b>
    where
        'a: 'b,
    {
        self.context(pod, requests, simulation).fit()
    }

    pub fn context<'b>(
        &self,
        pod: &'b Pod,
        requests: &'b Amounts,
        simulation: &'b Simulation,
    ) -> FilterContext<'b>
    where
        'a: 'b,
    {
        FilterContext {
            pod,
            requests,
            simulation,
            cluster: self.cluster,
            config: self.config,
            now: self.now,
            counts_nominees: false,
        }
    }

    /// A node that its cloud has yet to label may still become what a pod asks for.
    fn starting_nodes(&self) -> Vec<Pool> {
        let (nodes, config) = (&self.cluster.nodes, self.config);
        let starting = nodes
            .taints()
            .filter(|(taint, _)| taint.key == Taint::UNINITIALIZED);
        let starting = starting
            .flat_map(|(_, some)| nodes.in_order(&some.to_set()).collect::<Vec<_>>())
            .map(|id| nodes.get(id));
        let offered = starting.filter(|node| !config.ignore_nodes.contains(&node.name));
        offered
            .map(|node| {
                Pool::of_starting(node, |taint| taint.is_transient(&config.transient_taints))
            })
            .collect()
    }
}

impl<'a> Evaluation<'a> {
    pub fn diagnosis(&self) -> Diagnosis<'a> {
        let thorough = self.evaluator.audience != Audience::Admission;
        let brief = self.evaluator.config.brief_messages && !thorough;
        Diagnosis {
            fit: self.fit,
            placement: &self.effective.placement,
            refusals: Vec::new(),
            thorough,
            brief,
        }
    }

    /// Why no node takes the pod now, without a full stop.
    pub fn why_nowhere(&self) -> String {
        let diagnosis = self.diagnosis();
        let why = if self.fit.possible.is_empty() {
            diagnosis.never()
        } else {
            diagnosis.waits()
        };
        why.message.trim_end_matches('.').into()
    }

    /// The pools that could add a node for the pod.
    pub fn serving_pools(&self) -> Vec<&'a Pool> {
        let requirements = (!self.pools.is_empty()).then(|| PodRequirements::of(self.fit.context));
        self.pools
            .iter()
            .copied()
            .filter(|pool| {
                requirements
                    .as_ref()
                    .is_some_and(|requirements| requirements.refusal(pool).is_none())
            })
            .collect()
    }

    /// An autoscaler that may add nodes of any shape.
    pub fn unseen_autoscaler(&self) -> Option<Autoscaler> {
        let Evaluator {
            cluster, config, ..
        } = self.evaluator;
        let shows_its_pools = |one: &Autoscaler| {
            *one == Autoscaler::Karpenter
                && cluster
                    .objects
                    .pools()
                    .any(|pool| pool.source == PoolSource::Karpenter)
        };
        cluster
            .autoscalers()
            .find(|one| !shows_its_pools(one))
            .filter(|_| !config.autoscaler_declared && !self.fit.context.bypasses_scheduler())
    }

    pub fn can_grow(&self) -> bool {
        self.unseen_autoscaler().is_some() || !self.serving_pools().is_empty()
    }
}
