//! The nodes, by label, taint and room.

use std::collections::BTreeMap;

use foldhash::HashMap;
use slab::Slab;

use super::{Column, LabelIndex, NodeId, NodeSet, Posting, TREE_STEPS};
use crate::{
    model::{Load, Name, Node, PODS, PodInfo, Taint},
    work::charge,
};

#[derive(Clone, Debug, Default)]
pub struct Nodes {
    slots: Slab<Slot>,
    ids: BTreeMap<Name, NodeId>,
    /// The slots that hold a node.
    all: NodeSet,
    cordoned: NodeSet,
    created: Column,
    labels: LabelIndex,
    taints: BTreeMap<Taint, Posting>,
    rooms: BTreeMap<Name, Room>,
}

/// It lasts while the node or any pod on it does, since watches deliver the two in any order.
#[derive(Clone, Debug, Default)]
struct Slot {
    node: Node,
    requested: HashMap<Name, Requested>,
    load: Load,
    /// How many Pending pods are nominated for it.
    nominees: usize,
}

/// Wide enough that no sum overflows, so taking a pod away undoes adding it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
struct Requested {
    all: i128,
    by_daemons: i128,
}

/// One resource, over all nodes.
#[derive(Clone, Debug, Default)]
pub struct Room {
    pub capacity: Column,
    pub allocatable: Column,
    /// What is left once every pod that can leave has left.
    pub beside_daemons: Column,
    pub free: Column,
}

static NO_ROOM: Room = Room {
    capacity: Column::new(),
    allocatable: Column::new(),
    beside_daemons: Column::new(),
    free: Column::new(),
};

impl Nodes {
    pub fn all(&self) -> &NodeSet {
        &self.all
    }

    pub fn get(&self, id: NodeId) -> &Node {
        charge(1);
        &self.slots[id].node
    }

    pub fn id(&self, name: &str) -> Option<NodeId> {
        charge(TREE_STEPS);
        self.ids
            .get(name)
            .copied()
            .filter(|id| self.all.contains(*id))
    }

    /// In the order of their names, which unlike that of their slots does not depend on the order of events.
    pub fn in_order(&self, nodes: &NodeSet) -> impl Iterator<Item = NodeId> {
        self.ids.values().copied().filter(|id| nodes.contains(*id))
    }

