//! `NodeName`: a pod that names its node may use no other.

use crate::scheduler::{Demand, Question, Rejections};

pub fn reject<'a>(question: Question<'a>, found: &mut Rejections<'a>) {
    if let Some(name) = &question.pod.spec.node_name {
        let named = question.nodes().id(name).into_iter().collect();
        found.lasting(Demand::NodeName(name), question.nodes().all().without(&named));
    }
}
