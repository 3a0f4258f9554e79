//! The chart, as the manual installs it.

use std::fs;

use serde_json::json;

use super::cluster::*;
use crate::support::*;

#[test]
#[ignore = "needs root; `make test-kubelet` runs this"]
fn with_the_charts_defaults_a_rewritten_pod_runs_and_a_typo_is_denied() {
    on_a_node(|cluster| {
        cluster
            .patch(
                &real_node(),
                &json!({"metadata": {"labels": {"disk": "ssd"}}}),
            )
            .unwrap();
        let replicas = cluster.install(&Version::current(), json!({}));

        let web = sleeper("web").annotated("berth/require", "disk=ssd");
        cluster.create(&[workload("Deployment", 1, &web)]);
        let running = eventually("the pod to run", || {
            cluster.pods_of("web").into_iter().find(is_ready)
        });
        assert_eq!(
            running["spec"]["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"],
            json!([{"matchExpressions": [{"key": "disk", "operator": "In", "values": ["ssd"]}]}])
        );

        let typo = workload(
            "Deployment",
            1,
            &sleeper("typo").annotated("berth/require", "disk=sdd"),
        );
        until("the typo to be denied", || {
            cluster
                .dry_run(&typo)
                .is_err_and(|why| why.contains("did you mean ssd?"))
        });
        for replica in replicas {
            replica.await_verdicts(&cluster.stored("ca.crt"));
            replica.assert_never_ended();
        }
    });
}

#[test]
#[ignore = "needs root; `make test-kubelet` runs this"]
fn the_mounted_certificate_and_configuration_are_used() {
    on_a_node(|cluster| {
        let pki = Pki::new();
        let pem = |name| fs::read_to_string(pki.dir().join(name)).unwrap();
        let pair = json!({
            "type": "kubernetes.io/tls",
            "stringData": {"tls.crt": pem("tls.crt"), "tls.key": pem("tls.key")},
        });
        let secret = object("v1", "Secret", "own").within("berth").with(pair);
        cluster.create(&[object("v1", "Namespace", "berth"), secret]);
        let tls = json!({"mode": "secret", "secretName": "own", "ca": pem("ca.crt")});
        cluster.release(
            "install",
            &Version::current(),
            json!({"tls": tls, "config": {"fit": "warn"}}),
        );

        for replica in cluster.await_replicas() {
            let answer = eventually("the replica to check fit", || {
                let answer = replica
                    .validate(&pki.ca(), &requiring("host=reel"))
                    .unwrap();
                answer.contains("did you mean real?").then_some(answer)
            });
            assert_has(&answer, r#""allowed":true"#);
        }
        cluster.await_webhooks();
        assert_eq!(cluster.get(&tls_secret()), None);
    });
}

#[test]
#[ignore = "needs root; `make test-kubelet` runs this"]
fn on_the_hosts_network_and_other_ports_the_notes_own_probe_is_denied() {
    on_a_node(|cluster| {
        cluster.create(&[object("v1", "Namespace", "berth")]);
        let values = json!({"replicas": 1, "hostNetwork": true, "ports": {"webhook": 10261, "admin": 10262}});
        let notes = cluster.release("install", &Version::current(), values);
        assert_has(&notes, "in mode enforce.");
        assert_has(&notes, "--set config.fit=warn");
        let probe = notes
            .lines()
            .find_map(|line| line.trim().strip_prefix("kubectl run "))
            .unwrap();
        let args: Vec<_> = ["run"].into_iter().chain(probe.split(' ')).collect();
        until("the probe to be denied", || {
            cluster
                .kubectl(&args, "")
                .err
                .contains("denied the request: no node has")
        });
    });
}
