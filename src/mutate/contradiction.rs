//! Annotations that contradict the affinity beside them. The rewrite only adds, so an annotation that is edited in
//! rewritten output leaves its old clause standing.

use crate::{
    annotation::{Placement, Strength},
    diagnostic::{Diagnostic, FieldPath},
    model::{NodeSelectorTerm, Operator, PodSpec, Requirement},
};

pub fn contradictions(placement: &Placement, spec: &PodSpec) -> Vec<Diagnostic> {
    let selector: Vec<_> = spec
        .node_selector
        .iter()
        .map(|(key, value)| Requirement::equals(key.clone(), value.clone()))
        .collect();
    let is_asked = |old: &&Requirement| {
        placement
            .node_clauses
            .iter()
            .any(|clause| clause.requirement.same_as(old))
    };
    let found = placement.node_clauses.iter().filter_map(|clause| {
        let wanted = &clause.requirement;
        let clashes = |old: &&Requirement| old.key == wanted.key && !Requirement::can_all_hold(&[wanted, old]);
        let in_term = |term: &NodeSelectorTerm| {
            let excludes_a_value = |old: &&Requirement| {
                old.key == wanted.key && !is_asked(old) && wanted.operator == Operator::In && wanted.values.iter().any(|value| !old.admits(Some(value)))
            };
            term.expressions.iter().find(|old| clashes(old) || excludes_a_value(old)).cloned()
        };
        // While one alternative is left, the annotation only narrows.
        let required = || spec.required_node_terms()?.iter().filter(|term| !term.is_empty()).map(in_term).collect::<Option<Vec<_>>>()?.pop();
        let mut preferred = spec.preferred_node_terms().iter().flat_map(|one| &one.term.expressions).filter(|old| !is_asked(old));
        let (old, field, is_required) = if let Some(old) = selector.iter().find(clashes) {
            (old.clone(), "nodeSelector", true)
        } else if let Some(old) = required() {
            (old, "required node affinity", true)
        } else {
            (preferred.find(clashes)?.clone(), "preferred node affinity", false)
        };
        let outcome = if !clashes(&&old) {
            ", which excludes some of those values"
        } else if is_required && clause.strength == Strength::Required {
            ", so no node can match"
        } else {
            ""
        };
        let message = format!("{}: {wanted} contradicts {old} in the {field} that is already written{outcome}; remove the one that is out of date.", clause.annotation);
        Some(Diagnostic::unconverted(message).at(FieldPath::annotation(clause.annotation)))
    });
    found.collect()
}
