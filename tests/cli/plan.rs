//! `berth plan`.

use serde_json::{Value, json};

use crate::support::*;

fn two_nodes() -> Vec<Value> {
    vec![sized_node("a1", "a", 8), sized_node("b1", "b", 8)]
}

fn deployment(name: &str, replicas: usize, cpus: usize) -> Value {
    workload("Deployment", replicas, &pod_with_cpus(name, cpus))
}

fn pool(name: &str, cpus: usize) -> Value {
    json!({"name": name, "labels": {"pool": name}, "allocatable": {"cpu": cpus.to_string(), "memory": "64Gi"}})
}

/// What a plan says, in short.
#[derive(Debug, PartialEq)]
struct Planned {
    status: i32,
    fit: Vec<u64>,
    /// Such as `2 a1`.
    add: Vec<String>,
}

fn planned(status: i32, fit: &[u64], add: &[&str]) -> Planned {
    Planned {
        status,
        fit: fit.into(),
        add: add.iter().map(ToString::to_string).collect(),
    }
}

fn plan_with(config: &Value, cluster: &[Value], release: &[Value]) -> (Planned, Value) {
    let ran = on_files("plan -o json", config, cluster, release);
    let json = ran.json();
    let items = |key: &str| json[key].as_array().unwrap().iter();
    let planned = Planned {
        status: ran.status,
        fit: items("results")
            .map(|result| result["replicas"]["fit"].as_u64().unwrap())
            .collect(),
        add: items("add")
            .map(|added| format!("{} {}", added["count"], added["like"].as_str().unwrap()))
            .collect(),
    };
    (planned, json)
}

fn plan(cluster: &[Value], release: &[Value]) -> Planned {
    plan_with(&Value::Null, cluster, release).0
}

#[test]
fn a_higher_priority_goes_first_and_a_later_object_replaces_an_earlier_one() {
    let class = object("scheduling.k8s.io/v1", "PriorityClass", "high").with(json!({"value": 10}));
    let urgent = pod_with_cpus("urgent", 8).spec(json!({"priorityClassName": "high"}));
    let release = [
        deployment("web", 9, 1),
        deployment("web", 2, 8),
        workload("Deployment", 2, &urgent),
        class,
    ];
    assert_eq!(plan(&two_nodes(), &release), planned(1, &[0, 2], &["2 a1"]));
}

#[test]
fn a_pod_that_must_be_near_a_later_one_is_placed_after_it() {
    let near = pod("cache").spec(towards("podAffinity", "web", HOST));
    let release = [workload("Deployment", 2, &near), deployment("web", 1, 1)];
    assert_eq!(plan(&two_nodes(), &release), planned(0, &[2, 1], &[]));
}

#[test]
fn it_takes_the_cheaper_nodes_and_gives_their_price() {
    let prices = json!({"nodes": [{"labels": {"pool": "small"}, "hourly": 1}, {"labels": {"pool": "large"}, "hourly": 3}]});
    let config = json!({"pools": [pool("large", 32), pool("small", 4)], "prices": prices});
    for (replicas, add) in [
        (5, vec!["1 pool/small"]),
        (12, vec!["1 pool/large"]),
        (13, vec!["1 pool/large", "1 pool/small"]),
    ] {
        let (found, _) = plan_with(&config, &two_nodes(), &[deployment("web", replicas, 4)]);
        assert_eq!(found, planned(0, &[4], &add), "{replicas}");
    }

    // One large node is cheaper for eight workloads of one pod, though not for any one of them.
    let singles: Vec<_> = (0..12)
        .map(|number| pod_with_cpus(&format!("p{number}"), 4))
        .collect();
    assert_eq!(
        plan_with(&config, &two_nodes(), &singles).0.add,
        ["1 pool/large"]
    );

    let (_, json) = plan_with(&config, &two_nodes(), &[deployment("web", 6, 4)]);
    assert_eq!(
        (&json["add"][0]["hourly"], &json["add"][0]["hourlyEach"]),
        (&json!(2.0), &json!(1.0))
    );
}

#[test]
fn new_nodes_go_where_the_spread_and_the_selector_need_them() {
    let even = pod_with_cpus("web", 8).annotated("berth/spread", "zone=even");
    assert_eq!(
        plan(&two_nodes(), &[workload("Deployment", 6, &even)]),
        planned(1, &[2], &["2 a1", "2 b1"])
    );

    let apart = pod("web").annotated("berth/spread", "host=required");
    assert_eq!(
        plan(&two_nodes(), &[workload("Deployment", 5, &apart)]),
        planned(1, &[2], &["3 a1"])
    );

    let in_b = pod_with_cpus("web", 8).spec(json!({"nodeSelector": {ZONE: "b"}}));
    let config = json!({"pools": [pool("general", 8)]});
    let (found, json) = plan_with(&config, &two_nodes(), &[workload("Deployment", 2, &in_b)]);
    assert_eq!(found, planned(0, &[1], &["1 pool/general"]));
    assert_eq!(json["add"][0]["labels"], json!({ZONE: "b"}));
}

