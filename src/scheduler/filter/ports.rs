//! `NodePorts`: no two pods on a node take the same host port.

use crate::{
    index::IndexKey,
    model::Port,
    scheduler::{Constraint, ExistingPod, FilterContext, Rejections},
};

pub fn reject<'a>(context: FilterContext<'a>, found: &mut Rejections<'a>) {
    for port in context.pod.spec.host_ports() {
        found.transient(
            Constraint::Port(port),
            holders(context, port)
                .iter()
                .map(|holder| holder.node)
                .collect(),
        );
    }
}

pub fn holders<'a>(context: FilterContext<'a>, port: &Port) -> Vec<ExistingPod<'a>> {
    let groups = context
        .cluster
        .pods
        .with_keys([IndexKey::HostPort(port.host)]);
    context.existing_pods(groups, |pod| {
        pod.ports
            .with_key(&port.host, |taken| taken.host)
            .iter()
            .any(|taken| taken.clashes_with(port))
    })
}
