//! Annotations that will not do what they seem to. None of this needs the cluster.

use crate::{
    annotation::{SPREAD, SPREAD_BY, Strength},
    config::Config,
    diagnostic::FieldPath,
    model::{Workload, WorkloadKind},
    mutate::Rewrite,
    text,
};

/// Controllers that give every pod of a workload the same labels, but for those that the rewrite leaves out.
const KNOWN_CONTROLLERS: [&str; 8] = [
    "ReplicaSet",
    "Deployment",
    "StatefulSet",
    "DaemonSet",
    "ReplicationController",
    "Job",
    "CronJob",
    "Node",
];

pub fn misplaced_annotations(workload: &Workload) -> impl Iterator<Item = String> {
    let right_place = || {
        workload
            .kind
            .template_path()
            .join(&FieldPath::of("metadata.annotations"))
    };
    // A Deployment copies its own annotations to its ReplicaSets.
    let misplaced = workload
        .misplaced
        .iter()
        .filter(|_| workload.metadata.controller.is_none())
        .take(3);
    misplaced
        .map(move |wrong| format!("{wrong} has no effect there; move it to {}.", right_place()))
}

pub fn on_annotations(workload: &Workload, config: &Config) -> Vec<String> {
    let mut advice: Vec<_> = misplaced_annotations(workload).collect();
    let template = &workload.template.metadata.annotations;
    let is_known = |kind: &str| {
        KNOWN_CONTROLLERS.contains(&kind)
            || config.workloads.iter().any(|custom| custom.kind == kind)
    };
    let operator = workload
        .metadata
        .controller
        .as_ref()
        .filter(|controller| !is_known(&controller.kind));
    let operator =
        operator.filter(|_| template.contains_key(SPREAD) && !template.contains_key(SPREAD_BY));
    if operator.is_none() && workload.kind != WorkloadKind::DaemonSet {
        return advice;
    }
    let Ok(Rewrite {
        placement,
        additions,
    }) = Rewrite::of_manifest(workload, config)
    else {
        return advice;
    };
    if workload.kind == WorkloadKind::DaemonSet && !additions.is_empty() {
        advice.push("a DaemonSet picks its nodes before any webhook runs, so its berth/ annotations have no effect; write them out with berth rewrite.".into());
    }
    if let Some(operator) = operator.filter(|_| {
        placement
            .spread
            .iter()
            .any(|spread| spread.strength == Strength::Required)
    }) {
        let kind = text::clip(&operator.kind, 60);
        advice.push(format!("{SPREAD} is required, but if {kind} gives each pod a label of its own, they have no peers; name the shared labels in {SPREAD_BY}."));
    }
    advice
}
