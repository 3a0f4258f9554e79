//! kube-scheduler's default score plugins, one file each. They can follow copies of the pod as those are placed, so
//! that a thousand replicas do not cost a thousand fresh starts.

mod classic;
mod images;
mod pod_affinity;
mod preferences;
mod resources;
mod spread;

pub use self::classic::{CLASSIC_PARTS, classic};
use super::Fit;
use crate::{
    index::{NodeId, NodeSet},
    model::LabelSelector,
};

/// Each plugin's name, and its weight.
pub const PLUGINS: [(&str, i64); 7] = [
    ("TaintToleration", 3),
    ("NodeAffinity", 2),
    ("NodeResourcesFit", 1),
    ("NodeResourcesBalancedAllocation", 1),
    ("PodTopologySpread", 2),
    ("InterPodAffinity", 2),
    ("ImageLocality", 1),
];
const MOST: i64 = 100;

pub struct Scorer<'a> {
    /// In the order of their names.
    order: Vec<NodeId>,
    preferences: preferences::Preferences,
    resources: resources::Resources<'a>,
    spread: spread::Spread,
    pod_affinity: pod_affinity::Attraction<'a>,
    images: Vec<i64>,
}

impl<'a> Scorer<'a> {
    /// `peers` are the pods that the scheduler spreads this one from, unless it has constraints of its own.
    pub fn new(fit: &Fit<'a>, peers: Option<&LabelSelector>) -> Self {
        let context = fit.context;
        Self {
            order: context.nodes().in_order(&fit.offered).collect(),
            preferences: preferences::Preferences::new(context),
            resources: resources::Resources::new(context),
            spread: spread::Spread::new(fit, peers),
            pod_affinity: pod_affinity::Attraction::new(context),
            images: images::scores(context),
        }
    }

    /// Hands over each plugin's index, a node's position in `nodes`, and its score from 0 to 100. Some are relative to the other nodes.
    fn each_score(&self, nodes: &[NodeId], mut each: impl FnMut(usize, usize, i64)) {
        self.preferences
            .score_taints(nodes, |at, score| each(0, at, score));
        self.preferences
            .score_affinity(nodes, |at, score| each(1, at, score));
        for (at, node) in nodes.iter().enumerate() {
            let [least, balanced] = self.resources.scores[*node];
            each(2, at, least);
            each(3, at, balanced);
        }
        self.spread.score(nodes, |at, score| each(4, at, score));
        self.pod_affinity
            .score(nodes, |at, score| each(5, at, score));
        for (at, score) in nodes
            .iter()
            .map_while(|node| self.images.get(*node))
            .enumerate()
        {
            each(6, at, *score);
        }
    }

    fn among(&self, feasible: &NodeSet) -> Vec<NodeId> {
        self.order
            .iter()
            .copied()
            .filter(|node| feasible.contains(*node))
            .collect()
    }

    /// Each node with its weighted parts, in the order of their names.
    pub fn parts(&self, feasible: &NodeSet) -> Vec<(NodeId, [i64; PLUGINS.len()])> {
        let nodes = self.among(feasible);
        let mut parts: Vec<_> = nodes
            .iter()
            .map(|node| (*node, [0; PLUGINS.len()]))
            .collect();
        self.each_score(&nodes, |plugin, at, score| {
            parts[at].1[plugin] = score * PLUGINS[plugin].1
        });
        parts
    }

    /// The scheduler breaks a tie at random. This takes the first by name.
    pub fn best(&self, feasible: &NodeSet) -> Option<NodeId> {
        let nodes = self.among(feasible);
        let mut totals = vec![0; nodes.len()];
        self.each_score(&nodes, |plugin, at, score| {
            totals[at] += score * PLUGINS[plugin].1
        });
        let most = totals.iter().max()?;
        totals
            .iter()
            .position(|total| total == most)
            .map(|at| nodes[at])
    }

    /// Counts a copy of the pod as being on a node.
    pub fn place(&mut self, node: NodeId) {
        self.resources.place(node);
        self.spread.place(node);
        self.pod_affinity.place(node);
    }
}

/// The least and the greatest.
fn range(values: impl Iterator<Item = i64>) -> (i64, i64) {
    values.fold((i64::MAX, i64::MIN), |(least, most), value| {
        (least.min(value), most.max(value))
    })
}

/// Neighbouring nodes mostly have the same raw score, and a division costs more than a comparison.
fn remembering(convert: impl Fn(i64) -> i64) -> impl FnMut(i64) -> i64 {
    let mut known = [None; 64];
    move |raw| {
        let slot = &mut known[usize::try_from(raw & 63).unwrap_or(0)];
        match *slot {
            Some((same, converted)) if same == raw => converted,
            _ => slot.insert((raw, convert(raw))).1,
        }
    }
}
