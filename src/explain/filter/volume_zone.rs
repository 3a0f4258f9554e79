//! Wording for a node outside a volume's zone or region.

use super::Wording;
use crate::{
    diagnostic::{Diagnostic, FieldPath},
    explain::{Diagnosis, never::Candidates, volumes},
    index::NodeSet,
    scheduler::filter::volume_zone::VolumeZoneConflict,
};

impl Wording for VolumeZoneConflict {
    fn field(&self, diagnosis: &Diagnosis<'_>) -> FieldPath {
        volumes::field_of(diagnosis, &self.claim)
    }

    fn wanted(&self) -> String {
        volumes::access_to(&self.claim)
    }

    fn node_state(&self, _: &Diagnosis<'_>, _: &NodeSet) -> String {
        format!("without {}", self.wanted())
    }

    fn never(&self, diagnosis: &Diagnosis<'_>, candidates: &Candidates<'_>) -> Option<Diagnostic> {
        let topology = std::slice::from_ref(&self.zone);
        Some(volumes::unreachable(
            diagnosis,
            candidates,
            &self.claim,
            topology,
        ))
    }
}
