//! What a verdict leads to in each mode: a denial, a warning or nothing.

use super::{
    Action, Decision, Evaluator, Outcome, Verdict,
    evaluation::Evaluation,
    evaluator::EvaluationError,
    verdict::{self, Assessment, Wait},
};
use crate::{
    annotation::{self, Annotation},
    config::Mode,
    diagnostic::{Code, Diagnostic, Severity},
    model::{Kind, Workload},
};

/// The mode that applies to a pod.
pub struct ModeChoice {
    pub mode: Mode,
    /// Says why a mode that someone asked for is ignored.
    pub warning: Option<Diagnostic>,
}

/// The pod's own mode, else its namespace's, else the configured one.
pub fn choose_mode(
    evaluator: &Evaluator<'_>,
    namespace: &str,
    pod_mode: Option<Mode>,
) -> ModeChoice {
    let mut choice = namespace_mode(evaluator, namespace);
    let Some(pod_mode) = pod_mode else {
        return choice;
    };
    if pod_mode >= choice.mode || evaluator.config.pods_may_weaken_fit {
        choice.mode = pod_mode;
        return choice;
    }
    let message = format!(
        "{}: {} is ignored: pods here may not weaken the mode, which is {}",
        Annotation::Fit,
        pod_mode.name(),
        choice.mode.name()
    );
    choice.warning = Some(Diagnostic::warning(Code::Advice, message).at(Annotation::Fit.field()));
    choice
}

fn namespace_mode(evaluator: &Evaluator<'_>, name: &str) -> ModeChoice {
    let mut choice = ModeChoice {
        mode: evaluator.config.default_mode,
        warning: None,
    };
    let namespace = evaluator.cluster.objects.namespace(name);
    let key = Annotation::Fit.key();
    let Some(label) = namespace.and_then(|namespace| namespace.labels.get(key)) else {
        return choice;
    };
    match annotation::mode_named(label) {
        Ok(mode) => choice.mode = mode,
        Err(unknown) => {
            let prefix = format!("the {key} label of namespace {name} is ignored: ");
            choice.warning = Some(Diagnostic {
                code: Code::Advice,
                severity: Severity::Warning,
                ..unknown.prefixed(&prefix)
            });
        }
    }
    choice
}

/// The decision for a verdict in `mode`.
pub fn apply(evaluation: &Evaluation<'_>, assessment: Assessment, mode: Mode) -> Decision {
    let action = if is_deniable(evaluation, &assessment, mode)
        && !is_exempt(&evaluation.evaluator, evaluation.workload)
    {
        Action::of_fault_in(mode)
    } else {
        Action::Allow
    };
    let outcome = Outcome::Verdict(assessment.verdict);
    let wants_dry_run = wants_dry_run(evaluation, &assessment, mode, action);
    let mut decision = Decision::new(outcome, mode, action, assessment.cause);
    decision.wants_dry_run = wants_dry_run;
    let is_normal =
        assessment.wait == Some(Wait::ForProvisioning) || evaluation.is_daemon_or_mirror();
    if is_normal {
        decision.warns_of_cause = false;
    }
    decision
}

/// Why the mode `enforce` would deny the workload if it were created now.
pub fn denial_if_enforced(evaluation: &Evaluation<'_>) -> Option<Diagnostic> {
    if evaluation.mode().mode == Mode::Skip {
        return None;
    }
    let decision = apply(evaluation, verdict::assess(evaluation), Mode::Enforce);
    if decision.is_denied() {
        decision.cause
    } else {
        None
    }
}

fn is_deniable(evaluation: &Evaluation<'_>, assessment: &Assessment, mode: Mode) -> bool {
    let old = evaluation.old;
    // Denying what a controller creates takes its workload down, and no person sees why.
    let has_controller = evaluation.workload.metadata.controller.is_some();
    match assessment.verdict {
        Verdict::Never if has_controller && mode != Mode::Strict => false,
        // An update that does not make things worse must pass.
        Verdict::Never => !old.is_some_and(|old| may_have_been_never(evaluation, old)),
        Verdict::Waits => {
            mode == Mode::Strict
                && assessment.wait == Some(Wait::Indefinite)
                && !has_controller
                && old.is_none()
        }
        Verdict::Fits | Verdict::Unknown => false,
    }
}

