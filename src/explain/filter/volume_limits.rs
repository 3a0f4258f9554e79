//! Wording for a node at a CSI driver's limit of volumes.

use super::{Blame, Wording};
use crate::{
    diagnostic::{Diagnostic, FieldPath},
    explain::{
        Diagnosis,
        never::{self, CandidateNodes},
    },
    index::NodeSet,
    scheduler::filter::volume_limits::VolumeLimitExceeded,
};

impl Wording for VolumeLimitExceeded<'_> {
    fn field(&self, _: &Diagnosis<'_>) -> FieldPath {
        FieldPath::of("spec.volumes")
    }

    fn describe_requirement(&self) -> String {
        format!("room for {} {} volumes", self.volumes, self.driver)
    }

    fn describe_failing_nodes(&self, _: &Diagnosis<'_>, _: &NodeSet) -> String {
        format!("at the limit of {} volumes", self.driver)
    }

    fn explain_never(
        &self,
        _: &Diagnosis<'_>,
        candidates: &CandidateNodes<'_>,
    ) -> Option<Diagnostic> {
        let Self { driver, volumes } = self;
        let nodes_have = candidates.have();
        let message = format!("needs {volumes} {driver} volumes, but {nodes_have} a lower limit");
        Some(never::error(message))
    }

    fn blame(&self) -> Blame {
        Blame::Size
    }
}