    pub fn names<'a>(&'a self, nodes: &NodeSet) -> impl Iterator<Item = &'a Name> {
        self.in_order(nodes).map(|id| &self.get(id).name)
    }

    /// Every node's id is below this. It is charged as a table by node, which is what it is asked for.
    pub fn slots(&self) -> usize {
        let slots = self
            .slots
            .capacity()
            .min(self.all.words().len() * usize::BITS as usize);
        charge(slots / 8);
        slots
    }

    pub fn load(&self, id: NodeId) -> Load {
        self.slots.get(id).map(|slot| slot.load).unwrap_or_default()
    }

    pub fn cordoned(&self) -> &NodeSet {
        &self.cordoned
    }

    /// 0 for a node that does not say when.
    pub fn created(&self) -> &Column {
        &self.created
    }

    pub fn labels(&self) -> &LabelIndex {
        &self.labels
    }

    /// The nodes that have the same value as this one for a label.
    pub fn domain(&self, node: NodeId, key: &str) -> Option<&Posting> {
        self.labels.with_value(key, self.get(node).labels.get(key)?)
    }

    pub fn taints(&self) -> impl Iterator<Item = (&Taint, &Posting)> {
        self.taints.iter().inspect(|_| charge(1))
    }

    pub fn resources(&self) -> impl Iterator<Item = &Name> {
        self.rooms.keys().inspect(|_| charge(1))
    }

    pub fn room(&self, resource: &str) -> &Room {
        charge(TREE_STEPS);
        self.rooms.get(resource).unwrap_or(&NO_ROOM)
    }

    /// Below 0 on an overcommitted node.
    pub fn free(&self, node: NodeId, resource: &str) -> i128 {
        let slot = &self.slots[node];
        i128::from(slot.node.allocatable.get(resource).copied().unwrap_or(0))
            - slot.requested.get(resource).map_or(0, |used| used.all)
    }

    pub(super) fn set(&mut self, name: &Name, node: Option<Node>) {
        if self.id(name).map(|id| self.get(id)) == node.as_ref() {
            return;
        }
        let (id, present) = (self.slot(name), node.is_some());
        let absent = || Node {
            name: name.clone(),
            ..Node::default()
        };
        let (old, new) = (
            std::mem::take(&mut self.slots[id].node),
            node.unwrap_or_else(absent),
        );
        self.post(id, &old, false);
        self.post(id, &new, present);
        let resources = [&old, &new]
            .into_iter()
            .flat_map(|node| node.allocatable.keys().chain(node.capacity.keys()));
        let resources: std::collections::BTreeSet<_> = resources.cloned().collect();
        self.slots[id].node = new;
        for resource in &resources {
            let (node, room) = (
                &self.slots[id].node,
                self.rooms.entry(resource.clone()).or_default(),
            );
            room.capacity
                .set(id, node.capacity.get(resource).copied().unwrap_or(0));
            room.allocatable
                .set(id, node.allocatable.get(resource).copied().unwrap_or(0));
            if room.capacity.is_all_zero() && room.allocatable.is_all_zero() {
                self.rooms.remove(resource);
            }
            self.update_free(id, resource);
        }
        self.release(id);
    }

    /// The slot of this name, whether or not the node has been seen.
    pub(super) fn slot(&mut self, name: &Name) -> NodeId {
        let vacant = || Slot {
            node: Node {
                name: name.clone(),
                ..Node::default()
            },
            ..Slot::default()
        };
        *self
            .ids
            .entry(name.clone())
            .or_insert_with(|| self.slots.insert(vacant()))
    }

    /// Counts a pod in, or with a `sign` of -1 out.
    pub(super) fn count_pod(&mut self, id: NodeId, pod: &PodInfo, sign: i128) {
        self.slots[id].load.add(pod.load, sign);
        for (resource, amount) in pod.requests.iter().chain([(&Name::new_static(PODS), &1)]) {
            let (requested, amount) = (&mut self.slots[id].requested, sign * i128::from(*amount));
            let mut used = requested.get(resource).copied().unwrap_or_default();
            used.all += amount;
            used.by_daemons += if pod.tied_to_node { amount } else { 0 };
            if used == Requested::default() {
                requested.remove(resource);
            } else {
                requested.insert(resource.clone(), used);
            }
            self.update_free(id, resource);
        }
        self.release(id);
    }

    /// Counts a nominated pod in, or with a `sign` of -1 out.
    pub(super) fn nominate(&mut self, id: NodeId, sign: isize) {
        self.slots[id].nominees = self.slots[id].nominees.saturating_add_signed(sign);
        self.release(id);
    }

    fn update_free(&mut self, id: NodeId, resource: &str) {
        let Some(room) = self.rooms.get_mut(resource) else {
            return;
        };
        let used = self.slots[id]
            .requested
            .get(resource)
            .copied()
            .unwrap_or_default();
        let allocatable = i128::from(room.allocatable.get(id));
        let left = |used| i64::try_from(allocatable - used).unwrap_or(0);
        room.free.set(id, left(used.all));
        room.beside_daemons.set(id, left(used.by_daemons));
    }

    fn release(&mut self, id: NodeId) {
        if !self.all.contains(id)
            && self.slots[id].requested.is_empty()
            && self.slots[id].nominees == 0
        {
            self.ids.remove(&self.slots.remove(id).node.name);
        }
    }

    fn post(&mut self, id: NodeId, node: &Node, present: bool) {
        self.all.set(id, present);
        self.cordoned.set(id, present && node.cordoned);
        self.created
            .set(id, node.created.filter(|_| present).unwrap_or(0));
        self.labels.set(id, &node.labels, present);
        for taint in &node.taints {
            let posting = self.taints.entry(taint.clone()).or_default();
            posting.set(id, present);
            if posting.is_empty() {
                self.taints.remove(taint);
            }
        }
    }

    #[cfg(test)]
    pub(super) fn entries(&self) -> [usize; 2] {
        [self.slots.len(), self.ids.len()]
    }
}
