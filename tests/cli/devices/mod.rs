//! Resource claims. `live/differential/devices.rs` compares them with the real scheduler.

mod messages;
mod newer_rules;
mod replicas;
mod verdicts;

use serde_json::{Value, json};

use crate::support::*;

/// Nodes `a`, `b` and so on, each with these GPUs.
fn gpu_nodes(nodes: &[Vec<Value>]) -> Vec<Value> {
    let mut objects = vec![device_class("gpu")];
    for (name, devices) in ["a", "b", "c", "d", "e", "f"].iter().zip(nodes) {
        objects.extend([node(name, json!({})), slice("gpu", name, devices)]);
    }
    objects
}

/// The spec of a claim with one request for GPUs.
fn wanting(count: usize, more: Value) -> Value {
    json!({"requests": [request("r", "gpu", count, more)]})
}

fn wanting_all() -> Value {
    wanting(1, json!({"count": null, "allocationMode": "All"}))
}

/// The result for a pod whose claim has this spec.
fn claim_on(cluster: &[Value], devices: &Value) -> Checked {
    let template = claim_template("gpus", devices);
    let pod = pod("web").spec(claiming(&template));
    check_all(&Value::Null, cluster, &[template, pod]).remove(0)
}

fn on_version(version: &str, cluster: &[Value]) -> Vec<Value> {
    [
        &[snapshot_info(json!({"kubernetesVersion": version}))],
        cluster,
    ]
    .concat()
}

fn plus(cluster: &[Value], more: &[Value]) -> Vec<Value> {
    [cluster, more].concat()
}

#[test]
fn every_recorded_pod_agrees_on_nodes_verdict_and_reasons() {
    let mut compared = 0;
    for version in ["1.34", "1.36"] {
        let [cluster, pods, expected] = ["cluster", "pods", "expected"]
            .map(|name| format!("tests/cases/devices/{version}/{name}.json"));
        let expected = read_json(&expected);
        let snapshot = berth(&["snapshot", "--cluster", &cluster], "").succeeded();
        let snapshot = file(snapshot.out);
        for cluster in [&cluster, path(&snapshot)] {
            let args = ["check", "-o", "json", "-f", &pods, "--cluster", cluster];
            for checked in Checked::all(&berth(
                &[&args[..], &["--kube-version", version]].concat(),
                "",
            )) {
                let expected = &expected[&checked.name];
                let answer: SchedulerAnswer = serde_json::from_value(expected.clone()).unwrap();
                assert_eq!(answer.disagreement(&checked), None, "{version}");
                assert_eq!(
                    checked.verdict, expected["verdict"],
                    "{version}: {checked:?}"
                );
                compared += 1;
            }
        }
    }
    assert_eq!(compared, 400);
}
