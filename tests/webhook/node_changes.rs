//! `/validate` on changes to Nodes and NodePools.

use std::{collections::BTreeSet, fs};

use serde_json::{Value, json};

use crate::support::*;

const BOTH: &str = "2 workloads fit no node: Deployment shop/ledger, CronJob shop/nightly.";

fn ssd_node() -> Value {
    node("n1", json!({"disk": "ssd"}))
}

fn without_disk() -> Value {
    ssd_node().labelled("disk", None)
}

/// Two workloads that only n1 suits, one that any node does, and one that none does.
fn shop(more: &[Value]) -> Vec<Value> {
    let objects = [
        ssd_node(),
        node("n2", json!({})),
        needing("Deployment", "ledger", "disk=ssd"),
        needing("CronJob", "nightly", "disk=ssd"),
        workload("Deployment", 2, &pod("web")),
        needing("Deployment", "broken", "disk=tape"),
    ];
    [&objects, more].concat()
}

fn serve(mode: &str, cluster: &[Value]) -> Server {
    Server::on_files(cluster, &json!({"nodeChanges": mode}))
}

/// The denial, if there is one, and then the warnings.
fn answer_to(server: &Server, review: &Value) -> Vec<String> {
    let response = server.ask("/validate", review);
    let denial = response["status"]["message"].as_str();
    assert_eq!(response["allowed"], denial.is_none());
    let warnings = response["warnings"].as_array().into_iter().flatten();
    let denial = denial.map(|message| format!("denied: {message}"));
    let warnings = warnings.map(|warning| warning.as_str().unwrap().to_owned());
    denial.into_iter().chain(warnings).collect()
}

fn answer(server: &Server, old: &Value, new: Option<&Value>) -> Vec<String> {
    answer_to(server, &review_of_change(old, new))
}

#[track_caller]
fn assert_quiet(answer: &[String]) {
    assert_eq!(answer, [""; 0]);
}

#[test]
fn each_kind_of_change_names_the_workloads_that_it_strands() {
    let server = serve("warn", &shop(&[]));
    for (new, change) in [
        (Some(without_disk()), "without disk=ssd on n1"),
        (
            Some(ssd_node().labelled("disk", Some("hdd"))),
            "with disk=hdd on n1",
        ),
        (
            Some(ssd_node().spec(tainted("team=red:NoSchedule"))),
            "with taint team=red:NoSchedule on n1",
        ),
        (None, "without node n1"),
    ] {
        assert_eq!(
            answer(&server, &ssd_node(), new.as_ref()),
            [format!("{change}, {BOTH}")]
        );
    }
}

#[test]
fn a_change_that_strands_nobody_gets_no_word() {
    let config = json!({"nodeChanges": "enforce", "passingTaints": ["example.com/*"]});
    let server = Server::on_files(&shop(&[replica("web", 0, "n1")]), &config);
    for new in [
        ssd_node().spec(json!({"unschedulable": true})),
        ssd_node().spec(tainted("node.kubernetes.io/unschedulable:NoSchedule")),
        ssd_node().spec(tainted("node.kubernetes.io/out-of-service:NoExecute")),
        ssd_node().spec(tainted("example.com/patching:NoSchedule")),
        ssd_node().spec(tainted("team=red:PreferNoSchedule")),
        ssd_node().labelled("owner", Some("data")),
    ] {
        assert_quiet(&answer(&server, &ssd_node(), Some(&new)));
    }
    assert_quiet(&answer(&server, &node("n2", json!({})), None));
    assert_quiet(&answer_to(&server, &review(&node("n3", json!({})), None)));
    assert_quiet(&answer(&serve("skip", &shop(&[])), &ssd_node(), None));
}

