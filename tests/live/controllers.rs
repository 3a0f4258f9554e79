//! Real controllers keep working around what berth denies.

use serde_json::json;

use crate::support::*;

#[test]
fn workloads_whose_nodes_vanish_can_still_be_replaced_scaled_restarted_and_deleted() {
    let plane = Plane::start(&["scheduler", "controllers"]);
    let special = node("special", json!({"disk": "nvme"}));
    plane.create(&[special.clone(), node("plain", json!({}))]);
    let _berth = plane.install(&[]);
    let picky = |name| {
        pod(name)
            .annotated("berth/require", "disk=nvme")
            .annotated("berth/spread", "host")
    };
    let db = workload("StatefulSet", 1, &picky("db"));
    let web = workload("Deployment", 1, &picky("web"));
    let kubectl = |args: &[&str]| {
        plane
            .kubectl(args, list(&[db.clone(), web.clone()]).to_string())
            .succeeded()
    };

    assert_eq!(kubectl(&["apply", "-f", "-"]).err, "");
    assert_eq!(
        [plane.await_placed("db", 1), plane.await_placed("web", 1)],
        [["special"]; 2]
    );
    assert_eq!(kubectl(&["diff", "-f", "-"]).out, "");
    assert_eq!(
        plane
            .items("/apis/apps/v1/namespaces/default/replicasets")
            .len(),
        1
    );

    let typo = json!({"spec": {"template": {"spec": {"nodeSelector": {"disk": "nvem"}}}}});
    assert_has(&plane.patch(&db, &typo).unwrap_err(), "did you mean nvme?");

    plane.delete(&special);
    until("berth to miss the node", || {
        plane.dry_run(&picky("probe")).is_err()
    });
    let first = plane.pods_of("db")[0]["metadata"]["uid"].clone();
    plane.delete(&pod("db-0"));
    until("the replacement pod", || {
        plane
            .pods_of("db")
            .iter()
            .any(|pod| pod["metadata"]["uid"] != first)
    });

    kubectl(&["scale", "deployment/web", "--replicas=2"]);
    plane
        .patch(&web, &json!({"spec": {"replicas": 3}}))
        .unwrap();
    until("three pods", || plane.pods_of("web").len() >= 3);
    kubectl(&["rollout", "restart", "deployment/web"]);
    kubectl(&["set", "image", "deployment/web", "app=example/app:2"]);
    kubectl(&[
        "delete",
        "deployment/web",
        "--cascade=foreground",
        "--wait=false",
    ]);
    until("the Deployment to go", || {
        plane.act_as_kubelet();
        plane.get(&web).is_none()
    });
}

#[test]
fn the_preemption_that_berth_foresees_happens() {
    let plane = Plane::start(&[]);
    let class = object("scheduling.k8s.io/v1", "PriorityClass", "high").with(json!({"value": 10}));
    let filler = |name, node| running(name, node).requesting(json!({"cpu": "3"}));
    plane.create(&[node("a", json!({})), node("b", json!({})), class]);
    until("the class to be known", || {
        plane
            .try_create(&filler("equal", "a").spec(json!({"priorityClassName": "high"})))
            .is_ok()
    });
    plane.create(&[filler("lesser", "b")]);
    let _berth = plane.install(&[]);
    plane.command("start scheduler");

    let urgent = pod("urgent")
        .requesting(json!({"cpu": "2"}))
        .spec(json!({"priorityClassName": "high"}))
        .annotated("berth/fit", "strict");
    assert_has(
        &plane
            .kubectl(&["create", "-f", "-"], urgent.to_string())
            .succeeded()
            .err,
        "preemption would place it, on b",
    );
    until("the nomination", || {
        plane.get(&urgent).unwrap()["status"]["nominatedNodeName"] == "b"
    });
}
