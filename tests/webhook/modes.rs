//! What is denied, in each mode, for each kind and operation.

use serde_json::{Value, json};

use crate::support::*;

fn never() -> Value {
    rewritten(&requiring("disktype=sdd"))
}

fn waits() -> Value {
    pod("web").spec(towards("podAffinity", "absent", HOST))
}

fn outcome(response: &Value) -> &'static str {
    match (response["allowed"] == true, response["warnings"].is_array()) {
        (false, _) => "denied",
        (true, true) => "warning",
        (true, false) => "allowed",
    }
}

fn server(config: &Value) -> Server {
    let labelled = |name, mode| {
        object("v1", "Namespace", name).with(json!({"metadata": {"labels": {"berth/fit": mode}}}))
    };
    Server::on_files(
        &usual_cluster_with(&[
            labelled("lax", "warn"),
            labelled("exact", "strict"),
            labelled("typo", "wran"),
        ]),
        config,
    )
}

#[test]
fn each_mode_treats_each_verdict_as_the_table_says() {
    let server = server(&Value::Null);
    let unknown = never().spec(json!({"schedulerName": "volcano"}));
    for (mode, outcomes) in [
        ("skip", ["allowed", "allowed", "allowed", "allowed"]),
        ("warn", ["warning", "warning", "warning", "allowed"]),
        ("enforce", ["denied", "warning", "warning", "allowed"]),
        ("strict", ["denied", "denied", "warning", "allowed"]),
    ] {
        let pods = [never(), waits(), unknown.clone(), pod("web")]
            .map(|pod| pod.annotated("berth/fit", mode));
        assert_eq!(
            pods.map(|pod| outcome(&server.validate(&pod))),
            outcomes,
            "{mode}"
        );
        assert_eq!(
            outcome(&server.validate(&requiring("a=1; a=2").annotated("berth/fit", mode))),
            "denied"
        );
    }
    assert_eq!(
        server.metric(r#"berth_verdicts_total{verdict="never",mode="skip"}"#),
        "1"
    );
}

#[test]
fn the_mode_comes_from_the_pod_then_its_namespace_then_the_configuration() {
    let server = server(&json!({"fit": "skip"}));
    assert_eq!(outcome(&server.validate(&never())), "allowed");
    assert_eq!(outcome(&server.validate(&never().within("lax"))), "warning");
    assert_eq!(
        outcome(&server.validate(&waits().within("exact"))),
        "denied"
    );
    assert_eq!(
        outcome(&server.validate(&never().within("lax").annotated("berth/fit", "enforce"))),
        "denied"
    );
    assert_eq!(
        outcome(&server.validate(&never().within("exact").annotated("berth/fit", "skip"))),
        "allowed"
    );
    assert_has(
        &server.validate(&pod("web").within("typo"))["warnings"].to_string(),
        "did you mean warn?",
    );
}

#[test]
fn an_operator_can_forbid_pods_to_weaken_their_mode() {
    let server = server(&json!({"podsMayWeakenFit": false}));
    let response = server.validate(&never().annotated("berth/fit", "skip"));
    assert_has(&response["warnings"].to_string(), "may not weaken");
    assert!(
        !response["status"]["message"]
            .as_str()
            .unwrap()
            .contains("set berth/fit")
    );
    assert_eq!(
        outcome(&server.validate(&waits().annotated("berth/fit", "strict"))),
        "denied"
    );
    assert_eq!(outcome(&server.validate(&never().within("lax"))), "warning");
}

#[test]
fn a_replacement_is_spared_outside_strict() {
    let server = server(&Value::Null);
    for made in [
        never().owned_by("StatefulSet", "web"),
        workload("ReplicaSet", 1, &never()).owned_by("Deployment", "web"),
        workload("StatefulSet", 1, &never()).owned_by("Cluster", "db"),
    ] {
        assert_eq!(outcome(&server.validate(&made)), "warning");
        assert_eq!(outcome(&server.validate(&made.within("exact"))), "denied");
    }
    assert_eq!(
        outcome(&server.validate(&waits().owned_by("StatefulSet", "web").within("exact"))),
        "warning"
    );
    assert_eq!(
        outcome(
            &server.validate(
                &pod("web")
                    .annotated("berth/later", "x")
                    .owned_by("StatefulSet", "web")
            )
        ),
        "warning"
    );
}

#[test]
fn some_things_are_never_denied_for_fit() {
    let server = server(&json!({"fit": "strict"}));
    let selecting = pod("web").spec(json!({"nodeSelector": {"disktype": "sdd"}}));
    assert_eq!(outcome(&server.validate(&selecting)), "denied");
    for exempt in [
        workload("DaemonSet", 0, &selecting),
        selecting.clone().owned_by("DaemonSet", "agent"),
        selecting
            .clone()
            .annotated("kubernetes.io/config.mirror", "1"),
        selecting
            .clone()
            .spec(json!({"schedulingGates": [{"name": "example.com/quota"}]})),
        selecting.clone().spec(json!({"schedulerName": "volcano"})),
        workload("Job", 1, &selecting).spec(json!({"suspend": true})),
        workload("CronJob", 1, &selecting).spec(json!({"suspend": true})),
        workload("Deployment", 0, &selecting),
        selecting.clone().within("kube-system"),
        selecting.clone().within("berth"),
    ] {
        assert_eq!(server.validate(&exempt)["allowed"], true, "{exempt}");
    }
    let same_rules = self::server(&json!({"schedulerNames": ["packer"]}));
    for name in ["packer", "gke.io/optimize-utilization-scheduler"] {
        assert_eq!(
            outcome(&same_rules.validate(&selecting.clone().spec(json!({"schedulerName": name})))),
            "denied"
        );
    }
}

#[test]
fn an_update_is_denied_only_for_what_it_makes_worse() {
    let server = server(&json!({"fit": "strict"}));
    let (good, broken, of) = (pod("web"), requiring("a b"), |replicas, pod: &Value| {
        workload("StatefulSet", replicas, pod)
    });
    for (old, new, allowed) in [
        (of(1, &good), of(1, &never()), false),
        (of(1, &waits()), of(1, &never()), false),
        (of(1, &good), of(1, &broken), false),
        (of(1, &broken), of(1, &requiring("c d")), false),
        (of(1, &good), of(1, &waits()), true),
        (of(0, &never()), of(5, &never()), true),
        (
            of(1, &never()),
            of(
                1,
                &never().annotated("kubectl.kubernetes.io/restartedAt", "now"),
            ),
            true,
        ),
        (of(1, &broken), of(2, &broken), true),
        (
            of(1, &good),
            of(1, &never())
                .with(json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}})),
            true,
        ),
        (good.clone(), never(), true),
    ] {
        assert_eq!(
            server.ask("/validate", &review(&new, Some(&old)))["allowed"],
            allowed,
            "{old} to {new}"
        );
    }
}

