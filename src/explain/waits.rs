//! Explains a pod that some nodes could take, though none can now.

use super::{
    Diagnosis,
    cause::{self, Cause},
    filter::wording,
};
use crate::{
    diagnostic::{Code, Diagnostic},
    index::NodeSet,
    scheduler::{Constraint, FilterPlugin, Fit, filter::claims::ClaimState},
    text,
};

const CAUSES_SHOWN: usize = 3;

pub fn explain(diagnosis: &Diagnosis<'_>) -> Diagnostic {
    let causes = cause::transient(diagnosis);
    let message = match causes.as_slice() {
        _ if diagnosis.hides_node_details => "no matching node can take it now".into(),
        [cause] => describe_only_cause(diagnosis, cause),
        causes => describe_causes(diagnosis, causes),
    };
    let mut diagnostic = Diagnostic::warning(Code::Waits, message);
    if let Some(first) = causes.first() {
        diagnostic = diagnostic.at(wording(first.constraint).field(diagnosis));
    }
    if !diagnosis.hides_node_details {
        let mut shown = causes.iter().take(CAUSES_SHOWN);
        diagnostic.fix = shown.find_map(|cause| wording(cause.constraint).wait_fix(diagnosis));
    }
    if diagnosis.is_for_cli && !diagnosis.hides_node_details {
        diagnostic.notes.extend(define_matching_node(diagnosis.fit));
        for cause in causes.iter().take(CAUSES_SHOWN) {
            diagnostic
                .notes
                .extend(wording(cause.constraint).wait_note(diagnosis));
        }
    }
    diagnostic
}

/// Whether some node would be feasible once the claims are provisioned.
pub fn is_only_for_provisioning(fit: &Fit<'_>) -> bool {
    let mut remaining = fit.feasible_if_empty.clone();
    for rejection in &fit.rejections {
        let is_provisioning = matches!(
            &rejection.constraint,
            Constraint::Claims(unready) if unready.state == ClaimState::Provisioning
        );
        if !is_provisioning {
            remaining.subtract(&rejection.nodes);
        }
    }
    !remaining.is_empty()
}

/// Such as "all 3 matching nodes are cordoned".
fn describe_only_cause(diagnosis: &Diagnosis<'_>, cause: &Cause<'_>) -> String {
    let wording = wording(cause.constraint);
    if let Some(reason) = wording.wait_reason(diagnosis) {
        return reason;
    }
    let possible = &diagnosis.fit.feasible_if_empty;
    let state = wording.describe_failing_nodes(diagnosis, possible);
    let tied = tied_by_claim(diagnosis.fit);
    match (possible.len(), possible.iter().next()) {
        (1, Some(node)) => {
            let name = &diagnosis.nodes().get(node).name;
            format!("the only matching node{tied}, {name}, is {state}")
        }
        (count, _) => format!("all {count} matching nodes{tied} are {state}"),
    }
}

/// Such as "of the 3 matching nodes, 1 is cordoned, 2 are out of pod slots".
fn describe_causes(diagnosis: &Diagnosis<'_>, causes: &[Cause<'_>]) -> String {
    let possible = &diagnosis.fit.feasible_if_empty;
    // Each node is counted once, for its first cause.
    let mut uncounted = possible.clone();
    let mut counted = Vec::new();
    for cause in causes {
        let nodes = uncounted.intersection(&cause.nodes);
        uncounted.subtract(&nodes);
        counted.push((cause.constraint, nodes));
    }
    let parts = counted
        .iter()
        .map(|(constraint, nodes)| count_in_state(diagnosis, constraint, nodes));
    let parts = text::some_of(parts, CAUSES_SHOWN);
    let tied = tied_by_claim(diagnosis.fit);
    format!("of the {} matching nodes{tied}, {parts}", possible.len())
}

/// Words to follow "matching nodes" if a volume makes them fewer, which the pod's spec does not show.
fn tied_by_claim(fit: &Fit<'_>) -> String {
    let mut narrowing = fit
        .rejections
        .iter()
        .filter(|rejection| rejection.permanent.intersects(&fit.considered));
    match narrowing.find_map(|rejection| rejection.constraint.tying_claim()) {
        Some(claim) => format!(" for PVC {}", text::clip(&claim.name, 60)),
        None => String::new(),
    }
}

fn count_in_state(
    diagnosis: &Diagnosis<'_>,
    constraint: &Constraint<'_>,
    nodes: &NodeSet,
) -> String {
    let state = wording(constraint).describe_failing_nodes(diagnosis, nodes);
    match nodes.len() {
        1 => format!("1 is {state}"),
        count => format!("{count} are {state}"),
    }
}

/// A note on what "matching" means, if the pod rules out any node by more than a taint.
fn define_matching_node(fit: &Fit<'_>) -> Option<String> {
    let mut wanted = Vec::new();
    for rejection in &fit.rejections {
        if rejection.constraint.plugin() != FilterPlugin::TaintToleration
            && rejection.permanent.intersects(&fit.considered)
        {
            wanted.push(wording(&rejection.constraint).describe_requirement());
        }
    }
    if wanted.is_empty() {
        return None;
    }
    let wanted = text::some_of(wanted.iter(), 4);
    Some(format!("A matching node is one with {wanted}."))
}
