//! The tables for some of the pods: by number, name, namespace, label, group and node.

use std::{borrow::Cow, collections::BTreeMap, hash::BuildHasher};

use foldhash::{HashMap, fast::RandomState};
use hashbrown::HashTable;
use slab::Slab;

use super::{
    IndexedPod, Namespaces,
    groups::{GroupId, Groups},
    labels::{LabelId, PodLabels, union},
    set::{PodId, PodSet, to_id},
};
use crate::{
    index::{NodeId, NodeSet, TREE_STEPS},
    model::{LabelSelector, Labels, Name, PodInfo},
    work::{charge, charge_each},
};

/// The pods whose numbers start at `first_id`.
#[derive(Debug, Default)]
pub struct Layer {
    pub first_id: PodId,
    pods: Slab<StoredPod>,
    all: PodSet,
    /// The pods that have a `deletionTimestamp`.
    pub deleting: PodSet,
    namespaces: BTreeMap<Name, PodsInNamespace>,
    labels: PodLabels,
    pub groups: Groups,
    pub by_node: HashMap<NodeId, PodsOnNode>,
    /// The keys of `by_node`.
    occupied_nodes: NodeSet,
    hasher: RandomState,
}

#[derive(Debug)]
struct StoredPod {
    name: Name,
    node: NodeId,
    group: GroupId,
    /// In the order of their keys.
    labels: Box<[LabelId]>,
}

#[derive(Debug, Default)]
struct PodsInNamespace {
    all: PodSet,
    /// Positions in the table of pods, by the hash of the pod's name. Pods with no name are not here.
    by_name: HashTable<u32>,
}

#[derive(Debug, Default)]
pub struct PodsOnNode {
    pub pods: Vec<PodId>,
    /// The number of the pods' claims and disks. One that is shared counts once for each pod.
    pub volumes: usize,
}

impl Layer {
    /// An empty layer for the numbers that `self` cannot have used.
    pub fn next(&self) -> Self {
        Self {
            first_id: self.first_id + to_id(self.pods.capacity()),
            ..Self::default()
        }
    }

    pub fn all(&self) -> &PodSet {
        &self.all
    }

    fn stored(&self, id: PodId) -> &StoredPod {
        &self.pods[(id - self.first_id) as usize]
    }

    pub fn node_of(&self, id: PodId) -> NodeId {
        self.stored(id).node
    }

