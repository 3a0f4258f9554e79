//! Which nodes have each label, and so which nodes a selector selects.

use std::collections::BTreeMap;

use super::{NodeId, NodeSet, PostingList, TREE_STEPS};
use crate::{
    model::{LabelSelector, Labels, Name, Operator, Requirement},
    work::{charge, charge_each},
};

/// The nodes by label key and value.
#[derive(Clone, Debug, Default)]
pub struct LabelIndex(BTreeMap<Name, NodesWithKey>);

/// The nodes that have one label key.
#[derive(Clone, Debug, Default)]
struct NodesWithKey {
    all: PostingList,
    by_value: BTreeMap<Name, PostingList>,
    /// The nodes whose value no other node has, as with a hostname.
    with_unique_value: PostingList,
}

impl LabelIndex {
    /// Adds the node under each of its labels, or removes it if it is not `present`.
    pub fn set(&mut self, node: NodeId, labels: &Labels, present: bool) {
        for (key, value) in labels {
            let with_key = self.0.entry(key.clone()).or_default();
            with_key.all.set(node, present);
            let with_value = with_key.by_value.entry(value.clone()).or_default();
            if let Some(only) = with_value.only() {
                with_key.with_unique_value.set(only, false);
            }
            with_value.set(node, present);
            if let Some(only) = with_value.only() {
                with_key.with_unique_value.set(only, true);
            }
            if with_value.is_empty() {
                with_key.by_value.remove(value);
            }
            if with_key.by_value.is_empty() {
                self.0.remove(key);
            }
        }
    }

    /// Every label key that some node has, in order.
    pub fn keys(&self) -> impl Iterator<Item = &Name> {
        charge_each(1, self.0.keys())
    }

    /// Every value of a label key, in order, with the nodes that have it.
    pub fn values(&self, key: &str) -> impl Iterator<Item = (&Name, &PostingList)> + use<'_> {
        let with_key = self.look_up(key).into_iter();
        charge_each(1, with_key.flat_map(|nodes| &nodes.by_value))
    }

    /// The nodes that have a label key, with any value.
    pub fn with_key(&self, key: &str) -> NodeSet {
        match self.look_up(key) {
            Some(nodes) => nodes.all.to_set(),
            None => NodeSet::default(),
        }
    }

    /// The nodes that have a label key, with a value that no other node has.
    pub fn with_unique_value(&self, key: &str) -> NodeSet {
        match self.look_up(key) {
            Some(nodes) => nodes.with_unique_value.to_set(),
            None => NodeSet::default(),
        }
    }

    /// The nodes that have a label with this value, or `None` if no node has.
    pub fn with_value(&self, key: &str, value: &str) -> Option<&PostingList> {
        charge(TREE_STEPS);
        self.look_up(key)?.by_value.get(value)
    }

    /// The nodes among `nodes` that the selector selects.
    pub fn selected(&self, selector: &LabelSelector, nodes: &NodeSet) -> NodeSet {
        let mut selected = nodes.clone();
        for requirement in selector.requirements() {
            selected = self.matching(requirement, &selected);
        }
        selected
    }

    /// The nodes among `nodes` that match the requirement. An invalid requirement matches none.
    pub fn matching(&self, requirement: &Requirement, nodes: &NodeSet) -> NodeSet {
        if requirement.validation_error().is_some() {
            return NodeSet::default();
        }
        let mut named = self.named_by(requirement);
        // `NotIn` and `DoesNotExist` name the nodes to leave out.
        let is_negated = requirement.matches_value(None);
        if is_negated {
            return nodes.difference(&named);
        }
        named.intersect_with(nodes);
        named
    }

    /// The nodes with the key or values that the requirement names, whether it wants them or not.
    fn named_by(&self, requirement: &Requirement) -> NodeSet {
        let key = &requirement.key;
        let mut named = NodeSet::default();
        match requirement.operator {
            Operator::In | Operator::NotIn => {
                for value in &requirement.values {
                    if let Some(nodes) = self.with_value(key, value) {
                        nodes.add_to(&mut named);
                    }
                }
            }
            Operator::Exists | Operator::DoesNotExist => named = self.with_key(key),
            Operator::Gt | Operator::Lt => {
                for (value, nodes) in self.values(key) {
                    if requirement.matches_value(Some(value)) {
                        nodes.add_to(&mut named);
                    }
                }
            }
            Operator::Unknown(_) => {}
        }
        named
    }

    fn look_up(&self, key: &str) -> Option<&NodesWithKey> {
        charge(TREE_STEPS);
        self.0.get(key)
    }
}
