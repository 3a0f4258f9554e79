//! Wording for a host port that is in use.

use super::Wording;
use crate::{
    diagnostic::{Diagnostic, FieldPath},
    explain::{Diagnosis, never::CandidateNodes},
    index::NodeSet,
    scheduler::filter::ports::{self, PortConflict},
};

impl Wording for PortConflict<'_> {
    fn field(&self, _: &Diagnosis<'_>) -> FieldPath {
        FieldPath::of("spec.containers")
    }

    fn describe_requirement(&self) -> String {
        format!("{} free", self.port)
    }

    fn describe_failing_nodes(&self, diagnosis: &Diagnosis<'_>, nodes: &NodeSet) -> String {
        let mut users = ports::pods_using(diagnosis.fit.context, self.port);
        users.retain(|user| nodes.contains(user.node));
        format!("using {} for {}", self.port, diagnosis.name_one_of(users))
    }

    fn explain_never(&self, _: &Diagnosis<'_>, _: &CandidateNodes<'_>) -> Option<Diagnostic> {
        None
    }
}
