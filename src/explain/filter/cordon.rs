//! Wording for a cordoned node.

use super::Wording;
use crate::{
    diagnostic::{Diagnostic, FieldPath},
    explain::{Diagnosis, never::CandidateNodes},
    index::NodeSet,
    scheduler::filter::cordon::Cordoned,
};

impl Wording for Cordoned {
    fn field(&self, _: &Diagnosis<'_>) -> FieldPath {
        FieldPath::of("spec")
    }

    fn describe_requirement(&self) -> String {
        "no cordon".into()
    }

    fn describe_failing_nodes(&self, _: &Diagnosis<'_>, _: &NodeSet) -> String {
        "cordoned".into()
    }

    fn explain_never(&self, _: &Diagnosis<'_>, _: &CandidateNodes<'_>) -> Option<Diagnostic> {
        None
    }
}
