//! Asks the real kube-scheduler where pods fit, without letting it place any.
//!
//! After its own filters the scheduler hands an extender every node that passed. This one writes
//! them down and refuses them all, so the cluster stays as it was, and each pod's condition carries
//! the reasons for the other nodes.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    routing::{MethodRouter, post},
};
use serde_json::{Value, json};

use crate::support::*;

type Passed = Arc<Mutex<BTreeMap<String, Vec<String>>>>;

fn record(passed: &Passed, body: &str) -> String {
    let asked: Value = serde_json::from_str(body).unwrap();
    let mut nodes: Vec<String> = serde_json::from_value(asked["NodeNames"].clone()).unwrap();
    nodes.sort();
    let refusals: BTreeMap<_, _> = nodes.iter().map(|node| (node.clone(), PASSED)).collect();
    passed.lock().unwrap().insert(
        asked["Pod"]["metadata"]["name"].as_str().unwrap().into(),
        nodes,
    );
    json!({"NodeNames": [], "FailedAndUnresolvableNodes": refusals}).to_string()
}

/// Runs `during` with a scheduler whose extender has this one verb.
fn with_scheduler<T>(
    plane: &Plane,
    (verb, flags): (&str, &str),
    handler: MethodRouter,
    during: impl FnOnce() -> T,
) -> T {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime
        .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
        .unwrap();
    let extender = json!({
        "urlPrefix": format!("http://{}", listener.local_addr().unwrap()),
        verb: "ask",
        "nodeCacheCapable": true,
    });
    let config = json!({
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": plane.file("kubeconfig"), "qps": 2000, "burst": 2000},
        "leaderElection": {"leaderElect": false},
        "percentageOfNodesToScore": 100,
        "podInitialBackoffSeconds": 600,
        "podMaxBackoffSeconds": 600,
        "profiles": [{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}],
        "extenders": [extender],
    });
    runtime.spawn(axum::serve(listener, Router::new().route("/ask", handler)).into_future());
    let config = file(config.to_string());
    plane.command(&format!(
        "start scheduler --config {} {flags}",
        path(&config)
    ));
    let outcome = during();
    plane.command("stop scheduler");
    outcome
}

fn await_message(plane: &Plane, pod: &Value) -> String {
    eventually("the scheduler's answer", || {
        Some(
            plane.get(pod)?["status"]["conditions"][0]["message"]
                .as_str()?
                .to_owned(),
        )
    })
}

/// `pods` must be in the cluster already, and Pending. The scheduler starts after them, so its
/// first look sees everything.
pub fn ask(plane: &Plane, pods: &[Value]) -> Vec<SchedulerAnswer> {
    ask_with(plane, "", pods)
}

/// The same, of a scheduler with these flags.
pub fn ask_with(plane: &Plane, flags: &str, pods: &[Value]) -> Vec<SchedulerAnswer> {
    let passed = Passed::default();
    let recorded = passed.clone();
    let handler = post(async move |body: String| record(&recorded, &body));
    let messages: Vec<_> = with_scheduler(plane, ("filterVerb", flags), handler, || {
        pods.iter().map(|pod| await_message(plane, pod)).collect()
    });

    let passed = passed.lock().unwrap();
    let nodes = |pod: &Value| {
        passed
            .get(pod["metadata"]["name"].as_str().unwrap())
            .cloned()
            .unwrap_or_default()
    };
    pods.iter()
        .zip(messages)
        .map(|(pod, message)| SchedulerAnswer {
            nodes: nodes(pod),
            message,
        })
        .collect()
}

/// Each pod's total on each node, from the scheduler's log. The pods come one at a time, and the
/// extender fails to bind each, which the scheduler reports only once it has forgotten the pod.
pub fn scores(plane: &Plane, pods: &[&Value]) -> Vec<BTreeMap<String, i64>> {
    with_scheduler(
        plane,
        ("bindVerb", "--vmodule=schedule_one=10"),
        post(async || r#"{"Error": "only asking"}"#),
        || {
            for pod in pods {
                plane.create(std::slice::from_ref(pod));
                await_message(plane, pod);
                plane.delete(pod);
            }
        },
    );
    let log = std::fs::read_to_string(plane.file("scheduler.log")).unwrap();
    let totals: Vec<_> = log
        .lines()
        .filter(|line| line.contains("final score for pod"))
        .collect();
    let of = |pod: &&Value| {
        let marker = format!("/{}\" node=\"", pod["metadata"]["name"].as_str().unwrap());
        let entries = totals
            .iter()
            .filter_map(|line| line.split_once(&marker)?.1.split_once("\" score="));
        entries
            .map(|(node, score)| (node.into(), score.parse().unwrap()))
            .collect()
    };
    pods.iter().map(of).collect()
}
