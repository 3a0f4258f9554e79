//! Which pods have each label, and so which pods a selector selects.
//!
//! Each distinct label is stored once, and a pod holds only the numbers of its labels.

use std::{borrow::Cow, hash::BuildHasher};

use foldhash::{HashMap, fast::RandomState};
use hashbrown::HashTable;
use slab::Slab;

use super::set::{PodId, PodSet, to_id};
use crate::{
    model::{LabelSelector, Name, Operator, Requirement},
    work::{charge, charge_each},
};

/// The number of a key and value. It is reused once no pod has that label.
pub type LabelId = u32;

/// The pods by label.
#[derive(Debug, Default)]
pub struct PodLabels {
    labels: Slab<Label>,
    by_key: HashMap<Name, PodsWithKey>,
    hasher: RandomState,
}

#[derive(Debug)]
struct Label {
    key: Name,
    value: Name,
    pods: PodSet,
}

#[derive(Debug, Default)]
struct PodsWithKey {
    all: PodSet,
    /// The labels with this key, by the hash of their value.
    by_value: HashTable<LabelId>,
}

impl PodLabels {
    /// A label's key and value.
    pub fn get(&self, id: LabelId) -> (&Name, &Name) {
        let label = &self.labels[id as usize];
        (&label.key, &label.value)
    }

    /// Gives a pod a label.
    pub fn insert(&mut self, pod: PodId, key: &Name, value: &Name) -> LabelId {
        // A long key is on the heap, where its labels share one copy.
        let stored_key = self.by_key.get_key_value(key).map(|(stored, _)| stored);
        let key = stored_key.unwrap_or(key).clone();
        let with_key = self.by_key.entry(key.clone()).or_default();
        with_key.all.insert(pod);

        let Self { labels, hasher, .. } = self;
        let entry = with_key.by_value.entry(
            hasher.hash_one(value),
            |id| labels[*id as usize].value == *value,
            |id| hasher.hash_one(&labels[*id as usize].value),
        );
        let insert_label = || {
            to_id(labels.insert(Label {
                key,
                value: value.clone(),
                pods: PodSet::default(),
            }))
        };
        let id = *entry.or_insert_with(insert_label).get();
        labels[id as usize].pods.insert(pod);
        id
    }

    /// Takes a label off a pod, and forgets it if no other pod has it.
    pub fn remove(&mut self, pod: PodId, id: LabelId) {
        let label = &mut self.labels[id as usize];
        label.pods.remove(pod);
        if let Some(with_key) = self.by_key.get_mut(&label.key) {
            with_key.all.remove(pod);
            let hash = self.hasher.hash_one(&label.value);
            if with_key.all.is_empty() {
                self.by_key.remove(&label.key);
            } else if label.pods.is_empty()
                && let Ok(entry) = with_key.by_value.find_entry(hash, |other| *other == id)
            {
                entry.remove();
            }
        }
        if label.pods.is_empty() {
            self.labels.remove(id as usize);
        }
    }

    /// The pods among `pods` that the selector selects.
    pub fn selected(&self, selector: &LabelSelector, pods: &PodSet) -> PodSet {
        let mut selected = Cow::Borrowed(pods);
        for requirement in selector.requirements() {
            if selected.is_empty() {
                break;
            }
            let named = self.named_by(requirement);
            // `NotIn` and `DoesNotExist` name the pods to leave out.
            if requirement.matches_value(None) {
                selected.to_mut().subtract(&named);
            } else {
                selected = Cow::Owned(selected.intersection(&named));
            }
        }
        charge(selected.len() / 256);
        selected.into_owned()
    }

    /// The pods with the key or values that the requirement names, whether it wants them or not.
    fn named_by(&self, requirement: &Requirement) -> Cow<'_, PodSet> {
        charge(4);
        let Some(with_key) = self.by_key.get(&requirement.key) else {
            return Cow::default();
        };
        let label = |id: &LabelId| &self.labels[*id as usize];
        match requirement.operator {
            Operator::Exists | Operator::DoesNotExist => Cow::Borrowed(&with_key.all),
            Operator::In | Operator::NotIn => {
                let values = charge_each(3, requirement.values.iter());
                let listed = values.filter_map(|value| {
                    let hash = self.hasher.hash_one(value);
                    with_key.by_value.find(hash, |id| label(id).value == *value)
                });
                union(listed.map(|id| &label(id).pods))
            }
            Operator::Gt | Operator::Lt | Operator::Unknown(_) => {
                let labels = charge_each(2, with_key.by_value.iter()).map(label);
                let matching = labels.filter(|label| requirement.matches_value(Some(&label.value)));
                union(matching.map(|label| &label.pods))
            }
        }
    }

    /// The size of each table, by which a test finds entries that were left behind.
    #[cfg(test)]
    pub fn table_sizes(&self) -> [usize; 3] {
        let values = self.by_key.values().map(|key| key.by_value.len());
        [self.labels.len(), self.by_key.len(), values.sum()]
    }
}

/// The pods that are in any of the sets. Usually there is one set, which needs no copy.
pub fn union<'a>(mut sets: impl Iterator<Item = &'a PodSet>) -> Cow<'a, PodSet> {
    let mut union = sets.next().map(Cow::Borrowed).unwrap_or_default();
    for set in sets {
        union.to_mut().union_with(set);
    }
    union
}
