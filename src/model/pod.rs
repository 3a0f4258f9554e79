//! A pod that is yet to be placed, and what it asks of a node.

use std::{collections::BTreeMap, ops::Add};

use super::{
    Affinity, Amounts, CPU, Labels, List, MEMORY, Map, Name, NodeSelectorTerm, Operator,
    PodAffinityTerm, Port, ResourceList, Resources, SpreadConstraint, Toleration, Volume, Weighted,
    amounts, combine, fill_from, is_huge_pages, is_scheduled, label,
};
use crate::{quantity::Quantity, work};

pub const EVICT_ANNOTATION: &str = "descheduler.alpha.kubernetes.io/evict";
pub const NO_EVICTION_ANNOTATION: &str = "descheduler.alpha.kubernetes.io/prefer-no-eviction";
/// Any value but `api` marks a static pod.
pub const SOURCE_ANNOTATION: &str = "kubernetes.io/config.source";
pub const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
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

impl Controller {
    /// Itself, and then the one above a ReplicaSet, which is named after it and the revision in its pods' `labels`.
    pub fn and_above(&self, labels: &Labels) -> impl Iterator<Item = Self> {
        let above = [
            ("Deployment", label::POD_TEMPLATE_HASH),
            ("Rollout", label::ROLLOUT_HASH),
        ]
        .into_iter();
        let above = above
            .filter(|_| self.kind == "ReplicaSet")
            .filter_map(|(kind, key)| {
                let name = self
                    .name
                    .strip_suffix(labels.get(key)?.as_str())?
                    .strip_suffix('-')?;
                Some(Self {
                    kind: kind.into(),
                    name: name.into(),
                })
            });
        std::iter::once(self.clone()).chain(above)
    }
}

impl Metadata {
    pub fn is_mirror(&self) -> bool {
        self.annotations.contains_key(MIRROR_ANNOTATION)
    }

    /// Its kubelet runs it from a file, or another source than the API server.
    pub fn is_static(&self) -> bool {
        self.is_mirror()
            || self
                .annotations
                .get(SOURCE_ANNOTATION)
                .is_some_and(|source| source != "api")
    }

