//! `NodeUnschedulable`: a cordoned node takes only pods that tolerate the
//! `unschedulable` taint, whether or not the node has that taint yet.

use std::borrow::Cow;

use super::{Constraint, Failure, FilterPlugin, Obstacle, Rejections};
use crate::{model::Taint, scheduler::FilterContext};

/// The node is cordoned.
#[derive(Clone, Debug, PartialEq)]
pub struct Cordoned;

impl Failure for Cordoned {
    fn plugin(&self) -> FilterPlugin {
        FilterPlugin::Cordon
    }

    fn reason(&self) -> Cow<'static, str> {
        "node(s) were unschedulable".into()
    }

    fn obstacle(&self) -> Obstacle {
        Obstacle::Unresolvable
    }
}

pub(super) fn check<'a>(context: FilterContext<'a>, rejections: &mut Rejections<'a>) {
    if !Taint::CORDON.tolerated_by(&context.pod.spec.tolerations) {
        let cordoned = context.nodes().cordoned().clone();
        rejections.add_transient(Constraint::Cordon(Cordoned), cordoned);
    }
}
