//! `TaintToleration`: every NoSchedule and NoExecute taint needs a toleration.

use crate::{
    model::{Effect, Taint},
    scheduler::{Demand, Question, Rejections},
};

pub fn reject<'a>(question: Question<'a>, found: &mut Rejections<'a>) {
    let pod = question.pod;
    for (taint, nodes) in question.nodes().taints() {
        let kubelet_admits = taint.effect != Effect::NoExecute || pod.metadata.is_mirror();
        if !taint.repels(&pod.spec.tolerations) || question.is_for_kubelet() && kubelet_admits {
            continue;
        }
        if question.will_lift(taint) {
            found.passing(Demand::Toleration(taint), nodes.to_set());
        } else {
            found.lasting(Demand::Toleration(taint), nodes.to_set());
        }
    }
}

impl Question<'_> {
    /// A passing taint, or one that a pool's nodes start with.
    pub fn will_lift(self, taint: &Taint) -> bool {
        taint.is_passing(&self.config.passing_taints)
            || self.cluster.objects.pools().any(|pool| pool.startup_taints.contains(&taint.key))
    }
}
