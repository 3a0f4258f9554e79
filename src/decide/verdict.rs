//! From the result of the filters to a verdict. The verdict is `never` only
//! after every way for the pod to run is ruled out.

use std::cell::LazyCell;

use strum::{IntoStaticStr, VariantArray};

use super::{
    evaluation::Evaluation,
    uncertainty::{self, Uncertainty},
};
use crate::{
    autoscaler::PodRequirements,
    diagnostic::{Code, Consequence, Diagnostic},
    explain::Diagnosis,
    model::{Effect, Toleration, WorkloadKind, is_extended},
    text,
};

/// Whether a pod can be scheduled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, IntoStaticStr, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Verdict {
    /// Some node passes every filter now.
    Fits,
    /// No node does now, but one can later.
    Waits,
    /// No node or pool would take it, even in an empty and healthy cluster.
    Never,
    /// berth cannot tell.
    Unknown,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A verdict with its cause, before any mode is applied.
pub struct Assessment {
    pub verdict: Verdict,
    /// Absent only for `Fits`.
    pub cause: Option<Diagnostic>,
    /// Present only for `Waits`.
    pub wait: Option<Wait>,
}

/// What will end a pod's wait.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    /// Nothing that berth can see.
    Indefinite,
    ForPreemptionOrScaleUp,
    /// Its volume is being provisioned, which is normal for a new pod.
    ForProvisioning,
}

impl Assessment {
    const FITS: Self = Self {
        verdict: Verdict::Fits,
        cause: None,
        wait: None,
    };

    /// `next` is a clause such as "pods will wait".
    fn waits(cause: Diagnostic, wait: Wait, next: impl Into<String>) -> Self {
        let cause = cause.with_consequence(Consequence::Expected(next.into()));
        Self {
            wait: Some(wait),
            ..Self::with_cause(Verdict::Waits, Code::Waits, cause)
        }
    }

    fn never(cause: Diagnostic) -> Self {
        Self::with_cause(Verdict::Never, Code::Never, cause)
    }

    fn unknown(cause: Diagnostic) -> Self {
        Self::with_cause(Verdict::Unknown, Code::Unknown, cause)
    }

    fn with_cause(verdict: Verdict, code: Code, cause: Diagnostic) -> Self {
        Self {
            verdict,
            cause: Some(Diagnostic { code, ..cause }),
            wait: None,
        }
    }
}

/// The one function that reaches a verdict.
pub fn assess(evaluation: &Evaluation<'_>) -> Assessment {
    let assessment = assess_as_seen(evaluation);
    match uncertainty::find(evaluation, assessment.verdict) {
        None => assessment,
        Some(uncertainty) => {
            Assessment::unknown(explain_unknown(evaluation, assessment, uncertainty))
        }
    }
}

/// The cause for a workload that reached the limit on work.
pub fn over_limit() -> Diagnostic {
    not_checked("checking it takes more work than berth's limit allows")
}

fn not_checked(why: &str) -> Diagnostic {
    Diagnostic::warning(Code::Unknown, format!("fit not checked: {why}"))
}

fn explain_unknown(
    evaluation: &Evaluation<'_>,
    as_seen: Assessment,
    uncertainty: Uncertainty,
) -> Diagnostic {
    if !uncertainty.nodes_are_known {
        return not_checked(&uncertainty.why);
    }
    // The likely typo is still worth showing.
    if as_seen.verdict == Verdict::Never
        && let Some(cause) = as_seen.cause
    {
        return cause.with_consequence(Consequence::NotDenied(uncertainty.why));
    }
    let suitable = evaluation.fit.feasible_if_empty.len();
    let nodes = text::count(evaluation.fit.considered.len(), "node");
    not_checked(&uncertainty.why).with_note(format!(
        "By labels, taints and size, it suits {suitable} of {nodes}."
    ))
}

