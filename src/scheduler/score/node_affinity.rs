//! `NodeAffinity`: the more weight of the pod's preferred terms a node matches, the better.
//!
//! The score is `100 * sum / highest sum`. Nodes that match weights of 0, 20 and 60 score 0, 33
//! and 100.

use super::{
    MAX_NODE_SCORE, Partition, ScorePlugin, ScoreSink,
    normalize::{cached, raw_scores},
};
use crate::{index::NodeId, scheduler::FilterContext};

/// The `NodeAffinity` score for one pod.
pub struct NodeAffinityScorer {
    /// The sum of the matching terms' weights, by node id. It is empty if the pod has no terms.
    weights: Vec<i64>,
}

impl NodeAffinityScorer {
    pub fn new(context: FilterContext<'_>) -> Self {
        let weights = if context.pod.spec.preferred_node_terms().is_empty() {
            Vec::new()
        } else {
            context.preference_by_node()
        };
        Self { weights }
    }

    pub fn split(&self, classes: &mut Partition) {
        classes.split_by_table(&self.weights);
    }

    pub fn score(&self, nodes: &[NodeId], sink: &mut impl ScoreSink) {
        let highest = raw_scores(&self.weights, nodes).max().unwrap_or(0);
        if highest <= 0 {
            return;
        }
        let mut normalize = cached(|weight| MAX_NODE_SCORE * weight / highest);
        for (position, node) in nodes.iter().enumerate() {
            let score = normalize(self.weights[*node]);
            sink.record(ScorePlugin::NodeAffinity, position, score);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::{ScorePlugin::NodeAffinity, tests::scores};
    use crate::fixtures::{node, pod};

    fn nodes() -> [Value; 3] {
        [
            node("a", &json!({})),
            node("b", &json!({"metadata": {"labels": {"ssd": "yes"}}})),
            node(
                "c",
                &json!({"metadata": {"labels": {"ssd": "yes", "gpu": "yes"}}}),
            ),
        ]
    }

    fn preferring(weighted_keys: &[(i32, &str)]) -> Value {
        let mut terms = Vec::new();
        for (weight, key) in weighted_keys {
            let preference = json!({"matchExpressions": [{"key": key, "operator": "Exists"}]});
            terms.push(json!({"weight": weight, "preference": preference}));
        }
        let affinity = json!({"preferredDuringSchedulingIgnoredDuringExecution": terms});
        pod(
            "web",
            &json!({"spec": {"affinity": {"nodeAffinity": affinity}}}),
        )
    }

    #[test]
    fn matching_weights_are_summed_and_scaled_to_the_best_node() {
        let pod = preferring(&[(20, "ssd"), (40, "gpu")]);
        assert_eq!(scores(NodeAffinity, &nodes(), &pod), [0, 33, 100]);
    }

    #[test]
    fn every_node_scores_zero_when_none_matches() {
        assert_eq!(
            scores(NodeAffinity, &nodes(), &preferring(&[(20, "tpu")])),
            [0; 3]
        );
    }
}