    /// Mirror pods and DaemonSet pods belong to one node before any webhook sees them.
    pub fn is_tied_to_node(&self) -> bool {
        self.is_mirror()
            || self
                .controller
                .as_ref()
                .is_some_and(|controller| controller.kind == "DaemonSet")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pod {
    pub metadata: Metadata,
    pub spec: PodSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[expect(
    clippy::struct_excessive_bools,
    reason = "each is a field of its own in the API"
)]
pub struct PodSpec {
    pub node_name: Option<Name>,
    pub scheduler_name: Option<Name>,
    pub gated: bool,
    pub node_selector: Labels,
    pub affinity: Option<Affinity>,
    pub tolerations: List<Toleration>,
    pub containers: List<Container>,
    pub init_containers: List<Container>,
    /// Pod-level resources.
    pub resources: Resources,
    pub overhead: ResourceList,
    pub spread: List<SpreadConstraint>,
    pub volumes: List<Volume>,
    pub host_network: bool,
    pub os: Option<Name>,
    pub runtime_class: Option<Name>,
    pub priority_class: Option<Name>,
    pub priority: Option<i32>,
    pub never_preempts: bool,
    pub claims_devices: bool,
    /// It is placed with its group or not at all.
    pub in_gang: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Container {
    pub name: Name,
    pub resources: Resources,
    /// An init container that keeps running.
    pub sidecar: bool,
    pub image: Name,
    pub ports: List<Port>,
}

impl Pod {
    /// As the API server does when it creates the pod.
    pub fn merge_label_keys(&mut self) {
        let Self { metadata, spec } = self;
        let affinities = spec
            .affinity
            .iter_mut()
            .flat_map(|affinity| affinity.pod.iter_mut().chain(&mut affinity.pod_anti));
        for term in affinities.flat_map(|one| {
            one.required
                .iter_mut()
                .chain(one.preferred.iter_mut().map(|weighted| &mut weighted.term))
        }) {
            term.merge_label_keys(&metadata.labels);
        }
        for constraint in &mut spec.spread {
            if let Some(selector) = &mut constraint.selector {
                selector.merge(
                    &constraint.match_label_keys,
                    &Operator::In,
                    &metadata.labels,
                );
            }
        }
    }
}

impl PodSpec {
    pub fn required_node_terms(&self) -> Option<&List<NodeSelectorTerm>> {
        self.affinity.as_ref()?.node.as_ref()?.required.as_ref()
    }

    pub fn preferred_node_terms(&self) -> &[Weighted<NodeSelectorTerm>] {
        self.affinity
            .as_ref()
            .and_then(|affinity| affinity.node.as_ref())
            .map_or(&[], |node| &node.preferred)
    }

    pub fn required_affinity(&self) -> &[PodAffinityTerm] {
        self.affinity
            .as_ref()
            .and_then(|affinity| affinity.pod.as_ref())
            .map_or(&[], |own| &own.required)
    }

    pub fn required_anti_affinity(&self) -> &[PodAffinityTerm] {
        self.affinity
            .as_ref()
            .and_then(|affinity| affinity.pod_anti.as_ref())
            .map_or(&[], |own| &own.required)
    }

    /// The weight of an anti-affinity term is negative.
    pub fn preferred_peers(&self) -> impl Iterator<Item = (i32, &PodAffinityTerm)> {
        let sides = self
            .affinity
            .iter()
            .flat_map(|affinity| [(1, &affinity.pod), (-1, &affinity.pod_anti)]);
        sides.flat_map(|(sign, side)| {
            side.iter()
                .flat_map(|side| &side.preferred)
                .map(move |one| (one.weight.saturating_mul(sign), &one.term))
        })
    }

    /// Each with its position among all the constraints.
    pub fn hard_spread(&self) -> impl Iterator<Item = (usize, &SpreadConstraint)> {
        self.spread
            .iter()
            .enumerate()
            .filter(|(_, constraint)| constraint.hard)
    }

    pub fn host_ports(&self) -> impl Iterator<Item = &Port> {
        self.running_containers()
            .flat_map(|container| &container.ports)
            .filter(|port| port.host > 0)
    }

    pub fn all_containers_mut(&mut self) -> impl Iterator<Item = &mut Container> {
        self.containers.iter_mut().chain(&mut self.init_containers)
    }

    /// What the API server does to a pod as it reads it, and does not do to a template.
    pub fn apply_defaults(&mut self) {
        let host_network = self.host_network;
        for container in self.all_containers_mut() {
            fill_from(
                &mut container.resources.requests,
                &container.resources.limits,
            );
            for port in container
                .ports
                .iter_mut()
                .filter(|port| host_network && port.host == 0)
            {
                port.host = port.container;
            }
        }
        if !self.resources.limits.is_empty() {
            let mut asked = self.container_requests();
            asked.retain(|resource, _| matches!(resource.as_str(), CPU | MEMORY));
            fill_from(&mut self.resources.requests, &asked);
            fill_from(&mut self.resources.requests, &self.resources.limits);
        }
    }

    /// The containers that run side by side for the life of the pod.
    pub fn running_containers(&self) -> impl Iterator<Item = &Container> {
        self.containers.iter().chain(
            self.init_containers
                .iter()
                .filter(|container| container.sidecar),
        )
    }

    /// The most that the containers need at any one time.
    pub fn container_requests(&self) -> ResourceList {
        // For each resource: what the containers that keep running need so far, and the most that a start needed.
        let mut needs = BTreeMap::<&Name, (Quantity, Quantity)>::new();
        let init = self
            .init_containers
            .iter()
            .map(|container| (container, container.sidecar));
        for (container, keeps_running) in
            init.chain(self.containers.iter().map(|container| (container, true)))
        {
            work::charge_sorting(container.resources.requests.len());
            for (resource, request) in &container.resources.requests {
                let (running, peak) = needs.entry(resource).or_default();
                if keeps_running {
                    *running = *running + *request;
                } else {
                    // It runs beside the sidecars that are listed before it.
                    *peak = (*running + *request).max(*peak);
                }
            }
        }
        needs
            .into_iter()
            .map(|(resource, (running, peak))| (resource.clone(), running.max(peak)))
            .collect()
    }

    /// What the scheduler sets aside for the pod. It rounds once, after summing.
    pub fn requests(&self) -> Amounts {
        let mut total = self.container_requests();
        let mut pod_level = self.resources.requests.clone();
        pod_level.retain(|name, _| is_pod_level(name));
        combine(&mut total, &pod_level, |_, of_pod| of_pod);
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
