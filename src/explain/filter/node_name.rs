//! Wording for a pod that names its node.

use super::{Blame, Wording};
use crate::{
    diagnostic::{Diagnostic, FieldPath},
    explain::{
        Diagnosis, labels,
        never::{self, CandidateNodes},
    },
    index::NodeSet,
    scheduler::filter::node_name::NodeNameMismatch,
    text,
};

impl Wording for NodeNameMismatch<'_> {
    fn field(&self, _: &Diagnosis<'_>) -> FieldPath {
        FieldPath::of("spec.nodeName")
    }

    fn describe_requirement(&self) -> String {
        format!("the name {}", self.name)
    }

    fn describe_failing_nodes(&self, _: &Diagnosis<'_>, _: &NodeSet) -> String {
        format!("without {}", self.describe_requirement())
    }

    fn explain_never(
        &self,
        diagnosis: &Diagnosis<'_>,
        _: &CandidateNodes<'_>,
    ) -> Option<Diagnostic> {
        let name = self.name;
        if diagnosis.nodes().id(name).is_some() {
            let message =
                format!("node {name} is listed under ignoreNodes in berth's configuration");
            return Some(never::error(message));
        }
        let message = format!("no node is named {}", text::clip(name, 253));
        Some(never::error(message).with_fix(labels::nearest_node_name(diagnosis, name)))
    }

    fn blame(&self) -> Blame {
        Blame::NodeName
    }
}
