//! The labels that a pool's new node could have. A pool may leave a label open, such as the zone, and
//! then the pod's own rules say which values are worth a try.

use itertools::Itertools;

use crate::{
    index::Nodes,
    model::{Labels, Name, Operator, PodSpec, Pool, Requirement, label},
};

/// The choices multiply with each label.
const MAX_CHOICES: usize = 32;

/// The labels that every node of the pool has. A node is taken to be `linux` on `amd64` if it may be.
pub fn fixed(pool: &Pool) -> Labels {
    let keys = pool.labels.iter().map(|requirement| &requirement.key);
    let labels = keys
        .filter(|key| *key != label::HOSTNAME)
        .filter_map(|key| {
            let mut values = pool.values(key)?;
            let first = values.next()?;
            let is_settled =
                values.next().is_none() || matches!(key.as_str(), label::OS | label::ARCH);
            is_settled.then(|| (key.clone(), first.clone()))
        });
    labels.collect()
}

/// Each way of setting the other labels that the pod's rules test. There is at least one.
pub fn choices(pool: &Pool, spec: &PodSpec, nodes: &Nodes) -> Vec<Labels> {
    let asked = requirements_of(spec);
    let keys = asked
        .iter()
        .map(|requirement| &requirement.key)
        .chain(spec.required_topology_keys());
    let open_keys = keys.unique().filter(|key| {
        let is_fixed = pool.values(key).is_some_and(|values| values.count() == 1);
        *key != label::HOSTNAME && pool.may_have_label(key) && !is_fixed
    });

    let mut choices = vec![Labels::new()];
    for key in open_keys {
        let values = values_to_try(pool, key, &asked, nodes);
        if values.is_empty() {
            continue;
        }
        let extended = choices
            .iter()
            .cartesian_product(&values)
            .map(|(labels, value)| {
                let mut labels = labels.clone();
                labels.insert(key.clone(), value.clone());
                labels
            });
        choices = extended.take(MAX_CHOICES).collect();
    }
    choices
}

fn requirements_of(spec: &PodSpec) -> Vec<Requirement> {
    let selector = spec.node_selector.iter();
    let selector = selector.map(|(key, value)| Requirement::equals(key.clone(), value.clone()));
    let terms = spec.required_node_terms().into_iter().flatten();
    selector
        .chain(terms.flat_map(|term| &term.expressions).cloned())
        .collect()
}

/// The values that the pod asks for, then those that the pool lists, then those that nodes have.
fn values_to_try(pool: &Pool, key: &Name, asked: &[Requirement], nodes: &Nodes) -> Vec<Name> {
    let on_key = || asked.iter().filter(|requirement| requirement.key == *key);
    let listed = pool.values(key).into_iter().flatten().cloned();
    let existing = nodes.labels().values(key).map(|(value, _)| value.clone());
    let values = on_key()
        .flat_map(values_that_meet)
        .chain(listed)
        .chain(existing);
    values
        .filter(|value| {
            on_key().next().is_none() || on_key().any(|asked| asked.matches_value(Some(value)))
        })
        .filter(|value| pool.could_match(&Requirement::equals(key.clone(), value.clone())))
        .unique()
        .take(MAX_CHOICES)
        .collect()
}

fn values_that_meet(requirement: &Requirement) -> Vec<Name> {
    let next_to_bound = |step| {
        requirement
            .bound()
            .map(|bound| bound.saturating_add(step).to_string().into())
    };
    match requirement.operator {
        Operator::In => requirement.values.to_vec(),
        Operator::Gt => next_to_bound(1).into_iter().collect(),
        Operator::Lt => next_to_bound(-1).into_iter().collect(),
        Operator::NotIn | Operator::Exists | Operator::DoesNotExist | Operator::Unknown(_) => {
            Vec::new()
        }
    }
}
