//! Nominated pods. While preemption clears a node for a Pending pod, the
//! scheduler reserves that room against pods of equal or lower priority.

use super::{FilterContext, Rejection, filter};
use crate::index::NodeSet;

/// A node must pass the filters both with and without its nominated pods. Such
/// pods affect no other node, so one more pass serves for all the nodes.
pub fn add_rejections<'a>(context: FilterContext<'a>, rejections: &mut Vec<Rejection<'a>>) {
    let context = context.with_nominees();
    let reserved: NodeSet = context.nominees().map(|(node, _)| node).collect();
    if reserved.is_empty() || context.bypasses_scheduler() {
        return;
    }

    let mut with_nominees = filter::run_all(context);
    let mut rejected = NodeSet::default();
    for rejection in &mut with_nominees {
        rejection.nodes.keep(&reserved);
        rejection.permanent = NodeSet::default();
        rejected.add(&rejection.nodes);
    }
    with_nominees.retain(|rejection| !rejection.nodes.is_empty());

    // The scheduler tries with nominated pods first, and reports those reasons.
    for rejection in rejections.iter_mut() {
        rejection.nodes.remove(&rejected);
    }
    rejections.append(&mut with_nominees);
}
