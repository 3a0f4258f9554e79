//! With `--policy`, a DeschedulerPolicy decides which pods are evicted.

use serde_json::{Value, json};

use super::{only, red_and_spare};
use crate::support::*;

const AFFINITY: &str = "RemovePodsViolatingNodeAffinity";

fn with_evictor(evictor: &Value) -> Value {
    policy(TAINTS, &json!({}), evictor)
}

#[test]
fn the_recorded_cases_hold() {
    let cases = read_json("tests/cases/evictions.json");
    for case in cases.as_array().unwrap() {
        let findings = audit_under(
            &case["policy"],
            case["cluster"]["items"].as_array().unwrap(),
        );
        let evicted = evicted(&findings);
        let among = case["among"].as_array().unwrap();
        assert_eq!(
            case["evicts"],
            evicted.len(),
            "{}: {findings:?}",
            case["name"]
        );
        assert!(
            evicted.iter().all(|name| among.contains(&json!(name))),
            "{}: {findings:?}",
            case["name"]
        );
    }
}

#[test]
fn each_protection_is_switched_in_either_spelling() {
    let web = || replica("web", 0, "red");
    let off = |name| json!({"podProtections": {"defaultDisabled": [name]}});
    let on = |name| json!({"podProtections": {"extraEnabled": [name]}});
    let host_path = json!({"volumes": [{"name": "a", "hostPath": {"path": "/a"}}]});
    for (pod, is_default, switches) in [
        (
            web().spec(host_path),
            true,
            vec![
                off("PodsWithLocalStorage"),
                json!({"evictLocalStoragePods": true}),
            ],
        ),
        (
            web().owned_by("DaemonSet", "web"),
            true,
            vec![off("DaemonSetPods"), json!({"evictDaemonSetPods": true})],
        ),
        (
            web().spec(json!({"priority": 2_000_001_000})),
            true,
            vec![
                off("SystemCriticalPods"),
                json!({"evictSystemCriticalPods": true}),
            ],
        ),
        (
            web().spec(mounting("data")),
            false,
            vec![on("PodsWithPVC"), json!({"ignorePvcPods": true})],
        ),
        (
            web(),
            false,
            vec![on("PodsWithoutPDB"), json!({"ignorePodsWithoutPDB": true})],
        ),
        (
            web().spec(json!({"resourceClaims": [{"name": "a"}]})),
            false,
            vec![on("PodsWithResourceClaims")],
        ),
        (
            web().spec(json!({"priority": 1000})),
            false,
            vec![
                json!({"priorityThreshold": {"value": 1000}}),
                json!({"priorityThreshold": {"name": "high"}}),
            ],
        ),
        (
            web().annotated("descheduler.alpha.kubernetes.io/prefer-no-eviction", ""),
            false,
            vec![json!({"noEvictionPolicy": "Mandatory"})],
        ),
        (
            web(),
            false,
            vec![
                json!({"minReplicas": 2}),
                json!({"minPodAge": "5m"}),
                json!({"labelSelector": {"matchLabels": {"app": "db"}}}),
            ],
        ),
    ] {
        let class =
            object("scheduling.k8s.io/v1", "PriorityClass", "high").with(json!({"value": 1000}));
        let stays = |evictor: &Value, pod: &Value| {
            only(audit_under(
                &with_evictor(evictor),
                &red_and_spare(&[pod.clone(), class.clone()]),
            ))
            .action
                == "keep"
        };
        assert_eq!(stays(&json!({}), &pod), is_default, "{pod}");
        for switch in switches {
            assert_eq!(stays(&switch, &pod), !is_default, "{switch}");
            assert!(
                !stays(
                    &switch,
                    &pod.clone()
                        .annotated("descheduler.alpha.kubernetes.io/evict", "false")
                ),
                "{switch}"
            );
        }
    }
}

