//! Explains node labels that a pod asks for and no node has, and suggests what was meant.

use super::{
    Diagnosis,
    never::{self, CandidateNodes},
};
use crate::{
    diagnostic::{Diagnostic, FieldPath, Fix},
    ecosystem,
    model::{Name, NodeSelectorTerm, Operator, Pool, Requirement, label},
    scheduler::{
        NodeRequirement, RequirementOrigin,
        filter::node_affinity::{clauses, non_empty_terms},
    },
    text,
};

const VALUES_SHOWN: usize = 6;
/// Only so many of a requirement's values are checked for typos.
const VALUES_CHECKED: usize = 8;

/// The field that holds the required node affinity's terms.
pub fn field_of_terms() -> FieldPath {
    FieldPath::of("spec.affinity.nodeAffinity")
        .field("requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms")
}

/// Where the user wrote a requirement, which may be in an annotation.
pub fn field_of(diagnosis: &Diagnosis<'_>, required: &NodeRequirement<'_>) -> FieldPath {
    match required.origin {
        RequirementOrigin::NodeSelector => {
            FieldPath::of("spec.nodeSelector").key(&required.requirement.key)
        }
        RequirementOrigin::Expression { term, index } => {
            match diagnosis.placement.origin_of(&required.requirement) {
                Some(annotation) => annotation.field(),
                None => field_of_terms()
                    .index(term)
                    .field("matchExpressions")
                    .index(index),
            }
        }
        RequirementOrigin::Field { term, index } => field_of_terms()
            .index(term)
            .field("matchFields")
            .index(index),
    }
}

/// For one requirement that no node meets.
pub fn unmet_requirement(diagnosis: &Diagnosis<'_>, required: &NodeRequirement<'_>) -> Diagnostic {
    let requirement = &*required.requirement;
    let diagnostic = if let Some(flaw) = required.validation_error() {
        never::error(format!("{requirement} can match no node: {flaw}"))
    } else if required.is_on_name() {
        let name = requirement.values.first();
        never::error(format!("no node has {requirement}"))
            .with_fix(name.and_then(|name| nearest_node_name(diagnosis, name)))
    } else {
        let values = known_values(diagnosis, &requirement.key);
        if values.is_empty() {
            unknown_key(diagnosis, requirement)
        } else {
            unknown_value(requirement, &values)
        }
    };
    diagnostic.at(field_of(diagnosis, required))
}

/// For required terms of which no node matches any.
pub fn unmet_terms(diagnosis: &Diagnosis<'_>, terms: &[NodeSelectorTerm]) -> Diagnostic {
    let mut non_empty = non_empty_terms(terms);
    let Some((position, first)) = non_empty.next() else {
        let fix = Fix::Inline("fill it in, or remove the required node affinity".into());
        return never::error("an empty node selector term matches no node")
            .with_fix(fix)
            .at(field_of_terms());
    };
    let count = terms.len();
    let opening = format!("none of the {count} node affinity terms matches; in the first, ");
    let mut diagnostic = unmet_term(diagnosis, position, first).prefixed(&opening);
    for (position, term) in non_empty.take(2) {
        let problem = unmet_term(diagnosis, position, term);
        diagnostic = diagnostic.with_note(format!("In term {}, {problem}", position + 1));
    }
    diagnostic.at(field_of_terms())
}

fn unmet_term(diagnosis: &Diagnosis<'_>, position: usize, term: &NodeSelectorTerm) -> Diagnostic {
    for required in clauses(position, term) {
        if required
            .matching(diagnosis.nodes(), &diagnosis.fit.considered)
            .is_empty()
        {
            return unmet_requirement(diagnosis, &required);
        }
    }
    never::error(format!("no node has all of {term}"))
}

/// For nodes that lack a topology key. `rule` names what needs it, such as "pod affinity".
pub fn missing_topology_key(
    diagnosis: &Diagnosis<'_>,
    candidates: &CandidateNodes<'_>,
    key: &str,
    rule: &str,
) -> Diagnostic {
    let nodes_have = candidates.have();
    never::error(format!(
        "{nodes_have} no {key} label, which its {rule} needs"
    ))
    .with_fix(nearest_topology_key(diagnosis, key))
}

/// A key that is spelt alike, or else the successor of an obsolete key.
pub fn nearest_topology_key(diagnosis: &Diagnosis<'_>, key: &str) -> Option<Fix> {
    let labels = diagnosis.nodes().labels();
    // A key that some node has is no typo.
    if !labels.with_key(key).is_empty() {
        return None;
    }
    // Keys with a long prefix in common are near each other, whatever they mean. So the part after
    // the prefix must be alike too.
    let name = without_prefix(key);
    let alike = labels.keys().map(Name::as_str).filter(|other| {
        let other = without_prefix(other);
        (name.len() > 3 && other.starts_with(name))
            || other == name
            || text::nearest(name, [other]).is_some()
    });
    let alike: Vec<_> = alike
        .filter(|other| label::current(other) == *other)
        .collect();
    let meant = text::nearest(key, alike.iter().copied())
        .or_else(|| successor(key))
        .or_else(|| {
            alike
                .iter()
                .copied()
                .min_by_key(|other| (!other.contains("kubernetes.io/"), other.len(), *other))
        });
    Some(Fix::DidYouMean(meant?.into()))
}

fn successor(key: &str) -> Option<&str> {
    let current = Some(label::current(key)).filter(|current| *current != key);
    current.or_else(|| ecosystem::successor(key))
}

