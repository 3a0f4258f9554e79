//! A pod and its spec: what it asks of a node, and what the API server fills in.

use std::{collections::BTreeMap, ops::Add};

use super::{
    Affinity, Amounts, CPU, Feature, KubeVersion, Labels, List, MEMORY, Metadata, Name,
    NodeSelectorTerm, Operator, PodAffinity, PodAffinityTerm, PodResourceClaim, Port, ResourceList,
    ResourceRequirements, SpreadConstraint, Toleration, Volume, Weighted, amounts, combine,
    fill_from, is_huge_pages, is_schedulable_resource,
};
use crate::{quantity::Quantity, work};

/// A Pod, or a pod template.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pod {
    pub metadata: Metadata,
    pub spec: PodSpec,
}

/// The fields of a pod's `spec` that affect scheduling.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[expect(
    clippy::struct_excessive_bools,
    reason = "each is a field of its own in the API"
)]
pub struct PodSpec {
    pub node_name: Option<Name>,
    pub scheduler_name: Option<Name>,
    /// Whether the pod has any `schedulingGates`.
    pub has_scheduling_gates: bool,
    pub node_selector: Labels,
    pub affinity: Option<Affinity>,
    pub tolerations: List<Toleration>,
    pub containers: List<Container>,
    pub init_containers: List<Container>,
    /// The pod-level resources.
    pub resources: ResourceRequirements,
    pub overhead: ResourceList,
    /// `topologySpreadConstraints`.
    pub topology_spread: List<SpreadConstraint>,
    pub volumes: List<Volume>,
    pub host_network: bool,
    /// `os.name`.
    pub os: Option<Name>,
    pub runtime_class: Option<Name>,
    pub priority_class: Option<Name>,
    pub priority: Option<i32>,
    /// Whether `preemptionPolicy` is `Never`.
    pub never_preempts: bool,
    pub resource_claims: List<PodResourceClaim>,
    /// Whether the pod belongs to a group that is scheduled together or not at all.
    pub has_scheduling_group: bool,
    /// Whether `restartPolicy` is `Never` or `OnFailure`.
    pub runs_once: bool,
    /// Whether `activeDeadlineSeconds` is set.
    pub has_deadline: bool,
    pub service_account: Option<Name>,
    /// The images of the pod's image volumes.
    pub volume_images: List<Name>,
    /// At most one for each part of the spec.
    pub unknown_fields: List<UnknownField>,
}

/// The name of a field that berth does not know, in a part of the spec where any field may matter.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[expect(clippy::enum_variant_names, reason = "each says where the field is")]
pub enum UnknownField {
    InAffinity(Name),
    InTolerations(Name),
    InTopologySpread(Name),
}

impl UnknownField {
    pub fn name(&self) -> &Name {
        let (Self::InAffinity(name) | Self::InTolerations(name) | Self::InTopologySpread(name)) =
            self;
        name
    }
}

/// A container or an init container.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Container {
    pub name: Name,
    pub resources: ResourceRequirements,
    /// Whether this is an init container with `restartPolicy: Always`, which keeps running.
    pub sidecar: bool,
    /// Whether one of its `restartPolicyRules` has the action `RestartAllContainers`.
    pub restarts_all_containers: bool,
    pub image: Name,
    pub ports: List<Port>,
}

impl Pod {
    /// The API server merged the label keys of a stored pod's affinity when it created the pod.
    /// The pod's labels may have changed since, so they must not be merged again.
    pub fn forget_merged_label_keys(&mut self) {
        for term in self.spec.pod_affinity_terms_mut() {
            if self.metadata.is_stored || term.has_merged_label_keys() {
                term.drop_label_keys();
            }
        }
    }

    /// Merges each `matchLabelKeys` and `mismatchLabelKeys` into its selector, as the API server
    /// does when it creates the pod.
    pub fn merge_label_keys(&mut self) {
        let labels = &self.metadata.labels;
        for term in self.spec.pod_affinity_terms_mut() {
            term.merge_label_keys(labels);
        }
        for constraint in &mut self.spec.topology_spread {
            if let Some(selector) = &mut constraint.selector {
                selector.merge(&constraint.match_label_keys, &Operator::In, labels);
            }
        }
    }
}

impl PodSpec {
    /// The required terms of the node affinity, of which a node must match one.
    pub fn required_node_terms(&self) -> Option<&List<NodeSelectorTerm>> {
        self.affinity.as_ref()?.node.as_ref()?.required.as_ref()
    }

    /// The preferred terms of the node affinity.
    pub fn preferred_node_terms(&self) -> &[Weighted<NodeSelectorTerm>] {
        match &self.affinity {
            Some(Affinity {
                node: Some(affinity),
                ..
            }) => &affinity.preferred,
            _ => &[],
        }
    }

    /// The required terms of the pod affinity.
    pub fn required_pod_affinity(&self) -> &[PodAffinityTerm] {
        self.pod_affinity()
            .map_or(&[], |affinity| &affinity.required)
    }

