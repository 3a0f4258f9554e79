//! Wording for a claim that cannot have a volume on a node.

use super::Wording;
use crate::{
    diagnostic::{Diagnostic, FieldPath},
    explain::{Diagnosis, never::CandidateNodes, volumes},
    index::NodeSet,
    scheduler::filter::volume_binding::{BindingConflict, BindingConflictKind},
};

impl Wording for BindingConflict<'_> {
    fn field(&self, diagnosis: &Diagnosis<'_>) -> FieldPath {
        volumes::field_of(diagnosis, &self.claim)
    }

    fn describe_requirement(&self) -> String {
        volumes::access_to(&self.claim)
    }

    fn describe_failing_nodes(&self, _: &Diagnosis<'_>, _: &NodeSet) -> String {
        let name = &self.claim.name;
        match self.kind {
            BindingConflictKind::NodeAffinity(_) => {
                format!("without {}", self.describe_requirement())
            }
            BindingConflictKind::VolumeMissing | BindingConflictKind::NoVolumeToBind => {
                format!("without a volume for PVC {name}")
            }
            BindingConflictKind::NotEnoughStorage => format!("short of storage for PVC {name}"),
        }
    }

    fn explain_never(
        &self,
        diagnosis: &Diagnosis<'_>,
        candidates: &CandidateNodes<'_>,
    ) -> Option<Diagnostic> {
        match self.kind {
            BindingConflictKind::NodeAffinity(volume) => {
                let mut topology = Vec::new();
                for term in volume.affinity.iter().flatten() {
                    topology.extend_from_slice(&term.expressions);
                }
                Some(volumes::unreachable(
                    diagnosis,
                    candidates,
                    &self.claim,
                    &topology,
                ))
            }
            BindingConflictKind::VolumeMissing
            | BindingConflictKind::NoVolumeToBind
            | BindingConflictKind::NotEnoughStorage => None,
        }
    }

    fn wait_note(&self, diagnosis: &Diagnosis<'_>) -> Option<String> {
        if self.kind != BindingConflictKind::NoVolumeToBind {
            return None;
        }
        let name = &self.claim.name;
        let why = volumes::why_not_provisioned(diagnosis, &self.claim);
        Some(format!("No free PV suits PVC {name}, and {why}."))
    }
}
