//! `berth outage`.

use serde_json::{Value, json};

use crate::support::*;

const UNREACHABLE: &str = "node.kubernetes.io/unreachable";

/// Two nodes of 8 CPUs in each of the zones a, b and c, and then `pods`.
fn cluster(pods: &[Vec<Value>]) -> Vec<Value> {
    let names = ["a1", "a2", "b1", "b2", "c1", "c2"];
    let nodes = names.map(|name| sized_node(name, &name[..1], 8));
    [nodes.to_vec(), pods.concat()].concat()
}

fn outage_of(level: &str, domain: &str, cluster: &[Value]) -> Value {
    let ran = on_files(
        &format!("outage -o json --level {level}"),
        &Value::Null,
        cluster,
        &[],
    );
    let outages = ran.json()["outages"].take();
    let mut outages = outages.as_array().unwrap().iter();
    outages
        .find(|outage| outage["domain"] == domain)
        .unwrap()
        .clone()
}

/// Each listed workload, as `name lost stranded reason`.
fn listed(outage: &Value) -> Vec<String> {
    let workloads = outage["workloads"].as_array().unwrap().iter();
    let words = |workload: &Value| {
        format!(
            "{} {} {} {}",
            workload["name"], workload["lost"], workload["stranded"], workload["reason"]
        )
    };
    workloads
        .map(|workload| words(workload).replace('"', ""))
        .collect()
}

#[test]
fn each_obstacle_has_its_reason_and_its_fix() {
    let tolerating = json!({"tolerations": [{"key": UNREACHABLE, "operator": "Exists"}]});
    let apart = towards("podAntiAffinity", "web", ZONE);
    let few_domains = spread_over(
        ZONE,
        "web",
        json!({"nodeTaintsPolicy": "Honor", "minDomains": 3}),
    );
    for (kind, spec, reason, fix) in [
        ("StatefulSet", json!({}), "waits-for-node", "out-of-service"),
        (
            "ReplicaSet",
            tolerating,
            "waits-for-node",
            "tolerationSeconds",
        ),
        (
            "ReplicaSet",
            spread_over(ZONE, "web", json!({})),
            "spread",
            "zone=even",
        ),
        ("ReplicaSet", few_domains, "spread", "minDomains"),
        ("ReplicaSet", apart, "pod-affinity", "zone=even"),
        ("StatefulSet", mounting("data"), "volume", "StatefulSet"),
        ("ReplicaSet", mounting("data"), "volume", "PVC data"),
        (
            "ReplicaSet",
            json!({"nodeSelector": {ZONE: "a"}}),
            "no-other-node",
            "selector",
        ),
        (
            "Workflow",
            json!({"restartPolicy": "Never"}),
            "not-recreated",
            "runs once",
        ),
    ] {
        let pods = replicas_on(kind, &pod("web").spec(spec), &["a1", "b1", "c1"]);
        let outage = outage_of(
            "zone",
            "a",
            &cluster(&[pods, bound_claim("data", ZONE, "a").to_vec()]),
        );
        assert_eq!(listed(&outage), [format!("web 1 1 {reason}")]);
        assert_has(outage["workloads"][0]["why"].as_str().unwrap(), fix);
        assert_eq!(outage["add"], json!([]));
    }
}

#[test]
fn an_even_spread_survives_and_daemon_sets_are_left_out() {
    let even = rewritten(&pod("web").annotated("berth/spread", "zone=even"));
    let pods = [
        replicas_on("ReplicaSet", &even, &["a1", "a2", "b1", "b2", "c1", "c2"]),
        replicas_on("DaemonSet", &pod("agent"), &["a1"]),
    ];
    let ran = on_files(
        "outage --warnings-as-errors",
        &Value::Null,
        &cluster(&pods),
        &[],
    )
    .succeeded();
    assert_has(&ran.out, "Losing one zone of 3 takes no workload down");
}

#[test]
fn an_unreachable_pod_still_repels_its_replacement_from_the_rest_of_its_zone() {
    let apart = pod("web").spec(towards("podAntiAffinity", "web", ZONE));
    let cluster = cluster(&[replicas_on("ReplicaSet", &apart, &["a1", "b1", "c1"])]);
    assert_eq!(
        listed(&outage_of("host", "a1", &cluster)),
        ["web 1 1 pod-affinity"]
    );
}

#[test]
fn workloads_compete_for_the_room_that_is_left_and_the_nodes_to_add_are_outside_the_domain() {
    let pods = [
        replicas_on("ReplicaSet", &pod_with_cpus("api", 8), &["a1", "b1"]),
        replicas_on("ReplicaSet", &pod_with_cpus("web", 8), &["a2", "b2", "c1"]),
    ];
    let outage = outage_of("zone", "a", &cluster(&pods));
    assert_eq!(listed(&outage), ["web 1 1 no-room"]);
    assert_eq!(
        (&outage["add"][0]["like"], &outage["add"][0]["count"]),
        (&json!("b1"), &json!(1))
    );
}

#[test]
fn a_replacement_of_higher_priority_preempts_and_its_victim_is_stranded() {
    let urgent = pod_with_cpus("urgent", 4).spec(json!({"priority": 100}));
    let pods = [
        replicas_on("ReplicaSet", &urgent, &["a1", "c2", "c2"]),
        replicas_on(
            "ReplicaSet",
            &pod_with_cpus("batch", 4),
            &["b1", "b1", "b2", "b2", "c1", "c1"],
        ),
    ];
    let outage = outage_of("zone", "a", &cluster(&pods));
    assert_eq!(listed(&outage), ["batch 0 1 no-room"]);
    assert_eq!(outage["workloads"][0]["preempted"], 1);
}

