//! How many of a workload's replicas can run, and where. Each replica that is
//! placed uses up resources, and its anti-affinity keeps later ones away.

use std::sync::Arc;

use super::{
    Audience,
    effective_pod::{EffectivePod, NEXT_REVISION, REVISION},
    evaluation::Evaluation,
    rank,
};
use crate::{
    diagnostic::Diagnostic,
    explain::advice::{ReplicaProblem, SurgeObstacle, describe_replica_problem},
    index::NodeId,
    model::{PodInfo, Surge, WorkloadKind},
    scheduler::{FilterPlugin, Simulation, score::Scorer},
    work,
};

/// Each replica runs all the filters again, while the API server waits.
const MAX_PLACED_IN_ADMISSION: usize = 32;
const MAX_PLACED_FOR_OPERATOR: usize = 5000;
/// An operator's limit on work grows by this with each replica placed. It is
/// twice what one replica takes on 5,000 nodes.
const STEPS_PER_REPLICA: u32 = 500_000;

/// How many pods a workload wants at once, and how many of them can run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Replicas {
    pub wanted: usize,
    pub placed: usize,
}

/// The result of [`place`].
#[derive(Default)]
pub struct PlacedReplicas {
    pub replicas: Replicas,
    /// Why the next replica cannot run, if they were placed one by one.
    obstacle: Option<Diagnostic>,
    /// The cluster with every replica on it, if that may leave no place for one more.
    simulation: Option<Simulation>,
}

impl PlacedReplicas {
    fn counted(wanted: usize, fit: usize) -> Self {
        Self {
            replicas: Replicas {
                wanted,
                placed: fit,
            },
            ..Self::default()
        }
    }
}

/// Counts the replicas that can run. It places them one by one only if they
/// affect each other by more than their resources.
pub fn place(evaluation: &Evaluation<'_>) -> PlacedReplicas {
    let Evaluation { workload, fit, .. } = *evaluation;
    let wanted = workload.replicas;
    if workload.runs_on_every_node() {
        return PlacedReplicas::counted(fit.feasible_if_empty.len(), fit.feasible.len());
    }
    if fit.feasible.is_empty() {
        return PlacedReplicas::counted(wanted, 0);
    }
    if workload.kind == WorkloadKind::Pod {
        return PlacedReplicas::counted(wanted, wanted);
    }
    if fit.has_independent_replicas() {
        return count_independent_replicas(evaluation);
    }

    let (simulation, obstacle) = place_one_by_one(evaluation);
    let mut placed = PlacedReplicas::counted(wanted, wanted);
    if obstacle.is_some() {
        placed.replicas.placed = simulation.added.len();
        placed.obstacle = obstacle;
    } else if wanted <= max_placed(evaluation) {
        placed.simulation = Some(simulation);
    } else if let Some(limit) = fit.replica_limit() {
        // The replicas that were not tried are assumed to fit, if there are domains for them.
        placed.replicas.placed = limit.replicas().min(wanted);
    }
    placed
}

fn count_independent_replicas(evaluation: &Evaluation<'_>) -> PlacedReplicas {
    let Evaluation { workload, fit, .. } = *evaluation;
    let wanted = workload.replicas;
    if fit.feasible.len() >= wanted.saturating_add(usize::from(workload.must_surge())) {
        return PlacedReplicas::counted(wanted, wanted);
    }
    let capacity_by_node = fit.replica_capacity_by_node();
    let capacity = capacity_by_node
        .iter()
        .copied()
        .fold(0, usize::saturating_add);
    let mut placed = PlacedReplicas::counted(wanted, capacity.min(wanted));
    if capacity == wanted && workload.must_surge() {
        // They fill the nodes exactly, so there is only one way to place them.
        let mut simulation = fit.context.simulation.clone();
        let pod = Arc::new(PodInfo::of(fit.context.pod, fit.context.version()));
        for node in fit.feasible.iter() {
            for _ in 0..capacity_by_node[node] {
                simulation.added.push((node, pod.clone()));
            }
        }
        placed.simulation = Some(simulation);
    }
    placed
}

