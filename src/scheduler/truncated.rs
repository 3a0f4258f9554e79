//! Whether a fit could be otherwise, for what the view left out of pods that were too large to keep whole.

use super::{ExistingPod, Fit};
use crate::{
    index::IndexKey,
    model::{PodAffinityTerm, Truncation, VolumeSource},
};

impl<'a> Fit<'a> {
    fn truncated_pods(&self) -> impl Iterator<Item = (ExistingPod<'a>, &'a Truncation)> {
        let context = self.context.with_nominees();
        let pods = context.existing_pods(
            context.cluster.pods.with_keys([IndexKey::Truncated]),
            |pod| pod.truncation.is_some(),
        );
        pods.into_iter()
            .filter_map(|one| Some((one, one.pod.truncation.as_deref()?)))
    }

    /// A pod that may hold more than the view knows, if such pods could keep this one off every feasible node.
    pub fn truncated_obstacle(&self) -> Option<ExistingPod<'a>> {
        let (context, own) = (self.context, &self.context.pod.metadata);
        let mut pods = self.truncated_pods().peekable();
        pods.peek()?;
        let namespace_labels = context.cluster.objects.namespace_labels(&own.namespace);
        let wants_ports = context.pod.spec.host_ports().next().is_some();
        let wants_devices = context
            .requests
            .keys()
            .any(|resource| resource.contains(['/', '-']));
        let (mut sure, mut last) = (self.feasible.clone(), None);
        for (other, lacks) in pods {
            let before = sure.len();
            if lacks.terms
                || lacks.requests && wants_devices
                || lacks.ports && wants_ports
                || lacks.volumes && self.has_volumes()
                || lacks.labels && self.looks_at_labels_in(other)
            {
                sure.set(other.node, false);
            }
            let repels = |term: &&PodAffinityTerm| {
                term.selects(&own.labels)
                    && term.covers(&other.pod.namespace, &own.namespace, &namespace_labels)
            };
            for term in lacks.widened.iter().filter(repels) {
                context
                    .nodes()
                    .domain(other.node, &term.topology_key)
                    .inspect(|domain| sure.remove(&domain.to_set()));
            }
            if sure.len() < before {
                last = Some(other);
            }
        }
        last.filter(|_| sure.is_empty())
    }

    /// A pod whose missing labels or claims might be what lets this one run now.
    pub fn truncated_peer(&self) -> Option<ExistingPod<'a>> {
        let mut pods = self.truncated_pods();
        let may_share_a_volume =
            |other: ExistingPod<'_>| self.has_volumes() && self.possible.contains(other.node);
        pods.find(|(other, lacks)| {
            lacks.labels && self.looks_at_labels_in(*other)
                || lacks.volumes && may_share_a_volume(*other)
        })
        .map(|(other, _)| other)
    }

    fn has_volumes(&self) -> bool {
        self.context
            .pod
            .spec
            .volumes
            .iter()
            .any(|volume| volume.source != VolumeSource::Other)
    }

    /// Whether a rule that the pod must meet selects pods in the namespace of another.
    fn looks_at_labels_in(&self, other: ExistingPod<'_>) -> bool {
        let (pod, namespace) = (self.context.pod, &other.pod.namespace);
        let mut terms = pod
            .spec
            .required_affinity()
            .iter()
            .chain(pod.spec.required_anti_affinity());
        terms
            .any(|term| super::filter::pod_affinity::own_term_covers(self.context, term, namespace))
            || *namespace == pod.metadata.namespace && pod.spec.hard_spread().next().is_some()
    }
}
