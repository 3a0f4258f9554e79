//! Wording for a host port that is in use.

use super::Wording;
use crate::{
    diagnostic::{Diagnostic, FieldPath},
    explain::{Diagnosis, never::Candidates},
    index::NodeSet,
    scheduler::filter::ports::{self, PortConflict},
};

impl Wording for PortConflict<'_> {
    fn field(&self, _: &Diagnosis<'_>) -> FieldPath {
        FieldPath::of("spec.containers")
    }

    fn wanted(&self) -> String {
        format!("{} free", self.port)
    }

    fn node_state(&self, diagnosis: &Diagnosis<'_>, nodes: &NodeSet) -> String {
        let mut users = ports::pods_using(diagnosis.fit.context, self.port);
        users.retain(|user| nodes.contains(user.node));
        format!("using {} for {}", self.port, diagnosis.name_one_of(users))
    }

    fn never(&self, _: &Diagnosis<'_>, _: &Candidates<'_>) -> Option<Diagnostic> {
        None
    }
}
