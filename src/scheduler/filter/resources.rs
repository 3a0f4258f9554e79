//! `NodeResourcesFit`: a slot for the pod, and enough of each resource that it requests.

use crate::{
    index::NodeSet,
    model::{PODS, is_extended},
    scheduler::{Constraint, FilterContext, Rejections},
};

/// For this long after a node is created, its device plugins may still be starting.
const NEW_FOR_SECONDS: i64 = 15 * 60;

pub fn reject<'a>(context: FilterContext<'a>, found: &mut Rejections<'a>) {
    let nodes = context.nodes();
    for (resource, amount) in context.requested() {
        let room = nodes.room(resource);
        let mut short = nodes.all().without(&room.free.at_least(amount));
        for (node, free) in context.changed_free(resource) {
            short.set(node, free < amount.into());
        }
        if context.bypasses_scheduler() && is_extended(resource) {
            // The kubelet drops a request for an extended resource that its node does not list.
            short = short
                .iter()
                .filter(|node| nodes.get(*node).allocatable.contains_key(resource))
                .collect();
        }
        if short.is_empty() {
            continue;
        }
        let mut too_small = short.without(&room.allocatable.at_least(amount));
        if is_extended(resource) {
            too_small.remove(&context.awaiting_devices(resource, amount));
        }
        found.push(Constraint::Resource(resource, amount), short, too_small);
    }
}

impl<'a> FilterContext<'a> {
    /// The pod's requests, and the one slot that every pod takes.
    pub fn requested(self) -> impl Iterator<Item = (&'a str, i64)> {
        [(PODS, 1)].into_iter().chain(
            self.requests
                .iter()
                .map(|(resource, amount)| (resource.as_str(), *amount)),
        )
    }

    /// Nodes whose devices are there but unhealthy, and new ones that advertise none yet.
    pub fn awaiting_devices(self, resource: &str, amount: i64) -> NodeSet {
        let room = self.nodes().room(resource);
        let mut awaiting = self
            .nodes()
            .created()
            .at_least((self.now - NEW_FOR_SECONDS).max(1));
        awaiting.remove(&room.capacity.at_least(1));
        awaiting.remove(&room.allocatable.at_least(1));
        awaiting.add(
            &room
                .capacity
                .at_least(amount)
                .without(&room.allocatable.at_least(amount)),
        );
        awaiting
    }
}
