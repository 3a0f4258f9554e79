//! What an audit says about one pod or workload.

use itertools::Itertools;

use super::{
    BudgetRefusal, Destination, EvictionLimit, EvictionOutcome, IncompleteView, ProtectionReason,
};
use crate::{
    diagnostic::{Code, Diagnostic, Severity},
    model::{CustomTemplate, Name, Owner, PodRecord, Workload},
};

/// A pod or a workload, what is wrong with it, and what the plan does about it.
#[derive(Debug)]
pub struct Finding {
    pub namespace: Name,
    /// The name of the pod, or of the workload if that is what the finding is about.
    pub name: Name,
    pub workload: Owner,
    /// For a finding about a custom resource, which of its templates is meant.
    pub template: Option<Box<CustomTemplate>>,
    pub node: Option<Name>,
    /// Each message is a clause whose subject is the pod, as in "loses its node".
    pub violations: Vec<Diagnostic>,
    /// Whether the plan evicts the pod.
    pub evicts: bool,
    /// Why the pod is evicted or kept, in the order in which to tell it.
    pub explanations: Vec<Explanation>,
    /// The node that the pod could go to, whether or not it is evicted.
    pub destination: Option<Name>,
    /// Set only if the eviction was handed to an executor.
    pub outcome: Option<EvictionOutcome>,
}

/// One part of the answer to "why is this pod evicted, or kept?"
#[derive(Debug, PartialEq, Eq)]
pub enum Explanation {
    /// Why `enforce` would deny the workload, or why it has no node.
    Denied(Box<Diagnostic>),
    /// Why a Pending pod fits no node, or why berth cannot tell.
    Unschedulable(Box<Diagnostic>),
    /// A Pending pod fits this many nodes, and only waits for the scheduler.
    Schedulable { nodes: usize },
    /// A StatefulSet keeps a Pending pod as it is, even once its template is mended.
    NotReplaced { is_template_mended: bool },
    /// Why berth does not evict the pod.
    Kept(KeepReason),
    /// Kubernetes deletes the pod itself, for a NoExecute taint.
    DeletedByKubernetes,
    /// Where the pod's replacement can go.
    Replacement(Destination),
    /// An earlier move ends the pod's anti-affinity conflict.
    ConflictResolved,
}

/// Why berth does not evict a pod that breaks a constraint.
#[derive(Debug, PartialEq, Eq)]
pub enum KeepReason {
    /// No strategy evicts for its violations, which are all advisory.
    OnlyAdvice,
    /// No strategy evicts for its violations.
    NoStrategy,
    /// The policy selects fewer than two ready nodes.
    TooFewNodes,
    /// Its node is not ready, or the policy's `nodeSelector` leaves it out.
    NodeNotSelected,
    /// Its node is not ready, so no kubelet could confirm that it has stopped.
    NodeNotReady,
    /// The strategy's `namespaces` or `labelSelector` leaves it out.
    OutsideStrategyScope,
    /// The `DefaultEvictor` leaves it alone.
    Protected(ProtectionReason),
    /// None of the nodes where the strategy looks would take its replacement.
    NoNodeFits,
    /// berth could not read the whole cluster.
    IncompleteView(IncompleteView),
    /// The plan has already made the `count` evictions that a limit allows.
    LimitReached { limit: EvictionLimit, count: usize },
    /// The Eviction API would refuse, because of a PodDisruptionBudget.
    DisruptionBudget(BudgetRefusal),
}

impl Finding {
    /// A finding that keeps the pod, and has no explanation yet.
    pub(super) fn of_pod(pod: &PodRecord, violations: Vec<Diagnostic>) -> Self {
        Self {
            namespace: pod.namespace().clone(),
            name: pod.name.clone(),
            workload: pod.workload(),
            template: None,
            node: pod.node.clone(),
            violations,
            evicts: false,
            explanations: Vec::new(),
            destination: None,
            outcome: None,
        }
    }

    /// Whether the pod is kept for one of the evictor's protections.
    pub(super) fn is_protected(&self) -> bool {
        let mut explanations = self.explanations.iter();
        explanations
            .any(|explanation| matches!(explanation, Explanation::Kept(KeepReason::Protected(_))))
    }

    pub(super) fn of_denied_workload(workload: &Workload, cause: Diagnostic) -> Self {
        let message = if workload.is_enforced() {
            "would be denied in enforce mode"
        } else {
            "would be denied if workloads in the configuration named its kind"
        };
        Self::of_workload(workload, Diagnostic::warning(Code::Denied, message), cause)
    }

    pub(super) fn of_stranded_workload(
        workload: &Workload,
        message: &str,
        cause: Diagnostic,
    ) -> Self {
        Self::of_workload(workload, Diagnostic::error(Code::Stranded, message), cause)
    }

    fn of_workload(workload: &Workload, mut violation: Diagnostic, cause: Diagnostic) -> Self {
        violation.field.clone_from(&cause.field);
        Self {
            namespace: workload.metadata.namespace.clone(),
            name: workload.metadata.name.clone(),
            workload: workload.as_owner(),
            template: workload.custom_template.clone(),
            node: None,
            violations: vec![violation],
            evicts: false,
            explanations: vec![Explanation::Denied(Box::new(cause))],
            destination: None,
            outcome: None,
        }
    }

    /// The kind of the object that the finding is about.
    pub fn kind(&self) -> &str {
        if matches!(self.codes().next(), Some(Code::Denied | Code::Stranded)) {
            &self.workload.kind
        } else {
            "Pod"
        }
    }

    /// The codes of the violations, each one once.
    pub fn codes(&self) -> impl Iterator<Item = Code> {
        self.violations
            .iter()
            .map(|violation| violation.code)
            .dedup()
    }

    /// The severity of the worst violation.
    pub fn severity(&self) -> Severity {
        self.violations
            .iter()
            .map(|violation| violation.severity)
            .max()
            .unwrap_or(Severity::Advisory)
    }

    pub(super) fn sort_key(&self) -> (&Name, &Owner, &Name) {
        (&self.namespace, &self.workload, &self.name)
    }
}

/// A pod's violations as one clause, which the report and the eviction's Event
/// both put after the pod's name. Their fixes are printed separately.
pub fn join_violations(violations: &[Diagnostic]) -> String {
    violations
        .iter()
        .map(|violation| &violation.message)
        .join("; ")
}