/// The verdict if berth's view of the cluster and of the pod is whole and current.
fn assess_as_seen(evaluation: &Evaluation<'_>) -> Assessment {
    let fit = evaluation.fit;
    if !fit.feasible.is_empty() {
        return Assessment::FITS;
    }

    let requirements = LazyCell::new(|| PodRequirements::of(fit.context));
    let mut diagnosis = evaluation.diagnosis();
    let mut matching_pool = None;
    for pool in evaluation.pools {
        match requirements.mismatch(pool) {
            Some(mismatch) => diagnosis.pool_mismatches.push((pool, mismatch)),
            None if matching_pool.is_none() => matching_pool = Some(diagnosis.pool_name(pool)),
            None => {}
        }
    }
    if !fit.feasible_if_empty.is_empty() {
        return assess_wait(evaluation, &diagnosis, matching_pool);
    }
    if let Some(pool) = matching_pool {
        let cause = Diagnostic::warning(Code::Waits, "no node suits it yet");
        let next = format!("pods will wait for {pool}");
        return Assessment::waits(cause, Wait::ForPreemptionOrScaleUp, next);
    }

    let cause = diagnosis.explain_never();
    if let Some(autoscaler) = evaluation.scale_up().autoscaler_with_unknown_pools()
        && !requirements.contradict_each_other()
    {
        let consequence = Consequence::MayScaleUp(autoscaler.name());
        return Assessment::unknown(cause.with_consequence(consequence));
    }
    if could_run_with_device_tolerations(evaluation) {
        let why = "managed clusters add that toleration to pods";
        return Assessment::unknown(cause.with_consequence(Consequence::NotDenied(why.into())));
    }
    Assessment::never(cause)
}

/// For a pod that some node could take, though none can now.
fn assess_wait(
    evaluation: &Evaluation<'_>,
    diagnosis: &Diagnosis<'_>,
    matching_pool: Option<String>,
) -> Assessment {
    let fit = evaluation.fit;
    let cause = diagnosis.explain_waits();
    if diagnosis.waits_for_provisioning() {
        return Assessment::waits(cause, Wait::ForProvisioning, "pods will wait for it");
    }
    if let Some(node) = fit.preemption() {
        let node = &fit.context.nodes().get(node).name;
        let next = format!("preemption would place it, on {node} for one");
        return Assessment::waits(cause, Wait::ForPreemptionOrScaleUp, next);
    }
    if fit.is_stopped_by_a_claim() {
        return Assessment::waits(cause, Wait::Indefinite, "pods will wait");
    }
    if let Some(pool) = matching_pool {
        let next = format!("pods will wait for {pool}");
        return Assessment::waits(cause, Wait::ForPreemptionOrScaleUp, next);
    }
    let wait = match evaluation.scale_up().autoscaler_with_unknown_pools() {
        Some(_) => Wait::ForPreemptionOrScaleUp,
        None => Wait::Indefinite,
    };
    Assessment::waits(cause, wait, "pods will wait")
}

/// The API server's `ExtendedResourceToleration` plugin makes a pod tolerate a
/// taint that is named after a resource which the pod requests. berth cannot
/// see whether the plugin is on. On a Pod, it has already acted.
fn could_run_with_device_tolerations(evaluation: &Evaluation<'_>) -> bool {
    if evaluation.workload.kind == WorkloadKind::Pod {
        return false;
    }
    let context = evaluation.fit.context;
    let mut tolerations = Vec::new();
    for resource in context.requests.keys() {
        if is_extended(resource) {
            tolerations.push(Toleration::of_key(resource, Some(Effect::NoSchedule)));
        }
    }
    if tolerations.is_empty() {
        return false;
    }
    let mut pod = context.pod.clone();
    pod.spec.tolerations.extend(tolerations);
    let fit = evaluation.filter_again(&pod, context.simulation);
    let tolerating = Evaluation {
        fit: &fit,
        ..*evaluation
    };
    !fit.feasible_if_empty.is_empty() || !tolerating.scale_up().matching_pools().is_empty()
}