/// Nodes win ties by name, so other names stand for the scheduler's other choices.
#[test]
fn the_added_nodes_are_enough_whichever_way_ties_fall() {
    let spread = |name, replicas, cpus| {
        let pod = pod_with_cpus(name, cpus).spec(spread_over(ZONE, name, json!({})));
        workload("Deployment", replicas, &pod)
    };
    let apart = pod_with_cpus("w1", 4).spec(towards("podAntiAffinity", "w1", HOST));
    let in_one_zone = pod_with_cpus("w3", 1).spec(json!({"nodeSelector": {ZONE: "a"}}));
    let release = [
        spread("w0", 8, 1),
        workload("Deployment", 4, &apart),
        spread("w2", 8, 3),
        workload("Deployment", 10, &in_one_zone),
        spread("w4", 2, 2),
        spread("w5", 2, 4),
    ];
    let mut sizes = Vec::new();
    sizes.extend([8, 4, 4, 8, 4, 4].map(|cpus| ("a", cpus)));
    sizes.extend([8, 4, 4, 8].map(|cpus| ("b", cpus)));
    sizes.extend([8, 8].map(|cpus| ("c", cpus)));
    let nodes = |sizes: &[(&str, usize)]| {
        let node = |(number, (zone, cpus)): (usize, &(&str, usize))| {
            sized_node(&format!("{number:02}"), zone, *cpus)
        };
        sizes.iter().enumerate().map(node).collect::<Vec<_>>()
    };

    let first = plan(&nodes(&sizes), &release);
    assert!(!first.add.is_empty());
    for added in &first.add {
        let (count, like) = added.split_once(' ').unwrap();
        let size = sizes[like.parse::<usize>().unwrap()];
        sizes.extend(vec![size; count.parse().unwrap()]);
    }
    for _ in 0..sizes.len() {
        sizes.rotate_left(1);
        let again = plan(&nodes(&sizes), &release);
        assert_eq!(again, planned(0, &[8, 4, 8, 10, 2, 2], &[]), "{sizes:?}");
    }
}

#[test]
fn small_pods_that_would_spoil_every_new_node_get_a_warning_and_no_more_nodes() {
    let small = pod("small").requesting(json!({"cpu": "100m"}));
    let release = [
        workload("Deployment", 60, &small),
        deployment("large", 1, 8),
    ];
    let (result, json) = plan_with(&json!({}), &two_nodes(), &release);
    assert_eq!(result, planned(1, &[60, 0], &["1 a1"]));
    assert_eq!(json["results"][0]["warnings"], json!([]));
    assert_has(
        &json["results"][1]["warnings"].to_string(),
        "if the new nodes come before the workloads, other pods may take its room",
    );
}

#[test]
fn a_karpenter_pool_adds_nodes_like_those_that_it_has_or_else_of_unknown_size() {
    let member = sized_node("k1", "a", 8)
        .with(json!({"metadata": {"labels": {"karpenter.sh/nodepool": "spot"}}}));
    let cluster = [member, node_pool("spot", &[])];
    for (cpus, expected, is_known) in [
        (8, planned(0, &[1], &["2 pool/spot"]), true),
        (9, planned(0, &[0], &["1 pool/spot"]), false),
    ] {
        let (found, json) = plan_with(&Value::Null, &cluster, &[deployment("web", 3, cpus)]);
        assert_eq!(
            (found, &json["add"][0]["sizeKnown"]),
            (expected, &json!(is_known))
        );
    }
}

/// One node of 8 CPUs, and its NodePool with this spec.
fn karpenter_pool(name: &str, spec: Value) -> Vec<Value> {
    let member =
        sized_node(&format!("{name}-1"), "a", 8).labelled("karpenter.sh/nodepool", Some(name));
    vec![member, node_pool(name, &[]).spec(spec)]
}

