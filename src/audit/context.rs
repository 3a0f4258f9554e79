//! What every step of an audit reads, and no step changes.

use super::{AuditOptions, what_if::AppliedWhatIfs};
use crate::{
    decide::{Audience, Evaluator},
    index::{Cluster, NodeSet, Records},
    model::{Kind, ObjectKey, PodRecord, Workload},
};

/// The audit's options, and the facts about the cluster that no move changes.
pub struct AuditContext<'a> {
    pub options: AuditOptions<'a>,
    /// Every pod and workload, as they were before the plan moved any.
    pub records: &'a Records,
    pub applied_what_ifs: AppliedWhatIfs,
    pub ready_nodes: NodeSet,
    /// The ready nodes that the policy's `nodeSelector` selects.
    pub policy_nodes: NodeSet,
    pub incomplete: Option<IncompleteView>,
}

impl<'a> AuditContext<'a> {
    pub fn new(
        options: AuditOptions<'a>,
        records: &'a Records,
        applied_what_ifs: AppliedWhatIfs,
        cluster: &Cluster,
    ) -> Self {
        let nodes = &cluster.nodes;
        let ready_nodes = nodes
            .all()
            .iter()
            .filter(|node| !nodes.get(*node).unready)
            .collect();
        let policy_nodes = nodes
            .labels()
            .selected(&options.policy.node_selector, &ready_nodes);
        Self {
            options,
            records,
            applied_what_ifs,
            ready_nodes,
            policy_nodes,
            incomplete: IncompleteView::of(cluster),
        }
    }

    /// The evaluator for the cluster as it stands at some point of the plan.
    pub fn evaluator<'c>(&'c self, cluster: &'c Cluster) -> Evaluator<'c> {
        Evaluator {
            cluster,
            config: self.options.config,
            now: self.options.now,
            audience: Audience::Cli { node: None },
            own_namespace: self.options.own_namespace,
        }
    }

    /// Whether the user asked about this pod. Other pods still take up room.
    pub fn reports_on(&self, pod: &PodRecord) -> bool {
        self.options.scope.contains(&pod.template.pod.metadata)
    }

    /// The pod's nearest owner whose template is known.
    pub fn owner(&self, pod: &PodRecord) -> Option<&'a Workload> {
        if let Some(controller) = &pod.template.pod.metadata.controller
            && let Some(owner) = self.records.workload(pod.namespace(), controller)
        {
            return Some(owner);
        }
        self.records.workload(pod.namespace(), &pod.workload())
    }

    /// Whether the owner's template sets `nodeName` to the pod's node. The pod
    /// itself cannot tell, because the scheduler sets the same field.
    pub fn is_pinned(&self, pod: &PodRecord) -> bool {
        let Some(owner) = self.owner(pod) else {
            return false;
        };
        pod.node.is_some() && owner.template.spec.node_name == pod.node
    }
}

/// The first thing that is missing from berth's view of the cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum IncompleteView {
    /// The objects of this kind could not be listed.
    NotListed(Kind),
    /// This object could not be decoded.
    Unreadable(ObjectKey),
}

impl IncompleteView {
    /// `None` if the view is complete.
    pub(super) fn of(cluster: &Cluster) -> Option<Self> {
        let mut unlisted = cluster.sync_errors().map(|(kind, _)| kind);
        if let Some(kind) = unlisted.find(|kind| !kind.only_raises_doubt()) {
            return Some(Self::NotListed(kind));
        }
        let unreadable = cluster
            .unreadable()
            .find(|key| !key.kind.only_raises_doubt() && !key.kind.only_advises());
        unreadable.cloned().map(Self::Unreadable)
    }
}
