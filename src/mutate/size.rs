//! The limit on what a rewrite adds. Clauses multiply with node terms, and labels with levels.

use crate::{
    annotation::{PREFER, REQUIRE, SPREAD, SPREAD_BY},
    diagnostic::{Diagnostic, FieldPath},
    model::{LabelSelector, Requirement},
    text,
};

/// The API server stores no object over about 1.5 MiB.
const MAX_ADDED_BYTES: usize = 512 * 1024;
/// These are at least what JSON spends around the keys and values.
const REQUIREMENT_BYTES: usize = 50;
const TERM_BYTES: usize = 200;

/// The bytes so far. Each part is counted before it is copied.
#[derive(Default)]
pub struct AddedSize(usize);

impl AddedSize {
    pub fn count_spread(&mut self, peers: &LabelSelector, level: &str) -> Result<(), Diagnostic> {
        // Each peer label is written as one pair.
        let pair = |one: &Requirement| {
            escaped(&one.key)
                + one
                    .values
                    .iter()
                    .map(|value| escaped(value) + 6)
                    .sum::<usize>()
        };
        let labels = peers.requirements();
        self.count(
            TERM_BYTES + level.len() + labels.iter().map(pair).sum::<usize>(),
            |over| {
                let labels = text::count(labels.len(), "peer label");
                let fix = format!("use fewer levels, or name the labels in {SPREAD_BY}");
                Diagnostic::unconverted(format!(
                    "{SPREAD}: {labels}, copied for each level, {over}; {fix}."
                ))
                .at(FieldPath::annotation(SPREAD))
            },
        )
    }

    pub fn count_required(
        &mut self,
        requirements: &[Requirement],
        terms: usize,
    ) -> Result<(), Diagnostic> {
        self.count(
            requirements
                .iter()
                .map(size)
                .sum::<usize>()
                .saturating_mul(terms.max(1)),
            |over| {
                let terms = text::count(terms.max(1), "node selector term");
                Diagnostic::unconverted(format!(
                    "{REQUIRE}: its clauses, copied into each of {terms}, {over}; use fewer terms."
                ))
                .at(FieldPath::of("spec.affinity.nodeAffinity"))
            },
        )
    }

    pub fn count_preferred(&mut self, requirement: &Requirement) -> Result<(), Diagnostic> {
        self.count(TERM_BYTES + size(requirement), |over| {
            Diagnostic::unconverted(format!(
                "{PREFER}: with the other annotations, its clauses {over}; use fewer."
            ))
            .at(FieldPath::annotation(PREFER))
        })
    }

    fn count(
        &mut self,
        bytes: usize,
        fault: impl FnOnce(String) -> Diagnostic,
    ) -> Result<(), Diagnostic> {
        self.0 = self.0.saturating_add(bytes);
        if self.0 > MAX_ADDED_BYTES {
            Err(fault(format!(
                "would add over {} KiB",
                MAX_ADDED_BYTES / 1024
            )))
        } else {
            Ok(())
        }
    }
}

/// `/mutate` sees a pod before its labels are validated, so they may hold what JSON writes as six bytes.
fn escaped(text: &str) -> usize {
    text.len()
        + 5 * text
            .bytes()
            .filter(|byte| matches!(byte, ..b' ' | b'"' | b'\\'))
            .count()
}

fn size(requirement: &Requirement) -> usize {
    REQUIREMENT_BYTES
        + requirement.key.len()
        + requirement
            .values
            .iter()
            .map(|value| value.len() + 3)
            .sum::<usize>()
}
