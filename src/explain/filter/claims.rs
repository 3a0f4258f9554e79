//! Wording for a claim that is not ready.

use super::Wording;
use crate::{
    diagnostic::{Diagnostic, FieldPath},
    explain::{Diagnosis, never::CandidateNodes, volumes},
    index::{NodeId, NodeSet},
    scheduler::filter::claims::{ClaimState, UnreadyClaim},
    text,
};

impl Wording for UnreadyClaim {
    fn field(&self, diagnosis: &Diagnosis<'_>) -> FieldPath {
        volumes::field_of(diagnosis, &self.claim)
    }

    fn describe_requirement(&self) -> String {
        volumes::access_to(&self.claim)
    }

    fn describe_failing_nodes(&self, _: &Diagnosis<'_>, _: &NodeSet) -> String {
        format!("without {}", self.describe_requirement())
    }

    fn explain_never(&self, _: &Diagnosis<'_>, _: &CandidateNodes<'_>) -> Option<Diagnostic> {
        None
    }

    fn wait_reason(&self, diagnosis: &Diagnosis<'_>) -> Option<String> {
        let state = match &self.state {
            ClaimState::Missing => "does not exist yet".into(),
            ClaimState::Deleting => "is being deleted".into(),
            ClaimState::Lost(volume) | ClaimState::VolumeMissing(volume) => {
                format!("is bound to PV {volume}, which does not exist")
            }
            ClaimState::Provisioning => "is yet to be provisioned".into(),
            ClaimState::Unbound => {
                let why = volumes::why_not_provisioned(diagnosis, &self.claim);
                format!("is not bound, and {why}")
            }
        };
        Some(format!("PVC {} {state}", text::clip(&self.claim.name, 253)))
    }

    fn reason_on_node(&self, diagnosis: &Diagnosis<'_>, _: NodeId) -> Option<String> {
        self.wait_reason(diagnosis)
    }
}
