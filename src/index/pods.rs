//! The pods that have a node. Those with the same footprint form a group, so a selector is tested once for them all.

use std::{
    collections::{BTreeMap, BTreeSet, hash_map},
    sync::Arc,
};

use foldhash::HashMap;
use slab::Slab;

use super::{NodeId, Nodes};
use crate::model::{Controller, Footprint, LabelSelector, Name, Operator, PodAffinityTerm, Requirement, Resident};

pub type GroupId = usize;

#[derive(Clone, Debug, Default)]
pub struct Pods {
    groups: Slab<Group>,
    ids: HashMap<Arc<Footprint>, GroupId>,
    /// By namespace, then by name.
    places: HashMap<Name, HashMap<Name, (GroupId, NodeId)>>,
    tagged: HashMap<Tag, BTreeSet<GroupId>>,
    on_node: Vec<OnNode>,
    /// How many groups have each priority.
    priorities: BTreeMap<i32, usize>,
    nominated: BTreeMap<(Name, Name), (Name, Arc<Footprint>)>,
}

#[derive(Clone, Debug)]
pub struct Group {
    pub footprint: Arc<Footprint>,
    /// Each pod's node and name.
    pub members: Vec<(NodeId, Name)>,
}

#[derive(Clone, Debug, Default)]
pub struct OnNode {
    /// One for each pod.
    pub groups: Vec<GroupId>,
    /// Their claims and disks, a shared one counted for each.
    pub volumes: usize,
}

/// Something by which groups can be found.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Tag {
    Namespace(Name),
    Label(Name, Name),
    Owner(Name, Controller),
    HostPort(u16),
    Claim(Name, Name),
    Disk(Name),
    /// It has an anti-affinity term that selects only pods with this label.
    Repels(Name, Name),
    /// It has one that asks for no particular label.
    RepelsAny,
    /// The same two, for the terms that bear only on scores.
    Weighs(Name, Name),
    WeighsAny,
}

fn tags(pod: &Footprint) -> Vec<Tag> {
    let namespace = || pod.namespace.clone();
    let mut tags = vec![Tag::Namespace(namespace())];
    tags.extend(pod.labels.iter().map(|(key, value)| Tag::Label(key.clone(), value.clone())));
    let owners = pod.controller.iter().flat_map(|controller| controller.and_above(&pod.labels));
    tags.extend(owners.map(|owner| Tag::Owner(namespace(), owner)));
    tags.extend(pod.ports.iter().map(|port| Tag::HostPort(port.host)));
    tags.extend(pod.claims.iter().map(|claim| Tag::Claim(namespace(), claim.clone())));
    tags.extend(pod.disks.iter().map(|disk| Tag::Disk(disk.id.clone())));
    let mut by_what_it_selects =
        |term: &PodAffinityTerm, tag: fn(Name, Name) -> Tag, any| match term.selector.iter().flat_map(listing).next() {
            Some(one) => tags.extend(one.values.iter().map(|value| tag(one.key.clone(), value.clone()))),
            None => tags.push(any),
        };
    for term in &pod.anti_affinity {
        by_what_it_selects(term, Tag::Repels, Tag::RepelsAny);
    }
    for one in &pod.attractions {
        by_what_it_selects(&one.term, Tag::Weighs, Tag::WeighsAny);
    }
    tags
}

fn listing(selector: &LabelSelector) -> impl Iterator<Item = &Requirement> {
    selector.requirements().iter().filter(|requirement| requirement.operator == Operator::In)
}

impl Pods {
    pub fn group(&self, id: GroupId) -> &Group {
        &self.groups[id]
    }

    pub fn place_of(&self, namespace: &str, name: &str) -> Option<(GroupId, NodeId)> {
        self.places.get(namespace)?.get(name).copied()
    }

    pub fn on_node(&self, node: NodeId) -> &OnNode {
        static NONE: OnNode = OnNode { groups: Vec::new(), volumes: 0 };
        self.on_node.get(node).unwrap_or(&NONE)
    }

    pub fn count(&self) -> usize {
        self.places.values().map(HashMap::len).sum()
    }

    pub fn lowest_priority(&self) -> Option<i32> {
        self.priorities.keys().next().copied()
    }

    /// Each pod's name, its nominated node and its footprint.
    pub fn nominated(&self) -> impl Iterator<Item = (&Name, &Name, &Arc<Footprint>)> {
        self.nominated.iter().map(|((_, name), (node, footprint))| (name, node, footprint))
    }

    /// The groups that have any of `tags`, in order.
    pub fn tagged(&self, tags: impl IntoIterator<Item = Tag>) -> Vec<GroupId> {
        union(tags.into_iter().filter_map(|tag| self.tagged.get(&tag)))
    }

