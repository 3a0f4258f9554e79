//! The cluster as berth knows it, laid out for set queries. What a rule means is not decided here.

mod column;
mod labels;
mod nodes;
mod set;

use std::collections::{BTreeMap, BTreeSet};

pub use self::{
    column::Column,
    labels::LabelIndex,
    nodes::Nodes,
    set::{NodeId, NodeSet, Posting},
};
use crate::model::{Kind, Name, Object, ObjectKey, Timestamp};

#[derive(Clone, Debug, Default)]
pub struct Cluster {
    pub nodes: Nodes,
    unreadable: BTreeSet<ObjectKey>,
    gaps: BTreeMap<Kind, Gap>,
}

/// Why the objects of one kind cannot be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gap {
    NotListedYet,
    Forbidden,
    ListFailed,
    StaleSince(Timestamp),
}

impl Cluster {
    /// Adds, replaces or, given `None`, removes one object.
    pub fn set(&mut self, key: &ObjectKey, object: Option<Object>) {
        if object == Some(Object::Unreadable) {
            self.set(key, None);
            self.unreadable.insert(key.clone());
            return;
        }
        self.unreadable.remove(key);
        match (key.kind, object) {
            (_, Some(Object::Node(node))) => self.nodes.set(&key.name, Some(node)),
            (Kind::Node, _) => self.nodes.set(&key.name, None),
        }
    }

    pub fn keys(&self, kind: Kind) -> Vec<ObjectKey> {
        let names = self.nodes.names(self.nodes.all());
        let keys = names.map(|name| ObjectKey { kind, namespace: Name::default(), name: name.clone() });
        keys.chain(self.unreadable().filter(|key| key.kind == kind).cloned()).collect()
    }

    pub fn unreadable(&self) -> impl Iterator<Item = &ObjectKey> {
        self.unreadable.iter()
    }

    pub fn set_gap(&mut self, kind: Kind, gap: Option<Gap>) {
        match gap {
            Some(gap) => self.gaps.insert(kind, gap),
            None => self.gaps.remove(&kind),
        };
    }

    pub fn gaps(&self) -> impl Iterator<Item = (Kind, Gap)> {
        self.gaps.iter().map(|(kind, gap)| (*kind, *gap))
    }
}
