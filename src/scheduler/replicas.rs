//! What can be told about the replicas of a pod without placing them one by one.

use super::{
    Constraint, Fit,
    filter::{
        Obstacle,
        pod_affinity::{self, PodAffinityViolation},
    },
};
use crate::model::{PodSpec, VolumeSource, label};

/// Whether one replica affects another only by the resources that it takes.
pub fn are_independent(spec: &PodSpec) -> bool {
    spec.required_pod_affinity().is_empty()
        && spec.required_pod_anti_affinity().is_empty()
        && spec.required_topology_spread().next().is_none()
        && spec.host_ports().next().is_none()
        && !uses_storage(spec)
}

/// Whether the pod has a volume that some filter looks at.
pub fn uses_storage(spec: &PodSpec) -> bool {
    let mut volumes = spec.volumes.iter();
    volumes.any(|volume| volume.source != VolumeSource::Other)
}

/// How many replicas each node has the resources for. It is 0 unless the node is feasible.
pub fn room_by_node(fit: &Fit<'_>) -> Vec<usize> {
    let context = fit.context;
    let nodes = context.nodes();
    let mut room = vec![0; nodes.id_bound()];
    for node in fit.feasible.iter() {
        room[node] = usize::MAX;
    }
    for (resource, amount) in context.requested() {
        let indexed_free = &nodes.resource(resource).free;
        let changed_free = context.free_after_changes(resource);
        for node in fit.feasible.iter() {
            let free = match changed_free.get(&node) {
                Some(free) => i64::try_from(*free).unwrap_or(0),
                None => indexed_free.get(node),
            };
            // A feasible node takes at least one replica, even if its kubelet drops a request.
            let replicas = usize::try_from(free / amount).unwrap_or(0).max(1);
            room[node] = room[node].min(replicas);
        }
    }
    room
}

/// Whether the pod conflicts with another pod on every possible node.
pub fn conflicts_everywhere(fit: &Fit<'_>, can_add_nodes: bool) -> bool {
    let mut remaining = fit.feasible_if_empty.clone();
    for rejection in &fit.rejections {
        let is_repelled = matches!(
            rejection.constraint,
            Constraint::PodAffinity(PodAffinityViolation::ExistingPodsAntiAffinity)
        );
        // This one rejection stands for many terms, of which only some reach beyond a node.
        if is_repelled && can_add_nodes {
            let repelled = pod_affinity::repelled_from(fit.context, |key| key != label::HOSTNAME);
            remaining.subtract(&repelled);
            continue;
        }
        let counts = match rejection.constraint.obstacle() {
            Obstacle::ConflictBeyondNode => true,
            Obstacle::ConflictOnNode => !can_add_nodes,
            Obstacle::Full | Obstacle::Unresolvable => false,
        };
        if counts {
            remaining.subtract(&rejection.nodes);
        }
    }
    remaining.is_empty() && !fit.feasible_if_empty.is_empty()
}
