//! How the kubelet and its probes handle a replica that dies or hangs.

use serde_json::json;

use super::{cluster::*, replica::Replica};
use crate::support::*;

fn is_in_service(cluster: &Cluster, replica: &Replica) -> bool {
    let slices = cluster.items("/apis/discovery.k8s.io/v1/namespaces/berth/endpointslices");
    let mut endpoints = slices
        .iter()
        .filter_map(|slice| slice["endpoints"].as_array())
        .flatten();
    endpoints.any(|endpoint| {
        endpoint["addresses"][0] == replica.ip() && endpoint["conditions"]["ready"] == true
    })
}

fn await_return(cluster: &Cluster, replica: &Replica) {
    until("the replica to be back", || {
        let status = replica.status();
        status["restartCount"] == 1 && status["ready"] == true && is_in_service(cluster, replica)
    });
}

#[test]
#[ignore = "needs root; `make test-kubelet` runs this"]
fn a_killed_replica_comes_back_and_no_pod_misses_its_rewrite() {
    on_a_node(|cluster| {
        let replicas = cluster.install(&Version::current(), json!({}));
        let killed = &replicas[0];
        let other = &replicas[1];
        let ca = cluster.stored("ca.crt");
        // Until the Service has dropped the dead replica, a call that goes there fails, and its pod
        // is refused.
        let rewrite = |_| {
            if let Err(why) = cluster.try_rewrite() {
                assert_has(&why, "failed calling webhook \"mutate.berth.svc\"");
            }
        };
        under_load(rewrite, || {
            killed.signal("KILL");
            other.await_verdicts(&ca);
            await_return(cluster, killed);
        });
        assert_eq!(killed.status()["lastState"]["terminated"]["exitCode"], 137);
        killed.await_verdicts(&ca);
        other.assert_never_ended();
        until("a pod to be rewritten", || cluster.try_rewrite().is_ok());
    });
}

#[test]
#[ignore = "needs root; `make test-kubelet` runs this"]
fn the_probes_take_a_hung_replica_out_of_the_service_and_restart_it() {
    on_a_node(|cluster| {
        let replicas = cluster.install(&Version::current(), json!({}));
        let hung = &replicas[0];
        let other = &replicas[1];
        until("the replica to be in the Service", || {
            is_in_service(cluster, hung)
        });

        hung.signal("STOP");
        until("the Service to drop the replica", || {
            !is_in_service(cluster, hung)
        });
        until("the other replica to rewrite a pod", || {
            cluster.try_rewrite().is_ok()
        });

        let events = format!(
            "/api/v1/namespaces/berth/events?fieldSelector=involvedObject.name={}",
            hung.name()
        );
        until("the liveness probe to fail", || {
            cluster.items(&events).iter().any(|event| {
                event["message"]
                    .to_string()
                    .contains("failed liveness probe")
            })
        });
        // The replica can now act on the kubelet's SIGTERM, which spares the test the wait for
        // SIGKILL.
        hung.signal("CONT");
        await_return(cluster, hung);
        hung.await_verdicts(&cluster.stored("ca.crt"));
        other.assert_never_ended();
    });
}
