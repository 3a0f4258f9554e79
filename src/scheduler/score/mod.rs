//! kube-scheduler's default score plugins, which choose among the nodes that pass the filters.
//!
//! Each plugin has a file with a scorer, which prepares once for a pod and then gives each node a
//! score from 0 to 100. [`Scorer`] holds them all and applies their weights. `replicas` uses one
//! to place many copies of the pod, without scoring every node for each. `ties` chooses among equals.
//! `normalize` has the arithmetic that several plugins share. `classic` stands apart: it is the
//! score of the early kube-scheduler, which `berth rank` offers for comparison.

mod classic;
mod devices;
mod images;
mod node_affinity;
mod normalize;
mod pod_affinity;
mod replicas;
mod resources;
mod spread;
mod storage;
mod taints;
#[cfg(test)]
mod tests;
mod ties;

use strum::{IntoStaticStr, VariantArray};

pub use self::{
    classic::{CLASSIC_PARTS, classic},
    replicas::ReplicaScorer,
    ties::TieBreak,
};
use self::{
    devices::DeviceScorer, images::ImageScorer, node_affinity::NodeAffinityScorer,
    pod_affinity::PodAffinityScorer, replicas::Partition, resources::ResourceScorer,
    spread::SpreadScorer, storage::StorageScorer, taints::TaintScorer,
};
use super::Fit;
use crate::{
    index::{NodeId, NodeSet},
    model::{Feature, KubeVersion, LabelSelector},
};

/// The highest score that a plugin gives, before its weight is applied.
const MAX_NODE_SCORE: i64 = 100;

/// The plugins under kube-scheduler's names, in the order in which their scores are shown.
#[derive(Clone, Copy, IntoStaticStr, VariantArray)]
enum ScorePlugin {
    TaintToleration,
    NodeAffinity,
    NodeResourcesFit,
    NodeResourcesBalancedAllocation,
    PodTopologySpread,
    InterPodAffinity,
    ImageLocality,
    /// The last two are in the order in which Kubernetes gained them.
    DynamicResources,
    VolumeBinding,
}

impl ScorePlugin {
    /// The plugin's weight in kube-scheduler's default profile.
    const fn weight(self) -> i64 {
        match self {
            Self::TaintToleration => 3,
            Self::NodeAffinity
            | Self::PodTopologySpread
            | Self::InterPodAffinity
            | Self::DynamicResources => 2,
            Self::NodeResourcesFit
            | Self::NodeResourcesBalancedAllocation
            | Self::ImageLocality
            | Self::VolumeBinding => 1,
        }
    }
}

const PLUGIN_COUNT: usize = ScorePlugin::VARIANTS.len();

/// The names of the plugins that `version` has, in the order of [`Scorer::parts`].
pub fn plugin_names(version: KubeVersion) -> Vec<&'static str> {
    let mut names: Vec<_> = ScorePlugin::VARIANTS.iter().map(Into::into).collect();
    for feature in [Feature::StorageScore, Feature::DeviceScore] {
        if !version.has(feature) {
            names.pop();
        }
    }
    names
}

/// Where the plugins write their scores. A node for which a plugin writes nothing scores 0.
trait ScoreSink {
    /// Records an unweighted score for the node at `position` among those being scored.
    fn record(&mut self, plugin: ScorePlugin, position: usize, score: i64);
}

/// The sum of each node's weighted scores.
struct TotalScores(Vec<i64>);

impl ScoreSink for TotalScores {
    fn record(&mut self, plugin: ScorePlugin, position: usize, score: i64) {
        self.0[position] += score * plugin.weight();
    }
}

/// Each node, with its weighted score from each plugin.
struct PluginScores(Vec<(NodeId, [i64; PLUGIN_COUNT])>);

impl ScoreSink for PluginScores {
    fn record(&mut self, plugin: ScorePlugin, position: usize, score: i64) {
        let (_, scores) = &mut self.0[position];
        scores[plugin as usize] = score * plugin.weight();
    }
}

