//! What every filter reads: the pod, and the cluster.

use foldhash::HashMap;

use super::{AntiAffinityConflicts, Fit, Spread, filter::node_affinity, running_pods};
use crate::{
    config::Config,
    index::{Cluster, Group, IndexKey, IndexedPod, NodeId, NodeSet, Nodes},
    model::{Amounts, KubeVersion, Name, PODS, Pod, PodInfo, Taint, Timestamp},
};

/// For this long after a node is created, its device plugins and drivers may still be starting.
const DEVICE_STARTUP_SECONDS: i64 = 15 * 60;

/// A pod to schedule, and the cluster to schedule it in.
#[derive(Clone, Copy)]
pub struct FilterContext<'a> {
    pub pod: &'a Pod,
    /// The pod's total requests.
    pub requests: &'a Amounts,
    /// It may be that of a simulation.
    pub cluster: &'a Cluster,
    pub config: &'a Config,
    pub now: Timestamp,
    /// Whether nominated pods count as if they ran on their nodes. Callers pass
    /// `false`, and [`Self::fit`] turns it on for its second pass.
    pub includes_nominated_pods: bool,
}

/// A pod other than the one being scheduled, on its node.
#[derive(Clone, Copy)]
pub struct ExistingPod<'a> {
    pub node: NodeId,
    pub pod: &'a PodInfo,
    /// `None` for a simulated or a nominated pod.
    pub name: Option<&'a Name>,
    /// A nominated pod affects only its own node, not the rest of its domain.
    pub is_nominee: bool,
}

impl<'a> ExistingPod<'a> {
    pub(super) fn bound(pod: IndexedPod<'a>) -> Self {
        Self {
            node: pod.node,
            pod: pod.info,
            name: Some(pod.name).filter(|name| !name.is_empty()),
            is_nominee: false,
        }
    }

    pub(super) fn nominated(pod: IndexedPod<'a>) -> Self {
        Self {
            name: None,
            is_nominee: true,
            ..Self::bound(pod)
        }
    }
}