    /// Whether placing other pods can give this one a node that it did not have.
    pub fn may_wait_for_other_pods(&self) -> bool {
        !self.required_pod_affinity().is_empty() || self.required_topology_spread().next().is_some()
    }

    /// The topology key of each required term about other pods, and of each hard spread constraint.
    pub fn required_topology_keys(&self) -> impl Iterator<Item = &Name> {
        let affinity = self.required_pod_affinity().iter();
        let terms = affinity.chain(self.required_pod_anti_affinity());
        let constraints = self.required_topology_spread();
        terms
            .map(|term| &term.topology_key)
            .chain(constraints.map(|(_, constraint)| &constraint.topology_key))
    }

    /// The required terms of the pod anti-affinity.
    pub fn required_pod_anti_affinity(&self) -> &[PodAffinityTerm] {
        self.pod_anti_affinity()
            .map_or(&[], |affinity| &affinity.required)
    }

    /// The preferred terms of the pod affinity and then of the pod anti-affinity, each with its
    /// weight. The weight of an anti-affinity term is negated.
    pub fn preferred_pod_terms(&self) -> impl Iterator<Item = (i32, &PodAffinityTerm)> {
        let affinity = signed_preferred_terms(self.pod_affinity(), 1);
        affinity.chain(signed_preferred_terms(self.pod_anti_affinity(), -1))
    }

    /// Every term of the pod affinity and anti-affinity, required or preferred, to change it.
    pub fn pod_affinity_terms_mut(&mut self) -> impl Iterator<Item = &mut PodAffinityTerm> {
        let affinity = self.affinity.iter_mut();
        let sides =
            affinity.flat_map(|affinity| affinity.pod.iter_mut().chain(&mut affinity.pod_anti));
        sides.flat_map(PodAffinity::terms_mut)
    }

    fn pod_affinity(&self) -> Option<&PodAffinity> {
        self.affinity.as_ref()?.pod.as_ref()
    }

    fn pod_anti_affinity(&self) -> Option<&PodAffinity> {
        self.affinity.as_ref()?.pod_anti.as_ref()
    }

    /// The `DoNotSchedule` constraints, each with its position among all the constraints.
    pub fn required_topology_spread(&self) -> impl Iterator<Item = (usize, &SpreadConstraint)> {
        self.topology_spread
            .iter()
            .enumerate()
            .filter(|(_, constraint)| constraint.do_not_schedule)
    }

    /// The ports that the pod takes on its node while it runs.
    pub fn host_ports(&self) -> impl Iterator<Item = &Port> {
        self.running_containers()
            .flat_map(|container| &container.ports)
            .filter(|port| port.host > 0)
    }

    /// The containers and then the init containers.
    pub fn all_containers(&self) -> impl Iterator<Item = &Container> {
        self.containers.iter().chain(&self.init_containers)
    }

    /// The containers and then the init containers, to change them.
    pub fn all_containers_mut(&mut self) -> impl Iterator<Item = &mut Container> {
        self.containers.iter_mut().chain(&mut self.init_containers)
    }

    /// Applies the defaults that the API server gives to a pod, but not to a template: requests
    /// from limits, and host ports on the host's network. It drops the ports that `version` ignores.
    pub fn apply_defaults(&mut self, version: KubeVersion) {
        let host_network = self.host_network;
        for container in self.all_containers_mut() {
            let ResourceRequirements { requests, limits } = &mut container.resources;
            fill_from(requests, limits);
            for port in &mut container.ports {
                if host_network && port.host == 0 {
                    port.host = port.container;
                }
            }
        }
        if !version.has(Feature::SidecarHostPorts) {
            for init_container in &mut self.init_containers {
                init_container.ports = List::new();
            }
        }
        if !version.has(Feature::LatePodLevelDefaults) && !self.resources.limits.is_empty() {
            self.default_pod_level_requests();
        }
    }

    /// Applies the defaults that the API server gives to a pod once admission has changed it.
    pub fn apply_late_defaults(&mut self, version: KubeVersion) {
        if version.has(Feature::LatePodLevelDefaults) && self.has_pod_level_resources() {
            self.default_pod_level_requests();
        }
    }

    /// Whether `spec.resources` has any request or limit.
    pub fn has_pod_level_resources(&self) -> bool {
        !self.resources.requests.is_empty() || !self.resources.limits.is_empty()
    }

    /// A missing request defaults to what the containers request, and failing that to the limit.
    fn default_pod_level_requests(&mut self) {
        let mut container_requests = self.container_requests();
        container_requests.retain(|resource, _| matches!(resource.as_str(), CPU | MEMORY));
        fill_from(&mut self.resources.requests, &container_requests);
        fill_from(&mut self.resources.requests, &self.resources.limits);
    }

    /// Removes the requests for some resources, from every container and from the pod itself.
    pub fn remove_requests(&mut self, should_remove: impl Fn(&str) -> bool) {
        for container in self.all_containers_mut() {
            let requests = &mut container.resources.requests;
            requests.retain(|resource, _| !should_remove(resource));
        }
        let requests = &mut self.resources.requests;
        requests.retain(|resource, _| !should_remove(resource));
    }

