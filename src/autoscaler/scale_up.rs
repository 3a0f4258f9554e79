//! Whether a node could be added for a pod, by a known pool or by an
//! autoscaler whose pools berth cannot see.

use super::PodRequirements;
use crate::{
    config::Config,
    index::Cluster,
    model::{Autoscaler, Pool, PoolSource, Taint},
    scheduler::FilterContext,
};

/// One pod, and the pools that might add a node for it.
#[derive(Clone, Copy)]
pub struct ScaleUp<'a> {
    pub context: FilterContext<'a>,
    /// From [`Self::known_pools`].
    pub pools: &'a [&'a Pool],
}

impl<'a> ScaleUp<'a> {
    /// A node that its cloud has yet to label may still become what a pod asks
    /// for, so each such node counts as a pool of one.
    pub fn starting_nodes(cluster: &Cluster, config: &Config) -> Vec<Pool> {
        let nodes = &cluster.nodes;
        let is_transient = |taint: &Taint| taint.has_transient_key(&config.transient_taints);
        let mut pools = Vec::new();
        for (taint, tainted) in nodes.taints() {
            if taint.key != Taint::UNINITIALIZED {
                continue;
            }
            for id in nodes.sorted_by_name(&tainted.to_set()) {
                let node = nodes.get(id);
                if !config.ignore_nodes.contains(&node.name) {
                    pools.push(Pool::of_starting_node(node, is_transient));
                }
            }
        }
        pools
    }

    /// The pools of the configuration and of the cluster, and the starting nodes.
    pub fn known_pools(context: FilterContext<'a>, starting_nodes: &'a [Pool]) -> Vec<&'a Pool> {
        // A new node is of no use to a pod that names its node.
        if context.bypasses_scheduler() {
            return Vec::new();
        }
        let configured = context.config.pools.iter();
        configured
            .chain(context.cluster.objects.pools())
            .chain(starting_nodes)
            .collect()
    }

    /// The known pools that could add a node for the pod.
    pub fn matching_pools(&self) -> Vec<&'a Pool> {
        if self.pools.is_empty() {
            return Vec::new();
        }
        let requirements = PodRequirements::of(self.context);
        let mut pools = self.pools.to_vec();
        pools.retain(|pool| requirements.mismatch(pool).is_none());
        pools
    }

    /// An autoscaler whose pools berth cannot see, so that it may add a node of any shape.
    pub fn autoscaler_with_unknown_pools(&self) -> Option<Autoscaler> {
        let cluster = self.context.cluster;
        if self.context.config.autoscaler_declared || self.context.bypasses_scheduler() {
            return None;
        }
        cluster
            .autoscalers()
            .find(|autoscaler| !has_known_pools(*autoscaler, cluster))
    }

    /// Whether anything may add a node for the pod.
    pub fn is_possible(&self) -> bool {
        self.autoscaler_with_unknown_pools().is_some() || !self.matching_pools().is_empty()
    }
}

/// Karpenter makes nodes only from its NodePools. The others may have node
/// groups that no object in the cluster describes.
fn has_known_pools(autoscaler: Autoscaler, cluster: &Cluster) -> bool {
    let mut pools = cluster.objects.pools();
    autoscaler == Autoscaler::Karpenter && pools.any(|pool| pool.source == PoolSource::Karpenter)
}
