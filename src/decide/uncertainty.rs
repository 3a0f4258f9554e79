//! The reasons for which berth cannot tell whether a pod fits.
//!
//! A denied pod never becomes Pending, so no autoscaler ever sees it. For that
//! reason, uncertainty must never end in a denial.

use super::{Verdict, evaluation::Evaluation, newer_api};
use crate::{
    config::Mode,
    explain::describe_doubt,
    index::SyncError,
    model::{Kind, ObjectKey, Timestamp},
    text,
};

/// One reason to answer `unknown`.
pub struct Uncertainty {
    /// A clause, such as "berth has not yet listed the nodes".
    pub why: String,
    /// Whether berth can still say which nodes suit the pod.
    pub nodes_are_known: bool,
}

/// The first reason for which `verdict` might be wrong.
pub fn find(evaluation: &Evaluation<'_>, verdict: Verdict) -> Option<Uncertainty> {
    if let Some(uncertainty) = unsynced_kind(evaluation, verdict) {
        return Some(uncertainty);
    }
    if evaluation.has_no_nodes_or_pools() {
        return Some(Uncertainty {
            why: "the cluster has no nodes and no known pools".into(),
            nodes_are_known: false,
        });
    }
    let why = unpredictable_pod(evaluation, verdict)
        .or_else(|| newer_api::find(evaluation, verdict))
        .or_else(|| truncated_pod(evaluation, verdict))
        .or_else(|| unreadable_object(evaluation, verdict))?;
    Some(Uncertainty {
        why,
        nodes_are_known: true,
    })
}

/// A kind that matters to the verdict, and whose list or watch is not in order.
fn unsynced_kind(evaluation: &Evaluation<'_>, verdict: Verdict) -> Option<Uncertainty> {
    for (kind, error) in evaluation.evaluator.cluster.sync_errors() {
        let matters = if verdict == Verdict::Fits {
            matches!(kind, Kind::Node | Kind::Pod)
                || (kind.is_storage() && evaluation.workload.depends_on(kind))
        } else {
            kind.affects_verdicts()
        };
        if matters {
            return Some(Uncertainty {
                why: describe_sync_error(kind, error, evaluation.evaluator.now),
                nodes_are_known: kind != Kind::Node,
            });
        }
    }
    None
}

fn describe_sync_error(kind: Kind, error: SyncError, now: Timestamp) -> String {
    let resource = kind.resource();
    match error {
        SyncError::NotListedYet => format!("berth has not yet listed the {resource}"),
        SyncError::Forbidden => format!("berth is forbidden to list or watch {resource}"),
        SyncError::ListFailed => format!("berth could not list the {resource}"),
        SyncError::StaleSince(since) => {
            let seconds = usize::try_from(now - since).unwrap_or(0);
            let age = if seconds < 120 {
                text::count(seconds, "second")
            } else {
                text::count(seconds / 60, "minute")
            };
            let kind = kind.name().to_lowercase();
            format!("the watch is cut off, and {kind} data is {age} old")
        }
    }
}

/// Something other than the default scheduler's filters has a say in where the pod goes.
fn unpredictable_pod(evaluation: &Evaluation<'_>, verdict: Verdict) -> Option<String> {
    let context = evaluation.fit.context;
    let spec = &context.pod.spec;
    if let Some(scheduler) = &spec.scheduler_name
        && !context.bypasses_scheduler()
        && !context.config.schedules_as_default(scheduler)
    {
        let scheduler = text::quoted(scheduler);
        return Some(format!(
            "berth does not know the rules of scheduler {scheduler}"
        ));
    }
    if spec.has_scheduling_gates {
        return Some("the pod has a scheduling gate, and may change before it is lifted".into());
    }
    if verdict == Verdict::Fits {
        what_might_stop_it(evaluation)
    } else {
        what_might_let_it_run(evaluation)
    }
}

fn what_might_stop_it(evaluation: &Evaluation<'_>) -> Option<String> {
    if evaluation.effective.pod.spec.has_scheduling_group {
        return Some("the pod is placed with its group or not at all".into());
    }
    evaluation.fit.devices.doubt.as_ref().map(describe_doubt)
}

fn what_might_let_it_run(evaluation: &Evaluation<'_>) -> Option<String> {
    if let Some(manager) = &evaluation.workload.managed_by {
        let manager = text::quoted(manager);
        return Some(format!(
            "it is managed by {manager}, which may run it in another cluster"
        ));
    }
    let class = text::quoted(evaluation.missing_runtime_class()?);
    Some(format!(
        "RuntimeClass {class} does not exist yet, and may add tolerations"
    ))
}

/// An existing pod of which berth keeps only a part, and whose other part might matter.
fn truncated_pod(evaluation: &Evaluation<'_>, verdict: Verdict) -> Option<String> {
    let pod = match verdict {
        Verdict::Fits => evaluation.fit.truncated_conflicting_pod()?,
        Verdict::Waits => evaluation.fit.truncated_peer()?,
        // `never` holds for an empty cluster, so no pod can change it.
        Verdict::Never | Verdict::Unknown => return None,
    };
    let pod = evaluation.diagnosis().name_one_of([pod]);
    Some(format!("{pod} is too large for berth to keep whole"))
}

/// An object that could not be decoded, and that might be what lets the pod run.
fn unreadable_object(evaluation: &Evaluation<'_>, verdict: Verdict) -> Option<String> {
    if verdict == Verdict::Fits {
        return None;
    }
    let mut unreadable = evaluation.evaluator.cluster.unreadable();
    let key = unreadable.find(|key| could_help(evaluation, key))?;
    let name = if evaluation.diagnosis().may_name(&key.namespace) {
        &key.name
    } else {
        "of another namespace"
    };
    Some(format!("{} {name} could not be read", key.kind.name()))
}

fn could_help(evaluation: &Evaluation<'_>, key: &ObjectKey) -> bool {
    let pod = &evaluation.effective.pod;
    let is_in_scope = key.namespace.is_empty() || key.namespace == pod.metadata.namespace;
    match key.kind {
        // These can only end a wait, and only `strict` denies a wait.
        Kind::Pod | Kind::PriorityClass => {
            evaluation.mode().mode == Mode::Strict && !evaluation.fit.feasible_if_empty.is_empty()
        }
        Kind::Namespace => key.name == pod.metadata.namespace,
        Kind::LimitRange => is_in_scope,
        Kind::RuntimeClass => Some(&key.name) == pod.spec.runtime_class.as_ref(),
        Kind::PersistentVolumeClaim => is_in_scope && evaluation.workload.depends_on(key.kind),
        kind if kind.is_storage() => evaluation.workload.depends_on(kind),
        kind => kind.affects_verdicts(),
    }
}
