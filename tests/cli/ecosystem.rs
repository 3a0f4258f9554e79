//! The recorded cases for other projects, for other versions of Kubernetes, for placements, for advice,
//! for plans and outages, and for changes to pools.

use serde::Deserialize;
use serde_json::Value;

use crate::support::*;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    name: String,
    why: String,
    command: Vec<String>,
    #[serde(default)]
    files: Vec<Value>,
    /// The flag that takes `files`, if it is not `-f`.
    #[serde(rename = "filesFlag")]
    files_flag: Option<String>,
    #[serde(default)]
    cluster: Vec<Value>,
    #[serde(default)]
    config: Value,
    expect: Expected,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Expected {
    exit: Option<i32>,
    verdict: Option<String>,
    denied: Option<bool>,
    /// Words that the first result's message and warnings have, or else the whole output.
    mentions: Vec<String>,
    lacks: Vec<String>,
    /// There is no finding and no warning.
    quiet: bool,
    json: Option<Value>,
    /// Fields that the last item's pod spec has, exactly.
    spec: Option<Value>,
}

/// Maps may have more keys, and lists have exactly these items in any order.
fn holds(actual: &Value, expected: &Value) -> bool {
    match (actual, expected) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, value)| holds(&actual[key], value)),
        (Value::Array(actual), Value::Array(expected)) => {
            let is_present = |wanted| actual.iter().any(|item| holds(item, wanted));
            actual.len() == expected.len() && expected.iter().all(is_present)
        }
        _ => actual == expected,
    }
}

fn run_on(cluster: &str, case: &Case) -> Ran {
    let config = file(case.config.to_string());
    let mut args: Vec<_> = case.command.iter().map(String::as_str).collect();
    args.extend(["-o", "json", "--config", path(&config)]);
    if !case.cluster.is_empty() {
        args.extend(["--cluster", cluster]);
    }
    if !case.files.is_empty() {
        args.extend([case.files_flag.as_deref().unwrap_or("-f"), "-"]);
    }
    berth(&args, list(&case.files).to_string())
}

fn assert_as_expected(case: &Case, ran: &Ran) {
    let context = format!("{}: {}\n{ran:?}", case.name, case.why);
    let expected = &case.expect;
    let output: Value = serde_json::from_str(&ran.out).unwrap_or_default();
    let first = &output["results"][0];
    let is_rewrite = case.command[0] == "rewrite";
    let is_expected = |line: &str| expected.mentions.iter().any(|words| line.contains(words));
    assert!(
        is_rewrite
            || expected.exit == Some(2)
            || (ran.status < 2 && ran.err.lines().all(is_expected)),
        "{context}"
    );
    for (key, field) in expected
        .spec
        .iter()
        .flat_map(|spec| spec.as_object().unwrap())
    {
        let actual = &output["items"].as_array().unwrap().last().unwrap()["spec"][key];
        assert!(holds(actual, field) && holds(field, actual), "{context}");
    }
    assert!(
        expected.exit.is_none_or(|exit| exit == ran.status),
        "{context}"
    );
    assert!(
        expected
            .verdict
            .iter()
            .all(|verdict| first["verdict"] == *verdict),
        "{context}"
    );
    assert!(
        expected
            .denied
            .is_none_or(|denied| first["denied"] == denied),
        "{context}"
    );
    assert!(
        expected.json.iter().all(|json| holds(&output, json)),
        "{context}"
    );
    assert!(
        !expected.quiet
            || [&output["findings"], &first["warnings"]].contains(&&Value::Array(Vec::new())),
        "{context}"
    );

    let said = match case.command[0].as_str() {
        "check" if ran.status < 2 => {
            format!("{} {} {}", first["message"], first["warnings"], ran.err)
        }
        _ => format!("{}{}", ran.out, ran.err),
    };
    let is_said = |words: &String| said.to_lowercase().contains(&words.to_lowercase());
    assert!(expected.mentions.iter().all(is_said), "{context}");
    assert!(!expected.lacks.iter().any(is_said), "{context}");
}

#[track_caller]
fn assert_hold_on_files_and_on_their_snapshot(name: &str, at_least: usize) {
    let cases: Vec<Case> =
        serde_json::from_value(read_json(&format!("tests/cases/{name}.json"))).unwrap();
    assert!(cases.len() >= at_least);
    for case in &cases {
        let cluster = file(list(&case.cluster).to_string());
        let ran = run_on(path(&cluster), case);
        assert_as_expected(case, &ran);

        let snapshot = file(
            berth(&["snapshot", "--cluster", path(&cluster)], "")
                .succeeded()
                .out,
        );
        assert_eq!(run_on(path(&snapshot), case).out, ran.out, "{}", case.name);
    }
}

#[test]
fn every_case_holds_on_files_and_on_their_snapshot() {
    assert_hold_on_files_and_on_their_snapshot("ecosystem", 41);
}

#[test]
fn every_plan_and_outage_holds_on_files_and_on_their_snapshot() {
    assert_hold_on_files_and_on_their_snapshot("simulation", 8);
}

#[test]
fn every_change_to_a_pool_holds_on_files_and_on_their_snapshot() {
    assert_hold_on_files_and_on_their_snapshot("guard", 3);
}

#[test]
fn every_case_of_placement_holds() {
    let cases: Vec<Case> = serde_json::from_value(read_json("tests/cases/placement.json")).unwrap();
    assert!(cases.len() >= 19);
    for case in &cases {
        let cluster = file(list(&case.cluster).to_string());
        assert_as_expected(case, &run_on(path(&cluster), case));
    }
}

#[test]
fn every_case_of_advice_holds_on_files_and_on_their_snapshot() {
    let cases: Vec<Case> = serde_json::from_value(read_json("tests/cases/advice.json")).unwrap();
    assert!(cases.len() >= 25);
    for case in &cases {
        let cluster = file(list(&case.cluster).to_string());
        assert_as_expected(case, &run_on(path(&cluster), case));
        let snapshot = file(
            berth(&["snapshot", "--cluster", path(&cluster)], "")
                .succeeded()
                .out,
        );
        assert_as_expected(case, &run_on(path(&snapshot), case));
    }
}
