//! The commands under the chart's roles, with the configuration of the cluster's berth.

use serde_json::{Value, json};

use crate::support::*;

const NOTE: &str = "note: using the configuration of the cluster's berth\n";

/// Without its placement, this workload would fit.
fn misplaced() -> Value {
    workload("Deployment", 1, &pod("web").within("shop"))
}

fn cluster() -> (Plane, Server) {
    let plane = Plane::start(&[]);
    plane.create(&usual_cluster_with(&[placed_namespace("shop", "archive")]));
    plane.create(&[replica("db", 0, "a1")]);
    let config =
        json!({"placements": {"archive": {"require": "disktype=tape"}}, "readPods": false});
    let berth = plane.install_chart(&config);
    (plane, berth)
}

/// Binds a user of the role's own name to it.
fn bind(plane: &Plane, role: &str) {
    let create = [
        "create",
        "clusterrolebinding",
        role,
        "--clusterrole",
        role,
        "--user",
        role,
    ];
    plane.kubectl(&create, "").succeeded();
    until("the binding to hold", || {
        plane
            .kubectl(&["auth", "can-i", "list", "nodes", "--as", role], "")
            .status
            == 0
    });
}

#[test]
fn check_denies_what_the_webhook_denies_and_so_does_its_snapshot() {
    let (plane, _berth) = cluster();
    assert_has(&plane.dry_run(&misplaced()).unwrap_err(), "disktype=tape");
    bind(&plane, "berth-check");
    bind(&plane, "berth-snapshot");

    let live = plane.berth(
        "check -o json --fail-if-incomplete --as berth-check",
        &[misplaced()],
    );
    assert!(Checked::all(&live)[0].denied);
    assert_eq!(live.err, NOTE);
    for command in [
        "outage",
        "report",
        "audit",
        "check -A",
        "check deploy/berth -n berth",
    ] {
        assert_eq!(
            plane
                .berth(&format!("{command} --as berth-snapshot"), &[])
                .err,
            NOTE
        );
    }

    let snapshot = plane.berth("snapshot --as berth-snapshot", &[]).succeeded();
    assert_eq!(snapshot.err, NOTE);
    assert_has(&snapshot.out, "db-0");
    let manifest = file(misplaced().to_string());
    let on_snapshot = |snapshot: &str, flags: &[&str]| {
        berth(
            &[
                &[
                    "check",
                    "-o",
                    "json",
                    "--cluster",
                    "-",
                    "-f",
                    path(&manifest),
                ],
                flags,
            ]
            .concat(),
            snapshot,
        )
    };
    let as_yaml = berth(&["snapshot", "--cluster", "-", "-o", "yaml"], &snapshot.out).succeeded();
    for snapshot in [&snapshot.out, &as_yaml.out] {
        let ran = on_snapshot(snapshot, &[]);
        assert!(Checked::all(&ran)[0].denied);
        assert_eq!(ran.err, NOTE);
    }

    let own = file("placements: {archive: {require: disktype=ssd}}");
    let given = ["--config", path(&own)];
    assert_eq!(on_snapshot(&snapshot.out, &given).succeeded().err, "");
    assert_eq!(
        plane
            .berth(&format!("check --config {}", path(&own)), &[misplaced()])
            .succeeded()
            .err,
        ""
    );
}

#[test]
fn a_missing_right_names_the_role_and_fails_a_gate_only_when_asked_to() {
    let (plane, _berth) = cluster();
    let blind = plane.berth("check --as dev", &[misplaced()]).succeeded();
    assert_has(&blind.err, "such as berth-check;");
    assert_has(
        &blind.err,
        "you may not get ConfigMap berth/berth; ask to be bound to the ClusterRole berth-check",
    );
    let gate = plane.berth("check --as dev --fail-if-incomplete", &[misplaced()]);
    assert_eq!(gate.status, 2);
    assert_has(
        &gate.err,
        "the check is incomplete: berth could not read all the nodes",
    );

    bind(&plane, "berth-check");
    for command in [
        "snapshot --as dev",
        "snapshot --as berth-check",
        "outage --as berth-check",
    ] {
        assert_has(&plane.berth(command, &[]).err, "berth-snapshot");
    }

    for flags in [
        "--as berth-check --dry-run=server",
        "--berth-namespace typo",
    ] {
        let gate = plane.berth(
            &format!("check --fail-if-incomplete {flags}"),
            &[pod("web")],
        );
        assert_eq!(gate.status, 2, "{gate:?}");
    }
    assert_has(
        &plane.berth("check deploy/web --as berth-check", &[]).err,
        "berth-snapshot",
    );
    assert_eq!(plane.berth("plan --as dev", &[pod("web")]).status, 2);

    let config_map = object("v1", "ConfigMap", "berth").within("berth");
    plane
        .patch(
            &config_map,
            &json!({"data": {"config.yaml": "newerKey: true"}}),
        )
        .unwrap();
    let snapshot = file(plane.berth("snapshot", &[]).succeeded().out);
    let on_snapshot = [
        "check",
        "--fail-if-incomplete",
        "-f",
        "-",
        "--cluster",
        path(&snapshot),
    ];
    for gate in [
        plane.berth("check --fail-if-incomplete", &[pod("web")]),
        berth(&on_snapshot, pod("web").to_string()),
    ] {
        assert_eq!(gate.status, 2);
        assert_has(&gate.err, "it may be for another version of berth");
    }
}
