//! A pod's `spec.affinity`. Absent parts stay absent, because a patch must know which parents exist.

use super::{
    INDEXED_VALUES, LabelSelector, Labels, List, Name, NodeSelectorTerm, Operator, Requirement,
};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Affinity {
    pub node: Option<NodeAffinity>,
    pub pod: Option<PodAffinity>,
    pub pod_anti: Option<PodAffinity>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeAffinity {
    /// Alternatives: a node must match one.
    pub required: Option<List<NodeSelectorTerm>>,
    pub preferred: List<Weighted<NodeSelectorTerm>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodAffinity {
    pub required: List<PodAffinityTerm>,
    pub preferred: List<Weighted<PodAffinityTerm>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Weighted<T> {
    pub weight: i32,
    pub term: T,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodAffinityTerm {
    pub topology_key: Name,
    /// Absent, it selects no pod.
    pub selector: Option<LabelSelector>,
    pub namespaces: List<Name>,
    pub namespace_selector: Option<LabelSelector>,
    pub match_label_keys: List<Name>,
    pub mismatch_label_keys: List<Name>,
}

impl PodAffinityTerm {
    /// Folds the label keys into the selector, as the API server does when it creates a pod with `labels`.
    pub fn merge_label_keys(&mut self, labels: &Labels) {
        let (matching, mismatching) = (
            std::mem::take(&mut self.match_label_keys),
            std::mem::take(&mut self.mismatch_label_keys),
        );
        if let Some(selector) = &mut self.selector {
            selector.merge(&matching, &Operator::In, labels);
            selector.merge(&mismatching, &Operator::NotIn, labels);
        }
    }

    /// Whether the term, on a pod in `home`, looks at pods in `namespace`.
    pub fn covers(&self, home: &str, namespace: &str, namespace_labels: &Labels) -> bool {
        if self.namespaces.is_empty() && self.namespace_selector.is_none() {
            return namespace == home;
        }
        self.namespaces.iter().any(|listed| listed == namespace)
            || self
                .namespace_selector
                .as_ref()
                .is_some_and(|selector| selector.matches(namespace_labels))
    }

    /// The only namespaces that it can cover, if no selector adds others.
    pub fn listed_namespaces<'a>(&'a self, home: &'a Name) -> Option<&'a [Name]> {
        let listed = if self.namespaces.is_empty() {
            std::slice::from_ref(home)
        } else {
            &self.namespaces
        };
        self.namespace_selector.is_none().then_some(listed)
    }

    /// A label that every pod which it selects must have, with so few values that the term can be found by each.
    pub fn indexed_requirement(&self) -> Option<&Requirement> {
        let mut requirements = self.selector.as_ref()?.requirements().iter();
        requirements.find(|one| one.operator == Operator::In && one.values.len() <= INDEXED_VALUES)
    }

    pub fn selects(&self, labels: &Labels) -> bool {
        self.selector
            .as_ref()
            .is_some_and(|selector| selector.matches(labels))
    }
}

/// A topology spread constraint.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SpreadConstraint {
    pub topology_key: Name,
    pub max_skew: usize,
    /// `DoNotSchedule`.
    pub hard: bool,
    /// Absent, it selects no pod.
    pub selector: Option<LabelSelector>,
    pub match_label_keys: List<Name>,
    pub min_domains: usize,
    /// Whether nodes outside the pod's node affinity, or with taints against it, are left out of the counts.
    pub honors_affinity: bool,
    pub honors_taints: bool,
}
