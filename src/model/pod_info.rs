//! A pod that has a node, or is about to.

use itertools::Itertools;

use super::{
    Amounts, Controller, Disk, Labels, List, Load, Name, Pod, PodAffinityTerm, Port, Truncation,
    Volume, Weighted,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AssignedPod {
    pub node: Name,
    /// It is still Pending, while preemption clears its node.
    pub nominated: bool,
    pub info: PodInfo,
}

/// All that a pod means to other pods. Most replicas have the same one, and the index keeps it once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodInfo {
    pub namespace: Name,
    pub labels: Labels,
    pub controller: Option<Controller>,
    /// A DaemonSet's or a mirror pod, which never makes room.
    pub tied_to_node: bool,
    pub deleting: bool,
    pub priority: i32,
    pub requests: Amounts,
    /// In the order of their host ports.
    pub ports: List<Port>,
    pub claims: List<Name>,
    pub disks: List<Disk>,
    pub anti_affinity: List<PodAffinityTerm>,
    /// These two bear only on scores. A required affinity draws other pods with a weight of 1.
    pub attractions: List<Weighted<PodAffinityTerm>>,
    pub load: Load,
    /// Only for a pod that was too large to keep whole.
    pub truncation: Option<Box<Truncation>>,
}

impl PodInfo {
    pub fn of(Pod { metadata, spec }: &Pod) -> Self {
        let mut anti_affinity: List<_> = spec.required_anti_affinity().iter().cloned().collect();
        let weighted = spec
            .preferred_peers()
            .chain(spec.required_affinity().iter().map(|term| (1, term)));
        let mut attractions: List<_> = weighted
            .map(|(weight, term)| Weighted {
                weight,
                term: term.clone(),
            })
            .collect();
        let requests = spec.requests();
        for term in anti_affinity
            .iter_mut()
            .chain(attractions.iter_mut().map(|one| &mut one.term))
        {
            term.merge_label_keys(&metadata.labels);
        }
        Self {
            namespace: metadata.namespace.clone(),
            labels: metadata.labels.clone(),
            controller: metadata.controller.clone(),
            tied_to_node: metadata.is_tied_to_node(),
            deleting: metadata.deleting,
            priority: spec.priority.unwrap_or(0),
            load: spec.load(&requests),
            requests,
            attractions,
            ports: spec
                .host_ports()
                .sorted_by_key(|port| port.host)
                .cloned()
                .collect(),
            claims: spec
                .volumes
                .iter()
                .filter_map(|volume| volume.claim_name(&metadata.name))
                .collect(),
            disks: spec
                .volumes
                .iter()
                .filter_map(Volume::disk)
                .cloned()
                .collect(),
            anti_affinity,
            truncation: None,
        }
    }
}
