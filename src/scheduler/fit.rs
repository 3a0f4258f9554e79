//! The result of running every filter, and the questions that can be asked of it.

use super::{
    Constraint, ExistingPod, FilterContext, FilterPlugin, FilterSummary, Rejection, ReplicaLimit,
    StuckMinimum,
    devices::Demand,
    filter::{
        self,
        devices::{self, DeviceFindings},
        node_affinity::NodeAffinityMismatch,
        spread, volume_binding,
        volume_restrictions::VolumeConflict,
    },
    nominated, preemption, replica_limit, replicas, truncated,
};
use crate::{
    index::{NodeId, NodeSet, PodSet},
    model::{List, Name, PlannedClaim, SpreadConstraint},
};

/// Which nodes a pod fits, and why each other node is rejected.
#[derive(Clone)]
pub struct Fit<'a> {
    pub context: FilterContext<'a>,
    /// In the order of the scheduler's plugins.
    pub rejections: List<Rejection<'a>>,
    /// All nodes but those under `ignoreNodes`.
    pub considered: NodeSet,
    /// The considered nodes that no filter rejects permanently.
    pub feasible_if_empty: NodeSet,
    /// The considered nodes that pass every filter now.
    pub feasible: NodeSet,
    pub devices: DeviceFindings,
}

impl<'a> Fit<'a> {
    pub(super) fn of(context: FilterContext<'a>) -> Self {
        let (mut rejections, devices) = filter::run_all(context);
        nominated::add_rejections(context, &mut rejections);
        rejections.sort_by_key(scheduler_order);

        let considered = context.considered_nodes();
        let mut feasible_if_empty = considered.clone();
        let mut feasible = considered.clone();
        for rejection in &rejections {
            feasible_if_empty.subtract(&rejection.permanent);
            feasible.subtract(&rejection.nodes);
        }
        Self {
            context,
            rejections: rejections.into(),
            considered,
            feasible_if_empty,
            feasible,
            devices,
        }
    }

    /// The feasible nodes, and the scheduler's own reasons for the others.
    pub fn summary(&self) -> FilterSummary {
        FilterSummary::of(self)
    }

    /// Whether a claim is not ready or is in use, in which case no new node would help.
    pub fn is_stopped_by_a_claim(&self) -> bool {
        self.rejections
            .iter()
            .any(|rejection| match &rejection.constraint {
                Constraint::Claims(_)
                | Constraint::VolumeRestrictions(VolumeConflict::ReadWriteOncePod(_)) => true,
                Constraint::Devices(failure) => failure.stops_every_node(),
                _ => false,
            })
    }

    /// A node on which the scheduler would make room by evicting pods of lower priority.
    pub fn preemption(&self) -> Option<NodeId> {
        preemption::find_node(self)
    }

    /// The pods that the scheduler would evict from the node that [`Self::preemption`] gives.
    pub fn victims_on(&self, node: NodeId) -> PodSet {
        preemption::victims_on(self.context, node)
    }

    /// The same fit, as if some nodes were not on offer.
    pub fn without(mut self, nodes: &NodeSet) -> Self {
        self.considered.subtract(nodes);
        self.feasible_if_empty.subtract(nodes);
        self.feasible.subtract(nodes);
        self
    }

    /// The nodes for which a DaemonSet's controller makes a pod. It heeds only labels, names and taints,
    /// and leaves it to the scheduler to find that the pod does not fit.
    pub fn daemon_set_nodes(&self) -> NodeSet {
        use FilterPlugin::{NodeAffinity, NodeName, TaintToleration};
        let mut nodes = self.considered.clone();
        for rejection in &self.rejections {
            if matches!(
                rejection.constraint.plugin(),
                NodeAffinity | NodeName | TaintToleration
            ) {
                nodes.subtract(&rejection.nodes);
            }
        }
        nodes
    }

    /// Whether a replica keeps every other replica off its node.
    pub fn allows_one_replica_per_node(&self) -> bool {
        let spec = &self.context.pod.spec;
        let mut terms = spec.required_pod_anti_affinity().iter();
        spec.host_ports().next().is_some()
            || terms.any(|term| filter::pod_affinity::selects_own_pod(self.context, term))
    }

    /// Whether replicas of the pod compete for nothing but resources.
    pub fn has_independent_replicas(&self) -> bool {
        replicas::are_independent(&self.context.pod.spec) && !self.needs_devices()
    }

    /// Whether the pod has resource claims, or requests what a `DeviceClass` provides.
    pub fn needs_devices(&self) -> bool {
        Demand::exists(self.context)
    }

    /// What the pod's resource claims would hold on a node.
    pub fn claims_planned_on(&self, node: NodeId) -> Vec<PlannedClaim> {
        devices::planned_claims(self.context, [node])
    }

    /// The same for a copy of the pod on each feasible node.
    pub fn claims_planned_on_each_node(&self) -> Vec<PlannedClaim> {
        devices::planned_claims(self.context, self.feasible.iter())
    }

    /// Each feasible node, with how many replicas its free resources hold.
    pub fn replica_capacity_by_node(&self) -> Vec<(NodeId, usize)> {
        let room = replicas::Room::new(self.context);
        let nodes = self.feasible.iter();
        nodes.map(|node| (node, room.on(node))).collect()
    }

    /// The rule of the pod that allows the fewest replicas, however much room there is.
    pub fn replica_limit(&self) -> Option<ReplicaLimit<'a>> {
        replica_limit::lowest(self)
    }

    /// What holds the minimum of one of the pod's spread constraints down for good.
    pub fn stuck_minimum(&self, constraint: &SpreadConstraint) -> Option<StuckMinimum> {
        replica_limit::stuck_minimum(self, constraint)
    }

    /// The nodes that count for one of the pod's hard spread constraints.
    pub fn counted_by(&self, constraint: &SpreadConstraint) -> NodeSet {
        spread::eligible_nodes(
            constraint,
            spread::nodes_with_every_key(self.context),
            &self.rejections,
        )
    }

    /// Whether conflicts with other pods, rather than a lack of resources, keep the pod off
    /// every possible node. If `can_add_nodes`, a conflict that a new node avoids does not count.
    pub fn is_blocked_by_pod_conflicts(&self, can_add_nodes: bool) -> bool {
        replicas::conflicts_everywhere(self, can_add_nodes)
    }

    /// The existing volumes that this replica's own claims would take on a node.
    pub fn volumes_taken_on(&self, node: NodeId) -> Vec<Name> {
        volume_binding::volumes_taken_on(self.context, node)
    }

    /// A truncated pod, if what the view lacks of such pods could rule out every feasible node.
    pub fn truncated_conflicting_pod(&self) -> Option<ExistingPod<'a>> {
        truncated::possible_conflict(self)
    }

    /// A truncated pod whose missing labels or claims might let this pod run now.
    pub fn truncated_peer(&self) -> Option<ExistingPod<'a>> {
        truncated::possible_peer(self)
    }
}

/// Within PreFilter, a claim that is not ready rejects the pod before the
/// scheduler narrows the nodes by name.
fn scheduler_order(rejection: &Rejection<'_>) -> (FilterPlugin, bool) {
    let narrows_by_name = matches!(
        rejection.constraint,
        Constraint::NodeAffinity(NodeAffinityMismatch::NotNamed)
    );
    (rejection.constraint.plugin(), narrows_by_name)
}
