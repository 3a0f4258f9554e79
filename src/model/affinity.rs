//! A pod's `spec.affinity` and its topology spread constraints.
//!
//! A part that is absent stays `None`, because a JSON patch must know which parents exist.

use super::{LabelSelector, Labels, List, Name, NodeSelectorTerm, Operator, Requirement};

/// The index finds a term by each value that it lists, if it lists no more than this many.
pub const INDEXED_VALUES: usize = 8;

/// `spec.affinity`: `nodeAffinity`, `podAffinity` and `podAntiAffinity`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Affinity {
    pub node: Option<NodeAffinity>,
    pub pod: Option<PodAffinity>,
    pub pod_anti: Option<PodAffinity>,
}

/// `spec.affinity.nodeAffinity`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct NodeAffinity {
    /// The terms are alternatives: a node must match at least one.
    pub required: Option<List<NodeSelectorTerm>>,
    pub preferred: List<Weighted<NodeSelectorTerm>>,
}

/// `podAffinity` or `podAntiAffinity`, which have the same shape.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodAffinity {
    pub required: List<PodAffinityTerm>,
    pub preferred: List<Weighted<PodAffinityTerm>>,
}

impl PodAffinity {
    /// The required terms and then the preferred ones, to change them.
    pub fn terms_mut(&mut self) -> impl Iterator<Item = &mut PodAffinityTerm> {
        let preferred = self.preferred.iter_mut().map(|weighted| &mut weighted.term);
        self.required.iter_mut().chain(preferred)
    }
}

/// A preferred term, with its weight.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Weighted<T> {
    pub weight: i32,
    pub term: T,
}

/// A term that selects other pods, and the topology in which to be near them or apart from them.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PodAffinityTerm {
    pub topology_key: Name,
    /// `labelSelector`. Without one, the term selects no pod.
    pub selector: Option<LabelSelector>,
    pub namespaces: List<Name>,
    pub namespace_selector: Option<LabelSelector>,
    pub match_label_keys: List<Name>,
    pub mismatch_label_keys: List<Name>,
}

impl PodAffinityTerm {
    /// Merges `matchLabelKeys` and `mismatchLabelKeys` into the selector, as the API server does
    /// when it creates a pod with these labels.
    pub fn merge_label_keys(&mut self, labels: &Labels) {
        let matching = std::mem::take(&mut self.match_label_keys);
        let mismatching = std::mem::take(&mut self.mismatch_label_keys);
        if let Some(selector) = &mut self.selector {
            selector.merge(&matching, &Operator::In, labels);
            selector.merge(&mismatching, &Operator::NotIn, labels);
        }
    }

    /// Whether the term has `matchLabelKeys` or `mismatchLabelKeys`.
    pub fn has_label_keys(&self) -> bool {
        !self.match_label_keys.is_empty() || !self.mismatch_label_keys.is_empty()
    }

    /// Whether the selector tests one of the label keys. The API server refuses that in a new pod,
    /// so it must be the result of a merge.
    pub fn has_merged_label_keys(&self) -> bool {
        let requirements = self.selector.iter().flat_map(LabelSelector::requirements);
        let mut tested_keys = requirements.map(|requirement| &requirement.key);
        tested_keys.any(|key| {
            self.match_label_keys.contains(key) || self.mismatch_label_keys.contains(key)
        })
    }

    /// Removes `matchLabelKeys` and `mismatchLabelKeys`, and leaves the selector as it is.
    pub fn drop_label_keys(&mut self) {
        self.match_label_keys = List::new();
        self.mismatch_label_keys = List::new();
    }

    /// Whether the term, on a pod in `own_namespace`, applies to pods in `namespace`.
    pub fn applies_to_namespace(
        &self,
        own_namespace: &str,
        namespace: &str,
        namespace_labels: &Labels,
    ) -> bool {
        if self.applies_only_to_own_namespace() {
            return namespace == own_namespace;
        }
        if self.namespaces.iter().any(|listed| listed == namespace) {
            return true;
        }
        match &self.namespace_selector {
            Some(selector) => selector.matches(namespace_labels),
            None => false,
        }
    }

    /// A term that neither lists nor selects namespaces applies to that of its own pod.
    pub fn applies_only_to_own_namespace(&self) -> bool {
        self.namespaces.is_empty() && self.namespace_selector.is_none()
    }

    /// Every namespace that the term applies to, or `None` if a selector may add others.
    pub fn listed_namespaces<'a>(&'a self, own_namespace: &'a Name) -> Option<&'a [Name]> {
        if self.namespace_selector.is_some() {
            None
        } else if self.namespaces.is_empty() {
            Some(std::slice::from_ref(own_namespace))
        } else {
            Some(&self.namespaces)
        }
    }

    /// The first `In` requirement with so few values that the index can list the term under each.
    pub fn indexed_requirement(&self) -> Option<&Requirement> {
        let mut requirements = self.selector.as_ref()?.requirements().iter();
        requirements.find(|requirement| {
            requirement.operator == Operator::In && requirement.values.len() <= INDEXED_VALUES
        })
    }

    /// Whether the label selector matches a pod with these labels. [`Self::applies_to_namespace`]
    /// checks the namespace.
    pub fn selects(&self, labels: &Labels) -> bool {
        self.selector
            .as_ref()
            .is_some_and(|selector| selector.matches(labels))
    }
}

/// One of `spec.topologySpreadConstraints`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SpreadConstraint {
    pub topology_key: Name,
    pub max_skew: usize,
    /// Whether `whenUnsatisfiable` is `DoNotSchedule`.
    pub do_not_schedule: bool,
    /// `labelSelector`. Without one, the constraint counts no pod.
    pub selector: Option<LabelSelector>,
    pub match_label_keys: List<Name>,
    pub min_domains: usize,
    /// `nodeAffinityPolicy: Honor`: nodes outside the pod's node affinity are not counted.
    pub honors_affinity: bool,
    /// `nodeTaintsPolicy: Honor`: nodes with taints that the pod does not tolerate are not counted.
    pub honors_taints: bool,
}
