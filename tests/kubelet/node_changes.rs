//! The review of changes to nodes, which a kubelet must never meet.

use std::{
    fs,
    process::{Child, Command, Stdio},
};

use serde_json::json;

use super::cluster::*;
use crate::support::*;

/// Ends the kubelet that the cluster started with, runs `meanwhile`, and starts another like it.
fn restart_kubelet(cluster: &Cluster, meanwhile: impl FnOnce()) -> Child {
    let process = fs::read_to_string(cluster.file("kubelet.pid")).unwrap();
    let command_line =
        || fs::read_to_string(format!("/proc/{}/cmdline", process.trim())).unwrap_or_default();
    let words = command_line();
    run(
        Command::new("sh").args(["-c", &format!("kill {process}")]),
        "",
    )
    .succeeded();
    until("the kubelet to end", || command_line().is_empty());
    meanwhile();
    Command::new("kubelet")
        .args(words.split_terminator('\0').skip(1))
        .current_dir(&cluster.dir)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap()
}

#[test]
#[ignore = "needs root; `make test-kubelet` runs this"]
fn the_node_registers_and_stays_ready_with_no_call_to_berth() {
    on_a_node(|cluster| {
        cluster.install(
            &Version::current(),
            patient().with(json!({"config": {"nodeChanges": "enforce"}})),
        );
        let calls = || cluster.calls_to("nodes.berth.svc");
        assert_eq!(calls(), 0);
        until("berth to guard its own node", || {
            let ran = cluster.kubectl(&["delete", "node", "real", "--dry-run=server"], "");
            ran.err.contains("fits no node: Deployment berth/berth.")
        });
        let by_the_administrator = calls();
        assert!(by_the_administrator > 0);

        let mut kubelet = restart_kubelet(cluster, || {
            let as_kubelet = ["--as", "system:node:real", "--as-group", "system:masters"];
            cluster
                .kubectl(&[&["delete", "node", "real"], &as_kubelet[..]].concat(), "")
                .succeeded();
        });
        // Registering, the first status and the removal of the not-ready taint are all changes to the Node.
        until("the node to be ready and free of taints", || {
            cluster
                .get(&real_node())
                .is_some_and(|node| is_ready(&node) && node["spec"]["taints"].is_null())
        });
        cluster.await_replicas();
        cluster.create(&[sleeper("web")]);
        until("a pod to run", || {
            cluster.pods_of("web").iter().any(is_ready)
        });
        assert!(is_ready(&cluster.get(&real_node()).unwrap()));
        assert_eq!(calls(), by_the_administrator);
        kubelet.kill().unwrap();
        kubelet.wait().unwrap();
    });
}
