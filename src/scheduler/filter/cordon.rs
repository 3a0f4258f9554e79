//! `NodeUnschedulable`: a cordoned node takes only pods that tolerate the cordon's taint, whether or not it has it.

use crate::{
    model::Taint,
    scheduler::{Constraint, FilterContext, Rejections},
};

pub fn reject<'a>(context: FilterContext<'a>, found: &mut Rejections<'a>) {
    if !Taint::CORDON.tolerated_by(&context.pod.spec.tolerations) {
        found.transient(Constraint::Uncordoned, context.nodes().cordoned().clone());
    }
}