/// Scores nodes for one pod, as kube-scheduler's default profile does.
pub struct Scorer<'a> {
    /// Every node that may be offered to the pod. The earlier of two wins a tie.
    nodes: Vec<NodeId>,
    taints: TaintScorer,
    node_affinity: NodeAffinityScorer,
    resources: ResourceScorer<'a>,
    spread: SpreadScorer,
    pod_affinity: PodAffinityScorer<'a>,
    images: ImageScorer,
    devices: DeviceScorer,
    storage: StorageScorer,
}

impl<'a> Scorer<'a> {
    /// Prepares every plugin for the pod of `fit`.
    ///
    /// `default_selector` selects the pods of the same Services and controller. The scheduler
    /// spreads the pod away from those, unless it has topology spread constraints of its own.
    pub fn new(fit: &Fit<'a>, default_selector: Option<&LabelSelector>) -> Self {
        let context = fit.context;
        Self {
            nodes: context.nodes().sorted_by_name(&fit.considered).collect(),
            taints: TaintScorer::new(context),
            node_affinity: NodeAffinityScorer::new(context),
            resources: ResourceScorer::new(context),
            spread: SpreadScorer::new(fit, default_selector),
            pod_affinity: PodAffinityScorer::new(context),
            images: ImageScorer::new(context),
            devices: DeviceScorer::new(fit),
            storage: StorageScorer::new(context),
        }
    }

    /// Without this, ties are broken by name.
    pub fn breaking_ties(mut self, ties: TieBreak) -> Self {
        ties.arrange(&mut self.nodes);
        self
    }

    /// Each feasible node, in the order of ties, with its weighted score from each of
    /// [`plugin_names`]. Any further score is 0.
    pub fn parts(&self, feasible: &NodeSet) -> Vec<(NodeId, [i64; PLUGIN_COUNT])> {
        let nodes = self.in_tie_order(feasible);
        let zeros = nodes.iter().map(|node| (*node, [0; PLUGIN_COUNT]));
        let mut scores = PluginScores(zeros.collect());
        self.run_plugins(&nodes, feasible, &mut scores);
        scores.0
    }

    /// The feasible node with the highest total.
    pub fn best(&self, feasible: &NodeSet) -> Option<NodeId> {
        self.best_of(&self.in_tie_order(feasible), feasible)
    }

    /// The first of `nodes` with the highest total. They stand for all that are `feasible`.
    fn best_of(&self, nodes: &[NodeId], feasible: &NodeSet) -> Option<NodeId> {
        let mut totals = TotalScores(vec![0; nodes.len()]);
        self.run_plugins(nodes, feasible, &mut totals);
        let highest = totals.0.iter().max()?;
        let position = totals.0.iter().position(|total| total == highest)?;
        Some(nodes[position])
    }

    /// Counts a copy of the pod as running on `node`. That changes no other plugin's scores than
    /// those of these three.
    fn place(&mut self, node: NodeId) {
        self.resources.place(node);
        self.spread.place(node);
        self.pod_affinity.place(node);
    }

    /// Scores all of `nodes` at once, because several plugins score a node relative to the rest.
    fn run_plugins(&self, nodes: &[NodeId], feasible: &NodeSet, sink: &mut impl ScoreSink) {
        self.taints.score(nodes, sink);
        self.node_affinity.score(nodes, sink);
        self.resources.score(nodes, sink);
        self.spread.score(nodes, feasible, sink);
        self.pod_affinity.score(nodes, sink);
        self.images.score(nodes, sink);
        self.devices.score(nodes, sink);
        self.storage.score(nodes, sink);
    }

    /// Sorts nodes into classes that every plugin scores alike, but for those of resources.
    fn split(&self, classes: &mut Partition) {
        self.taints.split(classes);
        self.node_affinity.split(classes);
        self.spread.split(classes);
        self.pod_affinity.split(classes);
        self.images.split(classes);
        self.devices.split(classes);
        self.storage.split(classes);
    }

    fn in_tie_order(&self, feasible: &NodeSet) -> Vec<NodeId> {
        let nodes = self.nodes.iter().copied();
        nodes.filter(|node| feasible.contains(*node)).collect()
    }
}