/// Whether the stored object may have been `never` already, so that the update is no worse.
fn may_have_been_never(evaluation: &Evaluation<'_>, old: &Workload) -> bool {
    match evaluation.evaluator.evaluate(old, verdict::assess) {
        Ok(assessment) if assessment.may_change_in_admission => {
            is_never_by_dry_run_alone(evaluation)
        }
        Ok(assessment) => assessment.verdict == Verdict::Never,
        Err(EvaluationError::OverLimit) => true,
        Err(EvaluationError::BrokenAnnotation(_)) => false,
    }
}

/// The old template gets no dry run. If the new one would be in the same doubt without its own, the
/// two may be alike, and scaling a workload must not be denied.
fn is_never_by_dry_run_alone(evaluation: &Evaluation<'_>) -> bool {
    if evaluation.workload.dry_run_pod.is_none() {
        return false;
    }
    let template_alone = Workload {
        dry_run_pod: None,
        ..evaluation.workload.clone()
    };
    let assessed = evaluation.evaluator.evaluate(&template_alone, |alone| {
        verdict::assess(&Evaluation {
            old: evaluation.old,
            ..*alone
        })
    });
    !assessed.is_ok_and(|assessment| assessment.verdict == Verdict::Never)
}

/// A dry run is worth its cost only before a denial, or before a warning that a person will read.
fn wants_dry_run(
    evaluation: &Evaluation<'_>,
    assessment: &Assessment,
    mode: Mode,
    action: Action,
) -> bool {
    if !evaluation.precedes_admission() {
        return false;
    }
    let has_reader = || {
        mode != Mode::Skip
            && evaluation.workload.metadata.controller.is_none()
            && !is_exempt(&evaluation.evaluator, evaluation.workload)
    };
    let may_be_wrong = assessment.may_change_in_admission || assessment.verdict == Verdict::Never;
    action != Action::Allow || (may_be_wrong && has_reader())
}

/// Whether the workload is never denied for fit, in any mode.
pub fn is_exempt(evaluator: &Evaluator<'_>, workload: &Workload) -> bool {
    workload.is_daemon_or_mirror()
        || workload.suspended
        || workload.replicas == 0
        || workload.metadata.deleting
        || evaluator.is_system_namespace(&workload.metadata.namespace)
}

/// Whether the workload gets advice. Nobody would read it on an object that a controller makes, and
/// it could be wrong while the view is out of sync.
pub fn gets_advice(evaluation: &Evaluation<'_>) -> bool {
    let metadata = &evaluation.workload.metadata;
    metadata.controller.is_none()
        && !metadata.deleting
        && !metadata.is_mirror()
        && is_in_sync(&evaluation.evaluator)
}

/// Whether that includes advice on where its pods go, which holds only for the default scheduler.
pub fn gets_advice_on_placement(evaluation: &Evaluation<'_>) -> bool {
    let scheduler = evaluation.effective.pod.spec.scheduler_name.as_ref();
    !evaluation.is_daemon_or_mirror()
        && scheduler.is_none_or(|name| evaluation.evaluator.config.schedules_as_default(name))
}

/// Missing pods only make the nodes look emptier.
pub fn is_in_sync(evaluator: &Evaluator<'_>) -> bool {
    let mut sync_errors = evaluator.cluster.sync_errors();
    sync_errors.all(|(kind, _)| kind == Kind::Pod || !kind.affects_verdicts())
}

/// A broken annotation is denied in every mode, because running without the
/// constraint would be worse than not running. But an object that is already
/// stored with the same fault must stay editable.
pub fn for_broken_annotation(
    evaluator: &Evaluator<'_>,
    broken: Diagnostic,
    workload: &Workload,
    old: Option<&Workload>,
) -> Decision {
    let is_stored = old.is_some_and(|old| may_have_same_fault(evaluator, old, &broken));
    let action = if is_stored || workload.metadata.deleting {
        Action::Allow
    } else {
        Action::Deny
    };
    let mode = evaluator.config.default_mode;
    let mut decision = Decision::new(Outcome::BrokenAnnotation, mode, action, Some(broken));
    decision.warns_of_cause = action == Action::Allow;
    decision
}

fn may_have_same_fault(evaluator: &Evaluator<'_>, old: &Workload, fault: &Diagnostic) -> bool {
    match evaluator.evaluate(old, |_| ()) {
        Ok(()) => false,
        Err(EvaluationError::BrokenAnnotation(stored)) => stored == *fault,
        Err(EvaluationError::OverLimit) => true,
    }
}
