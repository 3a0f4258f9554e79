//! Running pods that had the same obstacle as a template has, and were placed all the same.

use std::collections::BTreeSet;

use super::{
    evaluation::Evaluation,
    mutators::{PossibleChange, Remedy, requested_devices},
};
use crate::{
    index::NodeId,
    model::{Amounts, Name, Owner, PodInfo, Taint, TemplateSummary, Toleration, WorkloadKind},
    scheduler::Constraint,
    text,
};

/// A pod that holds a resource which its node does not list shows that something other than the
/// scheduler hands that resource out.
pub fn of_unlisted_resources(evaluation: &Evaluation<'_>) -> Option<PossibleChange> {
    let nodes = &evaluation.evaluator.cluster.nodes;
    // No webhook will send a Pod to another scheduler any more. So if some node lists the
    // resource, the default scheduler will check it.
    let is_pod = evaluation.workload.kind == WorkloadKind::Pod;
    let resources: Vec<Name> = requested_devices(evaluation)
        .filter(|resource| !(is_pod && nodes.has_resource(resource)))
        .filter(|resource| nodes.is_held_where_unlisted(resource))
        .cloned()
        .collect();
    let resource = text::clip(resources.first()?, 60);
    let why = format!("a running pod holds {resource}, which its node does not list");
    Some(PossibleChange::new(why, Remedy::IgnoreResource).without_requests(resources))
}

/// What admission must have done for the workload's own pods: tolerations that their template
/// lacked, and requests that it lowered.
pub fn of_own_pods(evaluation: &Evaluation<'_>) -> Option<PossibleChange> {
    let mut taints = BTreeSet::new();
    let mut resources = BTreeSet::new();
    for (node, pod) in evaluation.own_pods() {
        for rejection in &evaluation.fit.rejections {
            if !rejection.permanent.contains(node) {
                continue;
            }
            match &rejection.constraint {
                Constraint::Taints(untolerated)
                    if was_given_toleration(evaluation, pod, untolerated.taint) =>
                {
                    taints.insert(untolerated.taint);
                }
                Constraint::Resources(short)
                    if got_past_size(evaluation, pod, node, short.resource) =>
                {
                    resources.insert(short.resource);
                }
                _ => {}
            }
        }
    }
    if taints.is_empty() && resources.is_empty() {
        return None;
    }
    let why = "its own pods run there, so something changes them";
    Some(
        PossibleChange::new(why, Remedy::DryRun)
            .tolerating(taints.into_iter().map(Toleration::of_taint))
            .without_requests(resources.into_iter().map(Name::from)),
    )
}

/// A toleration that the pod's own template had is one that the author has removed since. Where
/// that template is not known, the pod gets the benefit of the doubt.
fn was_given_toleration(evaluation: &Evaluation<'_>, pod: &PodInfo, taint: &Taint) -> bool {
    let of_controller = template_of(evaluation, pod).map(|template| &template.tolerations);
    let written = of_controller.or(evaluation.old.map(|old| &old.template.spec.tolerations));
    taint.tolerated_by(&pod.tolerations)
        && !written.is_some_and(|written| taint.tolerated_by(written))
}

/// Whether the pod runs on a node that is too small for it, or for what its template requested.
///
/// Raising a request too far is the commonest mistake, so this needs proof. Only a ReplicaSet's
/// template gives it, because a StatefulSet's may be newer than its pods.
fn got_past_size(evaluation: &Evaluation<'_>, pod: &PodInfo, node: NodeId, resource: &str) -> bool {
    let nodes = evaluation.fit.context.nodes();
    let allocatable = nodes.resource(resource).allocatable.get(node);
    let exceeds_node = |requests: &Amounts| {
        requests
            .get(resource)
            .is_some_and(|amount| *amount > allocatable)
    };
    let is_of_replica_set = pod
        .controller
        .as_ref()
        .is_some_and(|owner| owner.kind == "ReplicaSet");
    let template = template_of(evaluation, pod).filter(|_| is_of_replica_set);
    exceeds_node(&pod.requests) || template.is_some_and(|template| exceeds_node(&template.requests))
}

fn template_of<'a>(evaluation: &Evaluation<'a>, pod: &PodInfo) -> Option<&'a TemplateSummary> {
    let objects = &evaluation.evaluator.cluster.objects;
    objects.template_of(pod.controller.as_ref()?, &pod.namespace)
}

/// The controllers of the workload's running pods, if no node could take its new pod.
pub fn controllers_needed(evaluation: &Evaluation<'_>) -> BTreeSet<Owner> {
    if !evaluation.fit.feasible_if_empty.is_empty() {
        return BTreeSet::new();
    }
    evaluation
        .own_pods()
        .filter_map(|(_, pod)| pod.controller.clone())
        .collect()
}
