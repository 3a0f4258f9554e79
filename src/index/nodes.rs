//! The nodes, by label, taint and size.

use std::collections::BTreeMap;

use slab::Slab;

use super::{Column, LabelIndex, NodeId, NodeSet, Posting};
use crate::model::{Name, Node, Taint};

#[derive(Clone, Debug, Default)]
pub struct Nodes {
    slots: Slab<Node>,
    ids: BTreeMap<Name, NodeId>,
    all: NodeSet,
    cordoned: NodeSet,
    labels: LabelIndex,
    taints: BTreeMap<Taint, Posting>,
    allocatable: BTreeMap<Name, Column>,
}

impl Nodes {
    pub fn all(&self) -> &NodeSet {
        &self.all
    }

    pub fn get(&self, id: NodeId) -> &Node {
        &self.slots[id]
    }

    pub fn id(&self, name: &str) -> Option<NodeId> {
        self.ids.get(name).copied()
    }

    /// In the order of their names, which unlike that of their slots does not depend on the order of events.
    pub fn names<'a>(&'a self, nodes: &NodeSet) -> impl Iterator<Item = &'a Name> {
        self.ids.iter().filter(|(_, id)| nodes.contains(**id)).map(|(name, _)| name)
    }

    pub fn cordoned(&self) -> &NodeSet {
        &self.cordoned
    }

    pub fn labels(&self) -> &LabelIndex {
        &self.labels
    }

    pub fn taints(&self) -> impl Iterator<Item = (&Taint, &Posting)> {
        self.taints.iter()
    }

    pub fn resources(&self) -> impl Iterator<Item = &Name> {
        self.allocatable.keys()
    }

    pub fn allocatable(&self, resource: &str) -> &Column {
        self.allocatable.get(resource).unwrap_or(Column::EMPTY)
    }

    pub(super) fn set(&mut self, name: &Name, node: Option<Node>) {
        if self.id(name).map(|id| self.get(id)) == node.as_ref() {
            return;
        }
        if let Some(id) = self.ids.remove(name) {
            let old = self.slots.remove(id);
            self.post(id, &old, false);
        }
        if let Some(node) = node {
            let id = self.slots.vacant_key();
            self.post(id, &node, true);
            self.ids.insert(name.clone(), self.slots.insert(node));
        }
    }

    fn post(&mut self, id: NodeId, node: &Node, present: bool) {
        self.all.set(id, present);
        self.cordoned.set(id, present && node.cordoned);
        self.labels.set(id, &node.labels, present);
        for taint in &node.taints {
            let posting = self.taints.entry(taint.clone()).or_default();
            posting.set(id, present);
            if posting.is_empty() {
                self.taints.remove(taint);
            }
        }
        for (resource, amount) in &node.allocatable {
            let column = self.allocatable.entry(resource.clone()).or_default();
            column.set(id, if present { *amount } else { 0 });
            if column.is_all_zero() {
                self.allocatable.remove(resource);
            }
        }
    }
}
