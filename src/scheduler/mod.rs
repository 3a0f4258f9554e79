//! Where a pod fits. Each rule of kube-scheduler has a file, and names every node that it rejects: the scheduler stops
//! at a node's first failure, and so lets a passing reason hide a lasting one.

mod constraint;
pub mod filter;
mod nominated;
mod preemption;
mod replicas;
mod report;
mod running_pods;
pub mod score;
mod simulation;
mod truncated;

use self::filter::{
    claims, cordon, node_affinity, node_name, os, pod_affinity, ports, resources, spread, taints,
    volume_binding, volume_limits, volume_restrictions, volume_zone,
};
pub use self::{
    constraint::{Constraint, FilterPlugin, NodeRequirement, Origin},
    report::FilterSummary,
    running_pods::{AntiAffinityConflicts, SoftSpread},
    simulation::{ExistingPod, Simulation},
};
use crate::{
    config::Config,
    index::{Cluster, NodeSet, Nodes},
    model::{Amounts, List, Pod, Timestamp},
};

/// A pod, and what it is weighed against.
#[derive(Clone, Copy)]
pub struct FilterContext<'a> {
    pub pod: &'a Pod,
    pub requests: &'a Amounts,
    pub cluster: &'a Cluster,
    pub config: &'a Config,
    pub simulation: &'a Simulation,
    pub now: Timestamp,
    /// Whether nominated pods count, each on its own node alone. Callers leave it off.
    pub counts_nominees: bool,
}

/// The nodes that fail one demand.
#[derive(Clone, Debug)]
pub struct Rejection<'a> {
    pub constraint: Constraint<'a>,
    pub nodes: NodeSet,
    /// Those that would fail it in an empty and healthy cluster too.
    pub permanent: NodeSet,
}

#[derive(Clone)]
pub struct Fit<'a> {
    pub context: FilterContext<'a>,
    /// In the scheduler's order.
    pub rejections: List<Rejection<'a>>,
    /// The nodes that may be offered at all.
    pub offered: NodeSet,
    /// Those that no lasting reason rejects.
    pub possible: NodeSet,
    /// Those that pass every rule now.
    pub feasible: NodeSet,
}

impl Fit<'_> {
    /// Then no node would help, new or old.
    pub fn is_stopped_by_a_claim(&self) -> bool {
        self.rejections.iter().any(|one| {
            matches!(
                one.constraint,
                Constraint::ReadyClaim(..) | Constraint::SoleUse(_)
            )
        })
    }
}

#[derive(Default)]
pub struct Rejections<'a>(Vec<Rejection<'a>>);

impl<'a> Rejections<'a> {
    fn push(&mut self, constraint: Constraint<'a>, nodes: NodeSet, permanent: NodeSet) {
        if !nodes.is_empty() {
            self.0.push(Rejection {
                constraint,
                nodes,
                permanent,
            });
        }
    }

    fn transient(&mut self, constraint: Constraint<'a>, nodes: NodeSet) {
        self.push(constraint, nodes, NodeSet::default());
    }

    fn permanent(&mut self, constraint: Constraint<'a>, nodes: NodeSet) {
        self.push(constraint, nodes.clone(), nodes);
    }
}

impl<'a> FilterContext<'a> {
    pub fn nodes(&self) -> &'a Nodes {
        &self.cluster.nodes
    }

    /// A pod with `nodeName` bypasses the scheduler, and only that node's kubelet judges it.
    pub fn bypasses_scheduler(&self) -> bool {
        self.pod.spec.node_name.is_some()
    }

    pub fn fit(self) -> Fit<'a> {
        let mut rejections = self.rejections();
        self.yield_to_nominated(&mut rejections);
        // A claim that is not ready rejects the pod before the scheduler narrows the nodes by name.
        rejections.sort_by_key(|rejection| {
            (
                rejection.constraint.plugin(),
                matches!(rejection.constraint, Constraint::Named { conflict: false }),
            )
        });

        let mut offered = self.nodes().all().clone();
        self.config
            .ignore_nodes
            .iter()
            .filter_map(|name| self.nodes().id(name))
            .for_each(|id| offered.set(id, false));
        let (mut possible, mut feasible) = (offered.clone(), offered.clone());
        for rejection in &rejections {
            possible.remove(&rejection.permanent);
            feasible.remove(&rejection.nodes);
        }
        Fit {
            context: self,
            rejections: rejections.into(),
            offered,
            possible,
            feasible,
        }
    }

    fn rejections(self) -> Vec<Rejection<'a>> {
        let found = &mut Rejections::default();
        node_name::reject(self, found);
        taints::reject(self, found);
        node_affinity::reject(self, found);
        ports::reject(self, found);
        resources::reject(self, found);
        if self.bypasses_scheduler() {
            os::reject(self, found);
        } else {
            cordon::reject(self, found);
            let (claimed, missing) = claims::look_up(self);
            claims::reject(self, &claimed, missing, found);
            volume_restrictions::reject(self, &claimed, found);
            volume_limits::reject(self, &claimed, found);
            volume_binding::reject(self, &claimed, found);
            volume_zone::reject(self, &claimed, found);
            spread::reject(self, found);
            pod_affinity::reject(self, found);
        }
        std::mem::take(&mut found.0)
    }
}
