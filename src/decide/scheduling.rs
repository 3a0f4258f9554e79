//! Where a pod of the cluster could go: one that is Pending, or the
//! replacement of one that runs. The audit asks these questions.

use super::{
    Verdict,
    evaluation::Evaluation,
    rank,
    verdict::{self, Assessment},
};
use crate::{
    diagnostic::{Consequence, Diagnostic},
    index::{NodeId, NodeSet},
    model::{AssignedPod, CPU, Pod, VolumeSource},
    scheduler::score::TieBreak,
};

/// How to choose one of the nodes that a pod fits.
#[derive(Clone, Copy)]
pub struct NodeSearch<'a> {
    pub among: &'a NodeSet,
    /// Whether to use the scheduler's scores, which cost a pass over the nodes.
    /// Without them, the node with the most free CPU is taken.
    pub scored: bool,
}

/// What the scheduler would do with one pod.
pub struct SchedulingResult {
    pub verdict: Verdict,
    /// Why it fits no node, or why berth cannot tell.
    pub cause: Option<Diagnostic>,
    pub feasible: NodeSet,
    /// The pod on the best node of the search.
    pub placed: Option<AssignedPod>,
    /// If it fits no node: the pod, nominated for a node that preemption would clear.
    pub preempting: Option<AssignedPod>,
}

impl SchedulingResult {
    pub(super) fn over_limit() -> Self {
        Self {
            verdict: Verdict::Unknown,
            cause: Some(verdict::over_limit()),
            feasible: NodeSet::default(),
            placed: None,
            preempting: None,
        }
    }
}

pub fn for_pending(evaluation: &Evaluation<'_>, search: NodeSearch<'_>) -> SchedulingResult {
    let Assessment { verdict, cause, .. } = verdict::assess(evaluation);
    let node = choose_node(evaluation, search, TieBreak::ByName);
    SchedulingResult {
        verdict,
        cause,
        feasible: evaluation.fit.feasible.clone(),
        placed: node.map(|node| assign(evaluation, node)),
        preempting: nominate(evaluation),
    }
}

/// The same verdict as for any pod. Only the obstacle is worded differently,
/// since the pod does not exist yet and nothing is waiting.
pub fn for_replacement(evaluation: &Evaluation<'_>, search: NodeSearch<'_>) -> SchedulingResult {
    let mut result = for_pending(evaluation, search);
    let Some(cause) = result.cause.take() else {
        return result;
    };
    let may_scale_up = matches!(
        cause.consequence,
        Some(Consequence::MayScaleUp(_) | Consequence::MayScaleUpGroups(_))
    );
    let obstacle = if result.verdict == Verdict::Unknown && !may_scale_up {
        cause
    } else {
        replacement_obstacle(evaluation, result.preempting.as_ref())
    };
    // The running pod was scheduled with these same labels, so they are no typo.
    result.cause = Some(obstacle.without_did_you_mean());
    result
}

fn replacement_obstacle(
    evaluation: &Evaluation<'_>,
    preempting: Option<&AssignedPod>,
) -> Diagnostic {
    let obstacle = evaluation.explain_no_fit();
    let next = if let Some(nominated) = preempting {
        format!("it could preempt pods on {}", nominated.node)
    } else if evaluation.scale_up().is_possible() {
        "an autoscaler may add a node".into()
    } else {
        return obstacle;
    };
    obstacle.with_consequence(Consequence::Expected(next))
}

/// An ephemeral volume's claim is deleted with its pod, so a replacement gets a
/// new one. The claim's name comes from the volume's, so that name is changed.
/// The same goes for a resource claim that was made from a template.
pub fn forget_ephemeral_claims(pod: &mut Pod) {
    for volume in &mut pod.spec.volumes {
        if matches!(volume.source, VolumeSource::Ephemeral(_)) {
            volume.name = format!("{}-(new)", volume.name).into();
        }
    }
    for claim in &mut pod.spec.resource_claims {
        claim.name = format!("{}-(new)", claim.name).into();
    }
}

fn nominate(evaluation: &Evaluation<'_>) -> Option<AssignedPod> {
    if !evaluation.fit.feasible.is_empty() {
        return None;
    }
    let mut pod = assign(evaluation, evaluation.fit.preemption()?);
    pod.nominated = true;
    // Devices are allocated only when the pod is bound.
    pod.planned_claims.clear();
    Some(pod)
}

fn assign(evaluation: &Evaluation<'_>, node: NodeId) -> AssignedPod {
    let context = evaluation.fit.context;
    let name = context.nodes().get(node).name.clone();
    AssignedPod {
        planned_claims: evaluation.fit.claims_planned_on(node).into(),
        ..AssignedPod::new(&evaluation.effective.pod, name, context.version())
    }
}

pub fn choose_node(
    evaluation: &Evaluation<'_>,
    search: NodeSearch<'_>,
    ties: TieBreak,
) -> Option<NodeId> {
    let nodes = &evaluation.evaluator.cluster.nodes;
    let candidates = evaluation.fit.feasible.intersection(search.among);
    if candidates.is_empty() {
        return None;
    }
    if search.scored && candidates.len() > 1 {
        let scorer = rank::scorer(evaluation).breaking_ties(ties);
        return scorer.best(&candidates);
    }
    let free_cpu = &nodes.resource(CPU).free;
    let emptiest = match free_cpu.max_in(&candidates) {
        0 => candidates,
        most => free_cpu.at_least(most).intersection(&candidates),
    };
    emptiest.iter().min_by_key(|node| &nodes.get(*node).name)
}
