//! `TaintToleration`: every NoSchedule and NoExecute taint needs a toleration.

use std::borrow::Cow;

use super::{Constraint, Failure, FilterPlugin, Obstacle, Rejections};
use crate::{
    model::{Effect, Taint},
    scheduler::FilterContext,
};

/// The node has a taint that the pod does not tolerate.
#[derive(Clone, Debug, PartialEq)]
pub struct UntoleratedTaint<'a> {
    pub taint: &'a Taint,
}

impl Failure for UntoleratedTaint<'_> {
    fn plugin(&self) -> FilterPlugin {
        FilterPlugin::Taints
    }

    fn reason(&self) -> Cow<'static, str> {
        "node(s) had untolerated taint(s)".into()
    }

    fn obstacle(&self) -> Obstacle {
        Obstacle::Unresolvable
    }
}

pub(super) fn check<'a>(context: FilterContext<'a>, rejections: &mut Rejections<'a>) {
    let pod = context.pod;
    for (taint, nodes) in context.nodes().taints() {
        if !taint.repels(&pod.spec.tolerations) {
            continue;
        }
        // The kubelet checks only NoExecute taints, and none for a mirror pod.
        let kubelet_admits = taint.effect != Effect::NoExecute || pod.metadata.is_mirror();
        if context.bypasses_scheduler() && kubelet_admits {
            continue;
        }
        let constraint = Constraint::Taints(UntoleratedTaint { taint });
        if context.is_transient(taint) {
            rejections.add_transient(constraint, nodes.to_set());
        } else {
            rejections.add_permanent(constraint, nodes.to_set());
        }
    }
}
