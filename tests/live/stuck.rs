//! Workloads that fit, and that the real scheduler and controllers leave stuck or misplaced.

use serde_json::{Value, json};

use crate::support::*;

fn plane_with(nodes: &[Value]) -> Plane {
    let plane = Plane::start(&[]);
    plane.create(nodes);
    plane.command("start scheduler");
    plane.command("start controllers");
    plane
}

/// Applies an object with kubectl, and gives the warnings that it printed.
fn apply(plane: &Plane, object: &Value) -> String {
    plane
        .kubectl(&["apply", "-f", "-"], object.to_string())
        .succeeded()
        .err
}

fn await_warning(plane: &Plane, object: &Value, words: &str) {
    until(words, || {
        plane
            .kubectl(
                &["apply", "--dry-run=server", "-f", "-"],
                object.to_string(),
            )
            .err
            .contains(words)
    });
}

fn await_unschedulable(plane: &Plane, app: &str) {
    until("a pod to be unschedulable", || {
        plane.act_as_kubelet();
        json!(plane.pods_of(app))
            .to_string()
            .contains("Unschedulable")
    });
}

fn one_may_stop(deployment: Value) -> Value {
    deployment.spec(json!({"strategy": {"rollingUpdate": {"maxUnavailable": 1}}}))
}

#[test]
fn a_rollout_with_no_room_to_surge_is_stuck_until_one_pod_may_stop() {
    let gpu =
        node("gpu", json!({})).with(json!({"status": {"allocatable": {"nvidia.com/gpu": "1"}}}));
    let plane = plane_with(&[gpu]);
    let _berth = plane.install(&[]);
    let revision = |name: &str, image: &str, limits: Value| {
        let containers = json!([{"name": "app", "image": image, "resources": {"limits": limits}}]);
        workload(
            "Deployment",
            1,
            &pod(name).spec(json!({"containers": containers})),
        )
    };

    let model = |image| revision("model", image, json!({"nvidia.com/gpu": "1"}));
    assert_has(
        &apply(&plane, &model("v1")),
        "the next rollout cannot surge",
    );
    plane.await_rollout(&model("v1"));
    assert_has(&apply(&plane, &model("v2")), "short of 1 nvidia.com/gpu");
    await_unschedulable(&plane, "model");
    assert_eq!(apply(&plane, &one_may_stop(model("v2"))), "");
    plane.await_rollout(&model("v2"));

    let team = quota(&json!({"requests.cpu": "1"})).spec(json!({"scopes": ["NotBestEffort"]}));
    plane.create(std::slice::from_ref(&team));
    until("the quota to be in force", || {
        plane.get(&team).unwrap()["status"]["used"].is_object()
    });
    let web = |image| revision("web", image, json!({"cpu": "1"}));
    await_warning(
        &plane,
        &web("v1"),
        "a rollout cannot surge: ResourceQuota team",
    );
    await_warning(
        &plane,
        &web("v1").spec(json!({"replicas": 2})),
        "only 1 of 2 replicas can run: ResourceQuota team",
    );
    apply(&plane, &web("v1"));
    plane.await_rollout(&web("v1"));
    apply(&plane, &web("v2"));
    until("the new pod to be refused", || {
        plane.get(&web("v2")).unwrap()["status"]
            .to_string()
            .contains("exceeded quota")
    });
    assert_eq!(apply(&plane, &one_may_stop(web("v2"))), "");
    plane.await_rollout(&web("v2"));
}

#[test]
fn a_rule_that_does_nothing_leaves_pods_together_and_its_fix_parts_them() {
    let plane = plane_with(&[
        node("a", json!({"liked": "yes"})),
        node("b", json!({})),
        node("spot", json!({"capacity": "spot"})).spec(tainted("spot=true:NoSchedule")),
    ]);
    let _berth = plane.install(&[]);
    // Unless a rule keeps them apart, both replicas go to the node that they prefer.
    let drawn = |name: &str, spec: Value| {
        let pod = pod(name)
            .annotated("berth/prefer", "liked=yes@100")
            .spec(spec);
        one_may_stop(workload("Deployment", 2, &pod))
    };
    let apart = |app, key| towards("podAntiAffinity", app, key);
    for (name, spec, warning, nodes) in [
        (
            "keyless",
            apart("keyless", "kubernetes.io/hostnam"),
            "did you mean kubernetes.io/hostname?",
            ["a", "a"],
        ),
        (
            "misspelt",
            apart("mispelt", HOST),
            "did you mean app=misspelt?",
            ["a", "a"],
        ),
        (
            "blind",
            spread_over(HOST, "", json!({"labelSelector": null})),
            "has no labelSelector",
            ["a", "a"],
        ),
        ("fixed", apart("fixed", HOST), "", ["a", "b"]),
    ] {
        let warned = apply(&plane, &drawn(name, spec));
        assert!(
            warned.contains(warning) && warned.is_empty() == warning.is_empty(),
            "{name}: {warned}"
        );
        assert_eq!(plane.await_placed(name, 2), nodes, "{name}");
    }

    let on_spot = |name| pod(name).annotated("berth/prefer", "capacity=spot");
    assert_has(
        &apply(&plane, &on_spot("wary")),
        r#"add the annotation berth/tolerate: "spot=true:NoSchedule""#,
    );
    assert_ne!(plane.await_placed("wary", 1), ["spot"]);
    assert_eq!(
        apply(
            &plane,
            &on_spot("bold").annotated("berth/tolerate", "spot=true:NoSchedule")
        ),
        ""
    );
    assert_eq!(plane.await_placed("bold", 1), ["spot"]);

    let spread = |name, changes| {
        one_may_stop(workload(
            "Deployment",
            3,
            &pod(name).spec(spread_over(HOST, name, changes)),
        ))
    };
    assert_has(
        &apply(&plane, &spread("held", json!({}))),
        "only 2 of 3 replicas can run: its spread allows 1 per host, as it counts node spot",
    );
    await_unschedulable(&plane, "held");
    assert_eq!(
        apply(
            &plane,
            &spread("freed", json!({"nodeTaintsPolicy": "Honor"}))
        ),
        ""
    );
    plane.await_placed("freed", 3);
}