    /// A short list that holds every group which `selector` selects in `namespaces`, and perhaps others.
    pub fn candidates(&self, selector: &LabelSelector, namespaces: Option<&[Name]>) -> Vec<GroupId> {
        let sets =
            |tags: &mut dyn Iterator<Item = Tag>| tags.filter_map(|tag| self.tagged.get(&tag)).collect::<Vec<_>>();
        let by_label = listing(selector)
            .map(|one| sets(&mut one.values.iter().map(|value| Tag::Label(one.key.clone(), value.clone()))));
        let by_namespace = namespaces.map(|names| sets(&mut names.iter().cloned().map(Tag::Namespace)));
        match by_label.chain(by_namespace).min_by_key(|sets| sets.iter().map(|set| set.len()).sum::<usize>()) {
            Some(fewest) => union(fewest.into_iter()),
            None => self.groups.iter().map(|(id, _)| id).collect(),
        }
    }

    /// Each pod's namespace and name.
    pub(super) fn names(&self) -> impl Iterator<Item = (&Name, &Name)> {
        let placed = self.places.iter().flat_map(|(namespace, pods)| pods.keys().map(move |name| (namespace, name)));
        placed.chain(self.nominated.keys().map(|(namespace, name)| (namespace, name)))
    }

    pub(super) fn set(&mut self, nodes: &mut Nodes, namespace: &Name, name: &Name, pod: Option<Resident>) {
        if let Some((group, node)) = self.place_of(namespace, name) {
            // Most events of a pod change nothing that is kept here.
            if pod.as_ref().is_some_and(|pod| {
                !pod.nominated && nodes.get(node).name == pod.node && *self.groups[group].footprint == pod.footprint
            }) {
                return;
            }
            self.remove(nodes, name, group, node);
        }
        self.nominated.remove(&(namespace.clone(), name.clone()));
        match pod {
            Some(pod) if pod.nominated => {
                drop(self.nominated.insert((namespace.clone(), name.clone()), (pod.node, pod.footprint.into())));
            }
            Some(pod) => self.insert(nodes, name, pod),
            None => {}
        }
    }

    fn insert(&mut self, nodes: &mut Nodes, name: &Name, pod: Resident) {
        let node = nodes.slot(&pod.node);
        nodes.charge(node, &pod.footprint, 1);
        let id = self.ids.get(&pod.footprint).copied().unwrap_or_else(|| self.add_group(pod.footprint.into()));
        let group = &mut self.groups[id];
        group.members.push((node, name.clone()));
        self.places.entry(group.footprint.namespace.clone()).or_default().insert(name.clone(), (id, node));
        self.on_node.resize_with(self.on_node.len().max(node + 1), OnNode::default);
        self.on_node[node].groups.push(id);
        self.on_node[node].volumes += group.footprint.claims.len() + group.footprint.disks.len();
    }

    fn add_group(&mut self, footprint: Arc<Footprint>) -> GroupId {
        let id = self.groups.insert(Group { footprint: footprint.clone(), members: Vec::with_capacity(1) });
        for tag in tags(&footprint) {
            self.tagged.entry(tag).or_default().insert(id);
        }
        *self.priorities.entry(footprint.priority).or_default() += 1;
        self.ids.insert(footprint, id);
        id
    }

    fn remove(&mut self, nodes: &mut Nodes, name: &Name, id: GroupId, node: NodeId) {
        let (group, on_node) = (&mut self.groups[id], &mut self.on_node[node]);
        group.members.retain(|member| member.0 != node || member.1 != *name);
        if let Some(position) = on_node.groups.iter().position(|other| *other == id) {
            on_node.groups.swap_remove(position);
        }
        on_node.volumes -= group.footprint.claims.len() + group.footprint.disks.len();
        if let hash_map::Entry::Occupied(mut pods) = self.places.entry(group.footprint.namespace.clone()) {
            pods.get_mut().remove(name);
            if pods.get().is_empty() {
                pods.remove();
            }
        }
        nodes.charge(node, &group.footprint, -1);
        if group.members.is_empty() {
            self.remove_group(id);
        }
    }

    fn remove_group(&mut self, id: GroupId) {
        let footprint = self.groups.remove(id).footprint;
        self.ids.remove(&footprint);
        for tag in tags(&footprint) {
            if self.tagged.get_mut(&tag).is_some_and(|groups| groups.remove(&id) && groups.is_empty()) {
                self.tagged.remove(&tag);
            }
        }
        *self.priorities.entry(footprint.priority).or_default() -= 1;
        self.priorities.retain(|_, groups| *groups > 0);
    }

    #[cfg(test)]
    pub(super) fn entries(&self) -> [usize; 5] {
        [self.groups.len(), self.ids.len(), self.places.len(), self.tagged.len(), self.priorities.len()]
    }
}

fn union<'a>(sets: impl Iterator<Item = &'a BTreeSet<GroupId>>) -> Vec<GroupId> {
    let mut groups: Vec<_> = sets.flatten().copied().collect();
    groups.sort_unstable();
    groups.dedup();
    groups
}