#[test]
fn protections_end_where_their_arguments_say() {
    let old = json!({"status": {"startTime": "2020-01-01T00:00:00Z"}});
    let pods = [0, 1].map(|number| {
        replica("web", number, "red")
            .spec(mounting("data"))
            .with(old.clone())
    });
    let more = [
        claim("data").spec(json!({"storageClassName": "slow"})),
        budget("web", json!({"minAvailable": 0})),
        running("bare", "red"),
    ];
    let cluster = red_and_spare(&[&pods[..], &more].concat());
    let of_class = |name| {
        json!({"podProtections": {
            "extraEnabled": ["PodsWithPVC"],
            "config": {"PodsWithPVC": {"protectedStorageClasses": [{"name": name}]}},
        }})
    };
    let in_namespace = |name| {
        let labels = json!({"kubernetes.io/metadata.name": name});
        json!({"namespaceLabelSelector": {"matchLabels": labels}})
    };
    for (evictor, evictions) in [
        (
            json!({
                "minReplicas": 2,
                "minPodAge": "1h30m",
                "ignorePodsWithoutPDB": true,
                "evictFailedBarePods": true,
            }),
            2,
        ),
        (of_class("fast"), 2),
        (of_class("slow"), 0),
        (in_namespace("default"), 2),
        (in_namespace("shop"), 0),
    ] {
        assert_eq!(
            evicted(&audit_under(&with_evictor(&evictor), &cluster)).len(),
            evictions,
            "{evictor}"
        );
    }
}

#[test]
fn a_policy_acts_only_on_the_nodes_pods_and_taints_that_it_names() {
    let cluster = red_and_spare(&[replica("web", 0, "red")]);
    let taints = |args| policy(TAINTS, &args, &json!({}));
    for (policy, evictions) in [
        (taints(json!({"namespaces": {"include": ["default"]}})), 1),
        (taints(json!({"namespaces": {"exclude": ["default"]}})), 0),
        (
            taints(json!({"labelSelector": {"matchLabels": {"app": "db"}}})),
            0,
        ),
        (taints(json!({"includedTaints": []})), 0),
        (
            taints(json!({})).with(json!({"maxNoOfPodsToEvictTotal": 0})),
            0,
        ),
        (
            taints(json!({})).with(json!({"nodeSelector": format!("{HOST} in (red, spare)")})),
            1,
        ),
        // That leaves one node, and the descheduler wants two.
        (
            taints(json!({})).with(json!({"nodeSelector": format!("{HOST}=red")})),
            0,
        ),
        (
            with_evictor(&json!({"nodeFit": true, "nodeSelector": "pool=other"})),
            0,
        ),
    ] {
        assert_eq!(
            evicted(&audit_under(&policy, &cluster)).len(),
            evictions,
            "{policy}"
        );
    }
    let changed = |change| {
        audit_under(
            &taints(json!({})),
            &[
                cluster[0].clone().with(change),
                cluster[1].clone(),
                node("third", json!({})),
                cluster[2].clone(),
            ],
        )
    };
    assert_eq!(
        only(changed(
            json!({"spec": tainted("node.kubernetes.io/unschedulable:NoSchedule")})
        ))
        .action,
        "evict"
    );
    assert_eq!(
        only(changed(json!({"spec": tainted("team=red:NoExecute")}))).action,
        "keep"
    );
    assert_eq!(
        only(changed(
            json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}})
        ))
        .action,
        "keep"
    );
}

#[test]
fn without_node_fit_a_pod_is_evicted_into_nowhere_and_the_finding_says_so() {
    let finding = only(audit_under(
        &with_evictor(&json!({})),
        &red_and_spare(&[replica("web", 0, "red").requesting(json!({"cpu": "9"}))]),
    ));
    assert_eq!(finding.action, "evict");
    assert_has(&finding.why, "Nowhere to move");
}

