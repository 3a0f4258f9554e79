//! What a pod's spec gains. Nothing is ever changed or removed.

use std::collections::BTreeMap;

use crate::{
    annotation::{Origin, Strength},
    model::{
        List, NodeAffinity, NodeSelectorTerm, PodAffinity, PodAffinityTerm, PodSpec, Requirement,
        SpreadConstraint, Toleration, Weighted,
    },
};

/// One rule to add, and the annotation that asks for it.
#[derive(Clone, Debug)]
pub struct Added<Rule> {
    pub rule: Rule,
    pub origin: Origin,
}

/// The rules that a spec lacks, with a field for each list in the spec that
/// gains some. Every function that consumes it names all the fields, so the
/// compiler shows what a new field needs.
#[derive(Debug, Default)]
pub struct Additions {
    /// By the index of the node selector term that they join. A pod with no
    /// term gets one, at index 0.
    pub(super) required_node_requirements: BTreeMap<usize, List<Added<Requirement>>>,
    pub(super) preferred_node_affinity: List<Added<Weighted<NodeSelectorTerm>>>,
    pub(super) pod_affinity: AddedPodAffinity,
    pub(super) pod_anti_affinity: AddedPodAffinity,
    pub(super) topology_spread: List<Added<SpreadConstraint>>,
    pub(super) tolerations: List<Added<Toleration>>,
}

/// The terms that `podAffinity` or `podAntiAffinity` gains.
#[derive(Debug, Default)]
pub struct AddedPodAffinity {
    pub required: List<Added<PodAffinityTerm>>,
    pub preferred: List<Added<Weighted<PodAffinityTerm>>>,
}

impl AddedPodAffinity {
    /// `None` if there is no term.
    pub fn into_rules(self) -> Option<PodAffinity> {
        if self.required.is_empty() && self.preferred.is_empty() {
            return None;
        }
        Some(PodAffinity {
            required: rules(self.required),
            preferred: rules(self.preferred),
        })
    }

    /// Each term with its strength, the required ones first.
    pub fn terms(&self) -> impl Iterator<Item = (Strength, &PodAffinityTerm)> {
        let required = self
            .required
            .iter()
            .map(|added| (Strength::Required, &added.rule));
        let preferred = self.preferred.iter().map(|added| &added.rule);
        required.chain(preferred.map(|rule| (Strength::Preferred(rule.weight), &rule.term)))
    }
}

impl Additions {
    pub fn is_empty(&self) -> bool {
        self.origins().next().is_none()
    }

    /// The annotation behind each rule.
    pub fn origins(&self) -> impl Iterator<Item = &Origin> {
        let Self {
            required_node_requirements,
            preferred_node_affinity,
            pod_affinity,
            pod_anti_affinity,
            topology_spread,
            tolerations,
        } = self;
        let of_pod_terms = [pod_affinity, pod_anti_affinity]
            .into_iter()
            .flat_map(|added| origins(&added.required).chain(origins(&added.preferred)));
        required_node_requirements
            .values()
            .flat_map(origins)
            .chain(origins(preferred_node_affinity))
            .chain(of_pod_terms)
            .chain(origins(topology_spread))
            .chain(origins(tolerations))
    }

    /// The annotation behind the first rule that keeps the pod off some nodes.
    pub fn origin_of_a_requirement(&self) -> Option<&Origin> {
        let of_nodes = self.required_node_requirements.values().flat_map(origins);
        of_nodes
            .chain(origins(&self.pod_affinity.required))
            .chain(origins(&self.pod_anti_affinity.required))
            .chain(origins(&self.topology_spread))
            .next()
    }

    /// The terms of the pod anti-affinity, required or preferred.
    pub fn anti_affinity_terms(&self) -> impl Iterator<Item = &PodAffinityTerm> {
        self.pod_anti_affinity.terms().map(|(_, term)| term)
    }

    /// Adds the rules to the spec that they were planned for.
    pub fn apply(self, spec: &mut PodSpec) {
        let Self {
            required_node_requirements,
            preferred_node_affinity,
            pod_affinity,
            pod_anti_affinity,
            topology_spread,
            tolerations,
        } = self;
        for (index, added) in required_node_requirements {
            let terms = node_affinity(spec).required.get_or_insert_default();
            match terms.get_mut(index) {
                Some(term) => term.expressions.extend(rules(added)),
                None => terms.push(NodeSelectorTerm::of(rules(added))),
            }
        }
        for added in preferred_node_affinity {
            node_affinity(spec).preferred.push(added.rule);
        }
        if let Some(added) = pod_affinity.into_rules() {
            extend(&mut spec.affinity.get_or_insert_default().pod, added);
        }
        if let Some(added) = pod_anti_affinity.into_rules() {
            extend(&mut spec.affinity.get_or_insert_default().pod_anti, added);
        }
        spec.topology_spread.extend(rules(topology_spread));
        let (first, last) = split_tolerations(tolerations, spec);
        let written = std::mem::take(&mut spec.tolerations);
        spec.tolerations = first.into_iter().chain(written).chain(last).collect();
    }
}

/// The tolerations that go before the pod's own, and those that go after them. The API server gives
/// each pod tolerations that expire, and the first that matches a taint decides about eviction.
pub fn split_tolerations(
    added: List<Added<Toleration>>,
    spec: &PodSpec,
) -> (List<Toleration>, List<Toleration>) {
    rules(added).into_iter().partition(|added| {
        let mut written = spec.tolerations.iter();
        added.key.starts_with("node.kubernetes.io/")
            && written.any(|other| other.expires && other.overlaps(added))
    })
}

/// The rules without their origins.
pub fn rules<Rule>(added: List<Added<Rule>>) -> List<Rule> {
    added.into_iter().map(|added| added.rule).collect()
}

fn origins<Rule>(added: &List<Added<Rule>>) -> impl Iterator<Item = &Origin> {
    added.iter().map(|added| &added.origin)
}

fn node_affinity(spec: &mut PodSpec) -> &mut NodeAffinity {
    spec.affinity
        .get_or_insert_default()
        .node
        .get_or_insert_default()
}

fn extend(existing: &mut Option<PodAffinity>, added: PodAffinity) {
    let existing = existing.get_or_insert_default();
    existing.required.extend(added.required);
    existing.preferred.extend(added.preferred);
}
