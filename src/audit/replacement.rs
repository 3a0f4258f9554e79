//! What follows if a pod leaves its node: whether a controller recreates it, and
//! where that replacement could go.

use std::mem;

use super::{
    Explanation,
    context::AuditContext,
    recreation::{missing_class, why_not_recreated},
};
use crate::{
    decide::{Evaluator, NodeSearch, SchedulingResult, Verdict},
    diagnostic::{Consequence, Diagnostic},
    index::{Cluster, NodeId, NodeSet},
    model::{AssignedPod, Kind, Name, Pod, PodRecord, Requirement, Workload, WorkloadKind},
};

/// The pod that would take an evicted pod's place.
pub struct Replacement {
    /// The ready nodes that would take the replacement and keep it. The old
    /// pod's node may be among them.
    pub feasible: NodeSet,
    /// Whether the verdict was `fits`, so that `feasible` can be relied on.
    pub is_certain: bool,
    /// The replacement, on the best node other than the old pod's.
    pub placed: Option<AssignedPod>,
    pub destination: Destination,
}

/// Where a pod's replacement can go.
#[derive(Debug, PartialEq, Eq)]
pub enum Destination {
    Node(Name),
    /// This node fits, but so does the old one, which the scheduler may choose.
    NodeOrBack(Name),
    /// This node passes the filters, but berth cannot be sure of it.
    UncertainNode {
        node: Name,
        uncertainty: Box<Diagnostic>,
    },
    /// No node passes the filters, but berth cannot be sure that none fits.
    Unknown(MoveObstacle),
    Nowhere(MoveObstacle),
}

/// Why a pod would not come back on another node.
#[derive(Debug, PartialEq, Eq)]
pub enum MoveObstacle {
    StaticPod,
    NoController,
    /// It is not restarted, and its controller, of this kind, is one that berth does not know.
    RunsOnce(Name),
    /// The API server would refuse the replacement, because its class is gone.
    MissingClass {
        kind: Kind,
        name: Name,
    },
    /// Its Job has no retry left.
    JobWouldFail,
    /// Its owner's template sets `nodeName`.
    Pinned,
    /// The webhook would deny the replacement, for a broken annotation.
    Denied(Box<Diagnostic>),
    /// The owner's template, which may have been edited since, fits no node.
    TemplateUnschedulable {
        owner: WorkloadKind,
        cause: Box<Diagnostic>,
    },
    /// A copy of the pod fits no node.
    Unschedulable(Box<Diagnostic>),
    /// It fits only its own node, or nodes that are unready or would evict it.
    NoOtherNode,
}

impl Replacement {
    /// Whether the replacement is certain to fit another node.
    pub fn is_sure_to_move(&self) -> bool {
        self.is_certain && self.placed.is_some()
    }

    fn unplaced(destination: Destination) -> Self {
        Self {
            feasible: NodeSet::default(),
            is_certain: false,
            placed: None,
            destination,
        }
    }
}

impl Destination {
    /// The node that the plan chose, if it found one.
    pub fn node(&self) -> Option<&Name> {
        match self {
            Self::Node(node) | Self::NodeOrBack(node) | Self::UncertainNode { node, .. } => {
                Some(node)
            }
            Self::Unknown(_) | Self::Nowhere(_) => None,
        }
    }
}

/// Finds a place for the pod's replacement. `node` is the pod's own, or `None`
/// if that is gone. With `scored`, the scheduler's scores choose the place.
pub fn find(
    audit: &AuditContext<'_>,
    cluster: &Cluster,
    pod: &PodRecord,
    node: Option<NodeId>,
    scored: bool,
) -> Replacement {
    // The descheduler's `nodeFit` needs the feasible nodes even of a pod that
    // nothing recreates.
    let mut replacement =
        schedule(audit, cluster, pod, node, scored).unwrap_or_else(Replacement::unplaced);
    if let Some(obstacle) = why_not_recreated(audit.records, audit.options.config, pod) {
        replacement.placed = None;
        replacement.destination = Destination::Nowhere(obstacle);
    }
    replacement
}

/// What to say of a StatefulSet's Pending pod, which has this verdict.
pub fn of_stuck_pod(
    audit: &AuditContext<'_>,
    cluster: &Cluster,
    pod: &PodRecord,
    verdict: Verdict,
) -> Option<Explanation> {
    let owner = audit
        .records
        .owner_of(pod)
        .filter(|owner| owner.kind == WorkloadKind::StatefulSet)?;
    if verdict == Verdict::Fits {
        return None;
    }
    let from_template = schedule_from_template(audit.evaluator(cluster), pod, owner);
    let is_template_mended = from_template.is_ok_and(|result| result.verdict == Verdict::Fits);
    (is_template_mended || verdict == Verdict::Never)
        .then_some(Explanation::NotReplaced { is_template_mended })
}

