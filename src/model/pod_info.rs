//! A pod that has a node, as it affects the scheduling of other pods.

use itertools::Itertools;

use super::{
    Affinity, Amounts, Container, Disk, KubeVersion, Labels, List, Name, NodeAffinity,
    NodeSelectorTerm, Owner, PlannedClaim, Pod, PodAffinity, PodAffinityTerm, PodSpec, Port,
    ScoringRequests, SpreadConstraint, Taint, Toleration, Truncation, Volume, Weighted,
    view::truncation,
};

/// The scheduler's default `hardPodAffinityWeight`: how strongly an existing pod's required
/// affinity attracts the pods that it selects.
const HARD_POD_AFFINITY_WEIGHT: i32 = 1;

/// The start of the keys of the taints that Kubernetes sets for the conditions of a node.
const NODE_CONDITION_TAINTS: &str = "node.kubernetes.io/";

/// A pod that is bound to a node, or nominated for one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AssignedPod {
    pub node: Name,
    /// Whether `node` is only the pod's `nominatedNodeName`, while preemption makes room there.
    pub nominated: bool,
    pub labels: Labels,
    pub info: PodInfo,
    /// Only for a pod that a plan places: the devices that it would get.
    pub planned_claims: List<PlannedClaim>,
}

/// Everything about a pod that affects other pods. It has neither name nor labels, so most replicas
/// of a workload have an equal one, and the index keeps it once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodInfo {
    pub namespace: Name,
    pub controller: Option<Owner>,
    /// The Deployment or Rollout of which the controller is a revision.
    pub revision_owners: List<Owner>,
    /// Whether this is a DaemonSet's pod or a mirror pod, which never leaves to make room.
    pub is_daemon_or_mirror: bool,
    /// Whether the pod has a `deletionTimestamp`.
    pub deleting: bool,
    pub priority: i32,
    pub requests: Amounts,
    /// The tolerations, less those that Kubernetes adds for the conditions of a node.
    pub tolerations: List<Toleration>,
    /// The ports that take a host port, sorted by it.
    pub ports: List<Port>,
    /// The names of the pod's `PersistentVolumeClaims`.
    pub claims: List<Name>,
    pub disks: List<Disk>,
    /// The required anti-affinity terms.
    pub anti_affinity: List<PodAffinityTerm>,
    /// The terms that affect only other pods' scores: the preferred terms, with anti-affinity's
    /// weights negated, and the required affinity terms.
    pub scoring_terms: List<Weighted<PodAffinityTerm>>,
    /// Only for a pod whose rules may limit how many replicas can run.
    pub node_rules: Option<Box<NodeRules>>,
    /// The pod's CPU and memory, as the scores count them.
    pub scoring_requests: ScoringRequests,
    /// What was left out, if the pod was too large to keep whole.
    pub truncation: Option<Box<Truncation>>,
}

/// The rules by which another replica of a pod would choose its node, besides those in [`PodInfo`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct NodeRules {
    node_selector: Labels,
    required_terms: Option<List<NodeSelectorTerm>>,
    required_spread: List<SpreadConstraint>,
}

impl NodeRules {
    fn of(pod: &Pod) -> Option<Box<Self>> {
        let spec = &pod.spec;
        let may_limit_replicas = !spec.required_pod_anti_affinity().is_empty()
            || spec.required_topology_spread().next().is_some()
            || spec.host_ports().next().is_some();
        let is_scaled = pod.metadata.controller.is_some() && !pod.metadata.is_daemon_or_mirror();
        (may_limit_replicas && is_scaled).then(|| {
            Box::new(Self {
                node_selector: spec.node_selector.clone(),
                required_terms: spec.required_node_terms().cloned(),
                required_spread: spec
                    .required_topology_spread()
                    .map(|(_, constraint)| constraint.clone())
                    .collect(),
            })
        })
    }
}

