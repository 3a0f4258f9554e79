//! Wording for pod affinity and anti-affinity.

use super::Wording;
use crate::{
    annotation::{Annotation, Origin},
    diagnostic::{Diagnostic, FieldPath},
    explain::{Diagnosis, labels, never::CandidateNodes},
    index::NodeSet,
    model::{Name, PodAffinityTerm, label},
    scheduler::{
        ExistingPod, SelectedPods,
        filter::pod_affinity::{self, ConflictingPod, PodAffinityViolation},
    },
};

impl Wording for PodAffinityViolation<'_> {
    fn field(&self, diagnosis: &Diagnosis<'_>) -> FieldPath {
        let placement = diagnosis.placement;
        match *self {
            Self::Affinity { index, term } => placement
                .origin_of_term(Annotation::Near, term)
                .map_or_else(|| field_of_term("podAffinity", index), Origin::field),
            Self::AntiAffinity { index, term } => placement
                .origin_of_term(Annotation::Avoid, term)
                .or_else(|| placement.origin_of_required_spread(&term.topology_key))
                .map_or_else(|| field_of_term("podAntiAffinity", index), Origin::field),
            Self::ExistingPodsAntiAffinity => FieldPath::of("metadata.labels"),
        }
    }

    fn describe_requirement(&self) -> String {
        match self {
            // Peers may come and go, so only the label matters in the long run.
            Self::Affinity { term, .. } => format!("a {} label", term.topology_key),
            Self::AntiAffinity { .. } => "no pod that its anti-affinity avoids".into(),
            Self::ExistingPodsAntiAffinity => "no pod that repels it".into(),
        }
    }

    fn describe_failing_nodes(&self, diagnosis: &Diagnosis<'_>, nodes: &NodeSet) -> String {
        let context = diagnosis.fit.context;
        match self {
            Self::Affinity { term, .. } => {
                let key = &term.topology_key;
                if !nodes.intersects(&context.nodes().labels().with_key(key)) {
                    return format!("without {}", self.describe_requirement());
                }
                format!(
                    "{} without a pod that has {}, which its pod affinity needs",
                    diagnosis.in_a_domain(key),
                    selector_of(term)
                )
            }
            Self::AntiAffinity { term, .. } => {
                let topology_key = &term.topology_key;
                let selected = pod_affinity::pods_selected_by(context, term);
                let pod =
                    diagnosis.name_one_of(one_affecting(diagnosis, &selected, topology_key, nodes));
                let in_a_domain = diagnosis.in_a_domain(topology_key);
                format!("{in_a_domain} with {pod}, which its anti-affinity avoids")
            }
            Self::ExistingPodsAntiAffinity => {
                let first =
                    first_affecting(diagnosis, pod_affinity::repelling_pods(context), nodes);
                let pod = diagnosis.name_one_of(first.map(|first| first.existing));
                let key = first.map_or(label::HOSTNAME, |first| first.topology_key);
                let in_a_domain = diagnosis.in_a_domain(key);
                format!("{in_a_domain} with {pod}, whose anti-affinity repels this pod")
            }
        }
    }

    fn explain_never(
        &self,
        diagnosis: &Diagnosis<'_>,
        candidates: &CandidateNodes<'_>,
    ) -> Option<Diagnostic> {
        match self {
            Self::Affinity { term, .. } => Some(labels::missing_topology_key(
                diagnosis,
                candidates,
                &term.topology_key,
                "pod affinity",
            )),
            Self::AntiAffinity { .. } | Self::ExistingPodsAntiAffinity => None,
        }
    }

    /// Where a peer does exist, says why the pod cannot join it.
    fn wait_note(&self, diagnosis: &Diagnosis<'_>) -> Option<String> {
        let Self::Affinity { term, .. } = self else {
            return None;
        };
        let peers = pod_affinity::pods_selected_by(diagnosis.fit.context, term);
        let peer = peers
            .iter()
            .min_by_key(|peer| diagnosis.naming_order(peer))?;
        let reason = diagnosis.reasons_on(peer.node).into_iter().next()?.message;
        let peer = diagnosis.name_one_of([peer]);
        Some(format!("That would be {peer}, but {reason}."))
    }
}

fn field_of_term(list: &str, index: usize) -> FieldPath {
    FieldPath::of("spec.affinity")
        .field(list)
        .field("requiredDuringSchedulingIgnoredDuringExecution")
        .index(index)
}

fn selector_of(term: &PodAffinityTerm) -> String {
    match &term.selector {
        Some(selector) => selector.to_string(),
        None => "a labelSelector to match".into(),
    }
}

/// As [`first_affecting`], but it looks at the pods of other namespaces, which may be very many,
/// only if it must.
fn one_affecting<'a>(
    diagnosis: &Diagnosis<'_>,
    pods: &SelectedPods<'a>,
    topology_key: &'a Name,
    nodes: &NodeSet,
) -> Option<ExistingPod<'a>> {
    let conflicting = |existing| ConflictingPod {
        existing,
        topology_key,
    };
    let of_own_namespace = first_affecting(
        diagnosis,
        pods.of_own_namespace()
            .sample_on(nodes)
            .iter()
            .map(conflicting),
        nodes,
    );
    let mut all = pods.iter().map(conflicting);
    let first = match of_own_namespace {
        Some(first) => first,
        None if diagnosis.is_for_cli => first_affecting(diagnosis, all, nodes)?,
        // It will not be named, so any will do.
        None => all.find(|pod| affects(diagnosis, *pod, nodes))?,
    };
    Some(first.existing)
}

/// Of the pods whose domain holds some of `nodes`, the one that a message names.
fn first_affecting<'a>(
    diagnosis: &Diagnosis<'_>,
    pods: impl IntoIterator<Item = ConflictingPod<'a>>,
    nodes: &NodeSet,
) -> Option<ConflictingPod<'a>> {
    let order = |pod: ConflictingPod<'a>| (diagnosis.naming_order(&pod.existing), pod.topology_key);
    let mut first = None;
    for pod in pods {
        // Comparing names is cheaper than looking at a domain, so it comes first.
        if first.is_none_or(|first| order(pod) < order(first)) && affects(diagnosis, pod, nodes) {
            first = Some(pod);
        }
    }
    first
}

fn affects(diagnosis: &Diagnosis<'_>, pod: ConflictingPod<'_>, nodes: &NodeSet) -> bool {
    let node = pod.existing.node;
    if nodes.contains(node) {
        return true;
    }
    let domain = diagnosis.nodes().domain(node, pod.topology_key);
    domain.is_some_and(|domain| domain.count_in(nodes) > 0)
}
