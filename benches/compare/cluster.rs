//! The benchmark cluster, and the pods that are asked about.

use std::io::{BufWriter, Write};

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use crate::support::*;

pub const PODS_A_NODE: usize = 30;

/// In 20 pools of four sizes, of which four are tainted.
pub fn big_node(number: usize) -> Value {
    let pool = number % 20;
    let cores = [8, 16, 32, 64][pool % 4];
    let room = json!({
        "cpu": format!("{}m", cores * 1000 - 80 - number % 7),
        "memory": format!("{}Ki", (cores << 22) - 4 * (number % 97)),
        "pods": "110",
        "ephemeral-storage": "95491281146",
    });
    let labels = json!({
        ZONE: format!("eu-1{}", ["a", "b", "c"][number % 3]),
        RACK: format!("rack-{}-{}", number % 3, number / 120),
        "topology.kubernetes.io/region": "eu-1",
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": if pool == 5 { "arm64" } else { "amd64" },
        "pool": format!("pool-{pool}"),
        "disk": (["hdd", "ssd"][pool % 2]),
        "node.kubernetes.io/instance-type": format!("n2-standard-{cores}"),
    });
    let taints = (pool >= 16).then(|| {
        [json!({"key": "dedicated", "value": format!("pool-{pool}"), "effect": "NoSchedule"})]
    });
    let status = json!({
        "allocatable": room,
        "capacity": room,
        "conditions": [{"type": "Ready", "status": "True"}],
    });
    node(&format!("node-{number:05}"), labels)
        .with(json!({"spec": {"taints": taints}, "status": status}))
}

/// In apps of 50 replicas, of which one in 20 has a hard anti-affinity.
pub fn big_pod(number: usize, nodes: usize) -> Value {
    let app = number / 50;
    let node = fastrand::Rng::with_seed(number as u64).usize(..nodes);
    let name = format!("app-{app}");
    let requests = json!({
        "cpu": format!("{}m", 50 * (1 + app % 4)),
        "memory": format!("{}Mi", 128 * (1 + app % 5)),
    });
    let env: Vec<_> = (0..6)
        .map(|index| json!({"name": format!("VAR_{index}"), "value": "x".repeat(24)}))
        .collect();
    let pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": format!("{name}-{number}"),
            "namespace": format!("team-{}", app % 50),
            "labels": {"app": name, "pod-template-hash": format!("h{app:x}"), "tier": "web"},
        },
        "spec": {
            "nodeName": format!("node-{node:05}"),
            "tolerations": [{"key": "dedicated", "operator": "Exists"}],
            "containers": [{
                "name": "app",
                "image": format!("example/{name}:1"),
                "env": env,
                "resources": {"requests": requests},
            }],
        },
    });
    if app.is_multiple_of(20) {
        pod.spec(towards("podAntiAffinity", &name, HOST))
    } else {
        pod
    }
}

pub fn objects(nodes: usize) -> impl Iterator<Item = Value> {
    let namespaces = (0..50).map(|number| object("v1", "Namespace", &format!("team-{number}")));
    namespaces
        .chain((0..nodes).map(big_node))
        .chain((0..nodes * PODS_A_NODE).map(move |number| big_pod(number, nodes)))
}

/// The same cluster, in which each pod has a label of its own and preemption has nominated 500 pods.
pub fn hard_objects(nodes: usize) -> impl Iterator<Item = Value> {
    let labelled = objects(nodes).map(|object| {
        if object["kind"] != "Pod" {
            return object;
        }
        let own = json!({"metadata": {"labels": {"own": object["metadata"]["name"]}}});
        object.with(own)
    });
    labelled.chain((0..500).map(|number| nominated_pod(number, &format!("node-{number:05}"))))
}

pub fn write(objects: impl Iterator<Item = Value>) -> NamedTempFile {
    let list = file(r#"{"apiVersion":"v1","kind":"List","items":["#);
    let mut out = BufWriter::new(list.as_file());
    for (index, object) in objects.enumerate() {
        out.write_all(if index == 0 { b"\n" } else { b",\n" })
            .unwrap();
        serde_json::to_writer(&mut out, &object).unwrap();
    }
    out.write_all(b"\n]}").and_then(|()| out.flush()).unwrap();
    drop(out);
    list
}

pub fn probe(cpu: &str) -> Value {
    pod("probe")
        .within("team-1")
        .with(json!({"metadata": {"labels": {"app": "app-1"}}}))
        .requesting(json!({"cpu": cpu, "memory": "1Gi"}))
}

pub fn spread_over(key: &str) -> Value {
    json!({
        "topologySpreadConstraints": [{
            "maxSkew": 1,
            "topologyKey": key,
            "whenUnsatisfiable": "DoNotSchedule",
            "labelSelector": {"matchLabels": {"app": "app-1"}},
        }],
    })
}

/// Each with the verdict that it must get.
pub fn probes() -> [(&'static str, Value, &'static str); 6] {
    [
        (
            "fits",
            probe("500m").spec(json!({"nodeSelector": {"disk": "ssd"}})),
            "fits",
        ),
        (
            "typo",
            probe("500m").spec(json!({"nodeSelector": {"disk": "sdd"}})),
            "never",
        ),
        ("too-big", probe("100"), "never"),
        ("full", probe("63500m"), "waits"),
        (
            "anti-affinity",
            probe("500m").spec(towards("podAntiAffinity", "app-1", ZONE)),
            "waits",
        ),
        ("spread", probe("63500m").spec(spread_over(ZONE)), "waits"),
    ]
}

/// Those that concern every pod, or many replicas. Each has the verdict that it must get.
pub fn hard_probes() -> [(&'static str, Value, &'static str); 5] {
    let everywhere = |requirement| {
        let term = json!({
            "topologyKey": HOST,
            "namespaceSelector": {},
            "labelSelector": {"matchExpressions": [requirement]},
        });
        probe("500m").spec(json!({"affinity": {"podAntiAffinity": {REQUIRED: [term]}}}))
    };
    let replicas =
        |kind, levels| workload(kind, 30, &probe("500m").annotated("berth/spread", levels));
    [
        (
            "`NotIn` over all namespaces",
            everywhere(json!({"key": "app", "operator": "NotIn", "values": ["app-1"]})),
            "waits",
        ),
        (
            "`Exists` over all namespaces",
            everywhere(json!({"key": "tier", "operator": "Exists"})),
            "waits",
        ),
        (
            "30 replicas, one to a host",
            replicas("Deployment", "host=required"),
            "fits",
        ),
        (
            "the same as a StatefulSet",
            replicas("StatefulSet", "host=required"),
            "fits",
        ),
        (
            "30 replicas, `zone=even`",
            replicas("Deployment", "zone=even"),
            "fits",
        ),
    ]
}
