//! Selectors and affinity, in both directions: the rewrite writes them too.

use super::{
    each, or_default,
    scalar::{Strings, Text, bounded},
};
use crate::model::{self, List, Name, Operator, Weighted};

shapes! {
    pub struct Affinity {
        node_affinity: NodeAffinity,
        pod_affinity: PodAffinity,
        pod_anti_affinity: PodAffinity,
    }

    pub struct NodeAffinity {
        required_during_scheduling_ignored_during_execution: NodeSelector,
        preferred_during_scheduling_ignored_during_execution: List<Preference>,
    }

    pub struct NodeSelector {
        node_selector_terms: List<Option<Term>>,
    }

    pub struct Term {
        match_expressions: List<Requirement>,
        match_fields: List<Requirement>,
    }

    pub struct Requirement {
        key: Name,
        operator: Name,
        values: List<Text>,
    }

    pub struct Preference {
        weight: i32,
        preference: Term,
    }

    pub struct PodAffinity {
        required_during_scheduling_ignored_during_execution: List<PodTerm>,
        preferred_during_scheduling_ignored_during_execution: List<WeightedPodTerm>,
    }

    pub struct WeightedPodTerm {
        weight: i32,
        pod_affinity_term: PodTerm,
    }

    pub struct PodTerm {
        label_selector: LabelSelector,
        match_label_keys: List<Name>,
        mismatch_label_keys: List<Name>,
        namespaces: List<Name>,
        namespace_selector: LabelSelector,
        topology_key: Name,
    }

    pub struct SpreadConstraint {
        max_skew: usize,
        topology_key: Name,
        when_unsatisfiable: Name,
        label_selector: LabelSelector,
        match_label_keys: List<Name>,
        min_domains: usize,
        node_affinity_policy: Name,
        node_taints_policy: Name,
    }

    pub struct LabelSelector {
        match_labels: Strings,
        match_expressions: List<Requirement>,
    }
}

impl From<Affinity> for model::Affinity {
    fn from(shape: Affinity) -> Self {
        Self {
            node: shape.node_affinity.map(|node| model::NodeAffinity {
                required: node
                    .required_during_scheduling_ignored_during_execution
                    .map(Into::into),
                preferred: each(node.preferred_during_scheduling_ignored_during_execution),
            }),
            pod: shape.pod_affinity.map(Into::into),
            pod_anti: shape.pod_anti_affinity.map(Into::into),
        }
    }
}

impl From<NodeSelector> for List<model::NodeSelectorTerm> {
    fn from(shape: NodeSelector) -> Self {
        shape
            .node_selector_terms
            .into_iter()
            .flatten()
            .map(or_default)
            .collect()
    }
}

impl From<Term> for model::NodeSelectorTerm {
    fn from(shape: Term) -> Self {
        Self {
            expressions: each(shape.match_expressions),
            fields: each(shape.match_fields),
        }
    }
}

impl From<Requirement> for model::Requirement {
    fn from(shape: Requirement) -> Self {
        Self {
            key: bounded(shape.key.unwrap_or_default()),
            operator: Operator::named(&shape.operator.unwrap_or_default()),
            values: shape
                .values
                .into_iter()
                .flatten()
                .map(|value| bounded(value.0))
                .collect(),
        }
    }
}

impl From<Preference> for Weighted<model::NodeSelectorTerm> {
    fn from(shape: Preference) -> Self {
        Self {
            weight: shape.weight.unwrap_or_default(),
            term: or_default(shape.preference),
        }
    }
}

impl From<PodAffinity> for model::PodAffinity {
    fn from(shape: PodAffinity) -> Self {
        Self {
            required: each(shape.required_during_scheduling_ignored_during_execution),
            preferred: each(shape.preferred_during_scheduling_ignored_during_execution),
        }
    }
}

impl From<WeightedPodTerm> for Weighted<model::PodAffinityTerm> {
    fn from(shape: WeightedPodTerm) -> Self {
        Self {
            weight: shape.weight.unwrap_or_default(),
            term: or_default(shape.pod_affinity_term),
        }
    }
}

impl From<PodTerm> for model::PodAffinityTerm {
    fn from(shape: PodTerm) -> Self {
        Self {
            topology_key: bounded(shape.topology_key.unwrap_or_default()),
            selector: shape.label_selector.map(Into::into),
            namespaces: shape.namespaces.unwrap_or_default(),
            namespace_selector: shape.namespace_selector.map(Into::into),
            match_label_keys: shape.match_label_keys.unwrap_or_default(),
            mismatch_label_keys: shape.mismatch_label_keys.unwrap_or_default(),
        }
    }
}