    /// The containers and the sidecars, which run side by side for the life of the pod.
    pub fn running_containers(&self) -> impl Iterator<Item = &Container> {
        let sidecars = self
            .init_containers
            .iter()
            .filter(|container| container.sidecar);
        self.containers.iter().chain(sidecars)
    }

    /// The most that the containers request at any one time.
    ///
    /// Take a sidecar of 1 CPU, then an init container of 4, and a container of 2. The pod needs 5
    /// while the init container runs, and 3 afterwards, so it requests 5.
    pub fn container_requests(&self) -> ResourceList {
        self.total_of(|container| Some(&container.resources.requests))
    }

    /// The total of the containers' limits, by the same rule. A container with none adds nothing.
    pub fn container_limits(&self) -> ResourceList {
        self.total_of(|container| Some(&container.resources.limits))
    }

    /// The requests and limits of the pod as a whole, without its overhead.
    pub fn total_resources(&self) -> ResourceRequirements {
        ResourceRequirements {
            requests: with_pod_level(self.container_requests(), &self.resources.requests),
            limits: with_pod_level(self.container_limits(), &self.resources.limits),
        }
    }

    /// Like [`Self::container_requests`], with what `requests_of` gives for each container.
    pub fn total_of<'a>(
        &'a self,
        requests_of: impl Fn(&'a Container) -> Option<&'a ResourceList>,
    ) -> ResourceList {
        let mut totals = RequestTotals::default();
        for container in &self.init_containers {
            match requests_of(container) {
                Some(requests) if container.sidecar => totals.add_long_running(requests),
                Some(requests) => totals.add_init(requests),
                None => {}
            }
        }
        for requests in self.containers.iter().filter_map(requests_of) {
            totals.add_long_running(requests);
        }
        totals.into_peaks()
    }

    /// What the scheduler reserves for the pod: the containers' requests, or the pod-level ones
    /// where those are set, plus the overhead. It rounds once, after summing.
    pub fn requests(&self) -> Amounts {
        let mut total = with_pod_level(self.container_requests(), &self.resources.requests);
        combine(&mut total, &self.overhead, Add::add);
        let mut requests = amounts(&total);
        requests.retain(|name, amount| *amount > 0 && is_schedulable_resource(name));
        requests
    }

    /// Whether a container asks for a resource that a `DeviceClass` could provide.
    pub fn names_extended_resource(&self) -> bool {
        let containers = self.containers.iter().chain(&self.init_containers);
        let lists = containers
            .flat_map(|container| [&container.resources.limits, &container.resources.requests]);
        lists
            .flat_map(ResourceList::keys)
            .any(|name| name.contains('/'))
    }
}

/// What is set for the whole pod replaces the total of its containers.
fn with_pod_level(mut total: ResourceList, of_pod: &ResourceList) -> ResourceList {
    let mut pod_level = of_pod.clone();
    pod_level.retain(|name, _| is_pod_level(name));
    combine(&mut total, &pod_level, |_, for_whole_pod| for_whole_pod);
    total
}

fn signed_preferred_terms(
    affinity: Option<&PodAffinity>,
    sign: i32,
) -> impl Iterator<Item = (i32, &PodAffinityTerm)> {
    let terms = affinity
        .into_iter()
        .flat_map(|affinity| &affinity.preferred);
    terms.map(move |weighted| (weighted.weight.saturating_mul(sign), &weighted.term))
}

/// Requests by resource, summed over containers in the order in which they start.
#[derive(Default)]
struct RequestTotals<'a>(BTreeMap<&'a Name, RequestTotal>);

#[derive(Default)]
struct RequestTotal {
    /// The sum over the containers so far that keep running.
    long_running: Quantity,
    /// The most that was needed while an init container ran.
    init_peak: Quantity,
}

impl<'a> RequestTotals<'a> {
    fn add_long_running(&mut self, requests: &'a ResourceList) {
        work::charge_sorting(requests.len());
        for (resource, request) in requests {
            let total = self.0.entry(resource).or_default();
            total.long_running = total.long_running + *request;
        }
    }

    /// An init container runs beside the sidecars that are listed before it.
    fn add_init(&mut self, requests: &'a ResourceList) {
        work::charge_sorting(requests.len());
        for (resource, request) in requests {
            let total = self.0.entry(resource).or_default();
            total.init_peak = total.init_peak.max(total.long_running + *request);
        }
    }

    fn into_peaks(self) -> ResourceList {
        let totals = self.0.into_iter();
        totals
            .map(|(resource, total)| (resource.clone(), total.long_running.max(total.init_peak)))
            .collect()
    }
}

/// Whether `spec.resources` may set this resource for the whole pod.
pub fn is_pod_level(resource: &str) -> bool {
    matches!(resource, CPU | MEMORY) || is_huge_pages(resource)
}
