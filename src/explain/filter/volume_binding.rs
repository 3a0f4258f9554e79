//! Wording for a claim that cannot have a volume on a node.

use super::Wording;
use crate::{
    diagnostic::{Diagnostic, FieldPath},
    explain::{Diagnosis, never::CandidateNodes, volumes},
    index::NodeSet,
    model::{NodeSelectorTerm, Operator, Requirement},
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
                let topology = common_requirements(volume.affinity.as_ref()?);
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

/// What a node must meet whichever term it matches. The terms are alternatives, so their values for
/// one key add up.
fn common_requirements(terms: &[NodeSelectorTerm]) -> Vec<Requirement> {
    let Some((first, others)) = terms.split_first() else {
        return Vec::new();
    };
    let widen = |mut requirement: Requirement, term: &NodeSelectorTerm| {
        if term.has(&requirement) {
            return Some(requirement);
        }
        let mut listing = term
            .expressions
            .iter()
            .filter(|other| other.operator == Operator::In);
        let other = listing
            .find(|other| other.key == requirement.key && requirement.operator == Operator::In)?;
        requirement.values.extend(other.values.iter().cloned());
        Some(requirement)
    };
    let requirements = first.expressions.iter().cloned();
    requirements
        .filter_map(|requirement| others.iter().try_fold(requirement, widen))
        .collect()
}
