//! Clauses about nodes that are valid, and most likely not what was meant.

use super::{AdviceContext, warning};
use crate::{
    annotation::NodeClause,
    diagnostic::{Diagnostic, FieldPath, Fix},
    model::{Name, Requirement},
};

pub const PREFERRED_TERMS: &str =
    "spec.affinity.nodeAffinity.preferredDuringSchedulingIgnoredDuringExecution";

/// A preferred term that the API server accepts, and that the scheduler then
/// fails on whenever it has more than one node to choose from.
pub fn malformed_preference(context: &AdviceContext<'_>) -> Option<Diagnostic> {
    let preferences = context.fit.context.pod.spec.preferred_node_terms();
    for (index, preference) in preferences.iter().enumerate() {
        for requirement in &preference.term.expressions {
            if let Some(flaw) = requirement.validation_error() {
                let message = format!(
                    "the preferred node affinity {requirement} will make the scheduler fail on \
                     these pods: {flaw}"
                );
                return Some(warning(
                    message,
                    FieldPath::of(PREFERRED_TERMS).index(index),
                ));
            }
        }
    }
    None
}

/// `disk=ssd,gpu` asks for one of two disks, where `gpu` was probably meant as a label key.
pub fn keys_among_values(context: &AdviceContext<'_>) -> Vec<Diagnostic> {
    let mut advice = Vec::new();
    for clause in &context.placement.node_clauses {
        if let Some(word) = value_meant_as_key(context, clause) {
            let message = format!(
                "{}: {word} is read as one more value of {}, but it is a label key",
                clause.origin, clause.requirement.key
            );
            let fix = Fix::Inline("to ask for that label, put ';' before it".into());
            advice.push(warning(message, clause.origin.field()).with_fix(fix));
        }
    }
    advice
}

fn value_meant_as_key<'a>(context: &AdviceContext<'_>, clause: &'a NodeClause) -> Option<&'a Name> {
    if !clause.has_unbracketed_list {
        return None;
    }
    let Requirement { key, values, .. } = &clause.requirement;
    values.iter().skip(1).find(|&word| {
        is_label_key(context, word)
            && !could_be_met(context, &Requirement::equals(key.clone(), word.clone()))
    })
}

fn is_label_key(context: &AdviceContext<'_>, word: &Name) -> bool {
    let node_labels = context.fit.context.nodes().labels();
    let mut pools = context.scale_up.pools.iter();
    context.fit.context.config.level(word).is_some()
        || !node_labels.with_key(word).is_empty()
        || pools.any(|pool| pool.requirements_on(word).next().is_some())
}

fn could_be_met(context: &AdviceContext<'_>, requirement: &Requirement) -> bool {
    let node_labels = context.fit.context.nodes().labels();
    let mut pools = context.scale_up.pools.iter();
    !node_labels
        .matching(requirement, &context.fit.considered)
        .is_empty()
        || pools.any(|pool| pool.could_match(requirement))
}
