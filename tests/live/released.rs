//! The files that the released commit wrote or took, in `tests/released`, still open whole.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::support::*;

const SNAPSHOT: &str = "tests/released/snapshot.json";
const CONFIG: &str = "tests/released/config.yaml";

#[test]
fn its_snapshot_and_configuration_give_its_answers() {
    let check = [
        "check",
        "-o",
        "json",
        "-f",
        "tests/released/workloads.yaml",
        "--cluster",
        SNAPSHOT,
        "--config",
        CONFIG,
    ];
    let ran = berth(&check, "");
    assert_eq!(ran.err, "");
    let essentials = |output: &Value| -> Vec<Value> {
        let results = output["results"].as_array().unwrap().iter();
        results
            .map(|one| {
                json!([
                    one["name"],
                    one["verdict"],
                    one["denied"],
                    one["nodes"],
                    one["reasons"]
                ])
            })
            .collect()
    };
    assert_eq!(
        essentials(&ran.json()),
        essentials(&read_json("tests/released/check.json"))
    );

    let names = |list: &Value| -> Vec<Value> {
        let items = list["items"].as_array().unwrap().iter();
        items
            .map(|item| {
                json!([
                    item["kind"],
                    item["metadata"]["namespace"],
                    item["metadata"]["name"]
                ])
            })
            .collect()
    };
    let again = names(
        &berth(&["snapshot", "--cluster", SNAPSHOT], "")
            .succeeded()
            .json(),
    );
    for name in names(&read_json(SNAPSHOT)) {
        assert!(again.contains(&name), "{name}");
    }
}

/// `helm upgrade --reuse-values` renders the new templates with the old chart's defaults alone.
#[test]
fn its_chart_values_render_even_without_the_newer_defaults() {
    let chart = tempfile::TempDir::new().unwrap();
    run(
        tool("cp").args(["-R", "deploy/chart/."]).arg(chart.path()),
        "",
    )
    .succeeded();
    fs::copy(
        root("tests/released/values.yaml"),
        chart.path().join("values.yaml"),
    )
    .unwrap();
    let reused = helm(
        &["template", "berth", chart.path().to_str().unwrap()],
        &Value::Null,
    );
    let given = helm(
        &[
            "template",
            "berth",
            "deploy/chart",
            "--values",
            "tests/released/values.yaml",
        ],
        &Value::Null,
    );
    let current = helm(&["template", "berth", "deploy/chart"], &Value::Null).succeeded();
    assert_eq!(reused.succeeded().out, current.out);
    assert_eq!(given.succeeded().out, current.out);
}

#[test]
fn its_secret_is_served_as_it_is() {
    let plane = Plane::start(&[]);
    let secret = read_json("tests/released/secret.json");
    plane.create(&[object("v1", "Namespace", "berth"), secret.clone()]);
    let mut berth = plane.install(&["--cert-lifetime", "87600h"]);
    let released = |key: &str| {
        BASE64_STANDARD
            .decode(secret["data"][key].as_str().unwrap())
            .unwrap()
    };
    berth.trust(&released("ca.crt"));
    assert_eq!(berth.validate(&pod("web"))["allowed"], true);
    assert!(plane.stored("tls.key") == released("tls.key"));
}
