//! `VolumeBinding`: the more of its storage a node keeps free after the pod's unbound claims get
//! their volumes, the better.
//!
//! Each StorageClass scores the percentage that stays free, and the node gets the mean. A claim of
//! 10Gi that would bind a volume of 40Gi scores 75. Volumes that would be provisioned count only on
//! a node where no claim binds an existing volume.

use std::collections::BTreeMap;

use super::{MAX_NODE_SCORE, Partition, ScorePlugin, ScoreSink, normalize::raw_scores};
use crate::{
    index::NodeId,
    model::Feature,
    scheduler::{
        FilterContext,
        filter::volume_binding::{self, PlannedVolume},
    },
};

/// The `VolumeBinding` score for one pod.
pub struct StorageScorer {
    /// The scores by node id. It is empty if no claim adds to a score.
    scores: Vec<i64>,
}

/// The bytes of one StorageClass on one node.
#[derive(Default)]
struct ClassUsage {
    requested: i128,
    capacity: i128,
}

impl StorageScorer {
    pub fn new(context: FilterContext<'_>) -> Self {
        let mut scores = Vec::new();
        if context.version().has(Feature::StorageScore) {
            let volumes = volume_binding::planned_volumes(context);
            if !volumes.is_empty() {
                let nodes = 0..context.nodes().id_bound();
                scores.extend(nodes.map(|node| score_node(&volumes, node)));
            }
        }
        Self { scores }
    }

    pub fn split(&self, classes: &mut Partition) {
        classes.split_by_table(&self.scores);
    }

    pub fn score(&self, nodes: &[NodeId], sink: &mut impl ScoreSink) {
        for (position, score) in raw_scores(&self.scores, nodes).enumerate() {
            sink.record(ScorePlugin::VolumeBinding, position, score);
        }
    }
}

fn score_node(volumes: &[PlannedVolume<'_>], node: NodeId) -> i64 {
    let on_node = volumes.iter().filter(|volume| volume.nodes.contains(node));
    let binds_existing = on_node.clone().any(|volume| volume.exists);
    let mut by_class: BTreeMap<_, ClassUsage> = BTreeMap::new();
    for volume in on_node.filter(|volume| volume.exists == binds_existing) {
        let usage = by_class.entry(volume.class).or_default();
        usage.requested += i128::from(volume.requested_bytes);
        // New volumes all draw on the same free storage.
        if volume.exists {
            usage.capacity += i128::from(volume.capacity_bytes);
        } else {
            usage.capacity = volume.capacity_bytes.into();
        }
    }
    let classes = i64::try_from(by_class.len().max(1)).unwrap_or(i64::MAX);
    let total: i64 = by_class.values().map(ClassUsage::percent_free).sum();
    // The mean is rounded to the nearest whole number.
    (total + classes / 2) / classes
}

impl ClassUsage {
    fn percent_free(&self) -> i64 {
        if self.capacity <= 0 || self.requested > self.capacity {
            return 0;
        }
        let percent_used = self.requested * i128::from(MAX_NODE_SCORE) / self.capacity;
        MAX_NODE_SCORE - i64::try_from(percent_used).unwrap_or(MAX_NODE_SCORE)
    }
}
