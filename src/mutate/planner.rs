//! Compares a placement with a pod's spec. A rule that the spec already has is left out, so a second
//! pass adds nothing.

use super::{
    additions::{Added, AddedPodAffinity, Additions},
    peers,
    size::AddedSize,
};
use crate::{
    annotation::{Annotation, NodeClause, Placement, SpreadLevel, SpreadRule, Strength, Tolerated},
    config::Config,
    diagnostic::{Code, Diagnostic, Fix},
    model::{
        LabelSelector, Labels, List, Metadata, NodeSelectorTerm, PodAffinity, PodAffinityTerm,
        PodSpec, Requirement, SpreadConstraint, Weighted, label,
    },
};

/// What the spec lacks. A named placement's spread that does not apply to this pod is taken out of
/// `placement`.
pub fn plan(
    pod: &Metadata,
    spec: &PodSpec,
    placement: &mut Placement,
    config: &Config,
) -> Result<Additions, Diagnostic> {
    let peers = peers::selector(pod, placement)?;
    if let Some(peers) = &peers {
        yield_to_written_spreads(pod, spec, peers, placement, config);
        placement
            .warnings
            .extend(even_without_own_pod(pod, peers, placement));
    } else {
        placement.spread.clear();
    }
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
            origin: clause.origin.clone(),
        });
    }
    if let Some(peers) = &peers {
        for level in &placement.spread {
            planner.spread(level, peers)?;
        }
    }
    for others in &placement.other_pods {
        for level in &others.levels {
            planner.place_by_other_pods(level, &others.selector)?;
        }
    }
    for tolerated in &placement.tolerations {
        planner.tolerate(tolerated)?;
    }
    planner.require()?;
    for clause in &placement.node_clauses {
        if let Strength::Preferred(weight) = clause.strength {
            planner.prefer(clause, weight)?;
        }
    }
    Ok(planner.additions)
}

/// What is written on the pod is nearer than any placement.
fn yield_to_written_spreads(
    pod: &Metadata,
    spec: &PodSpec,
    peers: &LabelSelector,
    placement: &mut Placement,
    config: &Config,
) {
    let anti_affinity = spec
        .affinity
        .as_ref()
        .and_then(|affinity| affinity.pod_anti.as_ref());
    // An earlier pass may have written a farther placement's term, before the nearer one was named.
    let is_from_earlier_pass = |strength: Strength, term: &PodAffinityTerm| {
        placement.overridden_spread.iter().any(|level| {
            let mut merged = term.clone();
            merged.merge_label_keys(&pod.labels);
            level.rule == SpreadRule::Term(strength) && merged == term_for(level, peers)
        })
    };
    let is_written = |level: &SpreadLevel| {
        let mut constraints = spec.topology_spread.iter();
        constraints.any(|constraint| constraint.topology_key == level.label)
            || terms_of(anti_affinity).any(|(strength, term)| {
                term.topology_key == level.label
                    && term.selects(&pod.labels)
                    && !(level.rule.is_hard() && is_from_earlier_pass(strength, term))
            })
    };
    placement
        .spread
        .retain(|level| level.origin.is_own() || !is_written(level));

    if spec.required_topology_spread().next().is_some() {
        for level in placement
            .spread
            .iter_mut()
            .filter(|level| !level.origin.is_own())
        {
            level.soften_if_even(config);
        }
    }
}

/// A constraint counts only the pods that it selects, so it cannot keep other pods even.
fn even_without_own_pod(
    pod: &Metadata,
    peers: &LabelSelector,
    placement: &Placement,
) -> Option<Diagnostic> {
    let mut levels = placement.spread.iter();
    let origin = &levels.find(|level| level.rule == SpreadRule::Even)?.origin;
    if peers.matches(&pod.labels) {
        return None;
    }
    let message = format!("{origin} does not keep these pods even: they do not have {peers}");
    let fix = Fix::Inline(format!("name their own labels in {}", Annotation::SpreadBy));
    Some(
        Diagnostic::warning(Code::Advice, message)
            .with_fix(fix)
            .at(Annotation::SpreadBy.field()),
    )
}

/// The state of [`plan`]. Each step fails if the additions grow too large.
struct AdditionsPlanner<'a> {
    pod: &'a Metadata,
    spec: &'a PodSpec,
    /// What [`Self::require`] will add to each node selector term.
    required: Vec<Added<Requirement>>,
    additions: Additions,
    size: AddedSize,
}

impl<'a> AdditionsPlanner<'a> {
    fn spread(&mut self, level: &SpreadLevel, peers: &LabelSelector) -> Result<(), Diagnostic> {
        let SpreadRule::Term(strength) = level.rule else {
            return self.spread_evenly(level, peers);
        };
        let is_present = terms_of(self.written_affinity(level)).any(|(written, term)| {
            written >= strength
                && term.topology_key == level.label
                && selects_peers(term, peers, self.pod)
        });
        if is_present {
            return Ok(());
        }
        self.size.count_spread(level, peers)?;
        self.add_term(level, strength, term_for(level, peers));
        Ok(())
    }