impl PodInfo {
    /// Another replica of the pod that has these labels, without its requests and volumes. It is
    /// `None` for a pod whose rules do not limit its replicas, or were not kept.
    pub fn replica(&self, labels: Labels) -> Option<Pod> {
        let rules = self.node_rules.as_ref()?;
        let affinity = Affinity {
            node: Some(NodeAffinity {
                required: rules.required_terms.clone(),
                ..NodeAffinity::default()
            }),
            pod: None,
            pod_anti: Some(PodAffinity {
                required: self.anti_affinity.clone(),
                ..PodAffinity::default()
            }),
        };
        let mut pod = Pod::default();
        pod.metadata.namespace = self.namespace.clone();
        pod.metadata.labels = labels;
        pod.spec = PodSpec {
            node_selector: rules.node_selector.clone(),
            affinity: Some(affinity),
            tolerations: self.tolerations.clone(),
            topology_spread: rules.required_spread.clone(),
            containers: [Container {
                ports: self.ports.clone(),
                ..Container::default()
            }]
            .into(),
            ..PodSpec::default()
        };
        pod.merge_label_keys();
        Some(pod)
    }

    /// Whether Kubernetes deletes the pod for this taint. It is false if the toleration that would
    /// prevent that is not kept here. A mirror pod's containers run on whatever becomes of the pod.
    pub fn is_known_to_be_evicted_by(&self, taint: &Taint) -> bool {
        let is_of_daemon_set = self
            .controller
            .iter()
            .any(|owner| owner.kind == "DaemonSet");
        let is_mirror = self.is_daemon_or_mirror && !is_of_daemon_set;
        taint.evicts(&self.tolerations)
            && !is_mirror
            && self.truncation.is_none()
            && !taint.key.starts_with(NODE_CONDITION_TAINTS)
    }

    /// How `pod` will affect other pods once it has a node.
    pub fn of(pod: &Pod, version: KubeVersion) -> Self {
        let Pod { metadata, spec } = pod;
        let requests = spec.requests();
        let ports = spec.host_ports().sorted_by_key(|port| port.host);
        let claims = spec
            .volumes
            .iter()
            .filter_map(|volume| volume.claim_name(&metadata.name));
        let disks = spec.volumes.iter().filter_map(Volume::disk);
        let anti_affinity = spec.required_pod_anti_affinity().iter();
        let controller = metadata.controller.iter();
        let owners = controller.flat_map(|controller| controller.with_parent(&metadata.labels));
        Self {
            namespace: metadata.namespace.clone(),
            controller: metadata.controller.clone(),
            revision_owners: owners.skip(1).collect(),
            is_daemon_or_mirror: metadata.is_daemon_or_mirror(),
            deleting: metadata.deleting,
            priority: spec.priority.unwrap_or(0),
            scoring_requests: ScoringRequests::of_assigned_pod(spec, &requests, version),
            requests,
            tolerations: own_tolerations(spec),
            ports: ports.cloned().collect(),
            claims: claims.collect(),
            disks: disks.cloned().collect(),
            anti_affinity: anti_affinity
                .map(|term| merged(term, &metadata.labels))
                .collect(),
            scoring_terms: scoring_terms(pod),
            node_rules: NodeRules::of(pod),
            truncation: None,
        }
    }
}

impl AssignedPod {
    /// A pod that is bound to a node.
    pub fn new(pod: &Pod, node: Name, version: KubeVersion) -> Self {
        Self {
            node,
            nominated: false,
            labels: pod.metadata.labels.clone(),
            info: PodInfo::of(pod, version),
            planned_claims: List::new(),
        }
    }

    /// Keeps what fits within the cap on one pod's size, and records what was left out.
    pub fn truncated(mut self) -> Self {
        // Asking first spares nearly every pod the copying.
        if !truncation::is_within_cap(&self.info, &self.labels) {
            (self.info, self.labels) = truncation::truncate(self.info, &self.labels);
        }
        self
    }
}

fn own_tolerations(spec: &PodSpec) -> List<Toleration> {
    let tolerations = spec.tolerations.iter();
    tolerations
        .filter(|toleration| !toleration.key.starts_with(NODE_CONDITION_TAINTS))
        .cloned()
        .collect()
}

fn scoring_terms(pod: &Pod) -> List<Weighted<PodAffinityTerm>> {
    let required = pod.spec.required_pod_affinity().iter();
    let required = required.map(|term| (HARD_POD_AFFINITY_WEIGHT, term));
    let terms = pod.spec.preferred_pod_terms().chain(required);
    terms
        .map(|(weight, term)| Weighted {
            weight,
            term: merged(term, &pod.metadata.labels),
        })
        .collect()
}

/// A copy of the term with its label keys merged into its selector.
fn merged(term: &PodAffinityTerm, labels: &Labels) -> PodAffinityTerm {
    let mut term = term.clone();
    term.merge_label_keys(labels);
    term
}
