//! What every filter reads: the pod, and the cluster with a simulation applied.

use std::{collections::BTreeMap, ops::RangeBounds};

use super::{AntiAffinityConflicts, Fit, Simulation, Spread, filter::node_affinity, running_pods};
use crate::{
    config::Config,
    index::{Cluster, GroupId, NodeId, NodeSet, Nodes},
    model::{Amounts, KubeVersion, Name, PODS, Pod, PodInfo, Taint, Timestamp},
    work,
};

/// For this long after a node is created, its device plugins and drivers may still be starting.
const DEVICE_STARTUP_SECONDS: i64 = 15 * 60;

/// A pod to schedule, and the cluster to schedule it in.
#[derive(Clone, Copy)]
pub struct FilterContext<'a> {
    pub pod: &'a Pod,
    /// The pod's total requests.
    pub requests: &'a Amounts,
    pub cluster: &'a Cluster,
    pub config: &'a Config,
    pub simulation: &'a Simulation,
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
        if taint.has_transient_key(&self.config.transient_taints) {
            return true;
        }
        let mut pools = self.cluster.objects.pools();
        pools.any(|pool| pool.startup_taints.contains(&taint.key))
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

    /// The pods for which `selects` holds, simulated and nominated ones included.
    /// `groups` narrows the search, and must hold every group that is selected.
    pub fn existing_pods(
        self,
        groups: Vec<GroupId>,
        selects: impl Fn(&PodInfo) -> bool,
    ) -> Vec<ExistingPod<'a>> {
        let simulation = self.simulation;
        let mut found = Vec::new();
        for id in groups {
            if simulation.removes_group(id) {
                continue;
            }
            let group = self.cluster.pods.group(id);
            if !selects(&group.info) {
                continue;
            }
            for (node, name) in &group.members {
                if self.nodes().all().contains(*node)
                    && !simulation.preempts(*node, &group.info)
                    && !simulation.removes_pod(id, name)
                {
                    found.push(ExistingPod {
                        node: *node,
                        pod: &group.info,
                        name: Some(name),
                        is_nominee: false,
                    });
                }
            }
        }

        // Consecutive replicas share one `PodInfo`, which is tested only once.
        let mut last_tested: Option<&PodInfo> = None;
        let mut is_selected = false;
        for (node, pod) in simulation.added_pods() {
            if !last_tested.is_some_and(|last| std::ptr::eq(last, pod)) {
                is_selected = selects(pod);
                last_tested = Some(pod);
            }
            if is_selected {
                found.push(ExistingPod {
                    node,
                    pod,
                    name: None,
                    is_nominee: false,
                });
            }
        }

        for (node, pod) in self.nominees() {
            if selects(pod) {
                found.push(ExistingPod {
                    node,
                    pod,
                    name: None,
                    is_nominee: true,
                });
            }
        }
        found
    }

    /// The simulated and the nominated pods, which the index has on no node.
    pub(super) fn added_pods(self) -> impl Iterator<Item = (NodeId, &'a PodInfo)> {
        self.simulation.added_pods().chain(self.nominees())
    }

    /// Every pod on the node, simulated and nominated ones included.
    pub(super) fn pods_on(self, node: NodeId) -> impl Iterator<Item = &'a PodInfo> {
        let simulation = self.simulation;
        let assigned = simulation
            .remaining_on(&self.cluster.pods, node)
            .filter(move |pod| !simulation.preempts(node, pod));
        let added = simulation
            .added_pods()
            .filter(move |(added_to, _)| *added_to == node)
            .chain(self.nominees_on(node..=node));
        assigned.chain(added.map(|(_, pod)| pod))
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

    /// The nominated pods of equal or higher priority, if nominated pods count.
    /// Those of one node are consecutive.
    pub(super) fn nominees(self) -> impl Iterator<Item = (NodeId, &'a PodInfo)> {
        self.nominees_on(..)
    }

    fn nominees_on(
        self,
        nodes: impl RangeBounds<NodeId>,
    ) -> impl Iterator<Item = (NodeId, &'a PodInfo)> {
        let nominated = if self.includes_nominated_pods {
            Some(self.cluster.pods.nominated(nodes))
        } else {
            None
        };
        nominated
            .into_iter()
            .flatten()
            .filter(move |(node, name, pod)| self.yields_to(*node, name, pod))
            .map(|(node, _, pod)| (node, pod))
    }

    fn yields_to(self, node: NodeId, name: &Name, nominee: &PodInfo) -> bool {
        let own = &self.pod.metadata;
        let is_this_pod = *name == own.name && nominee.namespace == own.namespace;
        nominee.priority >= self.priority() && !is_this_pod && self.nodes().all().contains(node)
    }

    /// Each pod by which the nodes differ from the index, with 1 if the pod is
    /// added and -1 if it is removed.
    pub fn pod_changes(self) -> impl Iterator<Item = (NodeId, &'a PodInfo, i128)> {
        let removed = self
            .simulation
            .removed_pods(&self.cluster.pods)
            .map(|(node, pod)| (node, pod, -1));
        let added = self.added_pods().map(|(node, pod)| (node, pod, 1));
        removed
            .chain(added)
            .filter(move |(node, ..)| self.nodes().all().contains(*node))
    }

    /// The free amount of a resource on the nodes where added or removed pods
    /// request it. For all other nodes the index is right.
    pub fn free_after_changes(self, resource: &str) -> BTreeMap<NodeId, i128> {
        let mut free_by_node = BTreeMap::new();
        for (node, pod, sign) in self.pod_changes() {
            let taken = sign * request_of(pod, resource);
            if taken == 0 {
                continue;
            }
            work::charge(6);
            let free = free_by_node
                .entry(node)
                .or_insert_with(|| self.nodes().free(node, resource));
            *free -= taken;
        }
        free_by_node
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
