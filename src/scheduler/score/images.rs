//! `ImageLocality`: the more bytes of the pod's images a node already has, the better.
//!
//! An image's size is scaled by the fraction of nodes that have it, so that pods do not pile up on
//! the one node with a rare image. The sum is then placed between 23Mi and 1000Mi for each
//! container. If one node of two has the 1000Mi image of a pod's only container, that node scores
//! `100 * (500 - 23) / (1000 - 23) = 48`.

#![expect(
    clippy::cast_precision_loss,
    clippy::cast_possible_truncation,
    reason = "the scheduler computes in floats, and truncates"
)]

use super::{MAX_NODE_SCORE, Partition, ScorePlugin, ScoreSink, normalize::raw_scores};
use crate::{
    index::{NodeId, Nodes},
    model::{Feature, Image},
    scheduler::FilterContext,
};

/// A node with no more bytes than this scores 0.
const MIN_BYTES: i64 = 23 << 20;
/// A node with this many bytes for each container scores 100.
const MAX_BYTES_PER_CONTAINER: i64 = 1000 << 20;

/// The `ImageLocality` score for one pod.
pub struct ImageScorer {
    /// The scores by node id. It is empty if no node has any of the images.
    scores: Vec<i64>,
}

impl ImageScorer {
    pub fn new(context: FilterContext<'_>) -> Self {
        let nodes = context.nodes();
        let mut bytes_by_node: Vec<i64> = Vec::new();
        let spec = &context.pod.spec;
        let mut images: Vec<_> = spec
            .all_containers()
            .map(|container| &container.image)
            .collect();
        let mut max_bytes = max_bytes_for(images.len());
        if context.version().has(Feature::ImageVolumesInScore) {
            images.extend(&spec.volume_images);
        }
        if context.version().has(Feature::ImageVolumesInScoreMaximum) {
            max_bytes = max_bytes_for(images.len());
        }
        for image in images {
            let copies = copies_of(Image::of_container(image), nodes);
            let fraction_of_nodes = copies.len() as f64 / nodes.all().len() as f64;
            for (node, bytes) in copies {
                let scaled_bytes = (bytes as f64 * fraction_of_nodes) as i64;
                bytes_by_node.resize(nodes.id_bound(), 0);
                bytes_by_node[node] = bytes_by_node[node].saturating_add(scaled_bytes);
            }
        }
        let scores = bytes_by_node
            .into_iter()
            .map(|bytes| normalize(bytes, max_bytes));
        Self {
            scores: scores.collect(),
        }
    }

    pub fn split(&self, classes: &mut Partition) {
        classes.split_by_table(&self.scores);
    }

    pub fn score(&self, nodes: &[NodeId], sink: &mut impl ScoreSink) {
        for (position, score) in raw_scores(&self.scores, nodes).enumerate() {
            sink.record(ScorePlugin::ImageLocality, position, score);
        }
    }
}

/// A pod in a file may have no container, and the result must still be above [`MIN_BYTES`].
fn max_bytes_for(images: usize) -> i64 {
    let images = i64::try_from(images.max(1)).unwrap_or(i64::MAX);
    MAX_BYTES_PER_CONTAINER.saturating_mul(images)
}

/// Each node that has the image, with the size in bytes that the node reports.
fn copies_of(image: Image, nodes: &Nodes) -> Vec<(NodeId, i64)> {
    let mut copies = Vec::new();
    for node in nodes.may_have_image(image) {
        if let Some(bytes) = nodes.get(node).image_bytes(image) {
            copies.push((node, bytes));
        }
    }
    copies
}

fn normalize(bytes: i64, max_bytes: i64) -> i64 {
    MAX_NODE_SCORE * (bytes.clamp(MIN_BYTES, max_bytes) - MIN_BYTES) / (max_bytes - MIN_BYTES)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::super::{ScorePlugin::ImageLocality, tests::scores};
    use crate::fixtures::{node, pod};

    fn node_with_image(name: &str, mebibytes: i64) -> Value {
        let image = json!({"names": ["registry:5000/web:latest"], "sizeBytes": mebibytes << 20});
        node(name, &json!({"status": {"images": [image]}}))
    }

    /// Its image has no tag, which means `latest`.
    fn web() -> Value {
        let container = json!({"name": "main", "image": "registry:5000/web"});
        pod("web", &json!({"spec": {"containers": [container]}}))
    }

    #[test]
    fn an_image_counts_by_the_fraction_of_nodes_that_have_it() {
        let nodes = [node_with_image("a", 1000), node("b", &json!({}))];
        assert_eq!(scores(ImageLocality, &nodes, &web()), [48, 0]);
    }

    #[test]
    fn sizes_beyond_the_thresholds_score_0_and_100() {
        let nodes = [node_with_image("a", 10), node_with_image("b", 5000)];
        assert_eq!(scores(ImageLocality, &nodes, &web()), [0, 100]);
    }
}
