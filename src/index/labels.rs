//! Which nodes have each label.

use std::collections::BTreeMap;

use super::{NodeId, NodeSet, Posting, TREE_STEPS};
use crate::{
    model::{LabelSelector, Labels, Name, Operator, Requirement},
    work::charge,
};

#[derive(Clone, Debug, Default)]
pub struct LabelIndex(BTreeMap<Name, Key>);

#[derive(Clone, Debug, Default)]
struct Key {
    any: Posting,
    values: BTreeMap<Name, Posting>,
}

impl LabelIndex {
    pub fn set(&mut self, node: NodeId, labels: &Labels, present: bool) {
        for (name, value) in labels {
            let key = self.0.entry(name.clone()).or_default();
            key.any.set(node, present);
            let posting = key.values.entry(value.clone()).or_default();
            posting.set(node, present);
            if posting.is_empty() {
                key.values.remove(value);
            }
            if key.values.is_empty() {
                self.0.remove(name);
            }
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &Name> {
        self.0.keys().inspect(|_| charge(1))
    }

    pub fn values(&self, key: &str) -> impl Iterator<Item = (&Name, &Posting)> + use<'_> {
        self.key(key)
            .into_iter()
            .flat_map(|key| &key.values)
            .inspect(|_| charge(1))
    }

    pub fn with_key(&self, key: &str) -> NodeSet {
        self.key(key)
            .map(|key| key.any.to_set())
            .unwrap_or_default()
    }

    pub fn with_value(&self, key: &str, value: &str) -> Option<&Posting> {
        charge(TREE_STEPS);
        self.key(key)?.values.get(value)
    }

    fn key(&self, key: &str) -> Option<&Key> {
        charge(TREE_STEPS);
        self.0.get(key)
    }

    /// Those of `nodes` that the selector selects.
    pub fn selected(&self, selector: &LabelSelector, nodes: &NodeSet) -> NodeSet {
        selector
            .requirements()
            .iter()
            .fold(nodes.clone(), |left, requirement| {
                self.meeting(requirement, &left)
            })
    }

    /// Those of `nodes` that meet the requirement.
    pub fn meeting(&self, requirement: &Requirement, nodes: &NodeSet) -> NodeSet {
        let Requirement {
            key,
            operator,
            values,
        } = requirement;
        let mut hits = NodeSet::default();
        match operator {
            _ if requirement.flaw().is_some() => return hits,
            Operator::In | Operator::NotIn => {
                values
                    .iter()
                    .filter_map(|value| self.with_value(key, value))
                    .for_each(|some| some.add_to(&mut hits));
            }
            Operator::Exists | Operator::DoesNotExist => hits = self.with_key(key),
            _ => {
                let admitted = self
                    .values(key)
                    .filter(|(value, _)| requirement.admits(Some(value)));
                admitted.for_each(|(_, some)| some.add_to(&mut hits));
            }
        }
        if requirement.admits(None) {
            return nodes.without(&hits);
        }
        hits.keep(nodes);
        hits
    }
}
