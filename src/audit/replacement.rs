//! What would become of a pod that left its node: whether anything makes it again, and where that pod could go.

use super::AuditContext;
use crate::{
    decide::{NodeSearch, SchedulingResult, Verdict},
    index::{Cluster, NodeId, NodeSet},
    model::{AssignedPod, Pod, PodRecord, Workload, WorkloadKind},
};

#[derive(Default)]
pub struct Replacement {
    /// The ready nodes that would take the next pod and keep it, its own among them.
    pub open: NodeSet,
    /// berth has no doubt of that.
    pub is_sure: bool,
    /// The next pod, on the best other node.
    pub placed: Option<AssignedPod>,
    pub sentence: String,
}

impl Replacement {
    fn nowhere(why: &str) -> Self {
        Self {
            sentence: format!("Nowhere to move: {why}"),
            ..Self::default()
        }
    }
}

impl AuditContext<'_> {
    /// `node` is absent if it is gone. With `scored`, the scheduler's scores choose among the open nodes.
    pub(super) fn outlook(
        &self,
        cluster: &Cluster,
        pod: &PodRecord,
        node: Option<NodeId>,
        scored: bool,
    ) -> Replacement {
        let ending = self.ending(pod);
        match self.place_for_copy(cluster, pod, node, scored) {
            Ok(Replacement { open, is_sure, .. }) if let Some(why) = ending => Replacement {
                open,
                is_sure,
                ..Replacement::nowhere(why)
            },
            Ok(outlook) => outlook,
            Err(why) => Replacement::nowhere(ending.unwrap_or(&why)),
        }
    }

    fn place_for_copy(
        &self,
        cluster: &Cluster,
        pod: &PodRecord,
        node: Option<NodeId>,
        scored: bool,
    ) -> Result<Replacement, String> {
        let ask = |next: Pod, among: &NodeSet, scored| {
            let prospect = self
                .evaluator(cluster)
                .schedule_replacement(next, NodeSearch { among, scored });
            prospect
                .map_err(|broken| format!("its replacement would be denied: {}", broken.message))
        };
        let mut open = self.ready.without(cluster.nodes.cordoned());
        let tolerations = &pod.template.pod.spec.tolerations;
        for (_, nodes) in cluster
            .nodes
            .taints()
            .filter(|(taint, _)| taint.expels(tolerations))
        {
            open.remove(&nodes.to_set());
        }
        let mut is_sure = true;
        // The running pod shows what webhooks add, and the template what was edited since. Both must fit.
        if let Some(owner) = self
            .owner(pod)
            .filter(|owner| has_editable_template(owner) && !self.is_pinned(pod))
        {
            let SchedulingResult {
                verdict,
                feasible,
                obstacle,
                ..
            } = ask(remade(pod, owner), &NodeSet::default(), false)?;
            if let Some(why) = obstacle.filter(|_| feasible.is_empty()) {
                return Err(format!(
                    "as its {} would make it now, {why}",
                    owner.kind.name()
                ));
            }
            open.keep(&feasible);
            is_sure = verdict == Verdict::Fits;
        }
        let mut others = open.clone();
        node.inspect(|node| others.set(*node, false));
        let SchedulingResult {
            verdict,
            obstacle,
            feasible,
            placed,
            ..
        } = ask(pod.to_pod(), &others, scored)?;
        open.keep(&feasible);
        is_sure &= verdict == Verdict::Fits;
        let sentence = match (&placed, obstacle) {
            (None, why) => {
                Replacement::nowhere(
                    why.map(|why| why.to_string())
                        .as_deref()
                        .unwrap_or("no other ready node would keep it."),
                )
                .sentence
            }
            (Some(there), Some(doubt)) => format!("It might go to {}, but {doubt}", there.node),
            (Some(there), None) if node.is_some_and(|node| feasible.contains(node)) => {
                format!(
                    "It can go to {}, though the scheduler may put it back.",
                    there.node
                )
            }
            (Some(there), None) => format!("It can go to {}.", there.node),
        };
        Ok(Replacement {
            open,
            is_sure,
            placed,
            sentence,
        })
    }

    /// Why no pod would take its place on another node, however much room there is.
    fn ending(&self, pod: &PodRecord) -> Option<&'static str> {
        let (metadata, owners) = (&pod.template.pod.metadata, &pod.template.owners);
        // Such an owner adopts a pod that has no controller.
        let makes_pods = |kind: &str| {
            WorkloadKind::all_built_in()
                .skip(1)
                .any(|known| known.name() == kind)
        };
        if metadata.is_static() {
            Some("a static pod belongs to its node.")
        } else if metadata.controller.is_none()
            && !owners.iter().any(|owner| makes_pods(&owner.kind))
        {
            Some("no controller would make it again.")
        } else if self.owner(pod).is_some_and(|owner| owner.on_last_try) {
            Some("its Job would fail, and not make it again.")
        } else {
            self.is_pinned(pod).then_some("its template sets nodeName.")
        }
    }

    /// A running pod does not tell whether the scheduler or its template chose its node.
    pub(super) fn is_pinned(&self, pod: &PodRecord) -> bool {
        self.owner(pod)
            .is_some_and(|owner| pod.node.is_some() && owner.template.spec.node_name == pod.node)
    }

    /// The nearest one whose template is known.
    fn owner(&self, pod: &PodRecord) -> Option<&Workload> {
        let controller = pod.template.pod.metadata.controller.as_ref();
        let nearest =
            controller.and_then(|controller| self.records.workload(pod.namespace(), controller));
        nearest.or_else(|| self.records.workload(pod.namespace(), &pod.workload()))
    }
}

/// An edit to such a template need not replace its pods. A Deployment's edit goes to a new `ReplicaSet`.
fn has_editable_template(owner: &Workload) -> bool {
    matches!(
        owner.kind,
        WorkloadKind::StatefulSet | WorkloadKind::ReplicaSet | WorkloadKind::ReplicationController
    )
}

/// The pod as its owner would make it now. It keeps its name, and so its claims.
fn remade(pod: &PodRecord, owner: &Workload) -> Pod {
    let (mut next, Pod { metadata, spec }) = (pod.to_pod(), owner.template.clone());
    let mut volumes = std::mem::replace(&mut next.spec, spec).volumes;
    volumes.retain(|volume| {
        owner
            .claim_templates
            .iter()
            .any(|(name, _)| *name == volume.name)
    });
    next.spec
        .volumes
        .retain(|own| volumes.iter().all(|claim| claim.name != own.name));
    next.spec.volumes.extend(volumes);
    next.metadata.labels.extend(metadata.labels);
    next.metadata.annotations = metadata.annotations;
    next
}