#[test]
fn the_affinity_plugin_needs_an_affinity_and_a_node_that_fits() {
    let term = |disk| {
        let requirement = json!({"key": "disktype", "operator": "In", "values": [disk]});
        json!({"matchExpressions": [requirement]})
    };
    let prefers = |disk| {
        let weighted = json!({"weight": 5, "preference": term(disk)});
        json!({"affinity": {"nodeAffinity": {PREFERRED: [weighted]}}})
    };
    let cluster = usual_cluster_with(&[
        replica("requires", 0, "a2").node_terms(json!([term("ssd")])),
        replica("requires-none", 0, "a2").node_terms(json!([term("nvme")])),
        replica("selects", 0, "a2").spec(json!({"nodeSelector": {"disktype": "ssd"}})),
        replica("prefers", 0, "a2").spec(prefers("ssd")),
        replica("prefers-none", 0, "a2").spec(prefers("nvme")),
    ]);
    for (kind, name) in [(REQUIRED, "requires-0"), (PREFERRED, "prefers-0")] {
        assert_eq!(
            evicted(&audit_under(
                &policy(AFFINITY, &json!({"nodeAffinityType": [kind]}), &json!({})),
                &cluster
            )),
            [name]
        );
    }
}

#[test]
fn a_faulty_policy_is_an_error_that_names_the_fault() {
    let taints = |args| policy(TAINTS, &args, &json!({}));
    for (policy, fault) in [
        (
            taints(json!({"excludeTaints": ["a"]})),
            "did you mean excludedTaints?",
        ),
        (
            taints(json!({"excludedTaints": ["a"], "includedTaints": ["b"]})),
            "excludedTaints: includedTaints is set too",
        ),
        (
            taints(json!({"excludedTaints": ["a:NoSchedule"]})),
            "no effect",
        ),
        (
            taints(json!({"namespaces": {"include": ["a"], "exclude": ["b"]}})),
            "include is set too",
        ),
        (
            taints(json!({"labelSelector": {"matchLabel": {}}})),
            "did you mean matchLabels?",
        ),
        (
            taints(json!({})).with(json!({"maxNoOfPodsToEvictPerNod": 1})),
            "did you mean maxNoOfPodsToEvictPerNode?",
        ),
        (
            taints(json!({})).with(json!({"maxNoOfPodsToEvictTotal": -1})),
            "maxNoOfPodsToEvictTotal",
        ),
        (
            taints(json!({})).with(json!({"apiVersion": "descheduler/v1alpha1"})),
            "descheduler/v1alpha2",
        ),
        (
            taints(json!({})).with(json!({"nodeSelector": "a in b c"})),
            "nodeSelector",
        ),
        (
            policy("DefaultEvicter", &json!({}), &json!({})),
            "did you mean DefaultEvictor?",
        ),
        (policy(AFFINITY, &json!({}), &json!({})), "nodeAffinityType"),
        (
            with_evictor(&json!({"nodefit": true})),
            "pluginConfig[0].args.nodefit",
        ),
        (with_evictor(&json!({"minPodAge": "soon"})), "minPodAge"),
        (
            with_evictor(&json!({"priorityThreshold": {"name": "absent"}})),
            "no PriorityClass \"absent\"",
        ),
        (
            with_evictor(&json!({
                "ignorePvcPods": true,
                "podProtections": {"extraEnabled": ["PodsWithoutPDB"]},
            })),
            "cannot be mixed",
        ),
        (
            with_evictor(&json!({"podProtections": {"defaultDisabled": ["PodsWithPVC"]}})),
            "off already",
        ),
        (Value::Null, "it is empty"),
    ] {
        let ran = run_audit(
            &red_and_spare(&[]),
            &["--policy", path(&file(policy.to_string()))],
        );
        assert_eq!(ran.status, 2, "{policy}");
        assert_eq!(ran.out.as_str(), "", "{policy}");
        assert_has(&ran.err, fault);
    }
}

#[test]
fn a_plugin_that_berth_lacks_is_named_and_the_rest_runs() {
    let mut policy = with_evictor(&json!({})).with(json!({"metricsProviders": []}));
    policy["profiles"][0]["plugins"]["balance"] = json!({"enabled": ["LowNodeUtilization"]});
    let ran = run_audit(
        &red_and_spare(&[replica("web", 0, "red")]),
        &["--policy", path(&file(policy.to_string()))],
    );
    assert_eq!(ran.err.lines().count(), 1, "{ran:?}");
    assert_eq!(evicted(&Finding::all(&ran)).len(), 1, "{ran:?}");
    assert_has(&ran.err, "no plugin \"LowNodeUtilization\"");
}
