//! Wording for a node with another operating system.

use super::Wording;
use crate::{
    diagnostic::{Diagnostic, FieldPath},
    explain::{
        Diagnosis,
        never::{self, CandidateNodes},
    },
    index::NodeSet,
    scheduler::filter::os::OsMismatch,
};

impl Wording for OsMismatch<'_> {
    fn field(&self, _: &Diagnosis<'_>) -> FieldPath {
        FieldPath::of("spec.os")
    }

    fn describe_requirement(&self) -> String {
        format!("the operating system {}", self.os)
    }

    fn describe_failing_nodes(&self, _: &Diagnosis<'_>, _: &NodeSet) -> String {
        format!("without {}", self.describe_requirement())
    }

    fn explain_never(
        &self,
        _: &Diagnosis<'_>,
        candidates: &CandidateNodes<'_>,
    ) -> Option<Diagnostic> {
        let nodes_have = candidates.have();
        let message = format!("{nodes_have} another operating system than {}", self.os);
        Some(never::error(message))
    }
}
