//! Wording for the node selector and the required node affinity.

use super::{Blame, Wording};
use crate::{
    diagnostic::{Diagnostic, FieldPath},
    explain::{
        Diagnosis, labels,
        never::{self, CandidateNodes},
    },
    index::NodeSet,
    scheduler::filter::node_affinity::NodeAffinityMismatch,
};

impl Wording for NodeAffinityMismatch<'_> {
    fn field(&self, diagnosis: &Diagnosis<'_>) -> FieldPath {
        match self {
            Self::Requirement(required) => labels::field_of(diagnosis, required),
            Self::Terms(_) | Self::NotNamed | Self::ConflictingNames => labels::field_of_terms(),
        }
    }

    fn describe_requirement(&self) -> String {
        self.to_string()
    }

    fn describe_failing_nodes(&self, _: &Diagnosis<'_>, _: &NodeSet) -> String {
        format!("without {}", self.describe_requirement())
    }

    fn explain_never(
        &self,
        diagnosis: &Diagnosis<'_>,
        candidates: &CandidateNodes<'_>,
    ) -> Option<Diagnostic> {
        if let Some(node_name) = candidates.named_node()
            && candidates.passed.len() == 1
        {
            return Some(named_node_fails(diagnosis, node_name, self));
        }
        if !candidates.passed.is_empty() {
            return None;
        }
        match self {
            Self::Requirement(required) => Some(labels::unmet_requirement(diagnosis, required)),
            Self::Terms(terms) => Some(labels::unmet_terms(diagnosis, terms)),
            Self::NotNamed | Self::ConflictingNames => None,
        }
    }

    fn blame(&self) -> Blame {
        Blame::NodeLabels
    }
}

/// For a pod whose `spec.nodeName` contradicts its selector or affinity.
fn named_node_fails(
    diagnosis: &Diagnosis<'_>,
    node_name: &str,
    mismatch: &NodeAffinityMismatch<'_>,
) -> Diagnostic {
    let message = format!("node {node_name} does not have {mismatch}");
    let nodes = diagnosis.nodes();
    if let NodeAffinityMismatch::Requirement(required) = mismatch
        && let Some(node) = nodes.id(node_name)
        && let Some(value) = nodes.get(node).labels.get(&required.requirement.key)
    {
        let key = &required.requirement.key;
        return never::error(format!("{message}; it has {key}={value}"));
    }
    never::error(message)
}
