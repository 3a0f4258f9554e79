//! The last step of an eviction: the policy's limits, the disruption budgets,
//! and the request itself.

use foldhash::HashMap;
use strum::IntoStaticStr;

use super::{
    KeepReason, budgets::DisruptionBudgets, candidate::EvictionCandidate, context::AuditContext,
    policy::DeschedulerPolicy,
};
use crate::{
    diagnostic::Diagnostic,
    model::{Name, PodRecord},
};

/// Carries out each eviction as soon as it is planned, so that the rest of the
/// plan builds on what really happened.
pub trait EvictionExecutor {
    /// Evicts the pod for these violations.
    fn evict(&mut self, pod: &PodRecord, violations: &[Diagnostic]) -> EvictionOutcome;

    /// Whether the API server counts each eviction against the pod's disruption
    /// budget. In a dry run it does not, so the plan keeps the count.
    fn spends_budgets(&self) -> bool;
}

/// What came of asking the API server to evict a pod. Each string is one or
/// more sentences that say why. The variants' names are the JSON's `outcome`.
#[derive(Clone, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum EvictionOutcome {
    Evicted,
    /// A server-side dry run passed.
    DryRun,
    /// A PodDisruptionBudget does not allow the eviction.
    Refused(String),
    /// The pod was already deleted, or another pod has taken its name.
    Gone,
    Failed(String),
    /// No clear answer came, so the pod may have been evicted.
    Unknown(String),
    /// berth stopped evicting before it reached this pod.
    NotTried(String),
}

impl EvictionOutcome {
    /// Whether the pod was evicted, or would have been but for the dry run.
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Evicted | Self::DryRun)
    }

    /// Whether berth could not do its job. A refusal is an answer, not an error.
    pub fn is_error(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::Unknown(_) | Self::NotTried(_))
    }
}

/// A policy's limit on the number of evictions. It converts to its key's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
pub enum EvictionLimit {
    #[strum(serialize = "maxNoOfPodsToEvictTotal")]
    Total,
    #[strum(serialize = "maxNoOfPodsToEvictPerNode")]
    PerNode,
    #[strum(serialize = "maxNoOfPodsToEvictPerNamespace")]
    PerNamespace,
}

/// Counts evictions and performs them, as the descheduler's `PodEvictor` does.
pub struct PodEvictor<'e> {
    executor: Option<&'e mut dyn EvictionExecutor>,
    total: usize,
    per_node: HashMap<Option<Name>, usize>,
    per_namespace: HashMap<Name, usize>,
}

impl<'e> PodEvictor<'e> {
    pub fn new(executor: Option<&'e mut dyn EvictionExecutor>) -> Self {
        Self {
            executor,
            total: 0,
            per_node: HashMap::default(),
            per_namespace: HashMap::default(),
        }
    }

    /// Returns the executor's outcome, or `None` if there is no executor and the
    /// eviction is only planned. Fails if the eviction must not be attempted.
    pub fn evict(
        &mut self,
        audit: &AuditContext<'_>,
        budgets: &mut DisruptionBudgets,
        candidate: &EvictionCandidate<'_>,
    ) -> Result<Option<EvictionOutcome>, KeepReason> {
        let pod = candidate.pod;
        if let Some(incomplete) = &audit.incomplete {
            return Err(KeepReason::IncompleteView(incomplete.clone()));
        }
        self.check_limits(audit.options.policy, pod)?;
        if !self.server_spends_budgets() {
            budgets.spend(pod).map_err(KeepReason::DisruptionBudget)?;
        }
        let Some(executor) = &mut self.executor else {
            self.count(pod);
            return Ok(None);
        };
        let outcome = executor.evict(pod, &candidate.violations);
        if outcome.is_success() {
            self.count(pod);
        }
        Ok(Some(outcome))
    }

    fn server_spends_budgets(&self) -> bool {
        self.executor
            .as_ref()
            .is_some_and(|executor| executor.spends_budgets())
    }

    fn check_limits(&self, policy: &DeschedulerPolicy, pod: &PodRecord) -> Result<(), KeepReason> {
        let on_node = self.per_node.get(&pod.node).unwrap_or(&0);
        let in_namespace = self.per_namespace.get(pod.namespace()).unwrap_or(&0);
        check_limit(EvictionLimit::Total, policy.max_total, self.total)?;
        check_limit(EvictionLimit::PerNode, policy.max_per_node, *on_node)?;
        check_limit(
            EvictionLimit::PerNamespace,
            policy.max_per_namespace,
            *in_namespace,
        )
    }

    fn count(&mut self, pod: &PodRecord) {
        let namespace = pod.namespace().clone();
        self.total += 1;
        *self.per_node.entry(pod.node.clone()).or_default() += 1;
        *self.per_namespace.entry(namespace).or_default() += 1;
    }
}

fn check_limit(limit: EvictionLimit, max: Option<usize>, count: usize) -> Result<(), KeepReason> {
    match max {
        Some(max) if count >= max => Err(KeepReason::LimitReached { limit, count }),
        Some(_) | None => Ok(()),
    }
}