#[test]
fn a_pool_adds_no_more_than_its_limit_allows() {
    // The node has 8 CPUs, and the three replicas that are left over request 12.
    let release = [deployment("web", 5, 4)];
    for (spec, exceeded) in [
        (json!({"limits": {"cpu": "20", "nodes": 3}}), None),
        (json!({"limits": {"cpu": "19"}}), Some(["cpu", "19", "20"])),
        (json!({"limits": {"nodes": 2}}), Some(["nodes", "2", "3"])),
        (json!({"replicas": 1}), Some(["nodes", "1", "3"])),
    ] {
        let cluster = karpenter_pool("spot", spec);
        let (found, json) = plan_with(&Value::Null, &cluster, &release);
        assert_eq!(
            found,
            planned(exceeded.is_some().into(), &[2], &["2 pool/spot"])
        );
        let expected = exceeded.map(|[resource, limit, needed]| {
            json!({"pool": "spot", "resource": resource, "limit": limit, "needed": needed})
        });
        assert_eq!(json["exceededLimits"], json!(Vec::from_iter(expected)));
    }
}

#[test]
fn a_cluster_api_group_grows_to_its_maximum_size() {
    let group = node_group("big", &[("cpu", "8"), ("memory", "64Gi")])
        .with(json!({"spec": {"replicas": 2}, "status": {"readyReplicas": 2}}));
    let cluster = [two_nodes(), vec![group]].concat();
    assert_eq!(
        plan(&cluster, &[deployment("web", 5, 8)]),
        planned(0, &[2], &["3 pool/big"])
    );

    let ran = on_files("plan", &Value::Null, &cluster, &[deployment("web", 6, 8)]);
    assert_eq!(ran.status, 1);
    assert_has(
        &ran.out,
        "Pool big limits the number of its nodes to 5. Raise that to at least 6.",
    );
}

#[test]
fn another_pool_stands_in_for_a_full_one() {
    let pool = |name, cpus| karpenter_pool(name, json!({"limits": {"cpu": cpus}}));
    let release = [deployment("web", 6, 8)];
    for (limits, expected) in [
        ([99, 8, 8], "3 pool/a"),
        ([8, 99, 8], "3 pool/b"),
        ([8, 8, 99], "3 pool/c"),
    ] {
        let cluster = [
            pool("a", limits[0]),
            pool("b", limits[1]),
            pool("c", limits[2]),
        ]
        .concat();
        assert_eq!(plan(&cluster, &release), planned(0, &[3], &[expected]));
    }
    assert_eq!(
        plan(&[pool("a", 8), pool("b", 8)].concat(), &release).status,
        1
    );
}

#[test]
fn daemon_sets_take_their_share_of_a_new_node_whether_they_run_or_are_applied() {
    let config = json!({"pools": [pool("general", 8)]});
    let agent = pod_with_cpus("agent", 1);
    let running = [two_nodes(), replicas_on("DaemonSet", &agent, &["a1", "b1"])].concat();
    let release = [workload("DaemonSet", 0, &agent), deployment("web", 6, 4)];
    assert_eq!(
        plan_with(&config, &running, &release[1..]).0,
        planned(0, &[2], &["4 pool/general"])
    );
    for cluster in [two_nodes(), running] {
        assert_eq!(
            plan_with(&config, &cluster, &release).0,
            planned(0, &[2, 2], &["4 pool/general"])
        );
    }
}

#[test]
fn where_no_node_would_help_it_says_why() {
    let one_to_a_zone = pod("web").annotated("berth/spread", "zone=required");
    for (object, fit, why) in [
        (deployment("web", 3, 9), 0, "9"),
        (
            workload("Deployment", 3, &one_to_a_zone),
            2,
            "anti-affinity",
        ),
        (
            workload("Deployment", 3, &requiring("a=(")),
            0,
            "berth/require",
        ),
        (
            workload("Deployment", 3, &pod("web").spec(mounting("gone"))),
            0,
            "gone",
        ),
    ] {
        let release = [object];
        let (found, json) = plan_with(&Value::Null, &two_nodes(), &release);
        assert_eq!(found, planned(1, &[fit], &[]), "{json}");
        assert_eq!(json["results"][0]["replicas"]["unplaceable"], 3 - fit);
        assert_has(json["results"][0]["message"].as_str().unwrap(), why);
        assert_has(
            &on_files("plan", &Value::Null, &two_nodes(), &release).out,
            "berth found no node to add",
        );
    }
}

#[test]
fn a_rollout_with_no_room_to_surge_is_a_warning() {
    let release = [deployment("web", 2, 4), deployment("api", 2, 4)];
    let ran = on_files("plan", &Value::Null, &two_nodes(), &release).succeeded();
    assert_has(&ran.out, "a rollout cannot surge");
    assert_has(
        &ran.out,
        "The real scheduler may take pods in another order",
    );
    assert_eq!(
        on_files(
            "plan --warnings-as-errors",
            &Value::Null,
            &two_nodes(),
            &release
        )
        .status,
        1
    );
    on_files(
        "plan --warnings-as-errors",
        &Value::Null,
        &two_nodes(),
        &release[..1],
    )
    .succeeded();
}

