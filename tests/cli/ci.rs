//! `check -o sarif` and `-o github`.

use serde_json::{Value, json};

use crate::support::*;

fn check(args: &[&str], input: &str) -> Ran {
    berth(
        &[&["check", "--cluster", "examples/cluster.yaml"], args].concat(),
        input,
    )
}

#[test]
fn sarif_points_at_the_line_of_each_denial_warning_and_fault() {
    let files = [
        file(
            pod("web")
                .annotated("berth/prefer", "disk=nvme")
                .to_string(),
        ),
        file("a: ["),
    ];
    let ran = check(
        &[
            "-o",
            "sarif",
            "-f",
            "./examples/typo.yaml",
            "-f",
            "examples/web.yaml",
            "-f",
            path(&files[0]),
            "-f",
            path(&files[1]),
        ],
        "",
    );
    let run = ran.json()["runs"][0].take();
    let results = run["results"].as_array().unwrap();
    let seen: Vec<_> = results
        .iter()
        .map(|one| json!([one["ruleId"], one["level"]]))
        .collect();
    assert_eq!(ran.status, 2);
    assert_eq!(
        json!(seen),
        json!([["file", "error"], ["never", "error"], ["advice", "warning"]])
    );
    let place = json!({"artifactLocation": {"uri": "examples/typo.yaml"}, "region": {"startLine": 13, "startColumn": 9}});
    assert_eq!(results[1]["locations"][0]["physicalLocation"], place);
    assert!(results.iter().all(|one| {
        run["tool"]["driver"]["rules"]
            .as_array()
            .unwrap()
            .iter()
            .any(|rule| rule["id"] == one["ruleId"])
    }));
    assert_eq!(
        check(&["-o", "sarif", "-f", "absent.yaml"], "").json()["runs"][0]["results"][0]["ruleId"],
        "file"
    );
}

#[test]
fn warnings_fail_a_check_only_when_asked_to() {
    let waiting = pod("web").spec(towards("podAffinity", "absent", HOST));
    for (pod, args, status, start) in [
        (
            &waiting,
            &[][..],
            0,
            "::warning title=berth waits::Pod default/web: ",
        ),
        (
            &waiting,
            &["--warnings-as-errors"],
            1,
            "::error title=berth waits::",
        ),
        (
            &waiting.clone().annotated("berth/fit", "skip"),
            &["--warnings-as-errors"],
            0,
            "1 workload checked",
        ),
    ] {
        let ran = check(
            &[&["-o", "github", "-f", "-"], args].concat(),
            &pod.to_string(),
        );
        assert!(
            ran.status == status && ran.out.starts_with(start),
            "{ran:?}"
        );
    }
}

#[test]
fn text_from_a_file_stays_text_in_each_format() {
    let dir = tempfile::TempDir::new().unwrap();
    let manifest = dir.path().join("a,b: 100%.yaml");
    let hostile =
        pod("x\n::add-mask::%0A [a](b) {0}\x1b").spec(json!({"nodeSelector": {"disk": "sdd"}}));
    std::fs::write(&manifest, hostile.to_string()).unwrap();
    let output = |format| check(&["-o", format, manifest.to_str().unwrap()], "");

    let github = output("github").out;
    assert_eq!(github.lines().count(), 2, "{github}");
    assert_has(&github, "/a%2Cb%3A 100%25.yaml,line=1,");
    assert_has(&github, r"x\n::add-mask::%250A [a](b) {0}\u{1b}");
    let sarif = output("sarif").json()["runs"][0]["results"][0].to_string();
    assert_has(&sarif, "/a%2Cb%3A%20100%25.yaml");
    assert_has(&sarif, "[a] (b) {{0}}");
}

#[test]
fn each_piece_of_advice_is_on_the_line_of_its_own_field() {
    let manifest = file(
        "apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  annotations:
    berth/spread: zone
spec:
  template:
    metadata:
      labels: {app: web}
      annotations:
        berth/prefer: disk=nvme
    spec:
      containers: [{name: app}]
",
    );
    let output = |format| check(&["-o", format, "-f", path(&manifest)], "").succeeded();

    let github = output("github").out;
    for (word, place) in [
        ("berth/spread", ",line=6,col=5,"),
        ("nvme", ",line=12,col=9,"),
    ] {
        let line = github.lines().find(|line| line.contains(word));
        assert_has(
            line.expect(&github),
            &format!("{place}title=berth advice::"),
        );
    }

    let sarif = output("sarif").json();
    let mut lines = Vec::new();
    for result in sarif["runs"][0]["results"].as_array().unwrap() {
        let region = &result["locations"][0]["physicalLocation"]["region"];
        lines.push(region["startLine"].as_u64().unwrap());
    }
    lines.sort_unstable();
    assert_eq!(lines, [6, 12]);
}

#[test]
fn each_outcome_has_its_own_rule() {
    let misspelt = pod("web").annotated("berth/sprad", "zone");
    for (pod, start) in [
        (requiring("disktype=sdd"), "::error title=berth never::"),
        (requiring("?"), "::error title=berth annotation::"),
        (misspelt.clone(), "::error title=berth annotation::"),
        (
            misspelt.owned_by("ReplicaSet", "web"),
            "::warning title=berth advice::",
        ),
        (
            requiring("disktype=sdd").annotated("berth/fit", "warn"),
            "::warning title=berth never::",
        ),
    ] {
        let ran = check(&["-o", "github", "-f", "-"], &pod.to_string());
        assert!(ran.out.starts_with(start), "{start}: {ran:?}");
    }
}

#[test]
fn a_gate_fails_without_nodes_or_without_the_placements() {
    let gate = "check --fail-if-incomplete";
    on_files("check", &Value::Null, &[], &[pod("web")]).succeeded();
    on_files(gate, &Value::Null, &usual_cluster(), &[pod("web")]).succeeded();
    let placed = usual_cluster_with(&[placed_namespace("shop", "fast")]);
    assert_eq!(
        on_files(gate, &Value::Null, &placed, &[pod("web")]).status,
        2
    );
    let blind = on_files(gate, &Value::Null, &[], &[pod("web")]);
    assert_eq!(blind.status, 2);
    assert_has(
        &blind.err,
        "the check is incomplete: the cluster has no nodes",
    );
}

#[test]
fn sarif_has_a_location_for_standard_input_and_for_a_stored_workload() {
    let typo = workload("Deployment", 1, &requiring("disktype=sdd"));
    let cluster = usual_cluster_with(std::slice::from_ref(&typo));
    for (ran, uri) in [
        (
            on_files("check -o sarif", &Value::Null, &cluster, &[typo]),
            "stdin",
        ),
        (
            on_files("check -o sarif deploy/web", &Value::Null, &cluster, &[]),
            "cluster",
        ),
    ] {
        let location = &ran.json()["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
        assert_eq!(location["artifactLocation"]["uri"], uri);
        assert_eq!(location["region"]["startLine"], 1);
    }
}
