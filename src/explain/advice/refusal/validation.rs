//! What is valid in a template, and no longer once the pod has its labels and its defaults.

use super::{AdviceContext, container_name, containers, refusal, warning, written};
use crate::{
    diagnostic::{Diagnostic, FieldPath, Fix},
    model::{Feature, LabelSelector, Name, ResourceList, WorkloadKind, label},
    quantity::Quantity,
    text,
};

/// The revision label is the name, a dash and a hash of up to ten characters, within 63.
const MAX_STATEFUL_SET_NAME: usize = 52;

pub fn find(context: &AdviceContext<'_>) -> Option<Diagnostic> {
    repeated_label_key(context)
        .or_else(|| long_name(context))
        .or_else(|| gated_with_node_name(context))
        .or_else(|| padded_image(context))
        .or_else(|| beyond_pod_level(context))
}

/// The API server merges `matchLabelKeys` into the selector, and then refuses a key that is there
/// twice.
fn repeated_label_key(context: &AdviceContext<'_>) -> Option<Diagnostic> {
    let spec = &context.workload.template.spec;
    let labels = &context.fit.context.pod.metadata.labels;
    let repeated = |keys: &[Name], selector: Option<&LabelSelector>| {
        let tested = selector?.requirements();
        let mut on_pod = keys.iter().filter(|key| labels.contains_key(key));
        on_pod
            .find(|key| tested.iter().any(|requirement| requirement.key == **key))
            .cloned()
    };
    let mut constraints = spec.topology_spread.iter().enumerate();
    let in_constraint = constraints.find_map(|(index, constraint)| {
        let key = repeated(&constraint.match_label_keys, constraint.selector.as_ref())?;
        Some((
            key,
            FieldPath::of("spec.topologySpreadConstraints").index(index),
        ))
    });
    let required = spec
        .required_pod_affinity()
        .iter()
        .chain(spec.required_pod_anti_affinity());
    let mut terms = required.chain(spec.preferred_pod_terms().map(|(_, term)| term));
    let in_term = || {
        let key =
            terms.find_map(|term| repeated(&term.match_label_keys, term.selector.as_ref()))?;
        let is_kept = context
            .fit
            .context
            .version()
            .has(Feature::AffinityLabelKeys);
        is_kept.then(|| (key, FieldPath::of("spec.affinity")))
    };
    let (key, field) = in_constraint.or_else(in_term)?;
    let why = format!(
        "{} is in both matchLabelKeys and the labelSelector",
        text::clip(&key, 80)
    );
    Some(refusal(context, why, "take it out of one of them", &field))
}

fn long_name(context: &AdviceContext<'_>) -> Option<Diagnostic> {
    let workload = context.workload;
    if workload.kind != WorkloadKind::StatefulSet
        || workload.metadata.name.len() <= MAX_STATEFUL_SET_NAME
    {
        return None;
    }
    let why = format!(
        "the name is too long for the label {}, which holds it and a hash",
        label::CONTROLLER_REVISION
    );
    let fix = Fix::Inline(format!("shorten it to {MAX_STATEFUL_SET_NAME} characters"));
    Some(warning(why, FieldPath::of("metadata.name")).with_fix(fix))
}

fn gated_with_node_name(context: &AdviceContext<'_>) -> Option<Diagnostic> {
    let spec = &context.workload.template.spec;
    (spec.has_scheduling_gates && spec.node_name.is_some()).then(|| {
        let why = "a pod with schedulingGates may have no nodeName".into();
        refusal(
            context,
            why,
            "remove one of them",
            &FieldPath::of("spec.nodeName"),
        )
    })
}

/// An image that is all blank is a placeholder, which one of OpenShift's triggers fills in.
fn padded_image(context: &AdviceContext<'_>) -> Option<Diagnostic> {
    let mut containers = containers(&context.workload.template.spec);
    let (container, field) = containers
        .find(|(container, _)| ![&*container.image, ""].contains(&container.image.trim()))?;
    let why = format!(
        "the image of {} starts or ends with white space",
        container_name(container)
    );
    Some(refusal(
        context,
        why,
        "remove that",
        &field().field("image"),
    ))
}

/// With their defaults, the containers may come to more than the pod as a whole is given.
fn beyond_pod_level(context: &AdviceContext<'_>) -> Option<Diagnostic> {
    let spec = &context.fit.context.pod.spec;
    if !spec.has_pod_level_resources() {
        return None;
    }
    let requests = spec.container_requests();
    let of_pod = &spec.resources;
    let (resource, needed, given) = first_above(&requests, &of_pod.limits)
        .or_else(|| first_above(&requests, &of_pod.requests))
        .or_else(|| {
            spec.containers
                .iter()
                .find_map(|container| first_above(&container.resources.limits, &of_pod.limits))
        })?;
    let (needed, given) = (written(resource, needed), written(resource, given));
    let why = format!(
        "its containers come to {needed} {resource}, and spec.resources gives the pod {given}"
    );
    Some(refusal(
        context,
        why,
        "raise that, or give each container less",
        &FieldPath::of("spec.resources"),
    ))
}

/// A resource of which `list` has more than its bound, with both quantities.
fn first_above<'a>(
    list: &ResourceList,
    bounds: &'a ResourceList,
) -> Option<(&'a Name, Quantity, Quantity)> {
    bounds.iter().find_map(|(resource, bound)| {
        let quantity = list.get(resource).filter(|quantity| *quantity > bound)?;
        Some((resource, *quantity, *bound))
    })
}
