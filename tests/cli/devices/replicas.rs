//! Replicas take their devices, and evictions free them.

use super::*;

fn deployment(replicas: usize, claim: &Value) -> Value {
    workload("Deployment", replicas, &pod("web").spec(claiming(claim)))
}

/// A running replica of `web` on a node, and its claim on device `d0` there.
fn holder(number: usize, node: &str) -> [Value; 2] {
    let revision = json!({"metadata": {"labels": {"pod-template-hash": "abc"}}});
    let pod = replica("web", number, node)
        .with(revision)
        .owned_by("ReplicaSet", "web-abc")
        .spec(claiming(&claim_template("gpus", &Value::Null)));
    let name = pod["metadata"]["name"].as_str().unwrap();
    let claim = holding(&format!("{name}-gpu"), "gpu", node, &["d0"])
        .owned_by("Pod", name)
        .annotated("resource.kubernetes.io/pod-claim-name", "devices")
        .with(json!({"status": {"reservedFor": [{"resource": "pods", "name": name}]}}));
    [claim, pod]
}

fn one_gpu_each() -> Value {
    claim_template("gpus", &wanting(1, Value::Null))
}

#[test]
fn each_replica_of_a_template_takes_devices_and_those_of_one_claim_share_them() {
    let shared = resource_claim("one", &wanting(2, Value::Null));
    let cluster = plus(
        &gpu_nodes(&[gpus("t4", 2), gpus("t4", 1)]),
        &[one_gpu_each(), shared.clone()],
    );
    let checked = check(&cluster, &deployment(4, &one_gpu_each()));
    assert_has(&checked.warnings[0], "only 3 of 4 replicas can run");
    assert_has(&checked.warnings[0], "all 3 that match are in use");
    assert_eq!(check(&cluster, &deployment(4, &shared)).replicas.fit, 4);

    // The first replica ties the claim to its node.
    let cluster = plus(
        &gpu_nodes(&[gpus("t4", 2), gpus("t4", 2)]),
        std::slice::from_ref(&shared),
    );
    let apart = pod("web")
        .spec(claiming(&shared))
        .annotated("berth/spread", "host=required");
    assert_eq!(
        check(&cluster, &workload("Deployment", 2, &apart))
            .replicas
            .fit,
        1
    );
}

#[test]
fn its_own_pods_give_their_devices_back_but_not_to_a_surge() {
    let cluster = plus(&gpu_nodes(&[gpus("t4", 1)]), &[one_gpu_each()]);
    let cluster = plus(&cluster, &holder(0, "a"));
    let checked = check(&cluster, &deployment(1, &one_gpu_each()));
    assert_eq!(checked.verdict, "fits");
    assert_has(&checked.warnings[0], "cannot surge");
    assert_eq!(
        check(&cluster, &pod("other").spec(claiming(&one_gpu_each()))).verdict,
        "waits"
    );
}

#[test]
fn preemption_frees_no_device() {
    let class = object("scheduling.k8s.io/v1", "PriorityClass", "high").with(json!({"value": 100}));
    let cluster = plus(&gpu_nodes(&[gpus("t4", 1)]), &[one_gpu_each(), class]);
    let urgent = pod("other")
        .spec(claiming(&one_gpu_each()))
        .spec(json!({"priorityClassName": "high"}));
    let checked = check(&plus(&cluster, &holder(0, "a")), &urgent);
    assert_has(&checked.message, "is in use; pods will wait");
}

#[test]
fn an_audit_moves_no_more_pods_than_there_are_devices_for() {
    let mut cluster = plus(
        &gpu_nodes(&[gpus("t4", 1), gpus("t4", 1), gpus("t4", 1)]),
        &[one_gpu_each()],
    );
    for (number, name) in ["a", "b"].into_iter().enumerate() {
        cluster.push(node(name, json!({})).spec(tainted("broken:NoSchedule")));
        cluster.extend(holder(number, name));
    }
    assert_eq!(evicted(&audit(&cluster, &[])).len(), 1);
}
