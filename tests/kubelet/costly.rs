//! Nothing that a tenant sends takes a replica past the chart's memory limit, or makes a call fail.

use std::thread;

use serde_json::{Value, json};

use super::{cluster::*, replica::Replica};
use crate::support::*;

/// An installation that is checked for failed calls. The validating webhook fails open, so only the
/// API server's metric shows that a call to it failed.
struct Installation<'a> {
    cluster: &'a Cluster,
    failed_open: u64,
}

impl<'a> Installation<'a> {
    fn start(cluster: &'a Cluster) -> Self {
        cluster.add_nodes(&usual_cluster());
        cluster.create(&[object("v1", "Namespace", "team-1")]);
        let account = object("v1", "ServiceAccount", "default").within("team-1");
        until("the namespace's ServiceAccount", || {
            cluster.get(&account).is_some()
        });
        for replica in cluster.install(&Version::current(), patient()) {
            replica.await_verdicts(&cluster.stored("ca.crt"));
        }
        Self {
            cluster,
            failed_open: cluster.failed_open(),
        }
    }

    fn assert_no_failure(&self, after: &str) {
        self.cluster
            .replicas()
            .iter()
            .for_each(Replica::assert_never_ended);
        assert_eq!(
            self.cluster.failed_open(),
            self.failed_open,
            "a call failed after {after}"
        );
    }

    fn assert_serving(&self, after: &str) {
        self.assert_no_failure(after);
        // The kubelet reports a container's exit a moment late, so each replica must also answer.
        for replica in self.cluster.await_replicas() {
            replica.await_verdicts(&self.cluster.stored("ca.crt"));
        }
        self.cluster.try_rewrite().unwrap();
        self.assert_no_failure(after);
    }
}

#[test]
#[ignore = "needs root; `make test-kubelet` runs this"]
fn each_costly_object_is_answered_four_at_once() {
    on_a_node(|cluster| {
        let installation = Installation::start(cluster);
        for (name, object) in costly_objects() {
            let answers = thread::scope(|scope| {
                [(); 4]
                    .map(|()| scope.spawn(|| cluster.dry_run(&object)))
                    .map(|sending| sending.join().unwrap())
            });
            installation.assert_no_failure(name);
            for why in answers.into_iter().filter_map(Result::err) {
                assert!(
                    why.contains(".berth.svc\" denied the request: "),
                    "{name}: {why}"
                );
            }
        }
        installation.assert_serving("the costly objects");
    });
}

fn on_port_80(pod: Value) -> Value {
    let ports = json!([{"containerPort": 80, "hostPort": 80}]);
    pod.spec(json!({"containers": [{"name": "app", "image": "example/app", "ports": ports}]}))
}

/// A watch and a list both keep the order of the pods, so a replica that knows the last one has
/// read them all.
fn await_last_pod(cluster: &Cluster) {
    let ca = cluster.stored("ca.crt");
    let rival = on_port_80(running("rival", "c2").within("team-1"));
    until("each replica to know the last pod", || {
        cluster.replicas().iter().all(|replica| {
            replica.assert_never_ended();
            replica
                .validate(&ca, &rival)
                .is_ok_and(|answer| answer.contains("host port 80/TCP"))
        })
    });
}

#[test]
#[ignore = "needs root; `make test-kubelet` runs this"]
fn ten_large_stored_pods_are_watched_and_then_listed_by_new_replicas() {
    on_a_node(|cluster| {
        let installation = Installation::start(cluster);
        for number in 0..10 {
            let stored = cluster
                .try_create(&large_stored_pod(number, "a1"))
                .map(drop);
            installation.assert_no_failure(&format!("large pod {number}"));
            stored.unwrap();
        }
        cluster.create(&[on_port_80(running("last", "c2").within("team-1"))]);
        await_last_pod(cluster);
        installation.assert_serving("the watch");

        cluster
            .kubectl(
                &[
                    "rollout",
                    "restart",
                    "deployment/berth",
                    "--namespace",
                    "berth",
                ],
                "",
            )
            .succeeded();
        cluster.await_replicas();
        await_last_pod(cluster);
        installation.assert_serving("the list");
    });
}
