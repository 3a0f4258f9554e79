//! Wording for a node outside a volume's zone or region.

use super::Wording;
use crate::{
    diagnostic::{Diagnostic, FieldPath},
    explain::{Diagnosis, never::CandidateNodes, volumes},
    index::NodeSet,
    scheduler::filter::volume_zone::VolumeZoneConflict,
};

impl Wording for VolumeZoneConflict {
    fn field(&self, diagnosis: &Diagnosis<'_>) -> FieldPath {
        volumes::field_of(diagnosis, &self.claim)
    }

    fn describe_requirement(&self) -> String {
        volumes::access_to(&self.claim)
    }

    fn describe_failing_nodes(&self, _: &Diagnosis<'_>, _: &NodeSet) -> String {
        format!("without {}", self.describe_requirement())
    }

    fn explain_never(
        &self,
        diagnosis: &Diagnosis<'_>,
        candidates: &CandidateNodes<'_>,
    ) -> Option<Diagnostic> {
        let topology = std::slice::from_ref(&self.zone);
        Some(volumes::unreachable(
            diagnosis,
            candidates,
            &self.claim,
            topology,
        ))
    }
}
