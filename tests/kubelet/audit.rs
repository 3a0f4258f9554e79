//! The chart's CronJob.

use serde_json::json;

use super::cluster::*;
use crate::support::*;

#[test]
#[ignore = "needs root; `make test-kubelet` runs this"]
fn the_job_evicts_what_its_policy_names_and_nothing_else() {
    on_a_node(|cluster| {
        // The Job is started by the test, so the schedule names a time that hardly ever comes.
        let policy = policy(TAINTS, &json!({}), &json!({}));
        let audit =
            json!({"enabled": true, "schedule": "0 0 29 2 *", "evict": true, "policy": policy});
        let tolerations = json!([{"key": "team", "operator": "Exists"}]);
        cluster
            .patch(
                &real_node(),
                &json!({"metadata": {"labels": {"disk": "ssd"}}}),
            )
            .unwrap();
        cluster.install(
            &Version::current(),
            json!({"audit": audit, "tolerations": tolerations}),
        );

        let picky = sleeper("picky")
            .annotated("berth/require", "disk=ssd")
            .spec(json!({"tolerations": tolerations}));
        cluster.create(&[sleeper("web"), picky].map(|pod| workload("Deployment", 1, &pod)));
        until("both pods to run", || {
            ["web", "picky"]
                .iter()
                .all(|app| cluster.pods_of(app).iter().any(is_ready))
        });
        // With no policy both would be evicted: one for the taint, and one for the label.
        let change = json!({
            "metadata": {"labels": {"disk": "hdd"}},
            "spec": tainted("team=red:NoSchedule"),
        });
        cluster.patch(&real_node(), &change).unwrap();
        cluster.add_nodes(&[node("spare", json!({"disk": "ssd"}))]);

        let kubectl = |args: &[&str]| {
            cluster
                .kubectl(&[&["--namespace", "berth"], args].concat(), "")
                .succeeded()
                .out
        };
        kubectl(&["create", "job", "now", "--from", "cronjob/berth-audit"]);
        let job = eventually("the job to end", || {
            let status = cluster
                .get(&object("batch/v1", "Job", "now").within("berth"))
                .unwrap()["status"]
                .take();
            (status["succeeded"] == 1 || status["failed"] == 1).then_some(status)
        });
        let log = kubectl(&["logs", "job/now"]);
        assert_eq!(job["succeeded"], 1, "{log}");
        assert_has(&log, "team=red:NoSchedule");
        assert_has(&log, "disk=ssd");

        until("the pod to move", || {
            cluster
                .pods_of("web")
                .iter()
                .map(|pod| &pod["spec"]["nodeName"])
                .eq(["spare"])
        });
        let stayed = cluster.pods_of("picky");
        assert!(
            stayed.len() == 1
                && is_ready(&stayed[0])
                && stayed[0]["metadata"]["deletionTimestamp"].is_null()
        );
    });
}
