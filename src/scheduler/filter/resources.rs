//! `NodeResourcesFit`: a slot for the pod, and enough of each resource that it requests.

use std::borrow::Cow;

use super::{Constraint, Failure, FilterPlugin, Obstacle, Rejections};
use crate::{
    index::NodeSet,
    model::{KubeVersion, PODS, is_extended},
    scheduler::FilterContext,
};

/// The node has less of a resource free than the pod requests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InsufficientResource<'a> {
    pub resource: &'a str,
    pub requested: i64,
}

impl Failure for InsufficientResource<'_> {
    fn plugin(&self) -> FilterPlugin {
        FilterPlugin::NodeResourcesFit
    }

    fn reason(&self, _: KubeVersion) -> Cow<'static, str> {
        match self.resource {
            PODS => "Too many pods".into(),
            resource => format!("Insufficient {resource}").into(),
        }
    }

    fn obstacle(&self) -> Obstacle {
        Obstacle::Full
    }
}

/// A node that is full is rejected for now, and one that is too small permanently.
pub(super) fn check<'a>(context: FilterContext<'a>, rejections: &mut Rejections<'a>) {
    for (resource, requested) in context.requested() {
        let short = nodes_short_of(context, resource, requested);
        if short.is_empty() {
            continue;
        }
        let allocatable = &context.nodes().resource(resource).allocatable;
        let mut too_small = short.difference(&allocatable.at_least(requested));
        if is_extended(resource) {
            too_small.subtract(&nodes_awaiting_devices(context, resource, requested));
        }
        let insufficient = InsufficientResource {
            resource,
            requested,
        };
        rejections.add(Constraint::Resources(insufficient), short, too_small);
    }
}

fn nodes_short_of(context: FilterContext<'_>, resource: &str, requested: i64) -> NodeSet {
    let nodes = context.nodes();
    let free = &nodes.resource(resource).free;
    let mut short = nodes.all().difference(&free.at_least(requested));
    let reserved = context.reserved(resource).into_iter();
    let short_with_nominees = reserved
        .filter(|(node, reserved)| i128::from(free.get(*node)) - reserved < requested.into())
        .map(|(node, _)| node);
    short.union_with(&short_with_nominees.collect());
    if context.bypasses_scheduler() && is_extended(resource) {
        // The kubelet drops a request for an extended resource that its node does not list.
        return short
            .iter()
            .filter(|node| nodes.get(*node).allocatable.contains_key(resource))
            .collect();
    }
    if context.cluster.objects.class_providing(resource).is_some() {
        // On the other nodes, the resource becomes a claim for devices.
        short.intersect_with(&nodes.resource(resource).allocatable.at_least(1));
    }
    short
}

/// New nodes that advertise no such device yet, and nodes whose devices are unhealthy.
fn nodes_awaiting_devices(context: FilterContext<'_>, resource: &str, requested: i64) -> NodeSet {
    let nodes = context.nodes();
    let room = nodes.resource(resource);

    let mut awaiting = context.new_nodes();
    awaiting.subtract(&room.capacity.at_least(1));
    awaiting.subtract(&room.allocatable.at_least(1));

    // An unhealthy device counts toward capacity, but is not allocatable.
    let mut unhealthy = room.capacity.at_least(requested);
    unhealthy.subtract(&room.allocatable.at_least(requested));
    awaiting.union_with(&unhealthy);
    awaiting
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::{
        fixtures::{cluster, node, requesting_cpu, running_pod},
        scheduler::tests::{Permanent, Transient, assert_rejects, plain_node},
    };

    #[test]
    fn a_full_node_is_transient_and_a_small_one_is_permanent() {
        let old = running_pod("old", "a", &requesting_cpu("3"));
        let cluster = cluster(&[plain_node("a"), old]);
        for (cpu, expected) in [
            ("1", vec![]),
            ("1001m", vec![("a", Transient, "Insufficient cpu")]),
            ("4", vec![("a", Transient, "Insufficient cpu")]),
            ("4001m", vec![("a", Permanent, "Insufficient cpu")]),
        ] {
            assert_rejects(&cluster, &requesting_cpu(cpu), &expected);
        }
    }

    #[test]
    fn a_pod_that_requests_nothing_still_takes_a_slot() {
        let one_slot = node("a", &json!({"status": {"allocatable": {"pods": "1"}}}));
        let cluster = cluster(&[one_slot, running_pod("old", "a", &json!({}))]);
        assert_rejects(&cluster, &json!({}), &[("a", Transient, "Too many pods")]);
    }

    #[test]
    fn a_missing_device_is_permanent_unless_it_is_unhealthy_or_the_node_is_new() {
        const REASON: &str = "Insufficient example.com/gpu";
        let gpu = json!({"example.com/gpu": "1"});
        let cluster = cluster(&[
            node(
                "new",
                &json!({"metadata": {"creationTimestamp": "2030-01-01T00:00:00Z"}}),
            ),
            plain_node("plain"),
            node("unhealthy", &json!({"status": {"capacity": gpu}})),
            node("working", &json!({"status": {"allocatable": gpu}})),
        ]);
        let container = json!({"name": "main", "resources": {"limits": gpu}});
        let expected = [
            ("new", Transient, REASON),
            ("plain", Permanent, REASON),
            ("unhealthy", Transient, REASON),
        ];
        assert_rejects(
            &cluster,
            &json!({"spec": {"containers": [container]}}),
            &expected,
        );
    }
}