    /// The API server refuses a second hard constraint on one label, so a pod keeps its own.
    fn spread_evenly(
        &mut self,
        level: &SpreadLevel,
        peers: &LabelSelector,
    ) -> Result<(), Diagnostic> {
        let mut written = self.spec.required_topology_spread();
        if written.any(|(_, constraint)| constraint.topology_key == level.label) {
            return Ok(());
        }
        self.size.count_spread(level, peers)?;
        let rule = SpreadConstraint {
            topology_key: level.label.clone(),
            max_skew: 1,
            do_not_schedule: true,
            selector: Some(peers.clone()),
            match_label_keys: List::new(),
            min_domains: 1,
            honors_affinity: true,
            // Otherwise an unreachable zone counts as empty, and holds the others to one pod each.
            honors_taints: true,
        };
        let origin = level.origin.clone();
        self.additions.topology_spread.push(Added { rule, origin });
        Ok(())
    }

    fn place_by_other_pods(
        &mut self,
        level: &SpreadLevel,
        selector: &LabelSelector,
    ) -> Result<(), Diagnostic> {
        let SpreadRule::Term(strength) = level.rule else {
            return Ok(());
        };
        self.size.count_other_pods(level, selector)?;
        let term = term_for(level, selector);
        let written = self.written_affinity(level);
        let is_present = terms_of(written)
            .chain(self.added_affinity(level).terms())
            .any(|(other_strength, other)| other_strength >= strength && *other == term);
        if !is_present {
            self.add_term(level, strength, term);
        }
        Ok(())
    }

    fn add_term(&mut self, level: &SpreadLevel, strength: Strength, term: PodAffinityTerm) {
        let origin = level.origin.clone();
        if let Some(rule) = level.node_requirement() {
            self.required.push(Added {
                rule,
                origin: origin.clone(),
            });
        }
        let added = self.added_affinity(level);
        match strength {
            Strength::Required => added.required.push(Added { rule: term, origin }),
            Strength::Preferred(weight) => {
                let rule = Weighted { weight, term };
                added.preferred.push(Added { rule, origin });
            }
        }
    }

    /// The pod's own affinity or anti-affinity, whichever the level is for.
    fn written_affinity(&self, level: &SpreadLevel) -> Option<&'a PodAffinity> {
        let affinity = self.spec.affinity.as_ref()?;
        if level.origin.annotation == Annotation::Near {
            affinity.pod.as_ref()
        } else {
            affinity.pod_anti.as_ref()
        }
    }

    fn added_affinity(&mut self, level: &SpreadLevel) -> &mut AddedPodAffinity {
        if level.origin.annotation == Annotation::Near {
            &mut self.additions.pod_affinity
        } else {
            &mut self.additions.pod_anti_affinity
        }
    }

    fn tolerate(&mut self, tolerated: &Tolerated) -> Result<(), Diagnostic> {
        self.size.count_toleration(tolerated)?;
        let wanted = &tolerated.toleration;
        let added = &mut self.additions.tolerations;
        let planned = added.iter().map(|added| &added.rule);
        let is_present = self
            .spec
            .tolerations
            .iter()
            .chain(planned)
            .any(|other| other.covers(wanted) && !other.expires);
        if !is_present {
            added.push(Added {
                rule: wanted.clone(),
                origin: tolerated.origin.clone(),
            });
        }
        Ok(())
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
                origin: clause.origin.clone(),
            });
        }
        Ok(())
    }
}

fn term_for(level: &SpreadLevel, selector: &LabelSelector) -> PodAffinityTerm {
    PodAffinityTerm {
        topology_key: level.label.clone(),
        selector: Some(selector.clone()),
        ..PodAffinityTerm::default()
    }
}

fn terms_of(affinity: Option<&PodAffinity>) -> impl Iterator<Item = (Strength, &PodAffinityTerm)> {
    let required = affinity.into_iter().flat_map(|affinity| &affinity.required);
    let preferred = affinity
        .into_iter()
        .flat_map(|affinity| &affinity.preferred);
    required
        .map(|term| (Strength::Required, term))
        .chain(preferred.map(|rule| (Strength::Preferred(rule.weight), &rule.term)))
}

/// Whether `requirement` is all that `term` asks for.
fn is_only(term: &NodeSelectorTerm, requirement: &Requirement) -> bool {
    term.fields.is_empty() && term.expressions.len() == 1 && term.has(requirement)
}

/// Whether `term` selects exactly the peers, or else the pod itself where that is one of them. It
/// must do so in the pod's own namespace.
fn selects_peers(term: &PodAffinityTerm, peers: &LabelSelector, pod: &Metadata) -> bool {
    let mut term = term.clone();
    term.merge_label_keys(&pod.labels);
    // Of a namespace's labels, only this one is known without the cluster.
    let namespace_labels =
        Labels::from_iter([(label::NAMESPACE_NAME.into(), pod.namespace.clone())]);
    term.applies_to_namespace(&pod.namespace, &pod.namespace, &namespace_labels)
        && (term.selector.as_ref() == Some(peers)
            || (peers.matches(&pod.labels) && term.selects(&pod.labels)))
}
