//! Volumes that cannot work for a pod that names its node. The scheduler is what matches a volume to
//! a node, and such a pod bypasses it.

use super::{AdviceContext, warning};
use crate::{
    diagnostic::{Diagnostic, FieldPath, Fix},
    model::label,
    scheduler::{
        FilterContext,
        filter::{
            claims::{self, PodClaim},
            node_affinity,
        },
    },
    text,
};

pub fn beside_node_name(context: &AdviceContext<'_>) -> Option<Diagnostic> {
    let filtered = context.fit.context;
    let name = filtered.pod.spec.node_name.as_ref()?;
    let node = filtered.nodes().id(name)?;
    let (pod_claims, _) = claims::look_up(filtered);
    let field = FieldPath::of("spec.nodeName");
    for pod_claim in &pod_claims {
        let claim = text::clip(&pod_claim.source.name, 60);
        if waits_for_scheduler(filtered, pod_claim) {
            let message = format!(
                "PVC {claim} will never bind: it waits for the scheduler, which nodeName bypasses"
            );
            let host = filtered.nodes().get(node).labels.get(label::HOSTNAME);
            let host = host
                .filter(|_| !context.diagnosis.hides_node_details)
                .unwrap_or(name);
            let fix = format!(
                "in its place, write nodeSelector: {{{}: {host}}}",
                label::HOSTNAME
            );
            return Some(warning(message, field).with_fix(Fix::Inline(fix)));
        }
        if let Some(terms) = pod_claim.volume.and_then(|volume| volume.affinity.as_ref())
            && !terms
                .iter()
                .any(|term| node_affinity::matching_nodes(filtered.nodes(), term).contains(node))
        {
            let message =
                format!("PVC {claim} cannot be mounted on {name}, which nodeName asks for");
            let fix = Fix::Inline("remove nodeName, and the pod goes where its volume is".into());
            return Some(warning(message, field).with_fix(fix));
        }
    }
    None
}

/// A volume that is reserved for the claim binds to it without the scheduler.
fn waits_for_scheduler(context: FilterContext<'_>, pod_claim: &PodClaim<'_>) -> bool {
    let namespace = &context.pod.metadata.namespace;
    let mut reservations = context
        .cluster
        .objects
        .volumes()
        .filter_map(|(_, volume)| volume.claim.as_ref());
    pod_claim.waits_for_consumer()
        && pod_claim.claim.selected_node.is_none()
        && !reservations.any(|reserved| {
            reserved.name == pod_claim.source.name && reserved.namespace == *namespace
        })
}
