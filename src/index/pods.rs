//! The pods that are bound to a node, or nominated for one.
//!
//! Bound pods with equal [`PodInfo`], such as the replicas of one Deployment, form a group. A
//! selector is then tested once for the whole group.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeBounds,
    sync::Arc,
};

use foldhash::HashMap;
use slab::Slab;

use super::{IndexKey, NodeId, Nodes, pod_keys::keys_of};
use crate::{
    model::{AssignedPod, LabelSelector, List, Name, Operator, PodInfo, Requirement},
    work::{charge, charge_each, charge_sorting},
};

/// The number of a [`Group`]. It is reused once the group is empty.
pub type GroupId = usize;

/// A pod's namespace and name.
type NamespacedName = (Name, Name);

/// The index of pods.
#[derive(Clone, Debug, Default)]
pub struct Pods {
    groups: Slab<Group>,
    group_ids: HashMap<Arc<PodInfo>, GroupId>,
    groups_by_key: HashMap<IndexKey, BTreeSet<GroupId>>,
    /// How many groups have each priority.
    priorities: BTreeMap<i32, usize>,
    /// Each bound pod's group and node, by namespace and then by name.
    by_name: HashMap<Name, HashMap<Name, (GroupId, NodeId)>>,
    by_node: Vec<PodsOnNode>,
    bound_count: usize,
    nominated_by_node: BTreeMap<NodeId, BTreeMap<NamespacedName, PodInfo>>,
    nominated_nodes: HashMap<NamespacedName, NodeId>,
}

/// The bound pods that have the same [`PodInfo`].
#[derive(Clone, Debug)]
pub struct Group {
    pub info: Arc<PodInfo>,
    /// Each pod's node and name.
    pub members: List<(NodeId, Name)>,
}

/// The pods that are bound to one node.
#[derive(Clone, Debug, Default)]
pub struct PodsOnNode {
    /// Each pod's group, so a group is repeated for each of its pods.
    pub groups: List<GroupId>,
    /// The number of the pods' claims and disks. One that is shared counts once for each pod.
    pub volumes: usize,
}

impl Pods {
    /// The group with this id, which must come from this index.
    pub fn group(&self, id: GroupId) -> &Group {
        charge(4);
        &self.groups[id]
    }

    /// The group and the node of a bound pod.
    pub fn group_and_node_of(&self, namespace: &str, name: &str) -> Option<(GroupId, NodeId)> {
        self.by_name.get(namespace)?.get(name).copied()
    }

    /// The pods that are bound to a node.
    pub fn on_node(&self, node: NodeId) -> &PodsOnNode {
        static NO_PODS: PodsOnNode = PodsOnNode {
            groups: List::new(),
            volumes: 0,
        };
        self.by_node.get(node).unwrap_or(&NO_PODS)
    }

    /// The number of bound pods.
    pub fn count(&self) -> usize {
        self.bound_count
    }

    /// The lowest priority of any bound pod.
    pub fn lowest_priority(&self) -> Option<i32> {
        self.priorities.keys().next().copied()
    }

    /// Each pod that is nominated for one of `nodes`, with that node and the pod's name.
    pub fn nominated(
        &self,
        nodes: impl RangeBounds<NodeId>,
    ) -> impl Iterator<Item = (NodeId, &Name, &PodInfo)> {
        let by_node = self.nominated_by_node.range(nodes);
        let pods = by_node
            .flat_map(|(node, pods)| pods.iter().map(|((_, name), info)| (*node, name, info)));
        charge_each(2, pods)
    }

    /// Whether the pod is Pending with a `nominatedNodeName`.
    pub fn is_nominated(&self, namespace: &Name, name: &Name) -> bool {
        self.nominated_nodes
            .contains_key(&(namespace.clone(), name.clone()))
    }

    /// The groups that have any of `keys`, sorted by id.
    pub fn with_keys(&self, keys: impl IntoIterator<Item = IndexKey>) -> Vec<GroupId> {
        union(self.look_up(keys))
    }

