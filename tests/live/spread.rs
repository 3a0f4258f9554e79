//! Where the real scheduler puts rewritten pods.

use serde_json::json;

use crate::support::*;

fn zones(nodes: &[String]) -> String {
    nodes.iter().map(|node| &node[..1]).collect()
}

#[test]
fn with_one_zone_busy_only_annotated_replicas_land_one_to_a_zone() {
    let plane = Plane::start(&[]);
    plane.kubectl(&["create", "-f", "examples/cluster.yaml"], "").succeeded();
    // Started last, so that the scheduler's first look already sees the load.
    plane.command("start scheduler");
    plane.command("start controllers");
    let _berth = plane.install(&[]);
    let small = |name| pod(name).requesting(json!({"cpu": "100m", "memory": "128Mi"}));

    plane.create(&[workload("Deployment", 3, &small("spread").annotated("berth/spread", "all"))]);
    assert_eq!(zones(&plane.await_placed("spread", 3)), "abc");

    plane.create(&[workload("Deployment", 3, &small("plain"))]);
    assert!(!zones(&plane.await_placed("plain", 3)).contains('c'));
}