/// What will get stuck although the first pod fits.
pub fn problem(evaluation: &Evaluation<'_>, placed: PlacedReplicas) -> Option<ReplicaProblem> {
    let Replicas {
        wanted,
        placed: fit,
    } = placed.replicas;
    if fit < wanted {
        return Some(ReplicaProblem::TooFewFit {
            wanted,
            fit,
            obstacle: placed.obstacle,
        });
    }
    let workload = evaluation.workload;
    // The webhook keeps a spread within one revision, by a label that only the operator's pods show.
    let has_unseen_revisions = workload.custom_template.is_some()
        && evaluation.effective.placement.uses_annotations()
        && !evaluation.fit.has_independent_replicas();
    if !workload.must_surge()
        || wanted == 0
        || evaluation.fit.feasible.is_empty()
        || has_unseen_revisions
    {
        return None;
    }
    // Pods beyond the number that is wanted are stopped first, and leave room.
    let old_pods = evaluation.own_pods().count();
    // An empty simulation is the cluster as it is, with the workload's old pods still on it.
    if old_pods > 0
        && let Some(obstacle) = surge_obstacle(evaluation, REVISION, &Simulation::default())
        && (old_pods <= wanted || matches!(obstacle, SurgeObstacle::OldPods))
    {
        return Some(ReplicaProblem::RolloutCannotSurge(obstacle));
    }
    surge_obstacle(evaluation, NEXT_REVISION, &placed.simulation?)
        .map(ReplicaProblem::NextRolloutCannotSurge)
}

/// What keeps a pod of `revision` off every node, beside the pods in `simulation`.
fn surge_obstacle(
    evaluation: &Evaluation<'_>,
    revision: &str,
    simulation: &Simulation,
) -> Option<SurgeObstacle> {
    let effective =
        EffectivePod::new(&evaluation.evaluator, evaluation.workload, 0, revision).ok()?;
    let fit = evaluation.filter_again(&effective.pod, simulation);
    if !fit.feasible.is_empty() {
        return None;
    }
    let can_add_nodes = evaluation.scale_up().is_possible();
    if fit.is_blocked_by_pod_conflicts(can_add_nodes) {
        return Some(SurgeObstacle::OldPods);
    }
    if can_add_nodes || fit.preemption().is_some() {
        return None;
    }
    let of_new_pod = Evaluation {
        fit: &fit,
        ..*evaluation
    };
    Some(SurgeObstacle::NoRoom(of_new_pod.explain_no_fit()))
}

/// The only advice on placement that a DaemonSet gets.
pub fn on_daemon_set_surge(evaluation: &Evaluation<'_>) -> Option<Diagnostic> {
    if evaluation.workload.surge != Some(Surge::OnEachNode) {
        return None;
    }
    let problem = ReplicaProblem::RolloutCannotSurge(surge_obstacle_on_own_node(evaluation)?);
    describe_replica_problem(&evaluation.advice_context(), problem)
}

/// A DaemonSet's new pod must run on the same node as the old one.
fn surge_obstacle_on_own_node(evaluation: &Evaluation<'_>) -> Option<SurgeObstacle> {
    let fit = evaluation.fit;
    let mut simulation = fit.context.simulation.clone();
    let old_pod = Arc::new(PodInfo::of(fit.context.pod, fit.context.version()));
    for node in fit.feasible.iter() {
        simulation.added.push((node, old_pod.clone()));
        simulation
            .planned_claims
            .extend(fit.claims_planned_on(node));
    }
    let next =
        EffectivePod::new(&evaluation.evaluator, evaluation.workload, 0, NEXT_REVISION).ok()?;
    let beside_old = evaluation.filter_again(&next.pod, &simulation);
    let may_make_room = fit.context.outranks_some_pod();
    beside_old.rejections.iter().find_map(|rejection| {
        let plugin = rejection.constraint.plugin();
        let nodes = rejection.nodes.count_in(&fit.feasible);
        let may_pass = may_make_room && plugin == FilterPlugin::NodeResourcesFit;
        (nodes > 0 && !may_pass).then_some(SurgeObstacle::OnOwnNode { nodes, plugin })
    })
}

