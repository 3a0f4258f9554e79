//! Replicas and rollouts that will get stuck, although the first pod fits.

use super::{AdviceContext, domains, warning};
use crate::{
    diagnostic::{Diagnostic, FieldPath, Fix},
    model::{PodPattern, Surge},
    scheduler::FilterPlugin,
    text,
};

/// What placing a workload's replicas has shown.
pub enum ReplicaProblem {
    TooFewFit {
        wanted: usize,
        fit: usize,
        /// Why the next one cannot run. Without it, the nodes are simply full.
        obstacle: Option<Diagnostic>,
    },
    /// The pods that run now leave no node for the first new pod.
    RolloutCannotSurge(SurgeObstacle),
    /// These replicas, once placed, will leave none for the revision after them.
    NextRolloutCannotSurge(SurgeObstacle),
}

/// Why a rollout's first new pod has no node.
pub enum SurgeObstacle {
    /// It may not run beside the old ones.
    OldPods,
    NoRoom(Diagnostic),
    /// On so many of a DaemonSet's nodes, this filter rejects a second pod.
    OnOwnNode {
        nodes: usize,
        plugin: FilterPlugin,
    },
}

/// `None` if the problem is expected to resolve itself.
pub fn describe(context: &AdviceContext<'_>, problem: ReplicaProblem) -> Option<Diagnostic> {
    let (rollout, obstacle) = match problem {
        ReplicaProblem::TooFewFit {
            wanted,
            fit,
            obstacle,
        } => return too_few_fit(context, wanted, fit, obstacle),
        ReplicaProblem::RolloutCannotSurge(obstacle) => ("a rollout", obstacle),
        ReplicaProblem::NextRolloutCannotSurge(obstacle) => ("the next rollout", obstacle),
    };
    Some(match obstacle {
        SurgeObstacle::OldPods => cannot_surge(
            context,
            rollout,
            "the old pods keep a new one off every node, and none may stop first",
        ),
        SurgeObstacle::NoRoom(cause) => {
            // The fix must survive the limit on a warning's length.
            let why = text::clip(&cause.message, 130);
            cannot_surge(
                context,
                rollout,
                &format!("{why}, and no old pod may stop first"),
            )
        }
        SurgeObstacle::OnOwnNode { nodes, plugin } => {
            let (nodes, what) = (text::count(nodes, "node"), plugin.name());
            let why =
                format!("on {nodes} the new pod has no place beside the old one, for its {what}");
            cannot_surge(context, rollout, &why)
        }
    })
}

pub fn cannot_surge(context: &AdviceContext<'_>, rollout: &str, why: &str) -> Diagnostic {
    let (field, fix) = match &context.workload.surge {
        Some(Surge::OnEachNode) => (
            FieldPath::of("spec.updateStrategy"),
            "set spec.updateStrategy.rollingUpdate to maxSurge: 0 and maxUnavailable: 1".into(),
        ),
        Some(Surge::Always(field)) => (field.clone(), format!("make room, or do without {field}")),
        Some(Surge::BelowReplicas {
            field: Some(field), ..
        }) => (field.clone(), format!("set {field} to maxUnavailable: 1")),
        Some(Surge::BelowReplicas { field: None, .. }) | None => (
            FieldPath::of("spec.strategy"),
            "set spec.strategy.rollingUpdate to maxUnavailable: 1".into(),
        ),
    };
    warning(format!("{rollout} cannot surge: {why}"), field).with_fix(Fix::Inline(fix))
}

/// Says that only `fit` replicas can run, and why.
pub fn only_some_run(context: &AdviceContext<'_>, fit: usize, why: Diagnostic) -> Diagnostic {
    let wanted = context.workload.replicas;
    why.at(replicas_field(context))
        .prefixed(&format!("only {fit} of {wanted} replicas can run: "))
}

fn replicas_field(context: &AdviceContext<'_>) -> FieldPath {
    match &context.workload.custom_template {
        Some(template) => template.replicas_field.clone(),
        None => FieldPath::of("spec.replicas"),
    }
}

fn too_few_fit(
    context: &AdviceContext<'_>,
    wanted: usize,
    fit: usize,
    obstacle: Option<Diagnostic>,
) -> Option<Diagnostic> {
    // If none fits, the verdict says so. A Job's pods can run one after another.
    if fit == 0 || context.workload.pod_pattern() == PodPattern::Job {
        return None;
    }
    let may_gain_room = context.scale_up.is_possible() || context.fit.context.outranks_some_pod();
    // If the nodes fill up before the domains do, the domains are not yet the cause.
    if let Some((most, why)) = domains::too_few(&context.diagnosis, context.scale_up, wanted)
        && (most <= fit || may_gain_room)
    {
        return Some(only_some_run(context, most.max(fit), why));
    }
    if may_gain_room {
        return None;
    }
    let mut why = warning(
        "the matching nodes have room for no more",
        FieldPath::default(),
    );
    if let Some(obstacle) = obstacle {
        why.message = format!("for the next, {}", obstacle.message);
        why.fix = obstacle.fix;
        why.detail = obstacle.detail;
    }
    Some(only_some_run(context, fit, why))
}

/// For a workload whose autoscaler may ask for more replicas than its rules allow.
pub fn autoscaled_past_domains(context: &AdviceContext<'_>) -> Option<Diagnostic> {
    let workload = context.workload;
    if context.fit.has_independent_replicas() || context.fit.feasible_if_empty.is_empty() {
        return None;
    }
    let objects = &context.fit.context.cluster.objects;
    let wanted = objects
        .scale_target(&workload.as_owner(), &workload.metadata.namespace)?
        .replicas;
    let warning = domains::past_domains(
        &context.diagnosis,
        context.scale_up,
        wanted,
        domains::Scaler::Autoscaler,
    )?;
    Some(warning.at(replicas_field(context)))
}
