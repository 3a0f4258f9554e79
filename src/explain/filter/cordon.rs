//! Wording for a cordoned node.

use super::Wording;
use crate::{
    diagnostic::{Diagnostic, FieldPath},
    explain::{Diagnosis, never::Candidates},
    index::NodeSet,
    scheduler::filter::cordon::Cordoned,
};

impl Wording for Cordoned {
    fn field(&self, _: &Diagnosis<'_>) -> FieldPath {
        FieldPath::of("spec")
    }

    fn wanted(&self) -> String {
        "no cordon".into()
    }

    fn node_state(&self, _: &Diagnosis<'_>, _: &NodeSet) -> String {
        "cordoned".into()
    }

    fn never(&self, _: &Diagnosis<'_>, _: &Candidates<'_>) -> Option<Diagnostic> {
        None
    }
}
