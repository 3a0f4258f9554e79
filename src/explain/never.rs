//! Explains a pod that every node rejects permanently.
//!
//! One cause is blamed, and the others narrow down the nodes that the message is
//! about: "the 3 nodes with disk=ssd have taint gpu, which this pod does not tolerate".

use itertools::Itertools;

use super::{
    Diagnosis,
    cause::{self, Cause},
    filter::wording,
    pools,
};
use crate::{
    diagnostic::{Code, Diagnostic, FieldPath, Fix},
    index::NodeSet,
    scheduler::Constraint,
    text,
};

const CAUSES_SHOWN: usize = 4;

pub fn explain(diagnosis: &Diagnosis<'_>) -> Diagnostic {
    let mut causes = cause::permanent(diagnosis);
    causes.sort_by_key(|cause| wording(cause.constraint).blame());
    if diagnosis.hides_node_details {
        return name_plugins_only(diagnosis, &causes);
    }
    if let Some(diagnostic) = pools::explain_selected_pool(diagnosis, &causes) {
        return diagnostic;
    }
    let Some((blamed, others)) = causes.split_last() else {
        return error("there is no node to use");
    };

    let blamed = wording(blamed.constraint);
    let candidates = CandidateNodes::passing(diagnosis, others);
    let mut diagnostic = match blamed.explain_never(diagnosis, &candidates) {
        Some(diagnostic) => diagnostic,
        None => no_node_has_all(diagnosis, &causes),
    };
    if diagnostic.field.is_none() {
        diagnostic = diagnostic.at(blamed.field(diagnosis));
    }
    diagnostic.notes.extend(pools::why_none_helps(diagnosis));
    if diagnosis.fit.context.bypasses_scheduler() {
        diagnostic = diagnostic.with_note(
            "spec.nodeName bypasses the scheduler: only that node is checked, by its kubelet.",
        );
    }
    diagnostic
}

/// A diagnostic for a pod that could fit no node.
pub fn error(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Code::Never, message)
}

/// Reveals nothing about the nodes.
fn name_plugins_only(diagnosis: &Diagnosis<'_>, causes: &[Cause<'_>]) -> Diagnostic {
    let Some(blamed) = causes.last() else {
        return error("no node or pool suits this pod").at(FieldPath::of("spec"));
    };
    let plugins = causes.iter().map(|cause| cause.constraint.plugin().name());
    let plugins = plugins.unique().join(" and ");
    error(format!("no node or pool suits this pod's {plugins}"))
        .at(wording(blamed.constraint).field(diagnosis))
}

/// For constraints that some nodes meet, but never all at once.
fn no_node_has_all(diagnosis: &Diagnosis<'_>, causes: &[Cause<'_>]) -> Diagnostic {
    let mut shown = Vec::new();
    for cause in causes.iter().take(CAUSES_SHOWN) {
        let passing = diagnosis.fit.considered.difference(&cause.nodes).len();
        let wanted = wording(cause.constraint).describe_requirement();
        shown.push(format!("{wanted} ({})", text::count(passing, "node")));
    }
    let message = match causes.len() {
        2 => format!("no node has both {}", shown.join(" and ")),
        ..=CAUSES_SHOWN => format!("no node has all of {}", shown.join(", ")),
        count => {
            let more = count - CAUSES_SHOWN;
            format!("no node has all of {} and {more} more", shown.join(", "))
        }
    };
    error(message).with_fix(Fix::Line("Remove or widen one of them.".into()))
}

/// The nodes that fail only the blamed cause, as the subject of a sentence.
pub struct CandidateNodes<'a> {
    /// The other causes, which these nodes pass.
    pub passed: &'a [Cause<'a>],
    pub nodes: NodeSet,
    /// Such as "the 3 nodes with disk=ssd".
    pub subject: String,
}

impl<'a> CandidateNodes<'a> {
    fn passing(diagnosis: &Diagnosis<'_>, passed: &'a [Cause<'a>]) -> Self {
        let mut nodes = diagnosis.fit.considered.clone();
        for cause in passed {
            nodes.subtract(&cause.nodes);
        }
        let subject = describe_nodes(nodes.len(), passed);
        Self {
            passed,
            nodes,
            subject,
        }
    }

    /// The subject, followed by "has" or "have".
    pub fn have(&self) -> String {
        format!("{} {}", self.subject, has_or_have(self.nodes.len()))
    }

    /// The node's name, if the pod names its node.
    pub fn named_node(&self) -> Option<&'a str> {
        named_node(self.passed)
    }
}

/// `spec.nodeName` has the lowest blame, so it is the first cause if it is one at all.
fn named_node<'a>(causes: &[Cause<'a>]) -> Option<&'a str> {
    let Constraint::NodeName(mismatch) = causes.first()?.constraint else {
        return None;
    };
    Some(mismatch.name)
}

fn describe_nodes(count: usize, passed: &[Cause<'_>]) -> String {
    if let Some(name) = named_node(passed) {
        return format!("node {name}");
    }
    let wanted = passed
        .iter()
        .map(|cause| wording(cause.constraint).describe_requirement());
    match (count, passed) {
        (1, []) => "the only node".into(),
        (_, []) => format!("all {count} nodes"),
        (1, _) => format!("the only node with {}", text::some_of(wanted, 3)),
        (_, _) => format!("the {count} nodes with {}", text::some_of(wanted, 3)),
    }
}

/// The verb for so many nodes.
pub fn has_or_have(count: usize) -> &'static str {
    if count == 1 { "has" } else { "have" }
}
