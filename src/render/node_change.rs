//! The warnings and the denial for a change to a Node or a NodePool.

use std::collections::BTreeSet;

use crate::{
    diagnostic::{Code, Diagnostic, Fix},
    guard::{BlindSpot, Change, Impact, NodeEdit, WorkloadName},
    model::Name,
    text::{WARNING_LENGTH, clip, count, some_of},
};

/// The most that the description of a change takes of a line, which leaves room for a workload's name.
const MAX_CHANGE_LENGTH: usize = 130;

/// How many workloads a denial lists under its first line.
const WORKLOADS_IN_DENIAL: usize = 10;

/// Such as `without disk=ssd on n1, 1 workload fits no node: Deployment shop/ledger`.
pub fn stranded(change: &Change, impact: &Impact) -> Option<Diagnostic> {
    let workloads = &impact.stranded.found;
    let subject = match workloads.len() {
        0 => return None,
        1 => "1 workload fits".to_owned(),
        several => format!("{several} workloads fit"),
    };
    let (message, named) = with_names(
        &format!("{}, {subject} no node", describe(change)),
        workloads,
    );
    let mut diagnostic = Diagnostic::warning(Code::Stranded, message);
    if named < workloads.len() {
        let others = some_of(workloads.iter().skip(named), WORKLOADS_IN_DENIAL);
        diagnostic = diagnostic.with_note(format!("The others: {others}."));
    }
    Some(diagnostic)
}

/// Adds the way around a denial.
pub fn with_override(stranded: Diagnostic, change: &Change) -> Diagnostic {
    let (resource, name) = match change {
        Change::EditNode(edit) => ("node", &edit.old.name),
        Change::DeleteNode(node) => ("node", &node.name),
        Change::EditPool { old, .. } => ("nodepool", &old.name),
        Change::DeletePool { name, .. } => ("nodepool", name),
    };
    stranded.with_fix(Fix::Line(format!(
        "Give them another node first. To go ahead anyway: kubectl annotate {resource} {name} berth/fit=warn"
    )))
}

/// What is never a reason to deny: the pods that are deleted, and what berth could not check.
pub fn other_warnings(change: &Change, impact: &Impact) -> Vec<Diagnostic> {
    let mut warnings = Vec::new();
    if impact.deleted_pods > 0 {
        let pods = count(impact.deleted_pods, "running pod");
        let lead = format!("{}, Kubernetes deletes {pods}", describe(change));
        let (message, _) = with_names(&lead, &impact.disrupted);
        warnings.push(Diagnostic::warning(Code::Advice, message));
    }
    if let Some(message) = not_checked(impact) {
        warnings.push(Diagnostic::warning(Code::Unknown, message));
    }
    warnings
}

fn not_checked(impact: &Impact) -> Option<String> {
    let why = match impact.blind_spot {
        Some(BlindSpot::NoWorkloads) => "berth reads them only after a restart".to_owned(),
        Some(BlindSpot::Unsynced(kind)) => {
            format!("berth has no current list of the {}", kind.resource())
        }
        Some(BlindSpot::OverLimit) => "that takes more work than berth's limit allows".to_owned(),
        None if impact.stranded.unchecked == 0 => return None,
        None => {
            let workloads = count(impact.stranded.unchecked, "workload");
            return Some(format!(
                "{workloads} not checked: that takes more work or memory than berth's limit allows"
            ));
        }
    };
    Some(format!("workloads not checked: {why}"))
}

/// `lead` with as many of the names as a warning holds, and how many that is.
fn with_names(lead: &str, workloads: &BTreeSet<WorkloadName>) -> (String, usize) {
    let line = |named| format!("{lead}: {}", some_of(workloads.iter(), named));
    let more = (2..=workloads.len()).take_while(|named| line(*named).len() < WARNING_LENGTH);
    let named = more.last().unwrap_or(1);
    (line(named), named)
}

fn describe(change: &Change) -> String {
    let description = match change {
        Change::EditNode(edit) => {
            let (differences, node) = (differences(edit), &edit.old.name);
            let room = MAX_CHANGE_LENGTH
                .saturating_sub(node.len())
                .max(MAX_CHANGE_LENGTH / 2);
            return format!(
                "{} on {}",
                clip(&differences, room),
                clip(node, MAX_CHANGE_LENGTH / 2)
            );
        }
        Change::DeleteNode(node) => format!("without node {}", node.name),
        Change::EditPool { old, .. } => format!("with this change to NodePool {}", old.name),
        Change::DeletePool { name, .. } => format!("without NodePool {name}"),
    };
    clip(&description, MAX_CHANGE_LENGTH).into_owned()
}

fn differences(edit: &NodeEdit) -> String {
    let label = |key: &Name| match (edit.new.labels.get(key), edit.old.labels.get(key)) {
        (Some(value), _) => format!("with {key}={value}"),
        (None, Some(value)) if !value.is_empty() => format!("without {key}={value}"),
        (None, _) => format!("without {key}"),
    };
    let taints = edit
        .added_taints
        .iter()
        .map(|taint| format!("with taint {taint}"));
    let all: Vec<_> = taints
        .chain(edit.changed_labels.iter().map(label))
        .collect();
    match all.as_slice() {
        [first, others @ ..] if others.len() > 1 => {
            format!("{first} and {} other changes", others.len())
        }
        few => few.join(" and "),
    }
}
