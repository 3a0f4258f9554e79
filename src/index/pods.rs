//! The pods that have a node. Those with the same footprint form a group, so a selector is tested once for them all.

use std::{
    collections::{BTreeMap, BTreeSet, hash_map},
    ops::RangeBounds,
    sync::Arc,
};

use foldhash::HashMap;
use slab::Slab;

use super::{NodeId, Nodes};
use crate::{
    model::{
        AssignedPod, Controller, LabelSelector, List, Name, Operator, PodAffinityTerm, PodInfo,
    },
    work::{charge, charge_sorting},
};

pub type GroupId = usize;

#[derive(Clone, Debug, Default)]
pub struct Pods {
    groups: Slab<Group>,
    ids: HashMap<Arc<PodInfo>, GroupId>,
    /// By namespace, then by name.
    places: HashMap<Name, HashMap<Name, (GroupId, NodeId)>>,
    with_keys: HashMap<IndexKey, BTreeSet<GroupId>>,
    on_node: Vec<OnNode>,
    count: usize,
    /// How many groups have each priority.
    priorities: BTreeMap<i32, usize>,
    /// By node, and then by namespace and name.
    nominees: BTreeMap<NodeId, BTreeMap<(Name, Name), PodInfo>>,
    nominated_nodes: HashMap<(Name, Name), NodeId>,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub info: Arc<PodInfo>,
    /// Each pod's node and name.
    pub members: List<(NodeId, Name)>,
}

#[derive(Clone, Debug, Default)]
pub struct OnNode {
    /// One for each pod.
    pub groups: List<GroupId>,
    /// Their claims and disks, a shared one counted for each.
    pub volumes: usize,
}

/// Something by which groups can be found.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum IndexKey {
    Namespace(Name),
    Label(Name, Name),
    Owner(Name, Controller),
    HostPort(u16),
    Claim(Name, Name),
    Disk(Name),
    /// It has an anti-affinity term that selects only pods with this label.
    Repels(Name, Name),
    /// It has one that asks for no particular label, or for one of many values.
    RepelsAny,
    /// The same two, for the terms that bear only on scores.
    Weighs(Name, Name),
    WeighsAny,
    /// It was too large to keep whole.
    Truncated,
}

fn tags(pod: &PodInfo) -> Vec<IndexKey> {
    let namespace = || pod.namespace.clone();
    let mut tags = vec![IndexKey::Namespace(namespace())];
    tags.extend(
        pod.labels
            .iter()
            .map(|(key, value)| IndexKey::Label(key.clone(), value.clone())),
    );
    let owners = pod
        .controller
        .iter()
        .flat_map(|controller| controller.and_above(&pod.labels));
    tags.extend(owners.map(|owner| IndexKey::Owner(namespace(), owner)));
    tags.extend(pod.ports.iter().map(|port| IndexKey::HostPort(port.host)));
    tags.extend(
        pod.claims
            .iter()
            .map(|claim| IndexKey::Claim(namespace(), claim.clone())),
    );
    tags.extend(pod.disks.iter().map(|disk| IndexKey::Disk(disk.id.clone())));
    tags.extend(pod.truncation.is_some().then_some(IndexKey::Truncated));
    let mut by_what_it_selects =
        |term: &PodAffinityTerm, tag: fn(Name, Name) -> IndexKey, any| match term
            .indexed_requirement()
        {
            Some(one) => tags.extend(
                one.values
                    .iter()
                    .map(|value| tag(one.key.clone(), value.clone())),
            ),
            None => tags.push(any),
        };
    for term in &pod.anti_affinity {
        by_what_it_selects(term, IndexKey::Repels, IndexKey::RepelsAny);
    }
    for one in &pod.attractions {
        by_what_it_selects(&one.term, IndexKey::Weighs, IndexKey::WeighsAny);
    }
    tags
}

impl Pods {
    pub fn group(&self, id: GroupId) -> &Group {
        charge(4);
        &self.groups[id]
    }

