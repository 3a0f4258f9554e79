//! Selectors that no node meets.

use itertools::Itertools;

use super::{Cause, Diagnosis, field::TERMS};
use crate::{
    diagnostic::{Diagnostic, FieldPath},
    index::NodeSet,
    model::{Name, NodeSelectorTerm, Operator, Pool, Requirement},
    scheduler::{Constraint, NodeRequirement, filter::node_affinity::clauses},
    text,
};

const VALUES_SHOWN: usize = 6;

impl Diagnosis<'_> {
    pub(super) fn unmatched(&self, causes: &[Cause<'_>]) -> Diagnostic {
        let offered = &self.fit.offered;
        match causes {
            [
                Cause {
                    constraint: Constraint::Label(clause),
                    ..
                },
            ] => self.unmet(clause),
            [
                Cause {
                    constraint: Constraint::AnyTerm(terms),
                    ..
                },
            ] => self.no_term(terms),
            [
                Cause {
                    constraint: Constraint::NodeName(name),
                    ..
                },
                Cause { constraint, .. },
            ] => {
                let own = match (constraint, self.nodes().id(name)) {
                    (Constraint::Label(NodeRequirement { requirement, .. }), Some(node)) => {
                        Some(&requirement.key)
                            .zip(self.nodes().get(node).labels.get(&requirement.key))
                    }
                    _ => None,
                };
                let own = own.map_or_else(String::new, |(key, value)| {
                    format!("; it has {key}={value}")
                });
                Diagnostic::unconverted(format!(
                    "node {name} does not have {}{own}.",
                    Self::wanted(constraint)
                ))
                .at(self.field_of(constraint))
            }
            _ => {
                let mut parts = causes.iter().take(4).map(|cause| {
                    format!(
                        "{} ({})",
                        Self::wanted(cause.constraint),
                        text::count(offered.without(&cause.nodes).len(), "node")
                    )
                });
                let message = match causes.len() {
                    2 => format!("no node has both {}.", parts.join(" and ")),
                    ..=4 => format!("no node has all of {}.", parts.join(", ")),
                    count => format!(
                        "no node has all of {} and {} more.",
                        parts.join(", "),
                        count - 4
                    ),
                };
                let field = causes.last().map_or_else(
                    || FieldPath::of("spec"),
                    |cause| self.field_of(cause.constraint),
                );
                Diagnostic::unconverted(message)
                    .with_note("Remove or widen one of them.")
                    .at(field)
            }
        }
    }

    /// One clause that no node meets.
    pub(super) fn unmet(&self, clause: &NodeRequirement<'_>) -> Diagnostic {
        let requirement = &*clause.requirement;
        let message = if let Some(flaw) = clause.flaw() {
            format!("{requirement} can match no node: {flaw}.")
        } else if clause.is_on_name() {
            let names = self.nodes().names(&self.fit.offered).map(Name::as_str);
            let near = requirement
                .values
                .first()
                .and_then(|name| text::nearest(name, names));
            format!("no node has {requirement}{}", text::did_you_mean(near))
        } else {
            format!(
                "no node has {requirement}{}",
                self.what_nodes_have(requirement)
            )
        };
        Diagnostic::unconverted(message).at(self.field_of_clause(clause))
    }

    fn what_nodes_have(&self, requirement: &Requirement) -> String {
        let (labels, offered, key) = (self.nodes().labels(), &self.fit.offered, &requirement.key);
        let values = labels
            .values(key)
            .map(|(value, nodes)| (value, nodes.count_in(offered)));
        let mut values: Vec<_> = values.filter(|(_, count)| *count > 0).collect();
        for value in self
            .refusals
            .iter()
            .filter_map(|(pool, _)| pool.values(key))
            .flatten()
            .filter(|value| *value != Pool::UNKNOWN_HOST)
        {
            if let Err(position) = values.binary_search_by_key(&value, |(known, _)| known) {
                values.insert(position, (value, 0));
            }
        }
        if values.is_empty() {
            return match self.nearest_key(requirement) {
                Some(near) => format!("; did you mean the label {near}?"),
                None if requirement.operator == Operator::Exists => ".".into(),
                None => format!(", nor any {key} label."),
            };
        }
        let hint = match requirement.operator {
            Operator::In if *requirement.values == [""] => {
                ": the value is empty, perhaps an unset variable.".into()
            }
            Operator::In => {
                text::did_you_mean(requirement.values.iter().take(8).find_map(|value| {
                    text::nearest(value, values.iter().map(|(known, _)| known.as_str()))
                }))
            }
            _ => ".".into(),
        };
        let counted = values.iter().enumerate().map(|(position, (value, count))| {
            let value = if value.is_empty() { "\"\"" } else { value };
            std::fmt::from_fn(move |f| match position {
                _ if *count == 0 => write!(f, "{value} (from a pool)"),
                0 => write!(f, "{value} ({})", text::count(*count, "node")),
                _ => write!(f, "{value} ({count})"),
            })
        });
        format!(
            "{hint} Values here: {}.",
            text::some_of(counted, VALUES_SHOWN)
        )
    }

    /// A key that is spelt alike, else one with another prefix, else one that holds the wanted value.
    fn nearest_key(&self, requirement: &Requirement) -> Option<&str> {
        fn last_part(key: &str) -> &str {
            key.rsplit('/').next().unwrap_or(key)
        }
        let labels = self.nodes().labels();
        let of_pools = || self.refusals.iter().flat_map(|(pool, _)| &pool.labels);
        let keys = || {
            labels
                .keys()
                .chain(of_pools().map(|one| &one.key))
                .map(Name::as_str)
                .filter(|key| *key != requirement.key)
        };
        let holds_value = |key: &&str| {
            requirement.values.iter().any(|value| {
                labels.with_value(key, value).is_some()
                    || of_pools().any(|one| one.key == *key && one.values.contains(value))
            })
        };
        let akin = |key: &&str| {
            let (known, wanted) = (last_part(key), last_part(&requirement.key));
            known.contains(wanted) || wanted.contains(known)
        };
        text::nearest(&requirement.key, keys().filter(holds_value))
            .or_else(|| keys().filter(holds_value).find(akin))
            .or_else(|| text::nearest(&requirement.key, keys()))
            .or_else(|| keys().find(|key| last_part(key) == last_part(&requirement.key)))
    }

    pub(super) fn no_term(&self, terms: &[NodeSelectorTerm]) -> Diagnostic {
        if terms.iter().all(NodeSelectorTerm::is_empty) {
            let message = "an empty node selector term matches no node; fill it in, or remove the required node affinity.";
            return Diagnostic::unconverted(message).at(FieldPath::of(TERMS));
        }
        let mut each = terms
            .iter()
            .enumerate()
            .filter(|(_, term)| !term.is_empty())
            .map(|(index, term)| {
                let meeting = |clause: &NodeRequirement<'_>| -> NodeSet {
                    clause.meeting(self.nodes(), &self.fit.offered)
                };
                match clauses(index, term).find(|clause| meeting(clause).is_empty()) {
                    Some(clause) => (index, self.unmet(&clause).message),
                    None => (index, format!("no node has all of {term}.")),
                }
            });
        let first = each.next().map(|(_, message)| message).unwrap_or_default();
        let mut diagnostic = Diagnostic::unconverted(format!(
            "none of the {} node affinity terms matches; in the first, {first}",
            terms.len()
        ));
        diagnostic.notes.extend(
            each.take(2)
                .map(|(index, message)| format!("In term {}, {message}", index + 1)),
        );
        diagnostic.at(FieldPath::of(TERMS))
    }
}
