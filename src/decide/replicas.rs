//! How many of a workload's replicas can run, and where. Each replica that is
//! placed uses up resources, and its anti-affinity keeps later ones away.

use super::{
    Audience,
    effective_pod::{EffectivePod, NEXT_REVISION, REVISION},
    evaluation::Evaluation,
    rank,
};
use crate::{
    diagnostic::Diagnostic,
    explain::advice::{ReplicaProblem, SurgeObstacle, describe_replica_problem},
    index::{Cluster, NodeId, Simulation},
    model::{PodInfo, Surge, WorkloadKind},
    scheduler::{
        FilterPlugin, Fit, RemainingNodes,
        score::{ReplicaScorer, TieBreak},
    },
    work,
};

/// Each replica may have to run all the filters again, while the API server waits.
const MAX_PLACED_IN_ADMISSION: usize = 32;
const MAX_PLACED_FOR_OPERATOR: usize = 5000;
/// An operator's limit on work grows by this with each replica placed. It is more than twice what a
/// replica with volumes takes on 5,000 nodes.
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
    let remaining = remaining_nodes(evaluation);
    let at_once = wanted.saturating_add(usize::from(workload.must_surge()));
    if remaining
        .as_ref()
        .is_some_and(|nodes| nodes.has_a_node_for_each_of(at_once))
    {
        return PlacedReplicas::counted(wanted, wanted);
    }

    let assignment = place_one_by_one(evaluation, remaining);
    let mut placed = PlacedReplicas::counted(wanted, wanted);
    if assignment.obstacle.is_some() {
        placed.replicas.placed = assignment.nodes.len();
        placed.obstacle = assignment.obstacle;
    } else if wanted <= max_placed(evaluation) {
        placed.simulation = Some(assignment.simulation);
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
    let capacities = capacity_by_node.iter().map(|(_, replicas)| *replicas);
    let capacity = capacities.fold(0, usize::saturating_add);
    let mut placed = PlacedReplicas::counted(wanted, capacity.min(wanted));
    if capacity == wanted && workload.must_surge() {
        // They fill the nodes exactly, so there is only one way to place them.
        let by_node = capacity_by_node.into_iter();
        let nodes = by_node.flat_map(|(node, replicas)| std::iter::repeat_n(node, replicas));
        placed.simulation = Some(with_copies_on(fit, nodes));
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
    // The evaluator's cluster still has the workload's old pods on it.
    if old_pods > 0
        && let Some(obstacle) = surge_obstacle(evaluation, REVISION, evaluation.evaluator.cluster)
        && (old_pods <= wanted || matches!(obstacle, SurgeObstacle::OldPods))
    {
        return Some(ReplicaProblem::RolloutCannotSurge(obstacle));
    }
    surge_obstacle(evaluation, NEXT_REVISION, placed.simulation?.cluster())
        .map(ReplicaProblem::NextRolloutCannotSurge)
}

/// What keeps a pod of `revision` off every node, beside the pods in `cluster`.
fn surge_obstacle(
    evaluation: &Evaluation<'_>,
    revision: &str,
    cluster: &Cluster,
) -> Option<SurgeObstacle> {
    let effective =
        EffectivePod::new(&evaluation.evaluator, evaluation.workload, 0, revision).ok()?;
    let fit = evaluation.filter_again(&effective.pod, cluster);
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
    let mut simulation = with_copies_on(fit, fit.feasible.iter());
    let namespace = &fit.context.pod.metadata.namespace;
    simulation.reserve_for_replica(namespace, Vec::new(), &fit.claims_planned_on_each_node());
    let next =
        EffectivePod::new(&evaluation.evaluator, evaluation.workload, 0, NEXT_REVISION).ok()?;
    let beside_old = evaluation.filter_again(&next.pod, simulation.cluster());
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
    place_one_by_one(evaluation, remaining_nodes(evaluation)).nodes
}

/// The replicas that were placed.
struct Assignment {
    /// The node of each, in the order of their placement.
    nodes: Vec<NodeId>,
    /// The cluster with them on it.
    simulation: Simulation,
    /// Why the next one was not placed.
    obstacle: Option<Diagnostic>,
}

fn remaining_nodes<'a>(evaluation: &Evaluation<'a>) -> Option<RemainingNodes<'a>> {
    RemainingNodes::new(evaluation.fit, evaluation.workload.first_ordinal.is_some())
}

