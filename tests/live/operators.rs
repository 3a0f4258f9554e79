//! A well-known custom kind behind the real API server, with the webhook rules of `deploy/`.

use serde_json::json;

use crate::support::*;

#[test]
fn a_well_known_kind_is_warned_of_in_admission_and_found_by_the_commands() {
    let plane = Plane::start(&[]);
    plane.create(&usual_cluster());
    let names = json!({"group": "ray.io", "scope": "Namespaced", "names": {"plural": "rayclusters", "kind": "RayCluster"}});
    plane.create(&[node_pool_definition()
        .with(json!({"metadata": {"name": "rayclusters.ray.io", "annotations": null}}))
        .spec(names)]);
    let _berth = plane.install(&[]);

    let lab = ray_cluster(&[requiring("disktype=sdd")]);
    let applied = eventually("the kind to be served", || {
        Some(plane.kubectl(&["apply", "-f", "-"], lab.to_string())).filter(|ran| ran.status == 0)
    });
    assert_has(
        &applied.err,
        "spec.workerGroupSpecs[0].template (web): no node has disktype=sdd; did you mean ssd?",
    );

    let kubeconfig = plane.file("kubeconfig");
    let live = |args: &[&str]| berth(&[args, &["--kubeconfig", &kubeconfig]].concat(), "").out;
    assert_has(
        &live(&["check", "raycluster/lab"]),
        "2 workloads checked, 0 denied",
    );
    assert_has(
        &live(&["check", "-n", "default"]),
        "2 workloads checked, 0 denied",
    );
    assert_has(&live(&["audit"]), "RayCluster default/lab");
    let snapshot = live(&["snapshot"]);
    assert_has(
        &berth(&["audit", "--cluster", "-"], snapshot).out,
        "RayCluster default/lab",
    );
}
