//! `ImageLocality`: a node that has the pod's images is better, the more so the larger and the more common they are.

#![expect(
    clippy::cast_precision_loss,
    clippy::cast_possible_truncation,
    reason = "the scheduler computes in floats, and truncates"
)]

use super::MOST;
use crate::{model::Image, scheduler::FilterContext};

const LEAST_BYTES: i64 = 23 << 20;
const MOST_BYTES_A_CONTAINER: i64 = 1000 << 20;

/// By node, or empty if no node has any.
pub fn scores(context: FilterContext<'_>) -> Vec<i64> {
    let (nodes, spec) = (context.nodes(), &context.pod.spec);
    let (mut sums, mut most) = (Vec::new(), 0);
    for container in spec.containers.iter().chain(&spec.init_containers) {
        let wanted = Image::wanted_as(&container.image);
        let holders: Vec<_> = nodes
            .all()
            .iter()
            .filter_map(|node| Some((node, nodes.get(node).image_bytes(wanted)?)))
            .collect();
        let share = holders.len() as f64 / nodes.all().len() as f64;
        for (node, bytes) in holders {
            sums.resize(nodes.slots(), 0);
            sums[node] = ((bytes as f64 * share) as i64).saturating_add(sums[node]);
        }
        most += MOST_BYTES_A_CONTAINER;
    }
    sums.into_iter()
        .map(|sum| MOST * (sum.clamp(LEAST_BYTES, most) - LEAST_BYTES) / (most - LEAST_BYTES))
        .collect()
}