#[test]
fn the_configuration_adds_kinds() {
    let rollout =
        |pod| workload("Rollout", 4, &pod).with(json!({"apiVersion": "argoproj.io/v1alpha1"}));
    assert_eq!(
        outcome(&server(&Value::Null).validate(&rollout(never()))),
        "warning"
    );

    let nested = json!({
        "group": "example.com",
        "kind": "Fleet",
        "template": "spec.worker.pod",
        "replicas": "spec.size",
    });
    let server =
        server(&json!({"workloads": [{"group": "argoproj.io", "kind": "Rollout"}, nested]}));
    assert_eq!(outcome(&server.validate(&rollout(never()))), "denied");
    assert_has(
        &server.validate(&rollout(
            pod("web").annotated("berth/spread", "zone=required"),
        ))["warnings"]
            .to_string(),
        "only 3 of 4",
    );
    assert_eq!(
        outcome(&server.validate(
            &rollout(never()).spec(json!({"template": null, "workloadRef": {"name": "web"}}))
        )),
        "allowed"
    );
    let fleet = object("example.com/v1", "Fleet", "a").spec(json!({"worker": {"pod": never()}}));
    assert_has(
        server.validate(&fleet)["status"]["message"]
            .as_str()
            .unwrap(),
        "From: spec.worker.pod.metadata.annotations[berth/require]",
    );
    assert_eq!(
        server.validate(&fleet.spec(json!({"size": 0})))["allowed"],
        true
    );
}

