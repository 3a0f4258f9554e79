//! The rewrite: what a pod's annotations add to its affinity. It reads the pod and the configuration, never the cluster.

mod contradiction;
pub mod patch;
mod peers;
mod size;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

pub use self::contradiction::contradictions;
use self::size::AddedSize;
use crate::{
    annotation::{Author, Placement, Strength},
    config::Config,
    diagnostic::Diagnostic,
    model::{
        Affinity, Labels, List, Metadata, NodeSelectorTerm, PodAffinity, PodAffinityTerm,
        Requirement, Weighted, Workload, WorkloadKind, label,
    },
};

/// What is missing from an affinity. Nothing is ever changed or removed.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Additions {
    /// By the index of the required node term that they join. A pod with no term gets its first.
    required: BTreeMap<usize, List<Requirement>>,
    preferred: List<Weighted<NodeSelectorTerm>>,
    pod_anti: PodAffinity,
}

#[derive(Debug, Default)]
pub struct Rewrite {
    pub placement: Placement,
    pub additions: Additions,
}

impl Rewrite {
    /// For a pod at its creation.
    pub fn of_pod(
        pod: &Metadata,
        affinity: Option<&Affinity>,
        config: &Config,
    ) -> Result<Self, Diagnostic> {
        if pod.is_tied_to_node() {
            return Ok(Self::default());
        }
        Self::plan(pod, affinity, author(pod), config)
    }

    /// For a workload's manifest. Its template lacks the labels that the controller will add.
    pub fn of_manifest(workload: &Workload, config: &Config) -> Result<Self, Diagnostic> {
        let (mut pod, affinity) = (
            workload.template.metadata.clone(),
            workload.template.spec.affinity.as_ref(),
        );
        let name = &workload.metadata.name;
        match workload.kind {
            WorkloadKind::Pod => return Self::of_pod(&pod, affinity, config),
            // Any value will do: the terms will name only the key.
            WorkloadKind::Deployment => pod
                .labels
                .insert(label::POD_TEMPLATE_HASH.into(), "?".into()),
            WorkloadKind::Job if pod.labels.is_empty() && !name.is_empty() => {
                pod.labels.insert(label::JOB_NAME.into(), name.clone());
            }
            _ => {}
        }
        let mut rewrite = Self::plan(&pod, affinity, author(&workload.metadata), config)?;
        if workload.kind == WorkloadKind::Deployment {
            let PodAffinity {
                required,
                preferred,
            } = &mut rewrite.additions.pod_anti;
            required
                .iter_mut()
                .chain(preferred.iter_mut().map(|weighted| &mut weighted.term))
                .for_each(defer_revision);
        }
        Ok(rewrite)
    }

    pub fn plan(
        pod: &Metadata,
        affinity: Option<&Affinity>,
        author: Author,
        config: &Config,
    ) -> Result<Self, Diagnostic> {
        let placement = Placement::read(&pod.annotations, author, config)?;
        let (mut additions, mut size) = (Additions::default(), AddedSize::default());
        let mut required: Vec<_> = placement
            .required()
            .map(|clause| clause.requirement.clone())
            .collect();

        if let Some(peers) = peers::selector(pod, &placement)? {
            let own = affinity.and_then(|affinity| affinity.pod_anti.as_ref());
            for spread in &placement.spread {
                let term = PodAffinityTerm {
                    topology_key: spread.label.clone(),
                    selector: Some(peers.clone()),
                    ..PodAffinityTerm::default()
                };
                if own.is_some_and(|own| already_spreads(own, &term, spread.strength, pod)) {
                    continue;
                }
                size.count_spread(&peers, &spread.label)?;
                required.extend(spread.node_requirement());
                match spread.strength {
                    Strength::Required => additions.pod_anti.required.push(term),
                    Strength::Preferred(weight) => {
                        additions.pod_anti.preferred.push(Weighted { weight, term })
                    }
                }
            }
        }

        let node = affinity.and_then(|affinity| affinity.node.as_ref());
        let terms = node
            .and_then(|node| node.required.as_deref())
            .map_or(&[][..], Vec::as_slice);
        size.count_required(&required, terms.len())?;
        additions.require(&required, terms);
        for clause in &placement.node_clauses {
            if let Strength::Preferred(weight) = clause.strength {
                size.count_preferred(&clause.requirement)?;
                additions.prefer(
                    &clause.requirement,
                    weight,
                    node.map_or(&[], |node| &node.preferred),
                );
            }
        }
        Ok(Self {
            placement,
            additions,
        })
    }
}

