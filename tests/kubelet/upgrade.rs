//! An upgrade from the last release to this commit.

use super::cluster::*;
use crate::support::*;

#[test]
#[ignore = "needs root; `make test-kubelet` runs this"]
fn no_call_fails_during_a_rolling_upgrade_and_the_secret_is_kept() {
    on_a_node(|cluster| {
        let released = Version::released();
        let current = Version::current();
        let old = cluster.install(&released, patient());
        let secret = cluster.get(&tls_secret()).unwrap();
        let ca = cluster.stored("ca.crt");
        let failed_open = cluster.failed_open();

        let sent = under_load(
            |_| cluster.try_rewrite().unwrap(),
            || {
                cluster.release("upgrade", &current, patient());
                cluster.await_replicas();
            },
        );
        assert!(sent > 20, "{sent}");
        assert_eq!(cluster.failed_open(), failed_open);
        assert!(
            cluster.get(&tls_secret()).unwrap()["data"] == secret["data"],
            "the Secret changed"
        );

        let new = cluster.replicas();
        for (replicas, version) in [(&old, released), (&new, current)] {
            for replica in replicas {
                assert_has(
                    &replica.pod["status"]["containerStatuses"][0]["image"].to_string(),
                    version.repository,
                );
            }
        }
        for replica in new {
            replica.await_verdicts(&ca);
            replica.assert_never_ended();
        }
    });
}
