//! Whether a fit could be wrong because of truncated pods. The view keeps only
//! part of a very large pod, and its [`Truncation`] says which parts are missing.

use super::{ExistingPod, FilterContext, Fit, filter::pod_affinity, replicas::uses_storage};
use crate::{
    index::IndexKey,
    model::{Name, Truncation},
};

/// A truncated pod, if such pods together might rule out every feasible node.
pub fn possible_conflict<'a>(fit: &Fit<'a>) -> Option<ExistingPod<'a>> {
    let context = fit.context;
    let mut truncated = truncated_pods(context).peekable();
    truncated.peek()?;

    let own = &context.pod.metadata;
    let namespace_labels = context.cluster.objects.namespace_labels(&own.namespace);
    let uses_host_ports = context.pod.spec.host_ports().next().is_some();
    // Truncation may drop extended resources and huge pages, whose names have these characters.
    let mut resources = context.requests.keys();
    let requests_other_resources = resources.any(|resource| resource.contains(['/', '-']));

    let mut certain = fit.feasible.clone();
    let mut obstacle = None;
    for (other, missing) in truncated {
        let certain_before = certain.len();
        let may_conflict_on_node = missing.terms
            || (missing.requests && requests_other_resources)
            || (missing.ports && uses_host_ports)
            || (missing.volumes && uses_storage(&context.pod.spec))
            || (missing.labels && selects_pods_in(context, &other.pod.namespace));
        if may_conflict_on_node {
            certain.set(other.node, false);
        }
        for term in &missing.widened {
            if term.selects(&own.labels)
                && term.applies_to_namespace(
                    &other.pod.namespace,
                    &own.namespace,
                    &namespace_labels,
                )
                && let Some(domain) = context.nodes().domain(other.node, &term.topology_key)
            {
                certain.subtract(&domain.to_set());
            }
        }
        if certain.len() < certain_before {
            obstacle = Some(other);
        }
    }
    if certain.is_empty() { obstacle } else { None }
}

/// A truncated pod that might satisfy the pod's affinity or spread, or share its volume.
pub fn possible_peer<'a>(fit: &Fit<'a>) -> Option<ExistingPod<'a>> {
    let context = fit.context;
    for (other, missing) in truncated_pods(context) {
        if missing.labels && selects_pods_in(context, &other.pod.namespace) {
            return Some(other);
        }
        if missing.volumes
            && uses_storage(&context.pod.spec)
            && fit.feasible_if_empty.contains(other.node)
        {
            return Some(other);
        }
    }
    None
}

fn truncated_pods(
    context: FilterContext<'_>,
) -> impl Iterator<Item = (ExistingPod<'_>, &Truncation)> {
    context
        .with_nominees()
        .existing_pods([IndexKey::Truncated], |pod| pod.truncation.is_some())
        .into_iter()
        .filter_map(|existing| Some((existing, existing.pod.truncation.as_deref()?)))
}

/// Whether a required term or a hard spread constraint selects pods in the namespace.
fn selects_pods_in(context: FilterContext<'_>, namespace: &Name) -> bool {
    let spec = &context.pod.spec;
    let affinity = spec.required_pod_affinity().iter();
    let mut terms = affinity.chain(spec.required_pod_anti_affinity());
    if terms.any(|term| pod_affinity::own_term_covers(context, term, namespace)) {
        return true;
    }
    *namespace == context.pod.metadata.namespace && spec.required_topology_spread().next().is_some()
}