#[test]
fn any_label_is_a_level_and_one_with_a_single_domain_is_skipped() {
    let mut cluster = cluster(&[replicas_on("ReplicaSet", &pod("web"), &["a1", "a2"])]);
    for (position, node) in cluster.iter_mut().take(6).enumerate() {
        let labels = json!({"topology.kubernetes.io/region": "eu", "spot": (position < 2).then_some("true")});
        *node = node.take().with(json!({"metadata": {"labels": labels}}));
    }
    assert_eq!(
        listed(&outage_of("spot", "true", &cluster)),
        ["web 2 0 null"]
    );

    let all = on_files("outage -o json", &Value::Null, &cluster, &[]).json();
    assert_eq!(
        (all["outages"].as_array().unwrap().len(), &all["skipped"]),
        (9, &json!(["region", "rack"]))
    );

    let misspelt = on_files("outage --level zoen", &Value::Null, &cluster, &[]);
    assert_eq!(misspelt.status, 2);
    assert_has(&misspelt.err, "did you mean zone?");
}

#[test]
fn the_text_folds_like_outages_and_lists_single_replicas_apart() {
    let spread = pod("web").spec(spread_over(ZONE, "web", json!({})));
    let cluster = cluster(&[
        replicas_on("ReplicaSet", &spread, &["a1", "b1", "c1"]),
        replicas_on("ReplicaSet", &pod("cron"), &["a1"]),
    ]);
    let text = on_files("outage --level zone", &Value::Null, &cluster, &[])
        .succeeded()
        .out;
    assert!(
        text.starts_with(
            "Losing one zone of 3 can leave 1 workload short, or stop 1 workload of one replica."
        ),
        "{text}"
    );
    assert_has(
        &text,
        "ReplicaSet default/web, 3 pods\n  zone a, b, c: loses 1 pod, and 1 cannot come back.",
    );
    assert_has(
        &text,
        "Workloads of one replica, which stop with their node\n  ReplicaSet default/cron\n",
    );
    assert_eq!(
        on_files("outage --warnings-as-errors", &Value::Null, &cluster, &[]).status,
        1
    );
}

#[test]
fn given_workloads_replace_those_that_run_and_are_held_to_the_outages() {
    let others = replicas_on("ReplicaSet", &pod("legacy").within("old"), &["c1", "c2"]);
    let cluster = cluster(&[
        replicas_on("ReplicaSet", &pod("web"), &["a1", "a2"]),
        others,
    ]);
    let status = |template: Value| {
        let release = [workload("ReplicaSet", 3, &template)];
        on_files("outage -n default", &Value::Null, &cluster, &release).status
    };
    assert_eq!(status(pod("web").annotated("berth/spread", "zone=even")), 0);
    assert_eq!(status(pod("web").annotated("berth/require", "zone=b")), 1);
    assert_eq!(status(pod_with_cpus("web", 9)), 1);
}

#[test]
fn an_incomplete_view_is_no_all_clear() {
    let cluster = cluster(&[vec![
        running("other", "a1").requesting(json!({"cpu": "lots"})),
    ]]);
    let ran = on_files("outage", &Value::Null, &cluster, &[]);
    assert_eq!(ran.status, 2);
    assert!(
        ran.out
            .starts_with("The view is incomplete: Pod other could not be read."),
        "{ran:?}"
    );
    assert!(!ran.out.contains("takes no workload down"), "{ran:?}");
}

#[test]
fn a_pod_that_has_not_started_keeps_no_workload_up() {
    let mut pods = replicas_on("ReplicaSet", &pod("web"), &["a1", "a2", "b1"]);
    pods[2]["status"] = json!({"phase": "Pending"});
    let outage = outage_of("zone", "a", &cluster(&[pods]));
    assert_eq!(
        (listed(&outage), &outage["workloads"][0]["running"]),
        (vec!["web 2 0 null".into()], &json!(2))
    );
}

#[test]
fn a_namespace_hides_no_given_workload_and_a_misspelt_one_is_an_error() {
    let cluster = cluster(&[replicas_on(
        "ReplicaSet",
        &pod("web").within("shop"),
        &["a1", "b1"],
    )]);
    let misspelt = on_files("outage -n shpo", &Value::Null, &cluster, &[]);
    assert_eq!(misspelt.status, 2);
    assert_has(&misspelt.err, "did you mean shop?");
    let elsewhere = workload("Deployment", 2, &requiring("zone=a"));
    assert_eq!(
        on_files("outage -n shop", &Value::Null, &cluster, &[elsewhere]).status,
        1
    );
}

#[test]
fn a_spread_that_is_not_the_only_obstacle_says_so() {
    let large = pod_with_cpus("web", 8).spec(spread_over(ZONE, "web", json!({})));
    let full = cluster(&[replicas_on(
        "ReplicaSet",
        &large,
        &["a1", "a2", "b1", "b2", "c1", "c2"],
    )]);
    assert_has(
        outage_of("zone", "a", &full)["workloads"][0]["why"]
            .as_str()
            .unwrap(),
        "no other node has room",
    );
}