    pub fn place_of(&self, namespace: &str, name: &str) -> Option<(GroupId, NodeId)> {
        self.places.get(namespace)?.get(name).copied()
    }

    pub fn on_node(&self, node: NodeId) -> &OnNode {
        static NONE: OnNode = OnNode {
            groups: List::new(),
            volumes: 0,
        };
        self.on_node.get(node).unwrap_or(&NONE)
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn lowest_priority(&self) -> Option<i32> {
        self.priorities.keys().next().copied()
    }

    /// Each pod that is nominated for one of `nodes`, with its node and its name.
    pub fn nominated(
        &self,
        nodes: impl RangeBounds<NodeId>,
    ) -> impl Iterator<Item = (NodeId, &Name, &PodInfo)> {
        let pods = self
            .nominees
            .range(nodes)
            .flat_map(|(node, pods)| pods.iter().map(|pod| (*node, pod)));
        pods.map(|(node, ((_, name), info))| (node, name, info))
            .inspect(|_| charge(2))
    }

    pub fn is_nominated(&self, namespace: &Name, name: &Name) -> bool {
        self.nominated_nodes
            .contains_key(&(namespace.clone(), name.clone()))
    }

    /// The groups that have any of `tags`, in order.
    pub fn with_keys(&self, tags: impl IntoIterator<Item = IndexKey>) -> Vec<GroupId> {
        union(tags.into_iter().filter_map(|tag| self.groups_with(&tag)))
    }

    fn groups_with(&self, tag: &IndexKey) -> Option<&BTreeSet<GroupId>> {
        charge(4);
        self.with_keys.get(tag)
    }

    /// A short list that holds every group which `selector` selects in `namespaces`, and perhaps others.
    pub fn candidates(
        &self,
        selector: &LabelSelector,
        namespaces: Option<&[Name]>,
    ) -> Vec<GroupId> {
        let sets = |tags: &mut dyn Iterator<Item = IndexKey>| {
            tags.filter_map(|tag| self.groups_with(&tag))
                .collect::<Vec<_>>()
        };
        let listing = selector
            .requirements()
            .iter()
            .filter(|requirement| requirement.operator == Operator::In);
        let by_label = listing.map(|one| {
            sets(
                &mut one
                    .values
                    .iter()
                    .map(|value| IndexKey::Label(one.key.clone(), value.clone())),
            )
        });
        let by_namespace =
            namespaces.map(|names| sets(&mut names.iter().cloned().map(IndexKey::Namespace)));
        match by_label
            .chain(by_namespace)
            .min_by_key(|sets| sets.iter().map(|set| set.len()).sum::<usize>())
        {
            Some(fewest) => union(fewest.into_iter()),
            None => self
                .groups
                .iter()
                .map(|(id, _)| id)
                .inspect(|_| charge(1))
                .collect(),
        }
    }

    /// Each pod's namespace and name.
    pub(super) fn names(&self) -> impl Iterator<Item = (&Name, &Name)> {
        let placed = self
            .places
            .iter()
            .flat_map(|(namespace, pods)| pods.keys().map(move |name| (namespace, name)));
        placed.chain(
            self.nominated_nodes
                .keys()
                .map(|(namespace, name)| (namespace, name)),
        )
    }

    pub(super) fn set(
        &mut self,
        nodes: &mut Nodes,
        namespace: &Name,
        name: &Name,
        pod: Option<AssignedPod>,
    ) {
        if let Some((group, node)) = self.place_of(namespace, name) {
            // Most events of a pod change nothing that is kept here.
            if pod.as_ref().is_some_and(|pod| {
                !pod.nominated
                    && nodes.get(node).name == pod.node
                    && *self.groups[group].info == pod.info
            }) {
                return;
            }
            self.remove(nodes, name, group, node);
        }
        let key = (namespace.clone(), name.clone());
        self.withdraw_nomination(nodes, &key);
        match pod {
            Some(pod) if pod.nominated => {
                let node = nodes.slot(&pod.node);
                nodes.nominate(node, 1);
                self.nominated_nodes.insert(key.clone(), node);
                self.nominees.entry(node).or_default().insert(key, pod.info);
            }
            Some(pod) => self.insert(nodes, name, pod),
            None => {}
        }
    }

    fn withdraw_nomination(&mut self, nodes: &mut Nodes, key: &(Name, Name)) {
        let Some(node) = self.nominated_nodes.remove(key) else {
            return;
        };
        if self
            .nominees
            .get_mut(&node)
            .is_some_and(|pods| pods.remove(key).is_some() && pods.is_empty())
        {
            self.nominees.remove(&node);
        }
        nodes.nominate(node, -1);
    }

    fn insert(&mut self, nodes: &mut Nodes, name: &Name, pod: AssignedPod) {
        let node = nodes.slot(&pod.node);
        nodes.count_pod(node, &pod.info, 1);
        let id = self
            .ids
            .get(&pod.info)
            .copied()
            .unwrap_or_else(|| self.add_group(pod.info.into()));
        let group = &mut self.groups[id];
        group.members.push((node, name.clone()));
        self.places
            .entry(group.info.namespace.clone())
            .or_default()
            .insert(name.clone(), (id, node));
        self.on_node
            .resize_with(self.on_node.len().max(node + 1), OnNode::default);
        self.on_node[node].groups.push(id);
        self.count += 1;
        self.on_node[node].volumes += group.info.claims.len() + group.info.disks.len();
    }

    fn add_group(&mut self, info: Arc<PodInfo>) -> GroupId {
        let id = self.groups.insert(Group {
            info: info.clone(),
            members: Vec::with_capacity(1).into(),
        });
        for tag in tags(&info) {
            self.with_keys.entry(tag).or_default().insert(id);
        }
        *self.priorities.entry(info.priority).or_default() += 1;
        self.ids.insert(info, id);
        id
    }

    fn remove(&mut self, nodes: &mut Nodes, name: &Name, id: GroupId, node: NodeId) {
        let (group, on_node) = (&mut self.groups[id], &mut self.on_node[node]);
        group
            .members
            .retain(|member| member.0 != node || member.1 != *name);
        if let Some(position) = on_node.groups.iter().position(|other| *other == id) {
            on_node.groups.swap_remove(position);
        }
        self.count -= 1;
        on_node.volumes -= group.info.claims.len() + group.info.disks.len();
        if let hash_map::Entry::Occupied(mut pods) = self.places.entry(group.info.namespace.clone())
        {
            pods.get_mut().remove(name);
            if pods.get().is_empty() {
                pods.remove();
            }
        }
        nodes.count_pod(node, &group.info, -1);
        if group.members.is_empty() {
            self.remove_group(id);
        }
    }

    fn remove_group(&mut self, id: GroupId) {
        let info = self.groups.remove(id).info;
        self.ids.remove(&info);
        for tag in tags(&info) {
            if self
                .with_keys
                .get_mut(&tag)
                .is_some_and(|groups| groups.remove(&id) && groups.is_empty())
            {
                self.with_keys.remove(&tag);
            }
        }
        *self.priorities.entry(info.priority).or_default() -= 1;
        self.priorities.retain(|_, groups| *groups > 0);
    }

    #[cfg(test)]
    pub(super) fn entries(&self) -> [usize; 5] {
        [
            self.groups.len(),
            self.ids.len(),
            self.places.len(),
            self.with_keys.len(),
            self.priorities.len(),
        ]
    }
}

fn union<'a>(sets: impl Iterator<Item = &'a BTreeSet<GroupId>>) -> Vec<GroupId> {
    let mut groups: Vec<_> = sets
        .inspect(|set| charge(set.len()))
        .flatten()
        .copied()
        .collect();
    if !groups.is_sorted() {
        charge_sorting(groups.len() / 4);
        groups.sort_unstable();
    }
    groups.dedup();
    groups
}
