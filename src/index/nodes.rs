//! The nodes, by name, label, taint and free resources.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, LazyLock},
};

use foldhash::HashMap;

use super::{Column, LabelIndex, NodeId, NodeSet, PostingList, TREE_STEPS, shared_vec::SharedVec};
use crate::{
    model::{Amounts, Image, Name, Node, PODS, PodInfo, ScoringRequests, Taint, label},
    work::{charge, charge_each},
};

/// A set of nodes for each image would take more memory than the images do.
const IMAGE_BUCKETS: usize = 1024;

/// The index of nodes. A clone is cheap, and shares all that it does not change.
///
/// Watches deliver a node and its pods in any order, so a node has an id while either exists.
#[derive(Clone, Debug, Default)]
pub struct Nodes {
    ids: Arc<Ids>,
    /// By id. Where the Node object does not exist, this holds only the name.
    objects: SharedVec<Arc<Node>>,
    usage: SharedVec<Arc<Usage>>,
    /// The scores read these for every node, so they lie side by side.
    scoring_requests: SharedVec<ScoringRequests>,
    /// The nodes whose Node object exists.
    all: NodeSet,
    cordoned: NodeSet,
    deleting: NodeSet,
    /// For each of [`IMAGE_BUCKETS`], the nodes with an image whose hash falls into it.
    images: Arc<Vec<NodeSet>>,
    created: Column,
    labels: Arc<LabelIndex>,
    taints: Arc<BTreeMap<Taint, PostingList>>,
    resources: BTreeMap<Name, ResourceColumns>,
}

#[derive(Clone, Debug, Default)]
struct Ids {
    by_name: BTreeMap<Name, NodeId>,
    /// The ids that were in use and are free again.
    released: Vec<NodeId>,
}

/// The totals of the pods on a node.
#[derive(Clone, Debug, Default)]
struct Usage {
    requested: HashMap<Name, Requested>,
    nominated_pods: usize,
}

/// The total requests for one resource on one node. The sums are too wide to overflow, so removing
/// a pod exactly undoes adding it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Requested {
    by_all_pods: i128,
    /// The part that DaemonSet and mirror pods request.
    by_daemons: i128,
}

/// The amounts of one resource on every node.
#[derive(Clone, Debug, Default)]
pub struct ResourceColumns {
    pub capacity: Column,
    pub allocatable: Column,
    /// Allocatable, less the requests of DaemonSet and mirror pods, which never leave.
    pub allocatable_after_daemons: Column,
    /// Allocatable, less the requests of all pods.
    pub free: Column,
}

impl ResourceColumns {
    /// What the pods on the node request.
    pub fn requested(&self, node: NodeId) -> i64 {
        self.allocatable
            .get(node)
            .saturating_sub(self.free.get(node))
    }
}

/// The columns of a resource that no node has.
static ABSENT_RESOURCE: LazyLock<ResourceColumns> = LazyLock::new(ResourceColumns::default);

impl Nodes {
    /// Every node that exists.
    pub fn all(&self) -> &NodeSet {
        &self.all
    }

    /// The node with this id, which must come from this index.
    pub fn get(&self, id: NodeId) -> &Node {
        charge(1);
        self.objects.get(id)
    }

    /// The id of the node with this name, if that node exists.
    pub fn id(&self, name: &str) -> Option<NodeId> {
        charge(TREE_STEPS);
        self.ids
            .by_name
            .get(name)
            .copied()
            .filter(|id| self.all.contains(*id))
    }

    /// The ids in `nodes`, sorted by node name. The order of the ids themselves depends on the
    /// order of watch events, and so must not reach the output.
    pub fn sorted_by_name(&self, nodes: &NodeSet) -> impl Iterator<Item = NodeId> {
        self.ids
            .by_name
            .values()
            .copied()
            .filter(|id| nodes.contains(*id))
    }