/// Fails if the replacement would be denied, or its template fits no node.
fn schedule(
    audit: &AuditContext<'_>,
    cluster: &Cluster,
    pod: &PodRecord,
    node: Option<NodeId>,
    scored: bool,
) -> Result<Replacement, Destination> {
    if let Some(obstacle) = missing_class(audit.records, cluster, pod) {
        return Err(Destination::Nowhere(obstacle));
    }
    let evaluator = audit.evaluator(cluster);
    let mut feasible = nodes_that_would_keep(audit, cluster, pod);
    let mut is_certain = true;

    // The running pod shows what webhooks add, and the owner's template shows
    // what was edited since. Both must fit.
    if let Some(owner) = audit.records.owner_of(pod)
        && has_editable_template(owner)
        && !audit.records.is_pinned(pod)
    {
        let from_template = schedule_from_template(evaluator, pod, owner)?;
        feasible.intersect_with(&from_template.feasible);
        is_certain = from_template.verdict == Verdict::Fits;
    }

    let mut other_nodes = feasible.clone();
    if let Some(node) = node {
        other_nodes.set(node, false);
    }
    let search = NodeSearch {
        among: &other_nodes,
        scored,
    };
    let mut copy = evaluator
        .schedule_replacement(pod.to_pod(), search)
        .map_err(denied)?;
    feasible.intersect_with(&copy.feasible);
    Ok(Replacement {
        feasible,
        is_certain: is_certain && copy.verdict == Verdict::Fits,
        destination: take_destination(&mut copy, node),
        placed: copy.placed,
    })
}

/// The ready, uncordoned nodes that have no NoExecute taint to evict the pod. The namespace's node
/// selector may be enforced, so they must match that too.
fn nodes_that_would_keep(audit: &AuditContext<'_>, cluster: &Cluster, pod: &PodRecord) -> NodeSet {
    let mut nodes = audit.ready_nodes.difference(cluster.nodes.cordoned());
    for (taint, tainted_nodes) in cluster.nodes.taints() {
        if taint.evicts(&pod.template.pod.spec.tolerations) {
            nodes.subtract(&tainted_nodes.to_set());
        }
    }
    if let Some(namespace) = cluster.objects.namespace(pod.namespace()) {
        for (key, value) in &namespace.node_selector {
            let requirement = Requirement::equals(key.clone(), value.clone());
            nodes = cluster.nodes.labels().matching(&requirement, &nodes);
        }
    }
    nodes
}

/// Filters the nodes for the pod that `owner` would create now.
fn schedule_from_template(
    evaluator: Evaluator<'_>,
    pod: &PodRecord,
    owner: &Workload,
) -> Result<SchedulingResult, Destination> {
    // Only the feasible nodes are needed, so no node is chosen.
    let search = NodeSearch {
        among: &NodeSet::default(),
        scored: false,
    };
    let mut result = evaluator
        .schedule_replacement(recreate(pod, owner), search)
        .map_err(denied)?;
    if result.feasible.is_empty()
        && let Some(cause) = result.cause.take()
    {
        let obstacle = MoveObstacle::TemplateUnschedulable {
            owner: owner.kind.clone(),
            cause: Box::new(cause),
        };
        return Err(no_destination(&result, obstacle));
    }
    Ok(result)
}

fn denied(broken_annotation: Diagnostic) -> Destination {
    Destination::Nowhere(MoveObstacle::Denied(Box::new(broken_annotation)))
}

/// Reads the destination from a result, and takes the result's obstacle for it.
fn take_destination(result: &mut SchedulingResult, old_node: Option<NodeId>) -> Destination {
    let cause = result.cause.take().map(Box::new);
    let Some(placed) = &result.placed else {
        let obstacle = cause.map_or(MoveObstacle::NoOtherNode, MoveObstacle::Unschedulable);
        return no_destination(result, obstacle);
    };
    let node = placed.node.clone();
    if let Some(uncertainty) = cause {
        Destination::UncertainNode { node, uncertainty }
    } else if old_node.is_some_and(|old_node| result.feasible.contains(old_node)) {
        Destination::NodeOrBack(node)
    } else {
        Destination::Node(node)
    }
}

fn no_destination(result: &SchedulingResult, obstacle: MoveObstacle) -> Destination {
    if result.verdict == Verdict::Unknown
        && result.feasible.is_empty()
        && !waits_for_room(&obstacle)
    {
        Destination::Unknown(obstacle)
    } else {
        Destination::Nowhere(obstacle)
    }
}

/// Whether no node fits now, and the cause already tells what might make room:
/// an autoscaler or preemption. The plan never counts on either.
fn waits_for_room(obstacle: &MoveObstacle) -> bool {
    let (MoveObstacle::Unschedulable(cause) | MoveObstacle::TemplateUnschedulable { cause, .. }) =
        obstacle
    else {
        return false;
    };
    matches!(cause.consequence, Some(Consequence::Expected(_)))
}

/// Whether the owner's template can be edited while its pods stay as they are.
/// An edit to a Deployment goes to a new ReplicaSet instead.
fn has_editable_template(owner: &Workload) -> bool {
    matches!(
        owner.kind,
        WorkloadKind::StatefulSet | WorkloadKind::ReplicaSet | WorkloadKind::ReplicationController
    )
}

/// The pod as its owner would create it now. It keeps its name, and so the
/// claims that came from the owner's `volumeClaimTemplates`.
fn recreate(pod: &PodRecord, owner: &Workload) -> Pod {
    let template = owner.template.clone();
    let mut recreated = pod.to_pod();
    let old_spec = mem::replace(&mut recreated.spec, template.spec);

    let mut claimed = old_spec.volumes;
    claimed.retain(|volume| is_claim_template(owner, &volume.name));
    let volumes = &mut recreated.spec.volumes;
    volumes.retain(|volume| claimed.iter().all(|claim| claim.name != volume.name));
    volumes.extend(claimed);

    recreated.metadata.labels.extend(template.metadata.labels);
    recreated.metadata.annotations = template.metadata.annotations;
    recreated.metadata.is_stored = false;
    recreated
}

fn is_claim_template(owner: &Workload, volume: &Name) -> bool {
    owner.claim_templates.iter().any(|(name, _)| name == volume)
}