/// Suggests the node whose name is spelt most like `name`.
pub fn nearest_node_name(diagnosis: &Diagnosis<'_>, name: &str) -> Option<Fix> {
    let names = diagnosis.nodes().names(&diagnosis.fit.considered);
    Fix::nearest(name, names.map(Name::as_str))
}

/// A value that a label has on some node, or would have on a pool's new node.
struct KnownValue<'a> {
    value: &'a Name,
    /// 0 if only a pool has it.
    nodes: usize,
}

/// Sorted by value.
fn known_values<'a>(diagnosis: &Diagnosis<'a>, key: &str) -> Vec<KnownValue<'a>> {
    let mut known_values = Vec::new();
    for (value, with_value) in diagnosis.nodes().labels().values(key) {
        let nodes = with_value.count_in(&diagnosis.fit.considered);
        if nodes > 0 {
            known_values.push(KnownValue { value, nodes });
        }
    }
    for (pool, _) in &diagnosis.pool_mismatches {
        for value in pool.values(key).into_iter().flatten() {
            if value != Pool::UNKNOWN_HOST
                && let Err(position) =
                    known_values.binary_search_by_key(&value, |known| known.value)
            {
                known_values.insert(position, KnownValue { value, nodes: 0 });
            }
        }
    }
    known_values
}

/// For a key that exists, but not with a value that meets the requirement.
fn unknown_value(requirement: &Requirement, known_values: &[KnownValue<'_>]) -> Diagnostic {
    let message = format!("no node has {requirement}");
    let diagnostic = if requirement.operator != Operator::In {
        never::error(message)
    } else if *requirement.values == [""] {
        never::error(format!(
            "{message}: the value is empty, perhaps an unset variable"
        ))
    } else {
        never::error(message).with_fix(nearest_value(requirement, known_values))
    };
    let listed = known_values
        .iter()
        .enumerate()
        .map(|(position, known)| describe_value(position, known));
    diagnostic.with_detail(format!(
        "Values here: {}.",
        text::some_of(listed, VALUES_SHOWN)
    ))
}

fn nearest_value(requirement: &Requirement, known_values: &[KnownValue<'_>]) -> Option<Fix> {
    let candidates = known_values.iter().map(|known| known.value.as_str());
    let mut wanted = requirement.values.iter().take(VALUES_CHECKED);
    wanted.find_map(|value| Fix::nearest(value, candidates.clone()))
}

/// Only the first count has its unit: `hdd (3 nodes), ssd (2)`.
fn describe_value(position: usize, known: &KnownValue<'_>) -> String {
    let value = if known.value.is_empty() {
        "\"\""
    } else {
        known.value
    };
    if known.nodes == 0 {
        format!("{value} (from a pool)")
    } else if position == 0 {
        format!("{value} ({})", text::count(known.nodes, "node"))
    } else {
        format!("{value} ({})", known.nodes)
    }
}

/// For a key that no node and no pool has.
fn unknown_key(diagnosis: &Diagnosis<'_>, requirement: &Requirement) -> Diagnostic {
    let message = format!("no node has {requirement}");
    if let Some(successor) = successor(&requirement.key) {
        if known_values(diagnosis, successor).is_empty() {
            return never::error(format!(
                "{message}: that label is retired, and no node has its successor {successor}"
            ));
        }
        never::error(format!("{message}: that label is retired"))
            .with_fix(Fix::DidYouMean(format!("the label {successor}")))
    } else if let Some(key) = nearest_key(diagnosis, requirement) {
        never::error(message).with_fix(Fix::DidYouMean(format!("the label {key}")))
    } else if requirement.operator == Operator::Exists {
        never::error(message)
    } else {
        never::error(format!("{message}, nor any {} label", requirement.key))
    }
}

/// A key that is spelt alike, or has the same name under another prefix. Keys
/// that have the wanted value are tried first.
fn nearest_key<'a>(diagnosis: &'a Diagnosis<'_>, requirement: &Requirement) -> Option<&'a str> {
    let wanted = requirement.key.as_str();
    let wanted_name = without_prefix(wanted);
    let pool_keys = pool_labels(diagnosis).map(|label| &label.key);
    let keys = || {
        let all = diagnosis.nodes().labels().keys().chain(pool_keys.clone());
        all.map(Name::as_str).filter(|key| *key != wanted)
    };
    let keys_with_value = || keys().filter(|key| has_any_value(diagnosis, key, requirement));

    if let Some(key) = text::nearest(wanted, keys_with_value()) {
        return Some(key);
    }
    for key in keys_with_value() {
        let name = without_prefix(key);
        if name.contains(wanted_name) || wanted_name.contains(name) {
            return Some(key);
        }
    }
    text::nearest(wanted, keys()).or_else(|| keys().find(|key| without_prefix(key) == wanted_name))
}

fn pool_labels<'a>(diagnosis: &'a Diagnosis<'_>) -> impl Iterator<Item = &'a Requirement> + Clone {
    diagnosis
        .pool_mismatches
        .iter()
        .flat_map(|(pool, _)| &pool.labels)
}

/// Whether a node or a pool has one of the requirement's values under another key.
fn has_any_value(diagnosis: &Diagnosis<'_>, key: &str, requirement: &Requirement) -> bool {
    for value in &requirement.values {
        if diagnosis.nodes().labels().with_value(key, value).is_some()
            || pool_labels(diagnosis).any(|label| label.key == key && label.values.contains(value))
        {
            return true;
        }
    }
    false
}

fn without_prefix(key: &str) -> &str {
    key.rsplit('/').next().unwrap_or(key)
}