    /// The names of `nodes`, sorted.
    pub fn names<'a>(&'a self, nodes: &NodeSet) -> impl Iterator<Item = &'a Name> {
        self.sorted_by_name(nodes).map(|id| &self.get(id).name)
    }

    /// The names of the nodes that one of Karpenter's NodePools has made.
    pub fn of_node_pool(&self, pool: &str) -> Vec<Name> {
        let Some(nodes) = self.labels.with_value(label::KARPENTER_POOL, pool) else {
            return Vec::new();
        };
        self.names(&nodes.to_set()).cloned().collect()
    }

    /// A number above every node's id, which is the length of a table by node id. Callers ask in
    /// order to make such a table, so this charges for making one.
    pub fn id_bound(&self) -> usize {
        let bound = self.ids.bound();
        charge(bound / 8);
        bound
    }

    /// The CPU and memory that the pods on a node request. It is zero for an id that is not in use.
    pub fn scoring_requests(&self, id: NodeId) -> ScoringRequests {
        *self.scoring_requests.get(id)
    }

    /// Every node that has an image, and a few that do not.
    pub fn may_have_image(&self, image: Image) -> impl Iterator<Item = NodeId> {
        let bucket = self.images.get(image.bucket(IMAGE_BUCKETS));
        bucket.into_iter().flat_map(NodeSet::iter)
    }

    /// The nodes with `spec.unschedulable`.
    pub fn cordoned(&self) -> &NodeSet {
        &self.cordoned
    }

    /// The nodes with a `deletionTimestamp`, which a finalizer holds while they are drained.
    pub fn deleting(&self) -> &NodeSet {
        &self.deleting
    }

    /// Each node's creation timestamp, or 0 for a node that has none.
    pub fn created(&self) -> &Column {
        &self.created
    }

    /// The nodes by label.
    pub fn labels(&self) -> &LabelIndex {
        &self.labels
    }

    /// The topology domain of `node`: the nodes that have the same value for the label `key`.
    pub fn domain(&self, node: NodeId, key: &str) -> Option<&PostingList> {
        let value = self.get(node).labels.get(key)?;
        self.labels.with_value(key, value)
    }

    /// The nodes that share a domain with any of `nodes`.
    pub fn in_domains_of(&self, nodes: &NodeSet, key: &str) -> NodeSet {
        if nodes.is_empty() {
            return NodeSet::default();
        }
        let mut found = self.labels.with_unique_value(key);
        found.intersect_with(nodes);
        for domain in self.shared_domains_of(nodes, key) {
            domain.add_to(&mut found);
        }
        found
    }

    /// Each domain that has one of `nodes`, and more than one node in all.
    pub fn shared_domains_of(&self, nodes: &NodeSet, key: &str) -> Vec<&PostingList> {
        let mut unvisited = self.labels.with_key(key);
        unvisited.intersect_with(nodes);
        unvisited.subtract(&self.labels.with_unique_value(key));
        let first_domain = |nodes: &NodeSet| self.domain(nodes.iter().next()?, key);
        let mut domains = Vec::new();
        while let Some(domain) = first_domain(&unvisited) {
            domain.remove_from(&mut unvisited);
            domains.push(domain);
        }
        domains
    }

    /// Every distinct taint, with the nodes that have it.
    pub fn taints(&self) -> impl Iterator<Item = (&Taint, &PostingList)> {
        charge_each(1, self.taints.iter())
    }

    /// The name of every resource that some node has.
    pub fn resources(&self) -> impl Iterator<Item = &Name> {
        charge_each(1, self.resources.keys())
    }

    /// The amounts of one resource on every node.
    pub fn resource(&self, resource: &str) -> &ResourceColumns {
        charge(TREE_STEPS);
        self.resources.get(resource).unwrap_or(&ABSENT_RESOURCE)
    }

    /// Whether a pod holds some of a resource on a node that does not list it at all.
    pub fn is_held_where_unlisted(&self, resource: &str) -> bool {
        charge_each(4, self.all.iter()).any(|id| {
            let node = self.objects.get(id);
            self.usage.get(id).requested.contains_key(resource)
                && !node.allocatable.contains_key(resource)
                && !node.capacity.contains_key(resource)
        })
    }

    /// Whether some node has any of a resource, healthy or not.
    pub fn has_resource(&self, resource: &str) -> bool {
        charge(TREE_STEPS);
        self.resources.contains_key(resource)
    }

    /// Adds, replaces or removes one node.
    pub(super) fn set(&mut self, name: &Name, node: Option<Node>) {
        let stored = self.id(name).map(|id| self.get(id));
        if stored == node.as_ref() {
            return;
        }
        let id = self.reserve_id(name);
        let exists = node.is_some();
        let new = Arc::new(node.unwrap_or_else(|| placeholder(name)));
        let old = std::mem::replace(self.objects.get_mut(id), new.clone());
        self.all.set(id, exists);
        self.cordoned.set(id, new.cordoned);
        self.deleting.set(id, new.deleting);
        self.created.set(id, new.created.unwrap_or(0));
        if old.labels != new.labels {
            let labels = Arc::make_mut(&mut self.labels);
            labels.set(id, &old.labels, false);
            labels.set(id, &new.labels, true);
        }
        if old.images != new.images {
            self.set_images(id, &old, false);
            self.set_images(id, &new, true);
        }
        self.set_taints(id, &old, false);
        self.set_taints(id, &new, true);

        let resources: BTreeSet<_> = resource_names(&old).chain(resource_names(&new)).collect();
        for resource in resources {
            self.update_allocatable(id, resource);
            self.update_free(id, resource);
        }
        self.release_id_if_unused(id);
    }

    /// The id for a node name, whether or not the Node object has been seen.
    pub(super) fn reserve_id(&mut self, name: &Name) -> NodeId {
        if let Some(id) = self.ids.by_name.get(name) {
            return *id;
        }
        let ids = Arc::make_mut(&mut self.ids);
        let id = ids.released.pop().unwrap_or(ids.by_name.len());
        ids.by_name.insert(name.clone(), id);
        *self.objects.get_mut(id) = Arc::new(placeholder(name));
        *self.usage.get_mut(id) = Arc::default();
        *self.scoring_requests.get_mut(id) = ScoringRequests::default();
        id
    }

    /// Adds a pod's requests to its node's totals, or subtracts them if `sign` is -1.
    pub(super) fn count_bound_pod(&mut self, id: NodeId, pod: &PodInfo, sign: i128) {
        let usage = Arc::make_mut(self.usage.get_mut(id));
        self.scoring_requests
            .get_mut(id)
            .add(pod.scoring_requests, sign);
        for (resource, amount) in &pod.requests {
            usage.add_request(pod, resource, sign * i128::from(*amount));
        }
        usage.add_request(pod, &Name::new_static(PODS), sign);

        for resource in pod.requests.keys() {
            self.update_free(id, resource);
        }
        self.update_free(id, PODS);
        self.release_id_if_unused(id);
    }

    /// Counts a pod that is nominated for the node, or stops counting it if `sign` is -1.
    pub(super) fn count_nominated_pod(&mut self, id: NodeId, sign: isize) {
        let usage = Arc::make_mut(self.usage.get_mut(id));
        usage.nominated_pods = usage.nominated_pods.saturating_add_signed(sign);
        self.release_id_if_unused(id);
    }

    /// Copies a node's capacity and allocatable into the columns, and drops the columns of a
    /// resource that no node has any longer.
    fn update_allocatable(&mut self, id: NodeId, resource: &Name) {
        let node = self.objects.get(id);
        let columns = self.resources.entry(resource.clone()).or_default();
        columns
            .capacity
            .set(id, amount_or_zero(&node.capacity, resource));
        columns
            .allocatable
            .set(id, amount_or_zero(&node.allocatable, resource));
        if columns.capacity.is_all_zero() && columns.allocatable.is_all_zero() {
            self.resources.remove(resource);
        }
    }

    fn update_free(&mut self, id: NodeId, resource: &str) {
        charge(4 * TREE_STEPS);
        let Some(columns) = self.resources.get_mut(resource) else {
            return;
        };
        let requested = self.usage.get(id).requested(resource);
        let allocatable = columns.allocatable.get(id);
        columns
            .free
            .set(id, remainder(allocatable, requested.by_all_pods));
        columns
            .allocatable_after_daemons
            .set(id, remainder(allocatable, requested.by_daemons));
    }

    fn release_id_if_unused(&mut self, id: NodeId) {
        let usage = self.usage.get(id);
        if !self.all.contains(id) && usage.requested.is_empty() && usage.nominated_pods == 0 {
            let ids = Arc::make_mut(&mut self.ids);
            ids.by_name.remove(&self.objects.get(id).name);
            ids.released.push(id);
        }
    }

    fn set_images(&mut self, id: NodeId, node: &Node, present: bool) {
        let buckets = Arc::make_mut(&mut self.images);
        buckets.resize_with(IMAGE_BUCKETS, NodeSet::default);
        for (image, _) in &node.images {
            buckets[image.bucket(IMAGE_BUCKETS)].set(id, present);
        }
    }

    /// Adds the node under each of its taints, or removes it if it is not `present`.
    fn set_taints(&mut self, id: NodeId, node: &Node, present: bool) {
        for taint in &node.taints {
            let taints = Arc::make_mut(&mut self.taints);
            let tainted_nodes = taints.entry(taint.clone()).or_default();
            tainted_nodes.set(id, present);
            if tainted_nodes.is_empty() {
                taints.remove(taint);
            }
        }
    }

    /// How many ids are in use, by which a test finds any that were left behind.
    #[cfg(test)]
    pub(super) fn ids_in_use(&self) -> usize {
        self.ids.by_name.len()
    }
}