#[test]
fn enforce_denies_unless_the_object_or_its_user_is_exempt() {
    let config = json!({"nodeChanges": "enforce", "nodeControllers": ["robot-*"]});
    let server = Server::on_files(&shop(&[]), &config);
    let warning = format!("without node n1, {BOTH}");
    let denied = answer(&server, &ssd_node(), None).concat();
    assert!(
        denied.starts_with(&format!("denied: {warning}\n")),
        "{denied}"
    );
    assert_has(&denied, "kubectl annotate node n1 berth/fit=warn");
    assert_eq!(
        server.metric(r#"berth_denials_total{cause="stranded"}"#),
        "1"
    );

    assert_eq!(
        answer(&server, &ssd_node().annotated("berth/fit", "warn"), None),
        [&*warning]
    );
    assert_quiet(&answer(
        &server,
        &ssd_node().annotated("berth/fit", "skip"),
        None,
    ));
    let in_one_edit = without_disk().annotated("berth/fit", "warn");
    assert!(answer(&server, &ssd_node(), Some(&in_one_edit))[0].starts_with("without disk"));

    let by = |user: &str| {
        let review = review_of_change(&ssd_node(), None);
        answer_to(
            &server,
            &review.with(json!({"request": {"userInfo": {"username": user}}})),
        )
    };
    assert_quiet(&by("robot-7"));
    assert_eq!(by("system:serviceaccount:gpu:operator"), [warning]);
    let in_chart = fs::read_to_string(root("deploy/chart/files/node-controllers.yaml")).unwrap();
    let in_source = fs::read_to_string(root("src/ecosystem/tables.rs")).unwrap();
    let table = in_source
        .split("NODE_CONTROLLERS")
        .nth(1)
        .unwrap()
        .split("];")
        .next()
        .unwrap();
    let quoted = |text: &str| -> Vec<String> {
        text.split('"').skip(1).step_by(2).map(Into::into).collect()
    };
    assert_eq!(quoted(&in_chart), quoted(table));
    for pattern in quoted(&in_chart) {
        assert_quiet(&by(&pattern.replace('*', "a")));
    }
}

#[test]
fn a_workload_counts_without_a_pod_and_only_once() {
    let ssd = |kind, name| needing(kind, name, "disk=ssd");
    let of_operator = |workload: Value| {
        let mut owned = workload.owned_by("Database", "db");
        owned["metadata"]["ownerReferences"][0]["apiVersion"] = json!("example.com/v1");
        owned
    };
    let finished = json!({"status": {"conditions": [{"type": "Complete", "status": "True"}]}});
    let opted_out = pod("opted-out")
        .annotated("berth/require", "disk=ssd")
        .annotated("berth/fit", "skip");
    let cluster = [
        ssd_node(),
        node("n2", json!({})),
        ssd("Deployment", "idle").spec(json!({"replicas": 0})),
        ssd("ReplicaSet", "idle-1").owned_by("Deployment", "idle"),
        ssd("Job", "run-1").owned_by("CronJob", "run"),
        ssd("Job", "done").with(finished),
        ssd("DaemonSet", "agent"),
        of_operator(ssd("StatefulSet", "db")),
        of_operator(ssd("Deployment", "old-revision").spec(json!({"replicas": 0}))),
        workload("Deployment", 1, &opted_out),
    ];
    assert_eq!(
        answer(&serve("warn", &cluster), &ssd_node(), None),
        ["without node n1, 2 workloads fit no node: StatefulSet shop/db, Deployment shop/idle."]
    );
}

#[test]
fn the_doubts_of_any_verdict_hold() {
    let tainted_node = ssd_node().spec(tainted("team=red:NoSchedule"));
    let with_mutator = serve(
        "enforce",
        &shop(&[mutating_webhook("tolerator", json!({}))]),
    );
    assert_quiet(&answer(&with_mutator, &ssd_node(), Some(&tainted_node)));
    assert_has(
        &answer(&with_mutator, &ssd_node(), Some(&without_disk()))[0],
        "denied: ",
    );

    let with_empty_group = serve("enforce", &shop(&[autoscaler_status(&[("spare", 0, 5)])]));
    assert_quiet(&answer(
        &with_empty_group,
        &ssd_node(),
        Some(&without_disk()),
    ));

    // The deletion may empty a group, which the autoscaler can start again.
    let with_copies = serve("enforce", &shop(&[autoscaler_status(&[("all", 2, 5)])]));
    assert_quiet(&answer(&with_copies, &ssd_node(), None));
    assert_has(
        &answer(&with_copies, &ssd_node(), Some(&without_disk()))[0],
        "denied: ",
    );

    let pool =
        json!({"nodeChanges": "enforce", "pools": [{"name": "fast", "labels": {"disk": "ssd"}}]});
    assert_quiet(&answer(
        &Server::on_files(&shop(&[]), &pool),
        &ssd_node(),
        None,
    ));
}

#[test]
fn the_last_node_of_the_cluster_is_no_doubt() {
    let server = serve(
        "warn",
        &[ssd_node(), workload("Deployment", 1, &pod("web"))],
    );
    assert_eq!(
        answer(&server, &ssd_node(), None),
        ["without node n1, 1 workload fits no node: Deployment default/web."]
    );
}

#[test]
fn pods_that_kubernetes_would_delete_get_a_warning_and_no_denial() {
    let tolerant = json!({"tolerations": [{"key": "team", "operator": "Exists"}]});
    let pods = [
        replica("web", 0, "n2"),
        replica("web", 1, "n2"),
        running("tolerant", "n2").spec(tolerant),
        replica("agent", 0, "n2").owned_by("DaemonSet", "agent"),
    ];
    let server = serve("enforce", &shop(&pods));
    let old = node("n2", json!({}));
    assert_eq!(
        answer(
            &server,
            &old,
            Some(&old.clone().spec(tainted("team=red:NoExecute")))
        ),
        [
            "with taint team=red:NoExecute on n2, Kubernetes deletes 3 running pods: DaemonSet default/agent, ReplicaSet default/web."
        ]
    );
    assert_eq!(
        answer(&server, &old, None),
        [
            "without node n2, Kubernetes deletes 3 running pods: Pod default/tolerant, ReplicaSet default/web."
        ]
    );
    assert_quiet(&answer(
        &server,
        &old,
        Some(&old.clone().spec(tainted("team=red:NoSchedule"))),
    ));
}

#[test]
fn a_node_pool_strands_the_workloads_that_only_it_suits_even_if_it_is_the_last() {
    let pool = labelled_pool("highmem");
    let nightly = needing("CronJob", "nightly", "pool=highmem");
    let stranded = "1 workload fits no node: CronJob shop/nightly.";
    for other in [labelled_pool("general"), node_pool_definition()] {
        let server = serve(
            "warn",
            &[node("n1", json!({})), pool.clone(), other, nightly.clone()],
        );
        assert_eq!(
            answer(&server, &pool, None),
            [format!("without NodePool highmem, {stranded}")]
        );
        let with_taint = pool
            .clone()
            .spec(json!({"template": {"spec": tainted("big:NoSchedule")}}));
        assert_eq!(
            answer(&server, &pool, Some(&with_taint)),
            [format!("with this change to NodePool highmem, {stranded}")]
        );
        let limited = pool.clone().spec(json!({"limits": {"cpu": "100"}}));
        assert_quiet(&answer(&server, &pool, Some(&limited)));
    }
}

#[test]
fn a_node_pool_takes_its_nodes_with_it_unless_they_are_orphaned() {
    let pool = labelled_pool("highmem");
    let own_node = node(
        "big",
        json!({"pool": "highmem", "karpenter.sh/nodepool": "highmem"}),
    );
    let nightly = needing("CronJob", "nightly", "pool=highmem");
    let server = serve(
        "warn",
        &shop(&[pool.clone(), own_node, nightly, replica("web", 0, "big")]),
    );
    assert_eq!(
        answer(&server, &pool, None),
        [
            "without NodePool highmem, 1 workload fits no node: CronJob shop/nightly.",
            "without NodePool highmem, Kubernetes deletes 1 running pod: ReplicaSet default/web.",
        ]
    );
    let orphaning = json!({"request": {"options": {"propagationPolicy": "Orphan"}}});
    assert_quiet(&answer_to(
        &server,
        &review_of_change(&pool, None).with(orphaning),
    ));
}

#[test]
fn many_workloads_make_one_line_and_costly_ones_hide_no_other() {
    let many = (0..40).map(|number| needing("Deployment", &format!("app-{number:02}"), "disk=ssd"));
    let values: Vec<_> = (0..20_000).map(|number| format!("v{number}")).collect();
    let term =
        json!({"matchExpressions": [{"key": "disk", "operator": "NotIn", "values": values}]});
    let huge = workload("Deployment", 1, &pod("huge").node_terms(json!([term])));
    let server = serve("warn", &shop(&many.chain([huge]).collect::<Vec<_>>()));
    let [stranded, unchecked] = answer(&server, &ssd_node(), Some(&without_disk()))
        .try_into()
        .unwrap();
    assert!(
        stranded.starts_with(
            "without disk=ssd on n1, 42 workloads fit no node: Deployment shop/app-00, "
        )
    );
    assert!(
        stranded.ends_with(" more.") && stranded.len() <= 256,
        "{stranded}"
    );
    assert_has(&unchecked, "1 workload not checked");
    until("the workloads to be counted", || {
        server.metric("berth_workloads_unchecked") == "1"
    });
}

#[test]
fn a_berth_that_started_without_workloads_says_so() {
    let server = serve("skip", &shop(&[]));
    server.configure("nodeChanges: enforce");
    let warning = eventually("the new configuration", || {
        answer(&server, &ssd_node(), None).pop()
    });
    assert_eq!(
        warning,
        "workloads not checked: berth reads them only after a restart."
    );
}

/// The webhook leaves out the workloads that a change cannot concern, and must lose none by that.
#[test]
fn the_stranded_are_those_that_check_newly_finds_never() {
    let mut dice = fastrand::Rng::with_seed(7);
    let labels = ["disk", "pool", ZONE];
    let mut nodes = Vec::new();
    for number in 0..4 {
        let mut random = node(&format!("n{number}"), json!({}));
        for key in labels {
            random = random.labelled(key, dice.choice([Some("a"), Some("b"), None]).unwrap());
        }
        nodes.push(random);
    }
    let others = bound_claim("data", "disk", "a").to_vec();
    let mut workloads = Vec::new();
    for number in 0..120 {
        let mut random = pod(&format!("w{number}"));
        for _ in 0..3 {
            let (key, value) = (
                dice.choice(labels).unwrap(),
                dice.choice(["a", "b"]).unwrap(),
            );
            random = match dice.u8(..7) {
                0 => random.spec(json!({"nodeSelector": {key: value}})),
                1 => random.annotated("berth/require", &format!("{key}!={value}")),
                2 => random.annotated("berth/require", &format!("!{key}")),
                3 => random.spec(spread_over(key, "other", json!({}))),
                4 => random.spec(mounting("data")),
                5 => random.spec(json!({"nodeSelector": {HOST: format!("n{}", dice.u8(..4))}})),
                _ => random.annotated("berth/tolerate", "team"),
            };
        }
        workloads.push(workload("Deployment", 1, &random));
    }
    let never_on = |nodes: &[Value]| -> BTreeSet<String> {
        let checked = check_all(&Value::Null, &[nodes, &others].concat(), &workloads).into_iter();
        checked
            .filter(|one| one.verdict == "never")
            .map(|one| one.name)
            .collect()
    };
    let before = never_on(&nodes);
    let server = serve("warn", &[&nodes[..], &others, &workloads].concat());
    let mut total = 0;
    for round in 0..24 {
        let mut after = nodes.clone();
        let old = after.remove(round % 4);
        let new = match dice.u8(..6) {
            0 => None,
            1 => Some(old.clone().spec(tainted("team=red:NoSchedule"))),
            _ => Some(old.clone().labelled(
                dice.choice(labels).unwrap(),
                dice.choice([Some("a"), Some("b"), None]).unwrap(),
            )),
        };
        after.extend(new.clone());
        let expected = never_on(&after).difference(&before).count();
        let warning = answer(&server, &old, new.as_ref()).concat();
        let counted = warning
            .split(" workload")
            .next()
            .unwrap()
            .rsplit(' ')
            .next()
            .unwrap();
        assert_eq!(
            counted.parse().unwrap_or(0),
            expected,
            "{old} to {new:?}: {warning}"
        );
        total += expected;
    }
    assert!(total > 50, "{total}");
}

#[test]
fn a_node_that_is_being_deleted_is_no_refuge() {
    let deleting = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}});
    let spare = node("n3", json!({"disk": "ssd"}));
    assert_quiet(&answer(
        &serve("warn", &shop(std::slice::from_ref(&spare))),
        &ssd_node(),
        None,
    ));
    let draining = spare.with(deleting);
    let server = serve("enforce", &shop(std::slice::from_ref(&draining)));
    assert_has(&answer(&server, &ssd_node(), None)[0], BOTH);
    assert_quiet(&answer(&server, &draining, None));
}

#[test]
fn a_stateful_set_is_stranded_by_the_node_of_any_of_its_volumes() {
    let mut cluster = usual_cluster_with(&[stateful(3, &pod("db"), None)]);
    for (ordinal, node) in ["a1", "a1", "b1", "c1"].into_iter().enumerate() {
        cluster.extend(bound_claim(&format!("data-db-{ordinal}"), HOST, node));
    }
    let server = serve("warn", &cluster);
    let is_stranded_without = |name: &str| {
        let node = cluster.iter().find(|node| node["metadata"]["name"] == name);
        answer(&server, node.unwrap(), None)
            .concat()
            .contains("StatefulSet default/db")
    };
    // The volume on c1 is left over from a fourth replica.
    assert_eq!(
        ["a1", "b1", "c1"].map(is_stranded_without),
        [true, true, false]
    );
}
