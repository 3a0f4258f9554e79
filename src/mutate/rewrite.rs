//! Plans the additions for one pod. A rule that the spec already has is left
//! out, so a second pass adds nothing.

use super::{
    additions::{Added, Additions},
    peers,
    size::AddedSize,
};
use crate::{
    annotation::{self, Author, NodeClause, Placement, SpreadLevel, Strength},
    config::Config,
    diagnostic::Diagnostic,
    model::{
        LabelSelector, Labels, Metadata, NodeSelectorTerm, PodAffinityTerm, PodSpec, Requirement,
        Weighted, Workload, WorkloadKind, label,
    },
};

/// What a pod's annotations ask for, and the part of it that its spec lacks.
/// Each constructor fails for a broken annotation.
#[derive(Debug, Default)]
pub struct Rewrite {
    pub placement: Placement,
    pub additions: Additions,
}

impl Rewrite {
    /// For a pod at its creation.
    pub fn of_pod(pod: &Metadata, spec: &PodSpec, config: &Config) -> Result<Self, Diagnostic> {
        if pod.is_daemon_or_mirror() {
            return Ok(Self::default());
        }
        Self::plan(pod, spec, author(pod), config)
    }

    /// For a workload's manifest, whose template lacks the labels that the
    /// controller will add.
    pub fn of_manifest(workload: &Workload, config: &Config) -> Result<Self, Diagnostic> {
        let spec = &workload.template.spec;
        if workload.kind == WorkloadKind::Pod {
            return Self::of_pod(&workload.template.metadata, spec, config);
        }
        let mut pod = workload.template.metadata.clone();
        let name = &workload.metadata.name;
        if workload.kind == WorkloadKind::Deployment {
            // Any value will do, since `use_match_label_keys` keeps only the key.
            pod.labels
                .insert(label::POD_TEMPLATE_HASH.into(), "?".into());
        } else if workload.kind == WorkloadKind::Job && pod.labels.is_empty() && !name.is_empty() {
            pod.labels.insert(label::JOB_NAME.into(), name.clone());
        }
        let mut rewrite = Self::plan(&pod, spec, author(&workload.metadata), config)?;
        if workload.kind == WorkloadKind::Deployment {
            for added in &mut rewrite.additions.required_anti_affinity {
                use_match_label_keys(&mut added.rule);
            }
            for added in &mut rewrite.additions.preferred_anti_affinity {
                use_match_label_keys(&mut added.rule.term);
            }
        }
        Ok(rewrite)
    }

    /// For any pod or template that already has all its labels.
    pub fn plan(
        pod: &Metadata,
        spec: &PodSpec,
        author: Author,
        config: &Config,
    ) -> Result<Self, Diagnostic> {
        let placement = annotation::read(&pod.annotations, author, config)?;
        let mut planner = AdditionsPlanner {
            pod,
            spec,
            required: Vec::new(),
            additions: Additions::default(),
            size: AddedSize::default(),
        };
        for clause in placement.required() {
            planner.required.push(Added {
                rule: clause.requirement.clone(),
                origin: clause.origin,
            });
        }
        if let Some(peers) = peers::selector(pod, &placement)? {
            for level in &placement.spread {
                planner.spread(level, &peers)?;
            }
        }
        planner.require()?;
        for clause in &placement.node_clauses {
            if let Strength::Preferred(weight) = clause.strength {
                planner.prefer(clause, weight)?;
            }
        }
        Ok(Self {
            additions: planner.additions,
            placement,
        })
    }
}

/// Whether a person or a controller wrote the object.
pub fn author(object: &Metadata) -> Author {
    if object.controller.is_some() {
        Author::Controller
    } else {
        Author::Person
    }
}

/// The state of [`Rewrite::plan`]. Each step fails if the additions grow too large.
struct AdditionsPlanner<'a> {
    pod: &'a Metadata,
    spec: &'a PodSpec,
    /// What [`Self::require`] will add to each node selector term.
    required: Vec<Added<Requirement>>,
    additions: Additions,
    size: AddedSize,
}

