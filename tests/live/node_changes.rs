//! Changes to Nodes and NodePools through kubectl, with the chart's webhook and rights.

use serde_json::{Value, json};

use crate::support::*;

const BOTH: &str = "2 workloads fit no node: Deployment shop/ledger, CronJob shop/nightly.";

/// Runs kubectl with a command that is written with spaces between its words.
fn kubectl(plane: &Plane, command: &str) -> Ran {
    plane.kubectl(&command.split(' ').collect::<Vec<_>>(), "")
}

/// A cluster in which two workloads need a node of `ssd_nodes`, and berth has seen them.
fn shop(mode: &str, ssd_nodes: &[&str]) -> (Plane, Server) {
    let plane = Plane::start(&[]);
    let nodes: Vec<_> = ssd_nodes
        .iter()
        .map(|name| node(name, json!({"disk": "ssd"})))
        .collect();
    plane.create(&nodes);
    plane.create(&[
        node("plain", json!({})),
        object("v1", "Namespace", "shop"),
        needing("Deployment", "ledger", "disk=ssd"),
        needing("CronJob", "nightly", "disk=ssd"),
    ]);
    let berth = plane.install_chart(&json!({"nodeChanges": mode, "nodeControllers": ["robot.*"]}));
    (plane, berth)
}

fn calls(plane: &Plane) -> usize {
    plane.calls_to("nodes.berth.svc")
}

#[test]
fn each_command_names_the_stranded_and_none_waits_for_a_berth_that_is_down() {
    let (plane, berth) = shop("warn", &["n1"]);
    let commands = [
        ("label node n1 disk-", "without disk=ssd on n1"),
        (
            "taint node n1 team=red:NoSchedule",
            "with taint team=red:NoSchedule on n1",
        ),
        ("delete node n1", "without node n1"),
    ];
    for (command, change) in commands {
        let ran = kubectl(&plane, &format!("{command} --dry-run=server")).succeeded();
        assert_eq!(ran.err, format!("Warning: {change}, {BOTH}\n"));
    }

    let mut edit = tool("kubectl");
    edit.env("KUBE_EDITOR", "sed -i s/ssd/hdd/");
    let flags = [
        "--kubeconfig",
        &plane.file("kubeconfig"),
        "--cache-dir",
        &plane.file("cache"),
    ];
    let edited = run(edit.args(flags).args(["edit", "node", "n1"]), "").succeeded();
    assert_has(&edited.err, &format!("with disk=hdd on n1, {BOTH}"));

    let series = r#"berth_workloads_never{namespace="shop"}"#;
    until("the gauge to rise", || {
        berth.admin("/metrics").1.contains(&format!("{series} 2"))
    });
    assert_eq!(
        kubectl(&plane, "label node n1 disk=ssd --overwrite")
            .succeeded()
            .err,
        ""
    );
    until("the gauge to fall", || {
        !berth.admin("/metrics").1.contains(series)
    });

    drop(berth);
    for (command, _) in commands {
        assert_eq!(kubectl(&plane, command).succeeded().err, "");
    }
}

#[test]
fn enforce_denies_the_last_of_three_nodes_until_it_is_annotated() {
    let (plane, berth) = shop("enforce", &["n1", "n2", "n3"]);
    for (name, left) in [("n1", "3"), ("n2", "2")] {
        assert_eq!(
            kubectl(&plane, &format!("delete node {name}"))
                .succeeded()
                .err,
            ""
        );
        until("berth to see that", || {
            berth.metric("berth_view_nodes") == left
        });
    }
    let denied = kubectl(&plane, "delete node n3");
    assert_eq!(denied.status, 1);
    assert_has(
        &denied.err,
        &format!("denied the request: without node n3, {BOTH}"),
    );

    kubectl(&plane, "annotate node n3 berth/fit=warn").succeeded();
    assert_has(&kubectl(&plane, "delete node n3").succeeded().err, BOTH);
}

#[test]
fn controllers_cordons_and_status_never_reach_berth() {
    let (plane, _berth) = shop("enforce", &["n1"]);
    let before = calls(&plane);
    for user in [
        "system:node:n1",
        "system:serviceaccount:karpenter:karpenter",
        "robot.7",
    ] {
        let command =
            format!("delete node n1 --dry-run=server --as {user} --as-group system:masters");
        assert_eq!(kubectl(&plane, &command).succeeded().err, "");
    }
    for command in [
        "cordon n1",
        "annotate node n1 note=a",
        r#"patch node n1 --subresource status --type merge --patch {"status":{"allocatable":{"cpu":"1"}}}"#,
    ] {
        assert_eq!(kubectl(&plane, command).succeeded().err, "");
    }
    assert_eq!(calls(&plane), before);

    let near_miss = kubectl(
        &plane,
        "delete node n1 --as robots --as-group system:masters",
    );
    assert_has(&near_miss.err, "denied the request");
    assert_eq!(calls(&plane), before + 1);
}

#[test]
fn the_only_node_pool_of_a_cron_job_is_guarded_and_its_loss_is_audited() {
    let plane = Plane::start(&[]);
    let pool = labelled_pool("highmem");
    plane.create(&[
        // With this label, it suits berth's own Deployment.
        node("n1", json!({"kubernetes.io/os": "linux"})),
        node_pool_definition(),
        object("v1", "Namespace", "shop"),
    ]);
    until("NodePools to be served", || plane.try_create(&pool).is_ok());
    plane.create(&[needing("CronJob", "nightly", "pool=highmem")]);
    let _berth = plane.install_chart(&json!({"nodeChanges": "enforce"}));

    let stranded = "NodePool highmem, 1 workload fits no node: CronJob shop/nightly.";
    let taint: Value = json!({"spec": {"template": {"spec": tainted("big:NoSchedule")}}});
    assert_has(&plane.patch(&pool, &taint).unwrap_err(), stranded);
    plane.patch(&pool, &json!({"spec": {"weight": 5}})).unwrap();
    assert_has(
        &kubectl(&plane, "delete nodepool highmem --dry-run=server").err,
        stranded,
    );

    kubectl(&plane, "annotate nodepool highmem berth/fit=warn").succeeded();
    assert_has(
        &kubectl(&plane, "delete nodepool highmem").succeeded().err,
        stranded,
    );
    let [finding] = Finding::all(&plane.berth("audit -o json", &[]))
        .try_into()
        .unwrap();
    assert_eq!(
        [&*finding.workload, &finding.rules[0]],
        ["CronJob/nightly", "stranded"]
    );
}

#[test]
fn without_the_right_to_read_workloads_a_change_passes_with_a_warning() {
    let plane = Plane::start(&[]);
    plane.create(&usual_cluster());
    let config = file("nodeChanges: enforce");
    let berth = plane.install(&["--config", path(&config)]);
    let response = berth.ask("/validate", &review_of_change(&usual_cluster()[0], None));
    assert_eq!(response["allowed"], true);
    assert_has(
        &response["warnings"].to_string(),
        "workloads not checked: berth has no current list",
    );
    assert_eq!(
        berth.validate(&requiring("disktype=tape"))["allowed"],
        false
    );
}
