//! Wording for a node with another operating system.

use super::Wording;
use crate::{
    diagnostic::{Diagnostic, FieldPath},
    explain::{
        Diagnosis,
        never::{self, Candidates},
    },
    index::NodeSet,
    scheduler::filter::os::OsMismatch,
};

impl Wording for OsMismatch<'_> {
    fn field(&self, _: &Diagnosis<'_>) -> FieldPath {
        FieldPath::of("spec.os")
    }

    fn wanted(&self) -> String {
        format!("the operating system {}", self.os)
    }

    fn node_state(&self, _: &Diagnosis<'_>, _: &NodeSet) -> String {
        format!("without {}", self.wanted())
    }

    fn never(&self, _: &Diagnosis<'_>, candidates: &Candidates<'_>) -> Option<Diagnostic> {
        let nodes_have = candidates.have();
        let message = format!("{nodes_have} another operating system than {}", self.os);
        Some(never::error(message))
    }
}
