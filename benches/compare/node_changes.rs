//! The review of a change to one node, among 3,000 workloads.

use serde_json::{Value, json};

use crate::{
    cluster::{self, big_node, big_pod},
    measure::{Target::*, *},
    support::*,
};

const NODES: usize = 5000;

/// The workload of one app of the cluster. Half select a pool, a third are spread, and one needs node 0.
fn workload_of(app: usize) -> Value {
    let mut pod = big_pod(app * 50, NODES)
        .spec(json!({"nodeName": null}))
        .with(json!({"metadata": {"name": format!("app-{app}")}}));
    if app == 1 {
        pod = pod.annotated("berth/require", "disk=hdd, host=node-00000");
    } else if app.is_multiple_of(2) {
        pod = pod.annotated("berth/require", &format!("pool=pool-{}", app / 2 % 20));
    }
    if app.is_multiple_of(3) {
        pod = pod.annotated("berth/spread", "zone=even, host");
    }
    let kinds = [
        "Deployment",
        "Deployment",
        "StatefulSet",
        "Deployment",
        "CronJob",
    ];
    workload(kinds[app % kinds.len()], 50, &pod)
}

pub fn run() {
    let list = cluster::write(cluster::objects(NODES).chain((0..3000).map(workload_of)));
    let start = |mode: &str| {
        let config = file(format!("nodeChanges: {mode}"));
        let server = Server::start(&["--cluster", path(&list), "--config", path(&config)]);
        (server, config)
    };
    let ((without, _skip), (berth, _warn)) = (start("skip"), start("warn"));
    let url = format!("https://{}/validate", berth.address);
    let old = big_node(0);
    for (name, new) in [
        (
            "Removing a label from a node",
            Some(old.clone().labelled("disk", None)),
        ),
        (
            "Tainting a node",
            Some(old.clone().spec(tainted("team=red:NoSchedule"))),
        ),
        ("Deleting a node", None),
    ] {
        let review = review_of_change(&old, new.as_ref());
        let warnings = berth.ask("/validate", &review)["warnings"].to_string();
        assert_has(
            &warnings,
            "1 workload fits no node: Deployment team-1/app-1.",
        );
        assert!(!warnings.contains("not checked"), "{warnings}");
        let median = quantile(round_trips(&url, &review, "--requests=50"), 0.5);
        compare(name, "ms", median / 1e3, ("Budget", 50.0), AtMost(1.0));
    }
    let [with, without] = [berth, without].map(|server| mebibytes(server.kibibytes("VmRSS")));
    compare(
        "Memory for 3,000 workloads",
        "MiB",
        with - without,
        ("Budget", 20.0),
        AtMost(1.0),
    );
}