impl From<SpreadConstraint> for model::SpreadConstraint {
    fn from(shape: SpreadConstraint) -> Self {
        Self {
            topology_key: bounded(shape.topology_key.unwrap_or_default()),
            max_skew: shape.max_skew.unwrap_or(1).max(1),
            hard: shape
                .when_unsatisfiable
                .is_some_and(|when| when == "DoNotSchedule"),
            selector: shape.label_selector.map(Into::into),
            match_label_keys: shape.match_label_keys.unwrap_or_default(),
            min_domains: shape.min_domains.unwrap_or(1),
            honors_affinity: shape
                .node_affinity_policy
                .is_none_or(|policy| policy == "Honor"),
            honors_taints: shape
                .node_taints_policy
                .is_some_and(|policy| policy == "Honor"),
        }
    }
}

impl From<LabelSelector> for model::LabelSelector {
    fn from(shape: LabelSelector) -> Self {
        let pairs = shape.match_labels.into_iter().flat_map(|labels| labels.0);
        let pairs =
            pairs.map(|(key, value)| model::Requirement::equals(bounded(key), bounded(value.0)));
        pairs.chain(each(shape.match_expressions)).collect()
    }
}

fn unless_empty<'a, T: 'a, Shape: From<&'a T>>(
    items: impl IntoIterator<Item = &'a T>,
) -> Option<List<Shape>> {
    Some(items.into_iter().map(Shape::from).collect::<List<_>>())
        .filter(|shapes| !shapes.is_empty())
}

fn names(names: &List<Name>) -> Option<List<Name>> {
    (!names.is_empty()).then(|| names.clone())
}

impl From<&model::Affinity> for Affinity {
    fn from(affinity: &model::Affinity) -> Self {
        Self {
            node_affinity: affinity.node.as_ref().map(Into::into),
            pod_affinity: affinity.pod.as_ref().map(Into::into),
            pod_anti_affinity: affinity.pod_anti.as_ref().map(Into::into),
        }
    }
}

impl From<&model::NodeAffinity> for NodeAffinity {
    fn from(node: &model::NodeAffinity) -> Self {
        Self {
            required_during_scheduling_ignored_during_execution: node
                .required
                .as_ref()
                .map(Into::into),
            preferred_during_scheduling_ignored_during_execution: unless_empty(&node.preferred),
        }
    }
}

impl From<&List<model::NodeSelectorTerm>> for NodeSelector {
    fn from(terms: &List<model::NodeSelectorTerm>) -> Self {
        Self {
            node_selector_terms: Some(terms.iter().map(|term| Some(term.into())).collect()),
        }
    }
}

impl From<&model::NodeSelectorTerm> for Term {
    fn from(term: &model::NodeSelectorTerm) -> Self {
        Self {
            match_expressions: unless_empty(&term.expressions),
            match_fields: unless_empty(&term.fields),
        }
    }
}

impl From<&model::Requirement> for Requirement {
    fn from(
        model::Requirement {
            key,
            operator,
            values,
        }: &model::Requirement,
    ) -> Self {
        Self {
            key: Some(key.clone()),
            operator: Some(operator.name().into()),
            values: (!values.is_empty()).then(|| values.iter().cloned().map(Text).collect()),
        }
    }
}

impl From<&Weighted<model::NodeSelectorTerm>> for Preference {
    fn from(Weighted { weight, term }: &Weighted<model::NodeSelectorTerm>) -> Self {
        Self {
            weight: Some(*weight),
            preference: Some(term.into()),
        }
    }
}

impl From<&model::PodAffinity> for PodAffinity {
    fn from(affinity: &model::PodAffinity) -> Self {
        Self {
            required_during_scheduling_ignored_during_execution: unless_empty(&affinity.required),
            preferred_during_scheduling_ignored_during_execution: unless_empty(&affinity.preferred),
        }
    }
}

impl From<&Weighted<model::PodAffinityTerm>> for WeightedPodTerm {
    fn from(Weighted { weight, term }: &Weighted<model::PodAffinityTerm>) -> Self {
        Self {
            weight: Some(*weight),
            pod_affinity_term: Some(term.into()),
        }
    }
}

impl From<&model::PodAffinityTerm> for PodTerm {
    fn from(term: &model::PodAffinityTerm) -> Self {
        Self {
            label_selector: term.selector.as_ref().map(Into::into),
            match_label_keys: names(&term.match_label_keys),
            mismatch_label_keys: names(&term.mismatch_label_keys),
            namespaces: names(&term.namespaces),
            namespace_selector: term.namespace_selector.as_ref().map(Into::into),
            topology_key: Some(term.topology_key.clone()),
        }
    }
}

impl From<&model::LabelSelector> for LabelSelector {
    fn from(selector: &model::LabelSelector) -> Self {
        let is_pair = |requirement: &&model::Requirement| {
            requirement.operator == Operator::In && requirement.values.len() == 1
        };
        let (pairs, others): (Vec<_>, Vec<_>) = selector.requirements().iter().partition(is_pair);
        let labels = pairs
            .iter()
            .map(|pair| (pair.key.clone(), Text(pair.values[0].clone())));
        Self {
            match_labels: (!pairs.is_empty()).then(|| labels.collect()),
            match_expressions: unless_empty(others),
        }
    }
}
