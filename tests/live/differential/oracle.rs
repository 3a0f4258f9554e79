//! Asks the real kube-scheduler where pods fit, without letting it place any.
//!
//! After its own filters the scheduler hands an extender every node that passed. This one writes them down and refuses
//! them all, so the cluster stays as it was, and each pod's condition carries the reasons for the other nodes.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use axum::{Router, routing::post};
use serde_json::{Value, json};

use crate::support::*;

type Passed = Arc<Mutex<BTreeMap<String, Vec<String>>>>;

fn record(passed: &Passed, body: &str) -> String {
    let asked: Value = serde_json::from_str(body).unwrap();
    let mut nodes: Vec<String> = serde_json::from_value(asked["NodeNames"].clone()).unwrap();
    nodes.sort();
    let refusals: BTreeMap<_, _> = nodes.iter().map(|node| (node.clone(), PASSED)).collect();
    passed.lock().unwrap().insert(asked["Pod"]["metadata"]["name"].as_str().unwrap().into(), nodes);
    json!({"NodeNames": [], "FailedAndUnresolvableNodes": refusals}).to_string()
}

/// `pods` must be in the cluster already, and Pending. The scheduler starts after them, so its first look sees everything.
pub fn ask(plane: &Plane, pods: &[Value]) -> Vec<SchedulerAnswer> {
    let (runtime, passed) = (tokio::runtime::Runtime::new().unwrap(), Passed::default());
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let config = file(json!({
        "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": plane.file("kubeconfig"), "qps": 2000, "burst": 2000},
        "leaderElection": {"leaderElect": false}, "percentageOfNodesToScore": 100,
        "podInitialBackoffSeconds": 600, "podMaxBackoffSeconds": 600,
        "profiles": [{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}],
        "extenders": [{"urlPrefix": format!("http://{}", listener.local_addr().unwrap()), "filterVerb": "filter", "nodeCacheCapable": true}],
    }).to_string());
    let recorded = passed.clone();
    let router = Router::new().route("/filter", post(async move |body: String| record(&recorded, &body)));
    runtime.spawn(axum::serve(listener, router).into_future());

    plane.command(&format!("start scheduler --config {}", path(&config)));
    let message = |pod: &Value| Some(plane.get(pod)?["status"]["conditions"][0]["message"].as_str()?.to_owned());
    let messages: Vec<_> = pods.iter().map(|pod| eventually("the scheduler's answer", || message(pod))).collect();
    plane.command("stop scheduler");

    let passed = passed.lock().unwrap();
    let nodes = |pod: &Value| passed.get(pod["metadata"]["name"].as_str().unwrap()).cloned().unwrap_or_default();
    pods.iter().zip(messages).map(|(pod, message)| SchedulerAnswer { nodes: nodes(pod), message }).collect()
}
