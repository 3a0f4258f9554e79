//! The cluster as berth knows it, laid out for set queries. What a rule means is not decided here.

mod column;
mod labels;
mod nodes;
mod objects;
mod pods;
mod records;
mod set;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

pub use self::{
    column::Column,
    labels::LabelIndex,
    nodes::Nodes,
    objects::Objects,
    pods::{GroupId, IndexKey, Pods},
    records::Records,
    set::{NodeId, NodeSet, Posting},
};
use crate::{
    model::{Autoscaler, Detail, Entry, Kind, Object, ObjectKey, Timestamp},
    work,
};

/// What looking a name up in a tree is charged. Every query of the index is charged to the limit on work.
const TREE_STEPS: usize = 6;

#[derive(Clone, Debug, Default)]
pub struct Cluster {
    pub nodes: Nodes,
    pub pods: Pods,
    pub objects: Objects,
    /// Only for an audit.
    pub records: Option<Records>,
    signs: BTreeMap<Autoscaler, BTreeSet<ObjectKey>>,
    unreadable: BTreeSet<ObjectKey>,
    sync_errors: BTreeMap<Kind, SyncError>,
}

/// Why the objects of one kind cannot be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyncError {
    NotListedYet,
    Forbidden,
    ListFailed,
    StaleSince(Timestamp),
}

impl Cluster {
    pub fn new(detail: Detail) -> Self {
        Self {
            records: (detail == Detail::Records).then(Records::default),
            ..Self::default()
        }
    }

    pub fn detail(&self) -> Detail {
        if self.records.is_some() {
            Detail::Records
        } else {
            Detail::PodInfo
        }
    }

    /// Adds or replaces one object. An empty entry removes it.
    pub fn set(
        &mut self,
        key: &ObjectKey,
        Entry {
            object,
            autoscaler,
            record,
        }: Entry,
    ) {
        if let Some(records) = &mut self.records {
            records.set(key, record);
        }
        self.signs
            .retain(|_, keys| !(keys.remove(key) && keys.is_empty()));
        if let Some(autoscaler) = autoscaler {
            self.signs
                .entry(autoscaler)
                .or_default()
                .insert(key.clone());
        }
        self.unreadable.remove(key);
        let object = object
            .filter(|object| *object != Object::Unreadable || !self.unreadable.insert(key.clone()));
        match (key.kind, object) {
            (_, Some(Object::Node(node))) => self.nodes.set(&key.name, Some(*node)),
            (Kind::Node, _) => self.nodes.set(&key.name, None),
            (_, Some(Object::Pod(pod))) => {
                self.pods
                    .set(&mut self.nodes, &key.namespace, &key.name, Some(*pod))
            }
            (Kind::Pod, _) => self
                .pods
                .set(&mut self.nodes, &key.namespace, &key.name, None),
            (_, object) => self.objects.set(key, object),
        }
    }

    /// A relist sets each object that it meets and strikes it from these, and then removes those that are left. So it
    /// needs no second index.
    pub fn keys(&self, kind: Kind) -> HashSet<ObjectKey> {
        let mut keys: HashSet<_> = match kind {
            Kind::Node => self
                .nodes
                .names(self.nodes.all())
                .map(|name| ObjectKey::new(kind, "", name.clone()))
                .collect(),
            Kind::Pod => self
                .pods
                .names()
                .map(|(namespace, name)| ObjectKey::new(kind, namespace.clone(), name.clone()))
                .collect(),
            _ => self
                .objects
                .of_kind(kind)
                .map(|(key, _)| key.clone())
                .collect(),
        };
        keys.extend(
            self.signs
                .values()
                .flatten()
                .chain(&self.unreadable)
                .filter(|key| key.kind == kind)
                .cloned(),
        );
        keys
    }

    /// Those of which there is a sign.
    pub fn autoscalers(&self) -> impl Iterator<Item = Autoscaler> {
        self.signs.keys().copied()
    }

    pub fn unreadable(&self) -> impl ExactSizeIterator<Item = &ObjectKey> {
        self.unreadable.iter().inspect(|_| work::charge(1))
    }

    pub fn set_gap(&mut self, kind: Kind, gap: Option<SyncError>) {
        match gap {
            Some(gap) => self.sync_errors.insert(kind, gap),
            None => self.sync_errors.remove(&kind),
        };
    }

    pub fn sync_errors(&self) -> impl Iterator<Item = (Kind, SyncError)> {
        self.sync_errors.iter().map(|(kind, gap)| (*kind, *gap))
    }
}
