//! Warnings about a workload that can run, but not as its author hopes. A
//! healthy workload gets none.
//!
//! `annotations` needs only the workload. The others also read the cluster, through an
//! [`AdviceContext`]. Each warning names its field from the root of the workload.
//!
//! | Trouble | Files |
//! |---|---|
//! | No pod can be created | `refusal`, `namespace` |
//! | Some replicas or a rollout get stuck | `replicas`, `domains`, `volumes` |
//! | A rule does nothing | `clauses`, `preferences`, `spread`, `pod_rules`, `version` |

mod annotations;
mod clauses;
mod domains;
mod namespace;
mod pod_rules;
mod preferences;
mod refusal;
mod replicas;
mod spread;
mod version;
mod volumes;

pub use self::{
    annotations::{misplaced_annotations, misspelt_prefixes, not_applied, on_annotations},
    domains::{Scaler, past_domains},
    refusal::on_creation,
    replicas::{ReplicaProblem, SurgeObstacle, describe as describe_replica_problem},
    version::dropped_label_keys,
};
use super::Diagnosis;
use crate::{
    annotation::Placement,
    autoscaler::ScaleUp,
    diagnostic::{Code, Diagnostic, FieldPath},
    model::Workload,
    scheduler::Fit,
};

/// A workload, and what is known of its first pod.
pub struct AdviceContext<'a> {
    pub workload: &'a Workload,
    pub placement: &'a Placement,
    pub fit: &'a Fit<'a>,
    pub diagnosis: Diagnosis<'a>,
    pub scale_up: ScaleUp<'a>,
    /// The PriorityClass that the template names, if it does not exist.
    pub missing_priority_class: Option<&'a str>,
    /// The RuntimeClass that the template names, if it does not exist.
    pub missing_runtime_class: Option<&'a str>,
    /// Whether the API server's admission plugins are still to act on the pod.
    pub precedes_admission: bool,
}

/// The advice on where the workload's pods go, the most serious first.
pub fn on_placement(
    context: &AdviceContext<'_>,
    problem: Option<ReplicaProblem>,
) -> Vec<Diagnostic> {
    let has_too_many = matches!(problem, Some(ReplicaProblem::TooFewFit { .. }));
    let mut advice =
        Vec::from_iter(problem.and_then(|problem| replicas::describe(context, problem)));
    if !has_too_many || advice.is_empty() {
        advice.extend(replicas::autoscaled_past_domains(context));
    }
    for warning in on_pod(context) {
        advice.push(warning.with_field_prefix(&context.workload.template_path()));
    }
    advice
}

/// The fields of these are from the root of the pod.
fn on_pod(context: &AdviceContext<'_>) -> Vec<Diagnostic> {
    let mut advice = Vec::from_iter(volumes::beside_node_name(context));
    if context.precedes_admission {
        advice.extend(namespace::excluding_node_selector(context));
        advice.extend(namespace::refused_toleration(context));
        advice.extend(version::dropped_fields(context));
    }
    advice.extend(clauses::malformed_preference(context));
    advice.extend(pod_rules::selecting_no_pod(context));
    if !context.diagnosis.hides_node_details {
        advice.extend(clauses::keys_among_values(context));
        advice.extend(preferences::without_effect(context));
        advice.extend(pod_rules::on_no_label(context));
        advice.extend(spread::unlabelled_nodes(context));
        advice.extend(spread::levels_that_karpenter_drops(context));
    }
    advice
}

fn warning(message: impl Into<String>, field: FieldPath) -> Diagnostic {
    Diagnostic::warning(Code::Advice, message).at(field)
}