pub fn author(object: &Metadata) -> Author {
    if object.controller.is_some() {
        Author::Controller
    } else {
        Author::Person
    }
}

impl Additions {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn apply(self, affinity: &mut Option<Affinity>) {
        if self.is_empty() {
            return;
        }
        let affinity = affinity.get_or_insert_default();
        for (index, requirements) in self.required {
            let terms = affinity
                .node
                .get_or_insert_default()
                .required
                .get_or_insert_default();
            match terms.get_mut(index) {
                Some(term) => term.expressions.extend(requirements),
                None => terms.push(NodeSelectorTerm::of(requirements)),
            }
        }
        for preference in self.preferred {
            affinity
                .node
                .get_or_insert_default()
                .preferred
                .push(preference);
        }
        if self.pod_anti != PodAffinity::default() {
            let own = affinity.pod_anti.get_or_insert_default();
            own.required.extend(self.pod_anti.required);
            own.preferred.extend(self.pod_anti.preferred);
        }
    }

    fn require(&mut self, requirements: &[Requirement], terms: &[NodeSelectorTerm]) {
        let mut join = |index: usize, term: &NodeSelectorTerm| {
            for requirement in requirements
                .iter()
                .filter(|requirement| !term.has(requirement))
            {
                let added = self.required.entry(index).or_default();
                if !added.iter().any(|other| other.same_as(requirement)) {
                    added.push(requirement.clone());
                }
            }
        };
        if terms.is_empty() {
            join(0, &NodeSelectorTerm::default());
        }
        // An empty term matches no node, so filling it would widen the affinity.
        terms
            .iter()
            .enumerate()
            .filter(|(_, term)| !term.is_empty())
            .for_each(|(index, term)| join(index, term));
    }

    fn prefer(
        &mut self,
        requirement: &Requirement,
        weight: i32,
        own: &[Weighted<NodeSelectorTerm>],
    ) {
        let same = |Weighted {
                        weight: other,
                        term,
                    }: &Weighted<NodeSelectorTerm>| {
            *other == weight
                && term.fields.is_empty()
                && term.expressions.len() == 1
                && term.has(requirement)
        };
        if !own.iter().chain(&self.preferred).any(same) {
            self.preferred.push(Weighted {
                weight,
                term: NodeSelectorTerm::of([requirement.clone()].into()),
            });
        }
    }
}

/// Whether the pod has a term on this level, as strong, that selects the pod itself or the very same peers.
fn already_spreads(
    own: &PodAffinity,
    wanted: &PodAffinityTerm,
    strength: Strength,
    pod: &Metadata,
) -> bool {
    let required = own.required.iter().map(|term| (term, Strength::Required));
    let preferred = own
        .preferred
        .iter()
        .map(|weighted| (&weighted.term, Strength::Preferred(weighted.weight)));
    required
        .chain(preferred)
        .filter(|(term, own)| term.topology_key == wanted.topology_key && *own >= strength)
        .any(|(term, _)| {
            let mut term = term.clone();
            term.merge_label_keys(&pod.labels);
            // Of a namespace's labels, only this one is known without the cluster.
            let namespace: Labels = [(label::NAMESPACE_NAME.into(), pod.namespace.clone())]
                .into_iter()
                .collect();
            term.covers(&pod.namespace, &pod.namespace, &namespace)
                && (term.selects(&pod.labels) || term.selector == wanted.selector)
        })
}

/// A Deployment's template has no revision hash yet, so the API server must look it up on each pod.
fn defer_revision(term: &mut PodAffinityTerm) {
    term.selector = term.selector.take().map(|peers| {
        peers
            .requirements()
            .iter()
            .filter(|requirement| requirement.key != label::POD_TEMPLATE_HASH)
            .cloned()
            .collect()
    });
    term.match_label_keys.push(label::POD_TEMPLATE_HASH.into());
}
