//! A pod that is yet to be placed, and what it asks of a node.

use std::ops::Add;

use super::{
    Affinity, Amounts, CPU, Labels, MEMORY, Map, Name, NodeSelectorTerm, ResourceList, Resources, Toleration, amounts,
    combine, is_huge_pages, is_scheduled,
};

pub const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata {
    /// Empty while only `generateName` is set.
    pub name: Name,
    pub namespace: Name,
    pub labels: Labels,
    /// Only those that berth reads.
    pub annotations: Map<Name>,
    pub controller: Option<Controller>,
    pub deleting: bool,
}

/// The owner that made an object, and that replaces it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Controller {
    pub kind: Name,
    pub name: Name,
}

impl Metadata {
    pub fn is_mirror(&self) -> bool {
        self.annotations.contains_key(MIRROR_ANNOTATION)
    }

    /// Mirror pods and DaemonSet pods belong to one node before any webhook sees them.
    pub fn is_tied_to_node(&self) -> bool {
        self.is_mirror() || self.controller.as_ref().is_some_and(|controller| controller.kind == "DaemonSet")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pod {
    pub metadata: Metadata,
    pub spec: PodSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PodSpec {
    pub node_name: Option<Name>,
    pub scheduler_name: Option<Name>,
    pub gated: bool,
    pub node_selector: Labels,
    pub affinity: Option<Affinity>,
    pub tolerations: Vec<Toleration>,
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    /// Pod-level resources.
    pub resources: Resources,
    pub overhead: ResourceList,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Container {
    pub name: Name,
    pub resources: Resources,
    /// An init container that keeps running.
    pub sidecar: bool,
}

impl PodSpec {
    pub fn required_node_terms(&self) -> Option<&[NodeSelectorTerm]> {
        self.affinity.as_ref()?.node.as_ref()?.required.as_deref()
    }

    /// The containers that run side by side for the life of the pod.
    pub fn running_containers(&self) -> impl Iterator<Item = &Container> {
        self.containers.iter().chain(self.init_containers.iter().filter(|container| container.sidecar))
    }

    /// The most that the containers need at any one time.
    pub fn container_requests(&self) -> ResourceList {
        let (mut running, mut peak) = (ResourceList::new(), ResourceList::new());
        for init in &self.init_containers {
            if init.sidecar {
                combine(&mut running, &init.resources.requests, Add::add);
            } else {
                // It runs beside the sidecars that are listed before it.
                let mut starting = running.clone();
                combine(&mut starting, &init.resources.requests, Add::add);
                combine(&mut peak, &starting, Ord::max);
            }
        }
        for container in &self.containers {
            combine(&mut running, &container.resources.requests, Add::add);
        }
        combine(&mut running, &peak, Ord::max);
        running
    }

    /// What the scheduler sets aside for the pod. It rounds once, after summing.
    pub fn requests(&self) -> Amounts {
        let mut total = self.container_requests();
        for (name, quantity) in self.resources.requests.iter().filter(|(name, _)| is_pod_level(name)) {
            total.insert(name.clone(), *quantity);
        }
        combine(&mut total, &self.overhead, Add::add);
        let mut requests = amounts(&total);
        requests.retain(|name, amount| *amount > 0 && is_scheduled(name));
        requests
    }
}

/// Whether `spec.resources` may set this resource for the whole pod.
pub fn is_pod_level(resource: &str) -> bool {
    matches!(resource, CPU | MEMORY) || is_huge_pages(resource)
}
