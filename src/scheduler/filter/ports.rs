//! `NodePorts`: no two pods on a node take the same host port.

use std::borrow::Cow;

use super::{Constraint, Failure, FilterPlugin, Obstacle, Rejections};
use crate::{
    index::IndexKey,
    model::{KubeVersion, Port},
    scheduler::{ExistingPod, FilterContext},
};

/// A pod on the node already uses this host port.
#[derive(Clone, Debug, PartialEq)]
pub struct PortConflict<'a> {
    pub port: &'a Port,
}

impl Failure for PortConflict<'_> {
    fn plugin(&self) -> FilterPlugin {
        FilterPlugin::NodePorts
    }

    fn reason(&self, _: KubeVersion) -> Cow<'static, str> {
        "node(s) didn't have free ports for the requested pod ports".into()
    }

    fn obstacle(&self) -> Obstacle {
        Obstacle::ConflictOnNode
    }
}

pub(super) fn check<'a>(context: FilterContext<'a>, rejections: &mut Rejections<'a>) {
    for port in context.pod.spec.host_ports() {
        let users = pods_using(context, port);
        let nodes = users.iter().map(|user| user.node).collect();
        rejections.add_transient(Constraint::Ports(PortConflict { port }), nodes);
    }
}

/// The pods that have a host port which conflicts with `port`.
pub fn pods_using<'a>(context: FilterContext<'a>, port: &Port) -> Vec<ExistingPod<'a>> {
    let key = IndexKey::HostPort(port.host);
    context.existing_pods([key], |pod| {
        let same_number = pod.ports.with_key(&port.host, |used| used.host);
        same_number.iter().any(|used| used.conflicts_with(port))
    })
}

#[cfg(test)]
mod tests {
    use crate::{
        fixtures::{cluster, running_pod},
        scheduler::tests::{Transient, assert_rejects, plain_node, using_port},
    };

    const REASON: &str = "node(s) didn't have free ports for the requested pod ports";

    #[test]
    fn a_host_port_in_use_is_transient_and_conflicts_only_for_its_protocol() {
        let user = running_pod("old", "a", &using_port(80, "TCP"));
        let cluster = cluster(&[plain_node("a"), plain_node("b"), user]);
        for (port, protocol, expected) in [
            (80, "TCP", vec![("a", Transient, REASON)]),
            (80, "UDP", vec![]),
            (81, "TCP", vec![]),
        ] {
            assert_rejects(&cluster, &using_port(port, protocol), &expected);
        }
    }
}
