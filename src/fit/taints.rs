//! `TaintToleration`: every NoSchedule and NoExecute taint needs a toleration.

use super::{Demand, Question, Rejections};
use crate::model::Effect;

pub(super) fn reject<'a>(question: Question<'a>, found: &mut Rejections<'a>) {
    let pod = question.pod;
    for (taint, nodes) in question.nodes().taints() {
        let kubelet_admits = taint.effect != Effect::NoExecute || pod.metadata.is_mirror();
        if !taint.repels(&pod.spec.tolerations) || question.is_for_kubelet() && kubelet_admits {
            continue;
        }
        let is_startup = || question.cluster.objects.pools().any(|pool| pool.startup_taints.contains(&taint.key));
        if taint.is_passing(&question.config.passing_taints) || is_startup() {
            found.passing(Demand::Toleration(taint), nodes.to_set());
        } else {
            found.lasting(Demand::Toleration(taint), nodes.to_set());
        }
    }
}
