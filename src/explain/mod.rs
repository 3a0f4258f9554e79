//! Why a pod fits no node, in words, with names and numbers.
//!
//! A [`Diagnosis`] starts from the scheduler's rejections. `cause` picks the
//! fewest constraints that together reject every node, by the search in `cover`.
//! Then `never` words a permanent failure and `waits` a transient one, while
//! `one_node` lists everything that is wrong with a single node, and `new_node` words a
//! wait for a pool. `outage` words what strands a pod while nodes are unreachable.
//!
//! Those five know how to build a sentence. What to say about each constraint
//! is in `filter`, which has a file for each of the scheduler's filters.
//! `labels`, `requests`, `devices` and `volumes` hold wording that several files share, and
//! `pools` says why a new node would not help.
//!
//! `advice` stands apart: it warns about workloads that do fit.

pub mod advice;
mod cause;
mod cover;
mod devices;
mod filter;
mod labels;
mod never;
mod new_node;
mod one_node;
mod outage;
mod pools;
mod requests;
mod volumes;
mod waits;

use itertools::Itertools;

pub use self::{devices::describe_doubt, one_node::NodeReason, outage::StrandedReason};
use crate::{
    annotation::Placement,
    autoscaler::{PoolMismatch, cluster_autoscaler},
    diagnostic::Diagnostic,
    index::{NodeId, NodeSet, Nodes},
    model::{Name, Pool, PoolSource, label},
    scheduler::{ExistingPod, Fit},
    text,
};

/// A fit to explain, and how much the reader may be told.
pub struct Diagnosis<'a> {
    pub fit: &'a Fit<'a>,
    /// Tells which requirements came from annotations.
    pub placement: &'a Placement,
    /// The pools that would not help, and why.
    pub pool_mismatches: Vec<(&'a Pool, PoolMismatch<'a>)>,
    /// For a reader who has time for notes, and may see every namespace.
    pub is_for_cli: bool,
    /// For a reader who may not see the nodes' labels and taints.
    pub hides_node_details: bool,
}

impl<'a> Diagnosis<'a> {
    /// Explains a pod that every node rejects permanently.
    pub fn explain_never(&self) -> Diagnostic {
        self.under_placements(never::explain(self))
    }

    /// Explains a pod that some node could take, though none can now. The result
    /// is a single clause, to which the caller adds what will happen next.
    pub fn explain_waits(&self) -> Diagnostic {
        self.under_placements(waits::explain(self))
    }

    /// Explains a pod that no node could take, though a new one of these pools might.
    pub fn explain_new_node(&self, pools: &[&Pool]) -> Diagnostic {
        self.under_placements(new_node::explain(self, pools))
    }

    /// Explains a replacement that fits none of the nodes that are not `down`.
    pub fn explain_stranded(&self, down: &NodeSet) -> (StrandedReason, Diagnostic) {
        outage::explain(self, down)
    }

    /// A rule from a named placement is nowhere in the workload, so the diagnosis says where it is.
    fn under_placements(&self, diagnostic: Diagnostic) -> Diagnostic {
        let placements = self.placement.restricting_placements().join(" and ");
        if placements.is_empty() {
            return diagnostic;
        }
        diagnostic.prefixed(&format!("under {placements}, "))
    }

    /// Whether the pod waits for nothing but a volume that is being provisioned.
    pub fn waits_for_provisioning(&self) -> bool {
        waits::is_only_for_provisioning(self.fit)
    }

    /// Every reason that keeps the pod off one node.
    pub fn reasons_on(&self, node: NodeId) -> Vec<NodeReason> {
        one_node::reasons(self, node)
    }

    /// An admission response must not name an object of another namespace.
    pub fn may_name(&self, namespace: &str) -> bool {
        self.is_for_cli
            || namespace.is_empty()
            || self.fit.context.pod.metadata.namespace == namespace
    }

    /// A pool, as a message names it.
    pub fn pool_name(&self, pool: &Pool) -> String {
        if pool.source == PoolSource::StartingNode {
            format!("starting node {}", pool.name)
        } else if pool.source == PoolSource::ClusterApi && !self.may_name(&pool.namespace) {
            "a Cluster API pool".into()
        } else {
            format!("pool {}", text::clip(&pool.name, 100))
        }
    }

    /// One of cluster-autoscaler's groups, as a message names it. Cluster API's are objects, and
    /// are called `KIND/NAMESPACE/NAME`.
    pub fn group_name(&self, group: &str) -> String {
        if let [kind, namespace, _] = group.splitn(4, '/').collect::<Vec<_>>()[..]
            && kind.starts_with("Machine")
            && !self.may_name(namespace)
        {
            return "a Cluster API group".into();
        }
        text::clip(cluster_autoscaler::short_name(group), 50).into()
    }

    /// Names one of `pods`, as far as the reader may know it.
    pub fn name_one_of<'p>(&self, pods: impl IntoIterator<Item = ExistingPod<'p>>) -> String {
        let first = pods.into_iter().min_by_key(|pod| self.naming_order(pod));
        match first {
            Some(ExistingPod { pod, .. }) if !self.may_name(&pod.namespace) => {
                "a pod of another namespace".into()
            }
            Some(ExistingPod {
                pod,
                name: Some(name),
                ..
            }) => {
                format!("pod {}/{name}", pod.namespace)
            }
            Some(_) | None => "another pod that is to run there".into(),
        }
    }

    /// Sorts pods so that the same one is named whatever the order of the index,
    /// and so that a pod of the reader's own namespace comes first.
    fn naming_order<'p>(&self, existing: &ExistingPod<'p>) -> (bool, &'p Name, Option<&'p Name>) {
        let namespace = &existing.pod.namespace;
        let is_foreign = *namespace != self.fit.context.pod.metadata.namespace;
        (is_foreign, namespace, existing.name)
    }

    /// Such as "on a host" or "in a zone".
    fn in_a_domain(&self, topology_key: &str) -> String {
        if topology_key == label::HOSTNAME {
            "on a host".into()
        } else {
            format!("in a {}", self.fit.context.config.level_name(topology_key))
        }
    }

    fn nodes(&self) -> &'a Nodes {
        self.fit.context.nodes()
    }
}