/// The node of each replica that can run, in the order of their placement.
pub fn assign_nodes(evaluation: &Evaluation<'_>) -> Vec<NodeId> {
    let fit = evaluation.fit;
    if evaluation.workload.runs_on_every_node() {
        return fit.context.nodes().sorted_by_name(&fit.feasible).collect();
    }
    if fit.has_independent_replicas() {
        return assign_independent_replicas(evaluation);
    }
    let (simulation, _) = place_one_by_one(evaluation);
    simulation.added.into_iter().map(|(node, _)| node).collect()
}

/// Such replicas keep each other off a node only by filling it, so the filters
/// need not run again.
fn assign_independent_replicas(evaluation: &Evaluation<'_>) -> Vec<NodeId> {
    let mut scorer = rank::scorer(evaluation);
    let mut feasible = evaluation.fit.feasible.clone();
    let mut capacity = evaluation.fit.replica_capacity_by_node();
    let mut assigned = Vec::new();
    for _ in 0..replicas_to_place(evaluation) {
        let Some(node) = scorer.best(&feasible) else {
            break;
        };
        scorer.place(node);
        capacity[node] -= 1;
        feasible.set(node, capacity[node] > 0);
        assigned.push(node);
        raise_limit_for_next_replica(evaluation);
    }
    assigned
}

/// The cluster with the replicas that were placed, and why the next one was not.
fn place_one_by_one(evaluation: &Evaluation<'_>) -> (Simulation, Option<Diagnostic>) {
    let mut simulation = evaluation.fit.context.simulation.clone();
    let mut scorer = rank::scorer(evaluation);
    for index in 0..replicas_to_place(evaluation) {
        if let Err(obstacle) = place_replica(evaluation, index, &mut simulation, &mut scorer) {
            return (simulation, Some(obstacle));
        }
        raise_limit_for_next_replica(evaluation);
    }
    (simulation, None)
}

fn place_replica(
    evaluation: &Evaluation<'_>,
    index: usize,
    simulation: &mut Simulation,
    scorer: &mut Scorer<'_>,
) -> Result<(), Diagnostic> {
    // Numbered pods differ in their labels and claims. All others are copies of the first.
    let workload = evaluation.workload;
    let numbered = match workload.first_ordinal {
        Some(_) => Some(EffectivePod::new(
            &evaluation.evaluator,
            workload,
            index,
            REVISION,
        )?),
        None => None,
    };
    let pod = &numbered.as_ref().unwrap_or(evaluation.effective).pod;

    let fit = evaluation.filter_again(pod, simulation);
    let Some(node) = scorer.best(&fit.feasible) else {
        let of_this_replica = Evaluation {
            fit: &fit,
            ..*evaluation
        };
        return Err(of_this_replica.explain_no_fit());
    };
    let volumes = fit.volumes_taken_on(node);
    let claims = fit.claims_planned_on(node);
    let info = match simulation.added.last() {
        Some((_, previous)) if numbered.is_none() => previous.clone(),
        _ => Arc::new(PodInfo::of(pod, fit.context.version())),
    };
    simulation.added.push((node, info));
    simulation.bound_volumes.extend(volumes);
    simulation.planned_claims.extend(claims);
    scorer.place(node);
    Ok(())
}

fn replicas_to_place(evaluation: &Evaluation<'_>) -> usize {
    evaluation.workload.replicas.min(max_placed(evaluation))
}

fn max_placed(evaluation: &Evaluation<'_>) -> usize {
    match evaluation.evaluator.audience {
        Audience::Admission => MAX_PLACED_IN_ADMISSION,
        Audience::Cli { .. } => MAX_PLACED_FOR_OPERATOR,
    }
}

fn raise_limit_for_next_replica(evaluation: &Evaluation<'_>) {
    if evaluation.evaluator.audience != Audience::Admission {
        work::refund(STEPS_PER_REPLICA);
    }
}
