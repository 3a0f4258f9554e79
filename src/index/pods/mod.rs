//! The pods that are bound to a node, or those that are nominated for one.
//!
//! A pod is known by a small number, its [`PodId`], and a selector is answered with a [`PodSet`].
//! `labels` finds pods by label. All else that is kept of a pod is in its `groups` entry, which is
//! found by `keys`. So a label that only one pod has, as in a StatefulSet, costs that label alone.
//!
//! Those tables make up a `layer`. A copy of the index shares its layers with the original, and
//! leaves them as they are: it adds pods to a layer of its own, and only marks those that it removes.

mod groups;
mod keys;
mod labels;
mod layer;
mod set;

use std::{borrow::Cow, sync::Arc};

use self::layer::Layer;
pub use self::{
    groups::Group,
    keys::IndexKey,
    set::{PodId, PodSet},
};
use super::{NodeId, NodeSet};
use crate::{
    model::{LabelSelector, Labels, Name, PodInfo},
    work::{charge, charge_each},
};

/// The index of pods. A clone is cheap.
#[derive(Clone, Debug, Default)]
pub struct Pods {
    /// In the order of their pods' numbers.
    layers: Vec<Arc<Layer>>,
    /// The pods that were removed while their layer was shared.
    removed: Arc<PodSet>,
    /// The pods that a simulation takes to have a `deletionTimestamp`.
    marked_deleting: Arc<PodSet>,
}

/// One pod of the index.
#[derive(Clone, Copy)]
pub struct IndexedPod<'a> {
    pub id: PodId,
    /// The Node object itself may be gone.
    pub node: NodeId,
    /// It is empty for a replica that is only simulated.
    pub name: &'a Name,
    pub info: &'a Arc<PodInfo>,
}

