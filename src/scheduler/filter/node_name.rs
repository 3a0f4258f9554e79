//! `NodeName`: a pod that names its node may use no other.

use std::borrow::Cow;

use super::{Constraint, Failure, FilterPlugin, Obstacle, Rejections};
use crate::scheduler::FilterContext;

/// The node is not the one in `spec.nodeName`.
#[derive(Clone, Debug, PartialEq)]
pub struct NodeNameMismatch<'a> {
    pub name: &'a str,
}

impl Failure for NodeNameMismatch<'_> {
    fn plugin(&self) -> FilterPlugin {
        FilterPlugin::NodeName
    }

    fn reason(&self) -> Cow<'static, str> {
        "node(s) didn't match the requested node name".into()
    }

    fn obstacle(&self) -> Obstacle {
        Obstacle::Unresolvable
    }
}

pub(super) fn check<'a>(context: FilterContext<'a>, rejections: &mut Rejections<'a>) {
    let Some(name) = &context.pod.spec.node_name else {
        return;
    };
    let mut others = context.nodes().all().clone();
    if let Some(named) = context.nodes().id(name) {
        others.set(named, false);
    }
    rejections.add_permanent(Constraint::NodeName(NodeNameMismatch { name }), others);
}