    pub fn get(&self, id: PodId) -> IndexedPod<'_> {
        let pod = self.stored(id);
        IndexedPod {
            id,
            node: pod.node,
            name: &pod.name,
            info: self.groups.info(pod.group),
        }
    }

    pub fn labels_of(&self, id: PodId) -> impl Iterator<Item = (&Name, &Name)> {
        let labels = self.stored(id).labels.iter();
        charge_each(1, labels.map(|label| self.labels.get(*label)))
    }

    /// The pod with this name that is not among the `removed`.
    pub fn find(&self, namespace: &str, name: &str, removed: &PodSet) -> Option<PodId> {
        charge(TREE_STEPS);
        let is_wanted = |position: &u32| {
            self.pods[*position as usize].name == name
                && !removed.contains(self.first_id + position)
        };
        let by_name = &self.namespaces.get(namespace)?.by_name;
        let position = by_name.find(self.hasher.hash_one(name), is_wanted)?;
        Some(self.first_id + position)
    }

    /// The pods of some namespaces that a selector selects.
    pub fn selected(&self, selector: &LabelSelector, namespaces: Namespaces<'_>) -> PodSet {
        match namespaces {
            Namespaces::All => self.labels.selected(selector, &self.all),
            Namespaces::Listed(names) => {
                let names = charge_each(TREE_STEPS, names.iter());
                let listed = names.filter_map(|name| self.namespaces.get(name));
                let pods = union(listed.map(|namespace| &namespace.all));
                self.labels.selected(selector, &pods)
            }
            Namespaces::Matching(matches) => {
                self.in_matching_namespaces(&self.labels.selected(selector, &self.all), matches)
            }
        }
    }

    /// The nodes that have any of `pods`, which are several to a node on average. They are all the
    /// nodes with pods, less those that have only others. A few tries find out for each node.
    pub fn nodes_of_many(&self, pods: &PodSet) -> NodeSet {
        let mut others = self.all.clone();
        others.subtract(pods);
        let doubtful = if others.len() < self.by_node.len() {
            others.iter().map(|id| self.node_of(id)).collect()
        } else {
            self.occupied_nodes.clone()
        };
        let mut nodes = self.occupied_nodes.clone();
        for node in doubtful.iter() {
            let mut on_node = self.by_node[&node].pods.iter();
            nodes.set(node, on_node.any(|id| pods.contains(*id)));
        }
        nodes
    }

    /// Tests each pod or each namespace, whichever are fewer.
    fn in_matching_namespaces(&self, pods: &PodSet, matches: &dyn Fn(&Name) -> bool) -> PodSet {
        if pods.len() <= self.namespaces.len() {
            let is_matching = |id: &PodId| matches(&self.get(*id).info.namespace);
            return pods.iter().filter(is_matching).collect();
        }
        let namespaces = charge_each(1, self.namespaces.iter());
        let matching = namespaces.filter(|(name, _)| matches(name));
        pods.intersection(&union(matching.map(|(_, namespace)| &namespace.all)))
    }

    pub fn insert(
        &mut self,
        name: &Name,
        node: NodeId,
        labels: &Labels,
        info: Cow<'_, PodInfo>,
    ) -> PodId {
        let position = to_id(self.pods.vacant_key());
        let id = self.first_id + position;
        let group = self.groups.insert(id, info);
        let mut label_ids = Vec::with_capacity(labels.len());
        for (key, value) in labels {
            label_ids.push(self.labels.insert(id, key, value));
        }
        self.pods.insert(StoredPod {
            name: name.clone(),
            node,
            group,
            labels: label_ids.into(),
        });

        let info = self.groups.info(group);
        self.all.insert(id);
        if info.deleting {
            self.deleting.insert(id);
        }
        let on_node = self.by_node.entry(node).or_default();
        on_node.pods.push(id);
        self.occupied_nodes.set(node, true);
        on_node.volumes += info.claims.len() + info.disks.len();

        let namespace = self.namespaces.entry(info.namespace.clone()).or_default();
        namespace.all.insert(id);
        if !name.is_empty() {
            let hash_of = |position: &u32| {
                let name = &self.pods[*position as usize].name;
                self.hasher.hash_one(name.as_str())
            };
            let by_name = &mut namespace.by_name;
            by_name.insert_unique(hash_of(&position), position, hash_of);
        }
        id
    }

    pub fn remove(&mut self, id: PodId) {
        let position = id - self.first_id;
        let pod = self.pods.remove(position as usize);
        let info = self.groups.info(pod.group);
        self.all.remove(id);
        self.deleting.remove(id);

        if let Some(on_node) = self.by_node.get_mut(&pod.node) {
            on_node.pods.retain(|other| *other != id);
            on_node.volumes -= info.claims.len() + info.disks.len();
            if on_node.pods.is_empty() {
                self.by_node.remove(&pod.node);
                self.occupied_nodes.set(pod.node, false);
            }
        }
        if let Some(namespace) = self.namespaces.get_mut(&info.namespace) {
            namespace.all.remove(id);
            let hash = self.hasher.hash_one(pod.name.as_str());
            if namespace.all.is_empty() {
                self.namespaces.remove(&info.namespace);
            } else if let Ok(entry) = namespace.by_name.find_entry(hash, |at| *at == position) {
                entry.remove();
            }
        }
        for label in pod.labels {
            self.labels.remove(id, label);
        }
        self.groups.remove(id, pod.group);
    }

    /// The size of each table, by which a test finds entries that were left behind.
    #[cfg(test)]
    pub fn table_sizes(&self) -> Vec<usize> {
        let names = self.namespaces.values().map(|pods| pods.by_name.len());
        let mut sizes = vec![
            self.pods.len(),
            self.deleting.len(),
            self.namespaces.len(),
            names.sum(),
            self.by_node.len(),
            self.occupied_nodes.len(),
        ];
        sizes.extend(self.labels.table_sizes());
        sizes.extend(self.groups.table_sizes());
        sizes
    }
}
