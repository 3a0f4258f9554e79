//! Clusters and pods for unit tests, written as the JSON that the API serves.

use serde_json::{Value, json};

use crate::{
    cluster::decode,
    config::Config,
    decide::{Audience, Evaluator},
    index::Cluster,
    model::{Kind, KubeVersion, ObjectKey, Pod, ViewDetail, Workload, WorkloadKind, label},
    scheduler::{FilterContext, Fit},
    wire,
};

/// The namespace of every object that names none.
pub const NAMESPACE: &str = "shop";

/// `base` with `changes` applied as a JSON merge patch.
pub fn merged(mut base: Value, changes: &Value) -> Value {
    json_patch::merge(&mut base, changes);
    base
}

/// A ready node with 4 CPUs, 8 GiB and its hostname label, and then `changes`.
pub fn node(name: &str, changes: &Value) -> Value {
    let base = json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {label::HOSTNAME: name}},
        "status": {
            "allocatable": {"cpu": "4", "memory": "8Gi", "pods": "110"},
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    });
    merged(base, changes)
}

/// A pod with one container that requests nothing, and then `changes`.
pub fn pod(name: &str, changes: &Value) -> Value {
    let base = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": NAMESPACE},
        "spec": {"containers": [{"name": "main"}]},
    });
    merged(base, changes)
}

/// A pod that is running and ready on `node`.
pub fn running_pod(name: &str, node: &str, changes: &Value) -> Value {
    let running = json!({
        "spec": {"nodeName": node},
        "status": {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]},
    });
    merged(pod(name, &running), changes)
}

/// A Deployment whose pods have the label `app: name`. `changes` apply to its
/// pod template.
pub fn deployment(name: &str, replicas: usize, changes: &Value) -> Value {
    let template = json!({
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": [{"name": "main"}]},
    });
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": NAMESPACE},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": merged(template, changes),
        },
    })
}

/// The changes that make a pod request this much CPU.
pub fn requesting_cpu(cpu: &str) -> Value {
    json!({"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": cpu}}}]}})
}

/// A cluster as the webhook keeps it.
pub fn cluster(objects: &[Value]) -> Cluster {
    load(objects, ViewDetail::PodInfo)
}

/// A cluster as an audit keeps it.
pub fn audited_cluster(objects: &[Value]) -> Cluster {
    load(objects, ViewDetail::Records)
}

fn load(objects: &[Value], detail: ViewDetail) -> Cluster {
    let mut cluster = Cluster::new(detail);
    for object in objects {
        let (group, kind) = group_and_kind(object);
        let kind = Kind::named(group, kind).expect("a kind that berth reads");
        let metadata = &object["metadata"];
        let namespace = if kind.is_namespaced() {
            metadata["namespace"].as_str().unwrap_or(NAMESPACE)
        } else {
            ""
        };
        let key = ObjectKey::new(kind, namespace, metadata["name"].as_str().unwrap());
        cluster.set(
            &key,
            decode::entry(&key, &object.to_string(), detail).unwrap(),
        );
    }
    cluster
}

fn group_and_kind(object: &Value) -> (&str, &str) {
    let group = wire::group(object["apiVersion"].as_str().unwrap());
    (group, object["kind"].as_str().unwrap())
}

/// A Pod or a built-in workload, in the model.
pub fn workload(object: &Value) -> Workload {
    let (group, kind) = group_and_kind(object);
    let kind = WorkloadKind::built_in(group, kind).expect("a built-in workload");
    wire::workload(kind, &object.to_string(), NAMESPACE).unwrap()
}

/// A Pod in the model, with the API server's defaults.
pub fn model_pod(object: &Value) -> Pod {
    let mut pod = workload(object).template;
    pod.spec.apply_defaults(KubeVersion::ASSUMED);
    pod.merge_label_keys();
    pod
}

/// Runs the scheduler's filters for a Pod, with the default configuration.
pub fn with_fit<T>(cluster: &Cluster, pod: &Value, then: impl FnOnce(&Fit<'_>) -> T) -> T {
    let pod = model_pod(pod);
    let requests = pod.spec.requests();
    let config = Config::default();
    let context = FilterContext {
        pod: &pod,
        requests: &requests,
        cluster,
        config: &config,
        now: 0,
        includes_nominated_pods: false,
    };
    then(&context.fit())
}

/// An evaluator that answers as the webhook does.
pub fn evaluator<'a>(cluster: &'a Cluster, config: &'a Config) -> Evaluator<'a> {
    Evaluator {
        cluster,
        config,
        now: 0,
        audience: Audience::Admission,
        own_namespace: "berth",
    }
}