/// The namespaces in which a selector selects pods.
#[derive(Clone, Copy)]
pub enum Namespaces<'a> {
    All,
    Listed(&'a [Name]),
    Matching(&'a dyn Fn(&Name) -> bool),
}

impl Pods {
    /// The pod with this id, which must come from this index.
    pub fn get(&self, id: PodId) -> IndexedPod<'_> {
        charge(1);
        self.layer_of(id).get(id)
    }

    pub fn labels_of(&self, id: PodId) -> Labels {
        let labels = self.layer_of(id).labels_of(id);
        labels
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect()
    }

    pub(super) fn has_labels(&self, id: PodId, labels: &Labels) -> bool {
        self.layer_of(id).labels_of(id).eq(labels)
    }

    pub fn find(&self, namespace: &str, name: &str) -> Option<PodId> {
        let mut layers = self.layers.iter();
        layers.find_map(|layer| layer.find(namespace, name, &self.removed))
    }

    pub fn count(&self) -> usize {
        let stored: usize = self.layers.iter().map(|layer| layer.all().len()).sum();
        stored - self.removed.len()
    }

    /// Every pod, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = IndexedPod<'_>> {
        self.remaining(self.layers.iter().flat_map(|layer| layer.all().iter()))
    }

    /// The pods on a node, in no particular order.
    pub fn on_node(&self, node: NodeId) -> impl Iterator<Item = IndexedPod<'_>> {
        let layers = charge_each(1, self.layers.iter());
        let on_node = layers.filter_map(move |layer| layer.by_node.get(&node));
        self.remaining(on_node.flat_map(|on_node| on_node.pods.iter().copied()))
    }

    /// The pods on a node have at most this many claims and disks.
    pub fn most_volumes_on(&self, node: NodeId) -> usize {
        let layers = charge_each(1, self.layers.iter());
        let on_node = layers.filter_map(|layer| layer.by_node.get(&node));
        on_node.map(|on_node| on_node.volumes).sum()
    }

    /// No pod has a lower priority than this.
    pub fn lowest_priority(&self) -> Option<i32> {
        let layers = self.layers.iter();
        layers
            .filter_map(|layer| layer.groups.lowest_priority())
            .min()
    }

    pub fn groups(&self) -> impl Iterator<Item = &Group> {
        self.layers.iter().flat_map(|layer| layer.groups.all())
    }

    /// The groups that have any of `keys`.
    pub fn groups_with<K>(&self, keys: K) -> impl Iterator<Item = &Group>
    where
        K: IntoIterator<Item = IndexKey> + Clone,
    {
        let layers = self.layers.iter();
        layers.flat_map(move |layer| layer.groups.with_keys(keys.clone().into_iter()))
    }

    pub fn members<'a>(&'a self, group: &'a Group) -> impl Iterator<Item = IndexedPod<'a>> {
        self.remaining(group.members.iter())
    }

    /// The pods that have a key.
    pub fn with_key(&self, key: IndexKey) -> PodSet {
        let mut pods = PodSet::default();
        for group in self.groups_with([key]) {
            pods.union_with(&group.members);
        }
        pods.subtract(&self.removed);
        pods
    }

    /// The pods of some namespaces that a selector selects.
    pub fn selected(&self, selector: &LabelSelector, namespaces: Namespaces<'_>) -> PodSet {
        let layers = self.layers.iter();
        let mut by_layer = layers.map(|layer| layer.selected(selector, namespaces));
        let mut selected = by_layer.next().unwrap_or_default();
        for in_layer in by_layer {
            selected.union_with(&in_layer);
        }
        selected.subtract(&self.removed);
        selected
    }

    /// Takes the pods that have a `deletionTimestamp` out of a set.
    pub fn subtract_deleting(&self, pods: &mut PodSet) {
        for layer in &self.layers {
            pods.subtract(&layer.deleting);
        }
        pods.subtract(&self.marked_deleting);
    }

    /// The node of each of `pods`, so that a node may be repeated.
    pub fn node_of_each(&self, pods: &PodSet) -> impl Iterator<Item = NodeId> {
        pods.iter().map(|id| self.layer_of(id).node_of(id))
    }

    /// The nodes that have any of `pods`.
    pub fn nodes_of(&self, pods: &PodSet) -> NodeSet {
        let nodes_with_pods: usize = self.layers.iter().map(|layer| layer.by_node.len()).sum();
        if pods.len() <= 2 * nodes_with_pods {
            return self.node_of_each(pods).collect();
        }
        let mut nodes = NodeSet::default();
        for layer in &self.layers {
            nodes.union_with(&layer.nodes_of_many(pods));
        }
        nodes
    }

    /// The index must have no other pod of that name, unless the name is empty.
    pub(super) fn insert(
        &mut self,
        name: &Name,
        node: NodeId,
        labels: &Labels,
        info: Cow<'_, PodInfo>,
    ) -> PodId {
        if let Some(own_layer) = self.layers.last_mut().and_then(Arc::get_mut) {
            return own_layer.insert(name, node, labels, info);
        }
        let last = self.layers.last();
        let mut layer = last.map(|shared| shared.next()).unwrap_or_default();
        let id = layer.insert(name, node, labels, info);
        self.layers.push(Arc::new(layer));
        id
    }

    pub(super) fn mark_deleting(&mut self, pods: &PodSet) {
        Arc::make_mut(&mut self.marked_deleting).union_with(pods);
    }

    pub(super) fn remove(&mut self, id: PodId) {
        if self.marked_deleting.contains(id) {
            Arc::make_mut(&mut self.marked_deleting).remove(id);
        }
        let position = self.position_of_layer(id);
        match Arc::get_mut(&mut self.layers[position]) {
            Some(own_layer) => own_layer.remove(id),
            None => Arc::make_mut(&mut self.removed).insert(id),
        }
    }

    fn remaining(&self, ids: impl Iterator<Item = PodId>) -> impl Iterator<Item = IndexedPod<'_>> {
        ids.filter(|id| !self.removed.contains(*id))
            .map(|id| self.get(id))
    }

    fn layer_of(&self, id: PodId) -> &Layer {
        &self.layers[self.position_of_layer(id)]
    }

    fn position_of_layer(&self, id: PodId) -> usize {
        let mut layers = self.layers.iter();
        layers.rposition(|layer| layer.first_id <= id).unwrap_or(0)
    }

    /// The size of each table that is not empty, by which a test finds entries that were left behind.
    #[cfg(test)]
    pub(super) fn table_sizes(&self) -> Vec<usize> {
        let sizes = self.layers.iter().flat_map(|layer| layer.table_sizes());
        sizes.filter(|size| *size > 0).collect()
    }
}