/// Places replicas on the `remaining` nodes while there are any. For the rest it runs the filters,
/// which also tell why a replica does not fit.
fn place_one_by_one(
    evaluation: &Evaluation<'_>,
    remaining: Option<RemainingNodes<'_>>,
) -> Assignment {
    let fit = evaluation.fit;
    let wanted = replicas_to_place(evaluation);
    let candidates = remaining
        .as_ref()
        .map_or(&fit.considered, RemainingNodes::candidates);
    let mut scorer = ReplicaScorer::new(rank::scorer(evaluation), candidates);
    let mut nodes = match remaining {
        Some(remaining) => place_on_remaining(evaluation, remaining, &mut scorer, wanted),
        None => Vec::new(),
    };

    let mut simulation = with_copies_on(fit, nodes.iter().copied());
    let mut obstacle = None;
    while nodes.len() < wanted && obstacle.is_none() {
        match filter_and_place(evaluation, nodes.len(), &mut simulation, &mut scorer) {
            Ok(node) => nodes.push(node),
            Err(cause) => obstacle = Some(cause),
        }
        raise_limit_for_next_replica(evaluation);
    }
    Assignment {
        nodes,
        simulation,
        obstacle,
    }
}

/// The nodes for up to `count` replicas, as far as they can be found without running the filters again.
pub fn assign_alike(evaluation: &Evaluation<'_>, count: usize, ties: TieBreak) -> Vec<NodeId> {
    match remaining_nodes(evaluation) {
        Some(remaining) if !evaluation.fit.feasible.is_empty() => {
            let scorer = rank::scorer(evaluation).breaking_ties(ties);
            let mut scorer = ReplicaScorer::new(scorer, remaining.candidates());
            place_on_remaining(evaluation, remaining, &mut scorer, count)
        }
        _ => Vec::new(),
    }
}

fn place_on_remaining(
    evaluation: &Evaluation<'_>,
    mut remaining: RemainingNodes<'_>,
    scorer: &mut ReplicaScorer<'_>,
    count: usize,
) -> Vec<NodeId> {
    let mut nodes = Vec::new();
    while nodes.len() < count
        && let Some(node) = scorer.place_on_best(&remaining.feasible())
    {
        remaining.place(node);
        nodes.push(node);
        raise_limit_for_next_replica(evaluation);
    }
    nodes
}

/// The cluster of `fit`, with a copy of its pod on each of `nodes`.
fn with_copies_on(fit: &Fit<'_>, nodes: impl Iterator<Item = NodeId>) -> Simulation {
    let context = fit.context;
    let info = PodInfo::of(context.pod, context.version());
    let mut simulation = Simulation::of(context.cluster);
    for node in nodes {
        simulation.add_replica(node, &context.pod.metadata.labels, &info);
    }
    simulation
}

fn filter_and_place(
    evaluation: &Evaluation<'_>,
    index: usize,
    simulation: &mut Simulation,
    scorer: &mut ReplicaScorer<'_>,
) -> Result<NodeId, Diagnostic> {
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

    let fit = evaluation.filter_again(pod, simulation.cluster());
    let Some(node) = scorer.place_on_best(&fit.feasible) else {
        let of_this_replica = Evaluation {
            fit: &fit,
            ..*evaluation
        };
        return Err(of_this_replica.explain_no_fit());
    };
    let volumes = fit.volumes_taken_on(node);
    let claims = fit.claims_planned_on(node);
    let info = PodInfo::of(pod, fit.context.version());
    simulation.add_replica(node, &pod.metadata.labels, &info);
    simulation.reserve_for_replica(&pod.metadata.namespace, volumes, &claims);
    Ok(node)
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
