//! `TaintToleration`: the fewer `PreferNoSchedule` taints the pod does not tolerate, the better.
//!
//! The score is `100 - 100 * count / highest count`. Nodes with 0, 1 and 3 such taints score 100,
//! 67 and 0.

use super::{
    MAX_NODE_SCORE, Partition, ScorePlugin, ScoreSink,
    normalize::{cached, raw_scores},
};
use crate::{index::NodeId, model::Effect, scheduler::FilterContext};

/// The `TaintToleration` score for one pod.
pub struct TaintScorer {
    /// The number of untolerated taints, by node id. It is empty if no node has any.
    untolerated: Vec<i64>,
}

impl TaintScorer {
    pub fn new(context: FilterContext<'_>) -> Self {
        let nodes = context.nodes();
        let tolerations = &context.pod.spec.tolerations;
        let mut untolerated = Vec::new();
        for (taint, tainted_nodes) in nodes.taints() {
            if taint.effect != Effect::PreferNoSchedule || taint.tolerated_by(tolerations) {
                continue;
            }
            untolerated.resize(nodes.id_bound(), 0);
            for node in tainted_nodes.to_set().iter() {
                untolerated[node] += 1;
            }
        }
        Self { untolerated }
    }

    pub fn split(&self, classes: &mut Partition) {
        classes.split_by_table(&self.untolerated);
    }

    pub fn score(&self, nodes: &[NodeId], sink: &mut impl ScoreSink) {
        let highest = raw_scores(&self.untolerated, nodes).max().unwrap_or(0);
        if highest == 0 {
            for position in 0..nodes.len() {
                sink.record(ScorePlugin::TaintToleration, position, MAX_NODE_SCORE);
            }
            return;
        }
        let mut normalize = cached(|count| MAX_NODE_SCORE - MAX_NODE_SCORE * count / highest);
        for (position, node) in nodes.iter().enumerate() {
            let score = normalize(self.untolerated[*node]);
            sink.record(ScorePlugin::TaintToleration, position, score);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::{ScorePlugin::TaintToleration, tests::scores};
    use crate::fixtures::{node, pod};

    fn tainted(name: &str, keys: &[&str]) -> Value {
        let taint = |key| json!({"key": key, "effect": "PreferNoSchedule"});
        let taints: Vec<_> = keys.iter().map(taint).collect();
        node(name, &json!({"spec": {"taints": taints}}))
    }

    fn nodes() -> [Value; 3] {
        [
            tainted("a", &[]),
            tainted("b", &["x"]),
            tainted("c", &["x", "y", "z"]),
        ]
    }

    #[test]
    fn untolerated_taints_count_against_the_node_with_the_most() {
        assert_eq!(
            scores(TaintToleration, &nodes(), &pod("web", &json!({}))),
            [100, 67, 0]
        );
    }

    #[test]
    fn tolerated_taints_do_not_count() {
        let tolerating = |toleration| pod("web", &json!({"spec": {"tolerations": [toleration]}}));
        let one_key = tolerating(json!({"key": "x", "operator": "Exists"}));
        assert_eq!(scores(TaintToleration, &nodes(), &one_key), [100, 100, 0]);
        let every_key = tolerating(json!({"operator": "Exists"}));
        assert_eq!(scores(TaintToleration, &nodes(), &every_key), [100; 3]);
    }
}
