//! The kubelet refuses a pod for another operating system. The scheduler does not look.

use crate::{
    model::{Requirement, label},
    scheduler::{Constraint, FilterContext, Rejections},
};

pub fn reject<'a>(context: FilterContext<'a>, found: &mut Rejections<'a>) {
    let (pod, nodes) = (context.pod, context.nodes());
    for os in pod.spec.os.iter().chain(pod.metadata.labels.get(label::OS)) {
        let known = nodes.labels().with_key(label::OS);
        found.permanent(
            Constraint::Os(os),
            known.without(
                &nodes
                    .labels()
                    .meeting(&Requirement::equals(label::OS, os.clone()), &known),
            ),
        );
    }
}
