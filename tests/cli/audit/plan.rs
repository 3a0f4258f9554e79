//! With no policy, a pod is evicted only if it has somewhere to go.

use serde_json::json;

use super::{only, red_and_spare};
use crate::support::*;

#[test]
fn a_pod_stays_if_any_rule_leaves_it_nowhere_to_go() {
    let port = || json!({"containers": [{"name": "app", "ports": [{"hostPort": 80, "containerPort": 80}]}]});
    let (web, other) = (|| replica("web", 0, "red"), || running("other", "spare"));
    for (objects, obstacle) in [
        (vec![web().spec(port()), other().spec(port())], "host port 80"),
        (vec![web(), other().spec(towards("podAntiAffinity", "web", HOST))], "repels this pod"),
        (vec![web().spec(towards("podAntiAffinity", "other", HOST)), other()], "pod default/other"),
        ([vec![web().spec(mounting("data"))], bound_claim("data", HOST, "red").into()].concat(), "PVC data"),
        (vec![web().requesting(json!({"cpu": "3"})), other().requesting(json!({"cpu": "1"}))], "short of 3 CPU"),
        (vec![web(), workload("ReplicaSet", 1, &running("web", "red").spec(json!({"tolerations": []})))], "nodeName"),
    ] {
        let finding = only(audit(&red_and_spare(&objects), &[]));
        assert_eq!((finding.action.as_str(), finding.destination), ("keep", None));
        assert_has(&finding.why, "Nowhere to move");
        assert_has(&finding.why, obstacle);
    }
}

#[test]
fn earlier_moves_and_pending_pods_take_their_room() {
    let sized = |pod: serde_json::Value| pod.requesting(json!({"cpu": "1500m"}));
    let mut cluster = red_and_spare(&[0, 1, 2].map(|number| sized(replica("web", number, "red"))));
    let findings = audit(&cluster, &[]);
    assert_eq!(evicted(&findings), ["web-0", "web-1"]);
    assert_has(&findings[2].why, "at most 920m free");
    cluster.push(sized(pod("pending")));
    assert_eq!(evicted(&audit(&cluster, &["-l", "app=web"])), ["web-0"]);
}

#[test]
fn in_doubt_nothing_is_evicted() {
    let other_scheduler = replica("web", 0, "red").spec(json!({"schedulerName": "volcano"}));
    let unreadable = node("odd", json!({})).with(json!({"status": {"allocatable": {"cpu": "lots"}}}));
    for (objects, why) in
        [(vec![other_scheduler], "volcano"), (vec![replica("web", 0, "red"), unreadable], "incomplete view")]
    {
        let finding = only(audit(&red_and_spare(&objects), &[]));
        assert_eq!(finding.action, "keep");
        assert_has(&finding.why, why);
    }
}

#[test]
fn the_plan_counts_disruption_budgets_as_the_api_server_does() {
    let evictions = |budgets: &[serde_json::Value], status| {
        let pods = [0, 1, 2].map(|number| replica("web", number, "red").with(json!({"status": status})));
        evicted(&audit(&red_and_spare(&[budgets, &pods].concat()), &[])).len()
    };
    let (ready, unready) =
        (|| json!({"phase": "Running"}), || json!({"conditions": [{"type": "Ready", "status": "False"}]}));
    let closed = || budget("web", json!({"maxUnavailable": 0}));
    assert_eq!(evictions(&[budget("web", json!({"minAvailable": "50%"}))], ready()), 1);
    assert_eq!(evictions(&[budget("web", json!({"maxUnavailable": "50%"}))], ready()), 2);
    assert_eq!(evictions(&[closed().with(json!({"status": {"disruptionsAllowed": 2}}))], ready()), 2);
    assert_eq!(evictions(&[closed()], json!({"phase": "Pending"})), 3);
    assert_eq!(evictions(&[closed()], unready()), 0);
    assert_eq!(evictions(&[closed().spec(json!({"unhealthyPodEvictionPolicy": "AlwaysAllow"}))], unready()), 3);
    let open = |name| budget("web", json!({"minAvailable": 0})).with(json!({"metadata": {"name": name}}));
    assert_eq!(evictions(&[open("one"), open("two")], ready()), 0);
}

#[test]
fn evicting_is_refused_on_files_and_with_a_what_if() {
    for (args, why) in [(&["--evict"][..], "needs the live cluster"), (&["--evict", "--if-gone", "red"], "what-if")] {
        let ran = run_audit(&red_and_spare(&[]), args);
        assert_eq!((ran.status, ran.out.as_str()), (2, ""));
        assert_has(&ran.err, why);
    }
}