#[test]
fn each_denial_and_each_that_warn_let_through_is_logged_and_counted() {
    let server = server(&Value::Null);
    let secret = json!({
        "containers": [
            {"name": "app", "args": ["hunter2"], "env": [{"name": "KEY", "value": "hunter2"}]},
        ],
    });
    server.validate(&workload("Deployment", 1, &never().spec(secret)));
    server.validate(&requiring("a b"));
    let warned = server.validate(&never().within("lax"));
    assert_has(
        warned["warnings"][0].as_str().unwrap(),
        "would be denied in enforce mode: no node has disktype=sdd",
    );
    server.validate(&never().within("lax").owned_by("ReplicaSet", "web"));

    let series = [
        r#"berth_denials_total{cause="fit"}"#,
        r#"berth_denials_total{cause="annotation"}"#,
        "berth_would_deny_total",
    ];
    assert_eq!(series.map(|series| server.metric(series)), ["1"; 3]);
    let (denied, let_through) = (server.logged("denied"), server.logged("would be denied"));
    assert_eq!(denied.len(), 2);
    assert_eq!(denied[0]["kind"], json!("Deployment"));
    assert_eq!(denied[0]["name"], json!("web"));
    assert_eq!(let_through.len(), 1);
    assert_eq!(let_through[0]["namespace"], json!("lax"));
    assert!(!server.log().contains("hunter2"));
}

#[test]
fn an_answer_names_no_object_of_another_namespace() {
    let mut repelling = towards("podAntiAffinity", "web", HOST);
    repelling["affinity"]["podAntiAffinity"][REQUIRED][0]["namespaceSelector"] = json!({});
    let group = node_group("hidden-group", &[("cpu", "64"), ("memory", "1Ti")]);
    let cluster = [
        node("n", json!({})),
        running("hidden-pod", "n").within("hidden").spec(repelling),
        group,
    ];
    let warning =
        Server::on_files(&cluster, &Value::Null).validate(&pod("web"))["warnings"].to_string();
    assert!(
        warning.contains("a pod of another namespace") && !warning.contains("hidden"),
        "{warning}"
    );
    assert_has(
        &check(&cluster, &pod("web")).message,
        "pod hidden/hidden-pod",
    );
}

#[test]
fn brief_messages_show_no_label_or_taint_of_a_node() {
    let server = server(&json!({"briefMessages": true}));
    for (pod, rules) in [
        (never(), "node affinity"),
        (requiring("pool=gpu"), "node affinity and taints"),
    ] {
        let response = server.validate(&pod).to_string();
        assert_has(
            &response,
            &format!("no node or pool suits this pod's {rules}."),
        );
        assert!(
            !response.contains("ssd") && !response.contains("nvidia"),
            "{response}"
        );
    }
}

#[test]
fn a_warning_is_one_short_line_whatever_the_pod_holds() {
    let hostile = pod("web")
        .spec(json!({"nodeSelector": {"disktype": format!("a\n\tb\x1b{}", "é".repeat(500))}}));
    let response = server(&json!({"fit": "warn"})).validate(&hostile);
    let warning = response["warnings"][0].as_str().unwrap();
    assert!(
        warning.chars().count() <= 256 && !warning.contains(char::is_control),
        "{warning:?}"
    );
}
