//! `NodeResourcesFit`: a slot for the pod, and enough of each resource that it requests.

use std::borrow::Cow;

use super::{Constraint, Failure, FilterPlugin, Obstacle, Rejections};
use crate::{
    index::NodeSet,
    model::{PODS, is_extended},
    scheduler::FilterContext,
};

/// For this long after a node is created, its device plugins may still be starting.
const DEVICE_STARTUP_SECONDS: i64 = 15 * 60;

/// The node has less of a resource free than the pod requests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InsufficientResource<'a> {
    pub resource: &'a str,
    pub requested: i64,
}

impl Failure for InsufficientResource<'_> {
    fn plugin(&self) -> FilterPlugin {
        FilterPlugin::Resources
    }

    fn reason(&self) -> Cow<'static, str> {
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
        let allocatable = &context.nodes().room(resource).allocatable;
        let mut too_small = short.without(&allocatable.at_least(requested));
        if is_extended(resource) {
            too_small.remove(&nodes_awaiting_devices(context, resource, requested));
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
    let with_enough = nodes.room(resource).free.at_least(requested);
    let mut short = nodes.all().without(&with_enough);
    for (node, free) in context.changed_free(resource) {
        short.set(node, free < requested.into());
    }
    if context.bypasses_scheduler() && is_extended(resource) {
        // The kubelet drops a request for an extended resource that its node does not list.
        return short
            .iter()
            .filter(|node| nodes.get(*node).allocatable.contains_key(resource))
            .collect();
    }
    short
}

/// New nodes that advertise no such device yet, and nodes whose devices are unhealthy.
fn nodes_awaiting_devices(context: FilterContext<'_>, resource: &str, requested: i64) -> NodeSet {
    let nodes = context.nodes();
    let room = nodes.room(resource);

    let new_since = (context.now - DEVICE_STARTUP_SECONDS).max(1);
    let mut awaiting = nodes.created().at_least(new_since);
    awaiting.remove(&room.capacity.at_least(1));
    awaiting.remove(&room.allocatable.at_least(1));

    // An unhealthy device counts toward capacity, but is not allocatable.
    let mut unhealthy = room.capacity.at_least(requested);
    unhealthy.remove(&room.allocatable.at_least(requested));
    awaiting.add(&unhealthy);
    awaiting
}
