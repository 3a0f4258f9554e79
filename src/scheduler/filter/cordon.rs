//! `NodeUnschedulable`: a cordoned node takes only pods that tolerate the cordon's taint, whether or not it has it.

use crate::{
    model::Taint,
    scheduler::{Demand, Question, Rejections},
};

pub fn reject<'a>(question: Question<'a>, found: &mut Rejections<'a>) {
    if !Taint::CORDON.tolerated_by(&question.pod.spec.tolerations) {
        found.passing(Demand::Uncordoned, question.nodes().cordoned().clone());
    }
}