impl Ids {
    fn bound(&self) -> usize {
        self.by_name.len() + self.released.len()
    }
}

impl Usage {
    fn requested(&self, resource: &str) -> Requested {
        self.requested.get(resource).copied().unwrap_or_default()
    }

    fn add_request(&mut self, pod: &PodInfo, resource: &Name, amount: i128) {
        let mut requested = self.requested(resource);
        requested.by_all_pods += amount;
        if pod.is_daemon_or_mirror {
            requested.by_daemons += amount;
        }
        if requested == Requested::default() {
            self.requested.remove(resource);
        } else {
            self.requested.insert(resource.clone(), requested);
        }
    }
}

/// What the index holds in place of a Node object that does not exist.
fn placeholder(name: &Name) -> Node {
    Node {
        name: name.clone(),
        ..Node::default()
    }
}

fn resource_names(node: &Node) -> impl Iterator<Item = &Name> {
    node.allocatable.keys().chain(node.capacity.keys())
}

fn amount_or_zero(amounts: &Amounts, resource: &str) -> i64 {
    amounts.get(resource).copied().unwrap_or(0)
}

/// A difference that does not fit is far below zero, and a column stores that as 0 anyway.
fn remainder(allocatable: i64, requested: i128) -> i64 {
    i64::try_from(i128::from(allocatable) - requested).unwrap_or(0)
}