#[test]
fn no_node_is_overfilled() {
    let dice = Dice::new(7);
    let cluster: Vec<_> = (0..20)
        .map(|number| sized_node(&format!("n{number}"), "a", 16))
        .collect();
    let sizes: Vec<_> = (0..60).map(|_| 1 + dice.below(7)).collect();
    let release = sizes
        .iter()
        .enumerate()
        .map(|(number, cpus)| deployment(&format!("w{number}"), 1 + dice.below(4), *cpus));
    let (found, json) = plan_with(&Value::Null, &cluster, &release.collect::<Vec<_>>());
    assert_eq!(found.status, 1);
    for number in 0..20 {
        let results = json["results"].as_array().unwrap().iter().zip(&sizes);
        let taken = results.map(|(result, cpus)| {
            result["nodes"][format!("n{number}")].as_u64().unwrap_or(0) * *cpus as u64
        });
        assert!((10..=16).contains(&taken.sum::<u64>()), "n{number}");
    }
}

#[test]
fn an_incomplete_view_or_a_broken_file_is_no_all_clear() {
    let broken_pod = running("other", "a1").requesting(json!({"cpu": "lots"}));
    let cluster = [two_nodes(), vec![broken_pod]].concat();
    let (found, json) = plan_with(&Value::Null, &cluster, &[deployment("web", 1, 1)]);
    assert_eq!(
        (found.status, &json["fits"], &json["complete"]),
        (2, &json!(false), &json!(false))
    );
    assert_has(&json["unseen"].to_string(), "other could not be read");

    let release = [
        deployment("web", 1, 1),
        deployment("api", 1, 1).spec(json!({"replicas": "two"})),
    ];
    let ran = on_files("plan", &Value::Null, &two_nodes(), &release);
    assert_eq!((ran.status, ran.out.as_str()), (2, ""));
}

#[test]
fn a_daemon_set_wants_a_pod_on_each_node_that_it_selects_however_small() {
    let cluster = [sized_node("a1", "a", 2), sized_node("b1", "b", 8)];
    let (found, json) = plan_with(
        &Value::Null,
        &cluster,
        &[workload("DaemonSet", 0, &pod_with_cpus("agent", 4))],
    );
    assert_eq!(
        (found, &json["results"][0]["replicas"]["wanted"]),
        (planned(1, &[1], &[]), &json!(2))
    );
}

#[test]
fn pods_that_would_not_be_created_get_a_warning() {
    let unknown_class = pod("web").spec(json!({"priorityClassName": "nope"}));
    for (object, warning) in [
        (
            workload("Deployment", 1, &unknown_class),
            "\"nope\" does not exist",
        ),
        (
            workload(
                "DaemonSet",
                0,
                &pod("agent").spec(json!({"nodeSelector": {"a": "b"}})),
            ),
            "selects none",
        ),
    ] {
        for command in ["plan", "outage"] {
            let release = std::slice::from_ref(&object);
            let ran = on_files(
                &format!("{command} --warnings-as-errors"),
                &Value::Null,
                &two_nodes(),
                release,
            );
            assert_eq!(ran.status, 1);
            assert_has(&ran.out, warning);
        }
    }
}

#[test]
fn it_copies_no_control_plane_node_and_counts_on_no_pool_that_is_switched_off() {
    let role = json!({"metadata": {"labels": {"node-role.kubernetes.io/control-plane": ""}}});
    let off = node_pool("off", &[]).spec(json!({"limits": {"cpu": "0"}}));
    let cluster = [
        sized_node("a1", "a", 8).with(role),
        sized_node("b1", "b", 8),
        off,
    ];
    let apart = pod("web").annotated("berth/spread", "host=required");
    assert_eq!(
        plan(&cluster, &[workload("Deployment", 3, &apart)]),
        planned(1, &[2], &["1 b1"])
    );
}

#[test]
fn more_than_a_cluster_can_hold_gets_an_answer() {
    for (replicas, add, why) in [
        (6000, vec!["5000 a1"], "5000 new nodes"),
        (2_000_000_000, vec![], "150000 pods"),
    ] {
        let (found, json) = plan_with(
            &Value::Null,
            &two_nodes(),
            &[deployment("web", replicas, 8)],
        );
        assert_eq!((found.status, found.add), (1, planned(1, &[], &add).add));
        assert_has(json["results"][0]["message"].as_str().unwrap(), why);
    }
}
