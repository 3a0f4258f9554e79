//! `TaintToleration`: every NoSchedule and NoExecute taint needs a toleration.

use crate::{
    model::{Effect, Taint},
    scheduler::{Constraint, FilterContext, Rejections},
};

pub fn reject<'a>(context: FilterContext<'a>, found: &mut Rejections<'a>) {
    let pod = context.pod;
    for (taint, nodes) in context.nodes().taints() {
        let kubelet_admits = taint.effect != Effect::NoExecute || pod.metadata.is_mirror();
        if !taint.repels(&pod.spec.tolerations) || context.bypasses_scheduler() && kubelet_admits {
            continue;
        }
        if context.is_transient(taint) {
            found.transient(Constraint::Toleration(taint), nodes.to_set());
        } else {
            found.permanent(Constraint::Toleration(taint), nodes.to_set());
        }
    }
}

impl FilterContext<'_> {
    /// A passing taint, or one that a pool's nodes start with.
    pub fn is_transient(self, taint: &Taint) -> bool {
        taint.is_transient(&self.config.transient_taints)
            || self
                .cluster
                .objects
                .pools()
                .any(|pool| pool.startup_taints.contains(&taint.key))
    }
}