impl AdditionsPlanner<'_> {
    fn spread(&mut self, level: &SpreadLevel, peers: &LabelSelector) -> Result<(), Diagnostic> {
        if self.already_spreads(level, peers) {
            return Ok(());
        }
        self.size.count_spread(level, peers)?;
        let origin = level.origin;
        if let Some(rule) = level.node_requirement() {
            self.required.push(Added { rule, origin });
        }
        let term = PodAffinityTerm {
            topology_key: level.label.clone(),
            selector: Some(peers.clone()),
            ..PodAffinityTerm::default()
        };
        match level.strength {
            Strength::Required => {
                let added = Added { rule: term, origin };
                self.additions.required_anti_affinity.push(added);
            }
            Strength::Preferred(weight) => {
                let rule = Weighted { weight, term };
                self.additions
                    .preferred_anti_affinity
                    .push(Added { rule, origin });
            }
        }
        Ok(())
    }

    /// Whether the pod has an anti-affinity term that does the same, and is as strong.
    fn already_spreads(&self, level: &SpreadLevel, peers: &LabelSelector) -> bool {
        let affinity = self.spec.affinity.as_ref();
        let Some(existing) = affinity.and_then(|affinity| affinity.pod_anti.as_ref()) else {
            return false;
        };
        let does_the_same = |term: &PodAffinityTerm| {
            term.topology_key == level.label && selects_peers(term, peers, self.pod)
        };
        existing.required.iter().any(does_the_same)
            || existing.preferred.iter().any(|preference| {
                Strength::Preferred(preference.weight) >= level.strength
                    && does_the_same(&preference.term)
            })
    }

    /// Node selector terms are alternatives, so every one of them gets every requirement.
    fn require(&mut self) -> Result<(), Diagnostic> {
        let terms = self
            .spec
            .required_node_terms()
            .map_or(&[][..], |terms| terms);
        self.size.count_required(&self.required, terms.len())?;
        if terms.is_empty() {
            self.require_in_term(0, &NodeSelectorTerm::default());
        }
        for (index, term) in terms.iter().enumerate() {
            // An empty term matches no node, so filling it would widen the affinity.
            if !term.is_empty() {
                self.require_in_term(index, term);
            }
        }
        Ok(())
    }

    fn require_in_term(&mut self, index: usize, term: &NodeSelectorTerm) {
        for wanted in &self.required {
            if term.has(&wanted.rule) {
                continue;
            }
            let added = self
                .additions
                .required_node_requirements
                .entry(index)
                .or_default();
            if !added.iter().any(|other| other.rule.same_as(&wanted.rule)) {
                added.push(wanted.clone());
            }
        }
    }

    fn prefer(&mut self, clause: &NodeClause, weight: i32) -> Result<(), Diagnostic> {
        self.size.count_preferred(clause)?;
        let requirement = &clause.requirement;
        let added = &mut self.additions.preferred_node_affinity;
        let planned = added.iter().map(|added| &added.rule);
        let is_repeat = self
            .spec
            .preferred_node_terms()
            .iter()
            .chain(planned)
            .any(|other| other.weight == weight && is_only(&other.term, requirement));
        if !is_repeat {
            let term = NodeSelectorTerm::of([requirement.clone()].into());
            added.push(Added {
                rule: Weighted { weight, term },
                origin: clause.origin,
            });
        }
        Ok(())
    }
}

/// Whether `requirement` is all that `term` asks for.
fn is_only(term: &NodeSelectorTerm, requirement: &Requirement) -> bool {
    term.fields.is_empty() && term.expressions.len() == 1 && term.has(requirement)
}

/// Whether `term` selects the pod itself or exactly its peers, in the pod's own namespace.
fn selects_peers(term: &PodAffinityTerm, peers: &LabelSelector, pod: &Metadata) -> bool {
    let mut term = term.clone();
    term.merge_label_keys(&pod.labels);
    // Of a namespace's labels, only this one is known without the cluster.
    let namespace_labels =
        Labels::from_iter([(label::NAMESPACE_NAME.into(), pod.namespace.clone())]);
    term.applies_to_namespace(&pod.namespace, &pod.namespace, &namespace_labels)
        && (term.selects(&pod.labels) || term.selector.as_ref() == Some(peers))
}

/// A Deployment's template has no revision hash yet, so the term names the
/// label in `matchLabelKeys`, and the API server looks it up on each pod.
fn use_match_label_keys(term: &mut PodAffinityTerm) {
    if let Some(peers) = &mut term.selector {
        let requirements = peers.requirements().iter();
        let others = requirements.filter(|requirement| requirement.key != label::POD_TEMPLATE_HASH);
        *peers = others.cloned().collect();
    }
    term.match_label_keys.push(label::POD_TEMPLATE_HASH.into());
}
