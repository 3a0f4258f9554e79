//! Preferences for nodes that the pod can never be on.

use super::{AdviceContext, clauses::PREFERRED_TERMS, warning};
use crate::{
    annotation::Strength,
    diagnostic::{Diagnostic, FieldPath, Fix},
    explain::filter::taints,
    model::NodeSelectorTerm,
    scheduler::filter::node_affinity,
};

const MAX_WARNINGS: usize = 3;

/// One of the pod's own preferences.
struct Preference {
    term: NodeSelectorTerm,
    /// The annotation that holds it, if one does.
    annotation: Option<String>,
    field: FieldPath,
}

pub fn without_effect(context: &AdviceContext<'_>) -> Vec<Diagnostic> {
    if context.fit.considered.is_empty() {
        return Vec::new();
    }
    // A placement's preferences are not the author's to mend.
    let clauses = context.placement.node_clauses.iter();
    let annotated = clauses
        .filter(|clause| clause.strength != Strength::Required && clause.origin.is_own())
        .map(|clause| Preference {
            term: NodeSelectorTerm::of([clause.requirement.clone()].into()),
            annotation: Some(clause.origin.to_string()),
            field: clause.origin.field(),
        });
    let terms = context
        .workload
        .template
        .spec
        .preferred_node_terms()
        .iter()
        .enumerate();
    let handwritten = terms
        .filter(|(_, preferred)| {
            is_sound(&preferred.term) && !is_annotated(context, &preferred.term)
        })
        .map(|(index, preferred)| Preference {
            term: preferred.term.clone(),
            annotation: None,
            field: FieldPath::of(PREFERRED_TERMS).index(index),
        });
    let preferences = annotated.chain(handwritten);
    preferences
        .filter_map(|preference| examine(context, preference))
        .take(MAX_WARNINGS)
        .collect()
}

/// A malformed term has a warning of its own.
fn is_sound(term: &NodeSelectorTerm) -> bool {
    let mut requirements = term.expressions.iter();
    !term.is_empty() && requirements.all(|requirement| requirement.validation_error().is_none())
}

/// A pod that has been rewritten has its annotations' and its placements' terms in its spec too.
fn is_annotated(context: &AdviceContext<'_>, term: &NodeSelectorTerm) -> bool {
    let mut clauses = context.placement.node_clauses.iter();
    term.expressions.len() == 1 && clauses.any(|clause| term.has(&clause.requirement))
}

fn examine(context: &AdviceContext<'_>, preference: Preference) -> Option<Diagnostic> {
    let Preference {
        term,
        annotation,
        field,
    } = preference;
    let fit = context.fit;
    let preferred =
        node_affinity::matching_nodes(fit.context.nodes(), &term).intersection(&fit.considered);
    if preferred.intersects(&fit.feasible_if_empty) {
        return None;
    }
    let mut pools = context.scale_up.pools.iter();
    if pools.any(|pool| {
        term.expressions
            .iter()
            .all(|requirement| pool.could_match(requirement))
    }) {
        return None;
    }
    let subject = match &annotation {
        Some(annotation) => format!("{annotation} {term}"),
        None => format!("the preferred node affinity {term}"),
    };
    if preferred.is_empty() {
        // A chart often prefers a group that an autoscaler has emptied.
        let may_come = annotation.is_none() && context.scale_up.has_unseen_nodes();
        return (!may_come).then(|| {
            warning(
                format!("{subject} matches no node and has no effect"),
                field,
            )
        });
    }
    if fit.feasible_if_empty.is_empty() {
        return None;
    }
    let Some((taints, how_to_tolerate)) =
        taints::all_that_keeps_off(&context.diagnosis, &preferred)
    else {
        return Some(warning(
            format!("{subject} has no effect: the pod can use no such node"),
            field,
        ));
    };
    let message = format!("{subject} has no effect: those nodes have taint {taints}");
    Some(warning(message, field).with_fix(Fix::Inline(how_to_tolerate)))
}