    /// A short list that holds every group which `selector` selects in `namespaces`, and perhaps
    /// others. `None` stands for all namespaces.
    pub fn candidates(
        &self,
        selector: &LabelSelector,
        namespaces: Option<&[Name]>,
    ) -> Vec<GroupId> {
        // A selected pod meets every `In` requirement and is in one of the namespaces. So each of
        // those gives a complete list, and the shortest will do.
        let by_label = selector
            .requirements()
            .iter()
            .filter(|requirement| requirement.operator == Operator::In)
            .map(|requirement| self.with_listed_value(requirement));
        let by_namespace = namespaces.map(|namespaces| self.in_namespaces(namespaces));
        match by_label
            .chain(by_namespace)
            .min_by_key(|sets| total_len(sets))
        {
            Some(shortest) => union(shortest.into_iter()),
            None => charge_each(1, self.groups.iter())
                .map(|(id, _)| id)
                .collect(),
        }
    }

    fn with_listed_value(&self, requirement: &Requirement) -> Vec<&BTreeSet<GroupId>> {
        let values = requirement.values.iter();
        let keys = values.map(|value| IndexKey::Label(requirement.key.clone(), value.clone()));
        self.look_up(keys).collect()
    }

    fn in_namespaces(&self, namespaces: &[Name]) -> Vec<&BTreeSet<GroupId>> {
        let keys = namespaces.iter().cloned().map(IndexKey::Namespace);
        self.look_up(keys).collect()
    }

    /// The set of groups for each key that some group has.
    fn look_up<K: IntoIterator<Item = IndexKey>>(
        &self,
        keys: K,
    ) -> impl Iterator<Item = &BTreeSet<GroupId>> {
        charge_each(4, keys.into_iter()).filter_map(|key| self.groups_by_key.get(&key))
    }

    /// The namespace and name of each pod, whether bound or nominated.
    pub(super) fn names(&self) -> impl Iterator<Item = (&Name, &Name)> {
        let bound = self
            .by_name
            .iter()
            .flat_map(|(namespace, pods)| pods.keys().map(move |name| (namespace, name)));
        let nominated = self.nominated_nodes.keys();
        bound.chain(nominated.map(|(namespace, name)| (namespace, name)))
    }

    /// Adds, replaces or removes one pod, and keeps the totals in `nodes` in step.
    pub(super) fn set(
        &mut self,
        nodes: &mut Nodes,
        namespace: &Name,
        name: &Name,
        pod: Option<AssignedPod>,
    ) {
        if let Some((group, node)) = self.group_and_node_of(namespace, name) {
            // Most events of a pod change nothing that is kept here.
            if let Some(pod) = &pod
                && !pod.nominated
                && nodes.get(node).name == pod.node
                && *self.groups[group].info == pod.info
            {
                return;
            }
            self.remove_bound(nodes, name, group, node);
        }
        let key = (namespace.clone(), name.clone());
        self.remove_nominated(nodes, &key);
        match pod {
            Some(pod) if pod.nominated => self.insert_nominated(nodes, key, pod),
            Some(pod) => self.insert_bound(nodes, name, pod),
            None => {}
        }
    }

    fn insert_nominated(&mut self, nodes: &mut Nodes, key: NamespacedName, pod: AssignedPod) {
        let node = nodes.reserve_slot(&pod.node);
        nodes.count_nominated_pod(node, 1);
        self.nominated_nodes.insert(key.clone(), node);
        let pods = self.nominated_by_node.entry(node).or_default();
        pods.insert(key, pod.info);
    }

    fn remove_nominated(&mut self, nodes: &mut Nodes, key: &NamespacedName) {
        let Some(node) = self.nominated_nodes.remove(key) else {
            return;
        };
        if let Some(pods) = self.nominated_by_node.get_mut(&node) {
            pods.remove(key);
            if pods.is_empty() {
                self.nominated_by_node.remove(&node);
            }
        }
        nodes.count_nominated_pod(node, -1);
    }

