//! What every step of an audit reads, and no step changes.

use super::{AuditOptions, what_if::AppliedWhatIfs};
use crate::{
    decide::{Audience, Evaluator},
    index::{Cluster, NodeSet, Records},
    model::{Kind, ObjectKey, PodRecord},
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
}

/// Something that is missing from berth's view of the cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum IncompleteView {
    /// The objects of this kind could not be listed.
    NotListed(Kind),
    /// This object could not be decoded.
    Unreadable(ObjectKey),
}

impl IncompleteView {
    /// The first thing that is missing, or `None` if the view is complete.
    pub(super) fn of(cluster: &Cluster) -> Option<Self> {
        Self::all_of(cluster).next()
    }

    /// Everything that is missing.
    pub fn all_of(cluster: &Cluster) -> impl Iterator<Item = Self> {
        let matters = |kind: Kind| !kind.only_raises_doubt() && !kind.only_advises();
        let unlisted = cluster.sync_errors().map(|(kind, _)| kind);
        let unreadable = cluster.unreadable().filter(move |key| matters(key.kind));
        unlisted
            .filter(move |kind| matters(*kind))
            .map(Self::NotListed)
            .chain(unreadable.cloned().map(Self::Unreadable))
    }
}