impl<'a> FilterContext<'a> {
    /// Runs every filter.
    pub fn fit(self) -> Fit<'a> {
        Fit::of(self)
    }

    /// All the nodes of the cluster.
    pub fn nodes(&self) -> &'a Nodes {
        &self.cluster.nodes
    }

    /// All nodes but those under `ignoreNodes`.
    pub(super) fn considered_nodes(self) -> NodeSet {
        let nodes = self.nodes();
        let mut offered = nodes.all().clone();
        for name in &self.config.ignore_nodes {
            if let Some(node) = nodes.id(name) {
                offered.set(node, false);
            }
        }
        offered
    }

    /// The nodes that are so new that they may not offer their devices yet.
    pub(super) fn new_nodes(self) -> NodeSet {
        let new_since = (self.now - DEVICE_STARTUP_SECONDS).max(1);
        self.nodes().created().at_least(new_since)
    }

    /// The version of Kubernetes whose rules apply.
    pub fn version(&self) -> KubeVersion {
        self.cluster.version()
    }

    /// A pod with `nodeName` skips the scheduler. Only that node's kubelet checks it.
    pub fn bypasses_scheduler(&self) -> bool {
        self.pod.spec.node_name.is_some()
    }

    pub(super) fn priority(self) -> i32 {
        self.pod.spec.priority.unwrap_or(0)
    }

    /// Whether the pod may preempt, and the cluster has a pod of lower priority.
    pub fn outranks_some_pod(self) -> bool {
        if self.pod.spec.never_preempts {
            return false;
        }
        let lowest = self.cluster.pods.lowest_priority();
        lowest.is_some_and(|lowest| lowest < self.priority())
    }

    /// The pod's requests, and the one pod slot that every pod takes.
    pub fn requested(self) -> impl Iterator<Item = (&'a str, i64)> {
        let requests = self
            .requests
            .iter()
            .map(|(resource, amount)| (resource.as_str(), *amount));
        [(PODS, 1)].into_iter().chain(requests)
    }

    /// Whether the taint is known to go away, or is a startup taint of a pool.
    pub fn is_transient(self, taint: &Taint) -> bool {
        self.cluster
            .is_transient(taint, &self.config.transient_taints)
    }

    /// The weight of each preferred node affinity term, and the nodes that match it.
    pub fn preferred_nodes(self) -> impl Iterator<Item = (i64, NodeSet)> {
        let nodes = self.nodes();
        let terms = self.pod.spec.preferred_node_terms().iter();
        terms
            .filter(|preferred| !preferred.term.is_empty())
            .map(move |preferred| {
                let matching = node_affinity::matching_nodes(nodes, &preferred.term);
                (preferred.weight.into(), matching)
            })
    }

    /// For each node, by id, the total weight of the preferred terms that it matches.
    pub fn preference_by_node(self) -> Vec<i64> {
        let mut totals = vec![0; self.nodes().id_bound()];
        for (weight, nodes) in self.preferred_nodes() {
            for node in nodes.iter() {
                totals[node] += weight;
            }
        }
        totals
    }

    /// Each part of the node selector and of the required node affinity that
    /// some node fails, in words, with the nodes that fail it.
    pub fn unmet_node_affinity(self) -> Vec<(String, NodeSet)> {
        running_pods::unmet_node_affinity(self)
    }

    /// The pods that the pod's required anti-affinity selects.
    pub fn anti_affinity_conflicts(self) -> AntiAffinityConflicts<'a> {
        AntiAffinityConflicts::new(self)
    }

    /// The topologies over which the pod prefers to be apart from its peers.
    pub fn spreads(self) -> Vec<Spread<'a>> {
        running_pods::spreads(self)
    }

    /// The pods that have any of `keys` and for which `selects` holds, nominated ones included.
    /// Those that share a [`PodInfo`] are consecutive.
    pub fn existing_pods(
        self,
        keys: impl IntoIterator<Item = IndexKey> + Clone,
        selects: impl Fn(&PodInfo) -> bool,
    ) -> Vec<ExistingPod<'a>> {
        let pods = &self.cluster.pods;
        let mut found = Vec::new();
        for group in pods.groups_with(keys.clone()) {
            if selects(&group.info) {
                let on_nodes = pods.members(group).filter(|pod| self.has_node(pod.node));
                found.extend(on_nodes.map(ExistingPod::bound));
            }
        }
        if self.includes_nominated_pods {
            for group in self.cluster.nominated_pods.groups_with(keys) {
                if selects(&group.info) {
                    found.extend(self.nominees_in(group).map(ExistingPod::nominated));
                }
            }
        }
        found
    }

    /// Every pod on the node, nominated ones included.
    pub(super) fn pods_on(self, node: NodeId) -> impl Iterator<Item = &'a PodInfo> {
        let nominated = self.cluster.nominated_pods.on_node(node);
        let nominees = nominated.filter(move |pod| self.yields_to(*pod));
        let pods = self.cluster.pods.on_node(node).chain(nominees);
        pods.map(|pod| &**pod.info)
    }

    /// A pod may outlast its Node object, and then counts nowhere.
    pub(super) fn has_node(self, node: NodeId) -> bool {
        self.nodes().all().contains(node)
    }

    pub(super) fn with_nominees(self) -> Self {
        Self {
            includes_nominated_pods: true,
            ..self
        }
    }

    pub(super) fn without_nominees(self) -> Self {
        Self {
            includes_nominated_pods: false,
            ..self
        }
    }

    /// The nominated pods that count, and for which `selects` holds.
    pub(super) fn nominees(
        self,
        selects: impl Fn(&PodInfo) -> bool,
    ) -> impl Iterator<Item = IndexedPod<'a>> {
        let groups = self
            .nominated_groups()
            .filter(move |group| selects(&group.info));
        groups.flat_map(move |group| self.nominees_in(group))
    }

    /// How much of a resource the nominated pods that count would take, on the nodes that have any.
    pub(super) fn reserved(self, resource: &str) -> HashMap<NodeId, i128> {
        let mut reserved = HashMap::default();
        for group in self.nominated_groups() {
            let amount = request_of(&group.info, resource);
            if amount > 0 {
                for pod in self.nominees_in(group) {
                    *reserved.entry(pod.node).or_default() += amount;
                }
            }
        }
        reserved
    }

    fn nominated_groups(self) -> impl Iterator<Item = &'a Group> {
        let groups = self.cluster.nominated_pods.groups();
        groups.take_while(move |_| self.includes_nominated_pods)
    }

    fn nominees_in(self, group: &'a Group) -> impl Iterator<Item = IndexedPod<'a>> {
        let members = self.cluster.nominated_pods.members(group);
        members.filter(move |pod| self.yields_to(*pod))
    }

    /// Whether a nominated pod counts: it must be another pod, of equal or higher priority.
    pub(super) fn yields_to(self, nominee: IndexedPod<'_>) -> bool {
        let own = &self.pod.metadata;
        let is_this_pod = *nominee.name == own.name && nominee.info.namespace == own.namespace;
        self.includes_nominated_pods
            && nominee.info.priority >= self.priority()
            && !is_this_pod
            && self.has_node(nominee.node)
    }
}

/// How much of a resource an existing pod takes.
pub(super) fn request_of(pod: &PodInfo, resource: &str) -> i128 {
    if resource == PODS {
        1
    } else {
        pod.requests.get(resource).copied().unwrap_or(0).into()
    }
}
