//! Annotations that contradict the spec beside them.
//!
//! The rewrite only adds. So if someone edits an annotation in the output of
//! `berth rewrite`, the affinity that was written for its old value stays.

use crate::{
    annotation::{NodeClause, Placement, Strength},
    diagnostic::{Code, Diagnostic, Fix},
    model::{NodeSelectorTerm, Operator, PodSpec, Requirement},
};

/// A requirement in the spec that a clause of an annotation contradicts.
struct Contradicted {
    requirement: Requirement,
    /// What to call the part of the spec that holds it.
    place: &'static str,
    is_required: bool,
}

/// One warning for each clause that contradicts something in `spec`.
pub fn contradictions(placement: &Placement, spec: &PodSpec) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    for clause in &placement.node_clauses {
        let wanted = &clause.requirement;
        let contradicted = in_node_selector(wanted, spec)
            .or_else(|| in_required_affinity(wanted, spec, placement))
            .or_else(|| in_preferred_affinity(wanted, spec, placement));
        if let Some(contradicted) = contradicted {
            warnings.push(warning(clause, &contradicted));
        }
    }
    warnings
}

fn in_node_selector(wanted: &Requirement, spec: &PodSpec) -> Option<Contradicted> {
    let value = spec.node_selector.get(&wanted.key)?;
    let requirement = Requirement::equals(wanted.key.clone(), value.clone());
    if !exclude_each_other(wanted, &requirement) {
        return None;
    }
    Some(Contradicted {
        requirement,
        place: "nodeSelector",
        is_required: true,
    })
}

/// The terms are alternatives. While one of them agrees with the clause, the
/// annotation only narrows the choice, so every term must contradict it.
fn in_required_affinity(
    wanted: &Requirement,
    spec: &PodSpec,
    placement: &Placement,
) -> Option<Contradicted> {
    let mut contradicted = None;
    for term in spec.required_node_terms()? {
        if !term.is_empty() {
            contradicted = Some(in_term(wanted, term, placement)?);
        }
    }
    Some(Contradicted {
        requirement: contradicted?.clone(),
        place: "required node affinity",
        is_required: true,
    })
}

fn in_term<'a>(
    wanted: &Requirement,
    term: &'a NodeSelectorTerm,
    placement: &Placement,
) -> Option<&'a Requirement> {
    term.expressions.iter().find(|written| {
        exclude_each_other(wanted, written)
            || (excludes_a_value(written, wanted) && !is_asked_for(written, placement))
    })
}

fn in_preferred_affinity(
    wanted: &Requirement,
    spec: &PodSpec,
    placement: &Placement,
) -> Option<Contradicted> {
    for preference in spec.preferred_node_terms() {
        for written in &preference.term.expressions {
            if exclude_each_other(wanted, written) && !is_asked_for(written, placement) {
                return Some(Contradicted {
                    requirement: written.clone(),
                    place: "preferred node affinity",
                    is_required: false,
                });
            }
        }
    }
    None
}

/// Whether no node can meet both.
fn exclude_each_other(wanted: &Requirement, written: &Requirement) -> bool {
    written.key == wanted.key && !Requirement::are_compatible(&[wanted, written])
}

/// Whether `written` rules out one of the values that `wanted` lists.
fn excludes_a_value(written: &Requirement, wanted: &Requirement) -> bool {
    written.key == wanted.key
        && wanted.operator == Operator::In
        && wanted
            .values
            .iter()
            .any(|value| !written.matches_value(Some(value)))
}

/// Whether the annotations still ask for `written`, so that it is not out of date.
fn is_asked_for(written: &Requirement, placement: &Placement) -> bool {
    let mut clauses = placement.node_clauses.iter();
    clauses.any(|clause| clause.requirement.same_as(written))
}

fn warning(clause: &NodeClause, contradicted: &Contradicted) -> Diagnostic {
    let wanted = &clause.requirement;
    let written = &contradicted.requirement;
    let effect = if !exclude_each_other(wanted, written) {
        ", which excludes some of those values"
    } else if contradicted.is_required && clause.strength == Strength::Required {
        ", so no node can match"
    } else {
        ""
    };
    let message = format!(
        "{}: {wanted} contradicts {written} in the {} that is already written{effect}",
        clause.origin, contradicted.place
    );
    Diagnostic::warning(Code::Advice, message)
        .with_fix(Fix::Inline("remove the one that is out of date".into()))
        .at(clause.origin.field())
}