    fn insert_bound(&mut self, nodes: &mut Nodes, name: &Name, pod: AssignedPod) {
        let node = nodes.reserve_slot(&pod.node);
        nodes.count_bound_pod(node, &pod.info, 1);
        self.bound_count += 1;

        let id = match self.group_ids.get(&pod.info) {
            Some(id) => *id,
            None => self.insert_group(Arc::new(pod.info)),
        };
        let group = &mut self.groups[id];
        group.members.push((node, name.clone()));

        let in_namespace = self
            .by_name
            .entry(group.info.namespace.clone())
            .or_default();
        in_namespace.insert(name.clone(), (id, node));

        if node >= self.by_node.len() {
            self.by_node.resize_with(node + 1, PodsOnNode::default);
        }
        let on_node = &mut self.by_node[node];
        on_node.groups.push(id);
        on_node.volumes += group.info.claims.len() + group.info.disks.len();
    }

    fn remove_bound(&mut self, nodes: &mut Nodes, name: &Name, id: GroupId, node: NodeId) {
        let group = &mut self.groups[id];
        group
            .members
            .retain(|(member_node, member_name)| *member_node != node || member_name != name);

        if let Some(in_namespace) = self.by_name.get_mut(&group.info.namespace) {
            in_namespace.remove(name);
            if in_namespace.is_empty() {
                self.by_name.remove(&group.info.namespace);
            }
        }

        let on_node = &mut self.by_node[node];
        if let Some(position) = on_node.groups.iter().position(|other| *other == id) {
            on_node.groups.swap_remove(position);
        }
        on_node.volumes -= group.info.claims.len() + group.info.disks.len();

        nodes.count_bound_pod(node, &group.info, -1);
        self.bound_count -= 1;
        if group.members.is_empty() {
            self.remove_group(id);
        }
    }

    fn insert_group(&mut self, info: Arc<PodInfo>) -> GroupId {
        let id = self.groups.insert(Group {
            info: info.clone(),
            // Many groups never get a second member, and a first push would make room for four.
            members: Vec::with_capacity(1).into(),
        });
        for key in keys_of(&info) {
            self.groups_by_key.entry(key).or_default().insert(id);
        }
        *self.priorities.entry(info.priority).or_default() += 1;
        self.group_ids.insert(info, id);
        id
    }

    fn remove_group(&mut self, id: GroupId) {
        let info = self.groups.remove(id).info;
        self.group_ids.remove(&info);
        for key in keys_of(&info) {
            if let Some(groups) = self.groups_by_key.get_mut(&key) {
                groups.remove(&id);
                if groups.is_empty() {
                    self.groups_by_key.remove(&key);
                }
            }
        }
        *self.priorities.entry(info.priority).or_default() -= 1;
        self.priorities.retain(|_, groups| *groups > 0);
    }

    /// The size of each table, by which a test finds entries that were left behind.
    #[cfg(test)]
    pub(super) fn table_sizes(&self) -> [usize; 5] {
        [
            self.groups.len(),
            self.group_ids.len(),
            self.by_name.len(),
            self.groups_by_key.len(),
            self.priorities.len(),
        ]
    }
}

fn total_len(sets: &[&BTreeSet<GroupId>]) -> usize {
    sets.iter().map(|set| set.len()).sum()
}

/// The groups that are in any of the sets, sorted by id.
fn union<'a>(sets: impl Iterator<Item = &'a BTreeSet<GroupId>>) -> Vec<GroupId> {
    let mut groups: Vec<GroupId> = Vec::new();
    for set in sets {
        charge(set.len());
        groups.extend(set);
    }
    if !groups.is_sorted() {
        charge_sorting(groups.len() / 4);
        groups.sort_unstable();
    }
    groups.dedup();
    groups
}
