//! `DynamicResources`: the earlier the alternatives that a node's devices can meet, the better.

use super::{MAX_NODE_SCORE, Partition, ScorePlugin, ScoreSink, normalize::raw_scores};
use crate::{index::NodeId, model::Feature, scheduler::Fit};

/// The `DynamicResources` score for one pod.
pub struct DeviceScorer {
    /// The raw scores by node id. It is empty if no request has alternatives.
    scores: Vec<i64>,
}

impl DeviceScorer {
    pub fn new(fit: &Fit<'_>) -> Self {
        let mut scores = Vec::new();
        if fit.context.version().has(Feature::DeviceScore) {
            scores.clone_from(&fit.devices.scores);
        }
        Self { scores }
    }

    pub fn split(&self, classes: &mut Partition) {
        classes.split_by_table(&self.scores);
    }

    pub fn score(&self, nodes: &[NodeId], sink: &mut impl ScoreSink) {
        let highest = raw_scores(&self.scores, nodes).max().unwrap_or(0).max(1);
        for (position, raw) in raw_scores(&self.scores, nodes).enumerate() {
            let score = raw * MAX_NODE_SCORE / highest;
            sink.record(ScorePlugin::DynamicResources, position, score);
        }
    }
}
