//! Claim templates behind the real controllers and scheduler, with the rights that berth ships.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn as_many_replicas_get_devices_as_berth_says_and_an_impossible_claim_is_denied() {
    let wanting =
        |name, more| claim_template(name, &json!({"requests": [request("r", "gpu", 1, more)]}));
    let (any, h200) = (
        wanting("any", Value::Null),
        wanting("h200", selecting("A.model == 'h200'")),
    );
    let deployment = |name, claim| workload("Deployment", 4, &pod(name).spec(claiming(claim)));
    let plane = Plane::start(&["scheduler", "controllers"]);
    plane.create(&[device_class("gpu"), any.clone(), h200.clone()]);
    for (name, count) in [("a", 2), ("b", 1)] {
        plane.create(&[
            node(name, json!({})),
            slice("gpu", name, &gpus("t4", count)),
        ]);
    }
    let _berth = plane.install(&[]);
    let dry_run = |object: Value| {
        plane.kubectl(
            &["create", "--dry-run=server", "-f", "-"],
            object.to_string(),
        )
    };

    let denied = dry_run(deployment("web", &h200));
    assert_has(
        &denied.err,
        r#"no gpu device has model "h200"; models here: t4 (3)"#,
    );
    assert_eq!(denied.status, 1);
    assert_has(
        &dry_run(deployment("web", &any)).err,
        "only 3 of 4 replicas can run",
    );

    plane.create(&[deployment("web", &any)]);
    let has_node = |pod: &&Value| pod["spec"]["nodeName"].is_string();
    until("three pods to have nodes, and one to wait", || {
        let pods = plane.pods_of("web");
        pods.iter().filter(has_node).count() == 3
            && json!(pods)
                .to_string()
                .contains("cannot allocate all claims")
    });
    until("berth to see the allocations", || {
        dry_run(deployment("other", &any))
            .err
            .contains("all 3 that match are in use")
    });
    assert_eq!(plane.check(&[deployment("web", &any)])[0].replicas.fit, 3);
}