#[test]
fn a_claim_never_binds_beside_node_name_and_does_beside_a_selector() {
    let plane = plane_with(&[node("a", json!({}))]);
    let _berth = plane.install(&[]);
    let local = json!({"storageClassName": "local"});
    plane.create(&[
        storage_class(
            "local",
            "kubernetes.io/no-provisioner",
            "WaitForFirstConsumer",
        ),
        volume("one", HOST, "a").spec(local.clone()),
        volume("two", HOST, "a").spec(local.clone()),
        claim("named").spec(local.clone()),
        claim("selected").spec(local),
    ]);
    let phase = |name| plane.get(&claim(name)).unwrap()["status"]["phase"].take();

    let named = running("named", "a").spec(mounting("named"));
    await_warning(
        &plane,
        &named,
        "PVC named will never bind: it waits for the scheduler, which nodeName bypasses",
    );
    plane.create(&[named]);
    plane.create(&[pod("selected")
        .spec(mounting("selected"))
        .spec(json!({"nodeSelector": {HOST: "a"}}))]);
    until("the later claim to bind", || phase("selected") == "Bound");
    assert_eq!(phase("named"), "Pending");
}

#[test]
fn scaling_past_the_domains_is_warned_of_and_never_denied() {
    let plane = plane_with(&usual_cluster());
    let _berth = plane.install(&[]);
    let web = |spread| {
        workload(
            "Deployment",
            2,
            &requiring("zone in (eu-1a, eu-1b)").annotated("berth/spread", spread),
        )
    };
    assert_eq!(apply(&plane, &web("zone=required")), "");
    plane.await_rollout(&web(""));
    let scale = |flags: &[&str]| {
        plane
            .kubectl(&[&["scale", "deploy/web"], flags].concat(), "")
            .succeeded()
            .err
    };

    let limit = "allows one per zone and there are 2 zones that it may use";
    await_warning(&plane, &autoscaler("web", 20), limit);
    assert_has(&scale(&["--replicas=3"]), "only 2 of 3 replicas can run");
    await_unschedulable(&plane, "web");
    assert_eq!(scale(&["--replicas=2"]), "");

    assert_has(
        &apply(&plane, &autoscaler("web", 20)),
        "the autoscaler's maxReplicas is 20, but only 2 can run",
    );
    // kubectl sends nothing for an object that has not changed.
    let changed =
        web("zone=required").spec(json!({"template": {"metadata": {"labels": {"v": "2"}}}}));
    await_warning(&plane, &changed, "for more, write zone=even");
    plane.delete(&autoscaler("web", 20));
    apply(&plane, &one_may_stop(web("zone=even")));
    plane.await_rollout(&web(""));
    assert_eq!(scale(&["--replicas=6"]), "");
    plane.await_placed("web", 6);
}

#[test]
fn a_stateful_sets_stuck_pod_stays_until_it_is_deleted_as_the_audit_says() {
    let plane = plane_with(&usual_cluster());
    let set = |disk| {
        workload(
            "StatefulSet",
            1,
            &pod("db").spec(json!({"nodeSelector": {"disktype": disk}})),
        )
    };
    apply(&plane, &set("sdd"));
    await_unschedulable(&plane, "db");
    apply(&plane, &set("ssd"));
    until("the controller to see the new template", || {
        plane.get(&set("ssd")).unwrap()["status"]["observedGeneration"] == 2
    });

    let audited = berth(&["audit", "--kubeconfig", &plane.file("kubeconfig")], "");
    assert_has(
        &audited.out,
        "template fits now, but the pod is from before: delete the pod.",
    );
    plane.delete(&pod("db-0"));
    plane.await_placed("db", 1);
}

#[test]
fn a_daemon_set_cannot_surge_beside_its_own_host_port() {
    let plane = plane_with(&[node("a", json!({}))]);
    let agent = |image: &str, surge: usize| {
        let ports = json!([{"containerPort": 80, "hostPort": 80}]);
        let pod = pod("agent")
            .spec(json!({"containers": [{"name": "app", "image": image, "ports": ports}]}));
        let update = json!({"maxSurge": surge, "maxUnavailable": 1 - surge});
        workload("DaemonSet", 0, &pod)
            .spec(json!({"replicas": null, "updateStrategy": {"rollingUpdate": update}}))
    };
    let runs_only = |image: &str| {
        until(image, || {
            plane.act_as_kubelet();
            let pods = plane.pods_of("agent");
            let is_done = |pod: &Value| {
                pod["status"]["phase"] == "Running"
                    && pod["spec"]["containers"][0]["image"] == image
            };
            pods.len() == 1 && is_done(&pods[0])
        });
    };
    assert_has(
        &plane.check(&[agent("one", 1)])[0].warnings[0],
        "on 1 node the new pod has no place beside the old one, for its host ports",
    );
    apply(&plane, &agent("one", 1));
    runs_only("one");
    apply(&plane, &agent("two", 1));
    await_unschedulable(&plane, "agent");

    assert_eq!(plane.check(&[agent("two", 0)])[0].warnings, [""; 0]);
    apply(&plane, &agent("two", 0));
    runs_only("two");
}
