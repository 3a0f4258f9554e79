//! `NodePorts`: no two pods on a node take the same host port.

use crate::{
    index::Tag,
    model::Port,
    scheduler::{Demand, Neighbour, Question, Rejections},
};

pub fn reject<'a>(question: Question<'a>, found: &mut Rejections<'a>) {
    for port in question.pod.spec.host_ports() {
        found.passing(Demand::Port(port), holders(question, port).iter().map(|holder| holder.node).collect());
    }
}

pub fn holders<'a>(question: Question<'a>, port: &Port) -> Vec<Neighbour<'a>> {
    let groups = question.cluster.pods.tagged([Tag::HostPort(port.host)]);
    question.neighbours(groups, |pod| {
        pod.ports.with_key(&port.host, |taken| taken.host).iter().any(|taken| taken.clashes_with(port))
    })
}
