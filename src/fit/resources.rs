//! `NodeResourcesFit`: a slot for the pod, and enough of each resource that it requests.

use super::{Demand, Question, Rejections};
use crate::model::{PODS, is_extended};

pub(super) fn reject<'a>(question: Question<'a>, found: &mut Rejections<'a>) {
    let nodes = question.nodes();
    let requests = question.requests.iter().map(|(resource, amount)| (resource.as_str(), *amount));
    for (resource, amount) in [(PODS, 1)].into_iter().chain(requests) {
        let mut short = nodes.all().without(&nodes.allocatable(resource).at_least(amount));
        if question.is_for_kubelet() && is_extended(resource) {
            // The kubelet drops a request for an extended resource that its node does not list.
            short = short.iter().filter(|node| nodes.get(*node).allocatable.contains_key(resource)).collect();
        }
        found.lasting(Demand::Resource(resource, amount), short);
    }
}
