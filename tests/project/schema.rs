//! The configuration's schema says what berth takes, and its two copies are up to date. With
//! `UPDATE=1`, the tests write the copies.

use std::{env, fs};

use serde_json::{Value, json};

use crate::support::*;

const SCHEMA_FILE: &str = "data/config.schema.json";
const CHART_SCHEMA_FILE: &str = "deploy/chart/values.schema.json";
const OUT_OF_DATE: &str = "is out of date; run `UPDATE=1 cargo test --test main project::schema`";

fn is_updating() -> bool {
    env::var_os("UPDATE").is_some()
}

/// The keys that berth offers when it refuses this configuration for an unknown key.
fn keys_offered_for(config: &Value) -> Vec<String> {
    let config_file = file(config.to_string());
    let error = berth(&["rewrite", "--config", path(&config_file)], "").err;
    let Some((_, offered)) = error.split_once("use one of ") else {
        panic!("{error:?} for {config}");
    };
    let offered = offered.trim_end().trim_end_matches('.');
    offered.split(", ").map(Into::into).collect()
}

/// At each closed map of the schema, berth's error for an unknown key must list the same keys.
/// `wrap` makes a whole configuration of a value at this place. Returns the number of maps.
fn compare_keys(schema: &Value, wrap: &dyn Fn(Value) -> Value) -> usize {
    if schema["type"] == "array" {
        return compare_keys(&schema["items"], &|item| wrap(json!([item])));
    }
    let Some(properties) = schema["properties"].as_object() else {
        return 0;
    };
    let mut taken = keys_offered_for(&wrap(json!({"zzzzzzzzzzzz": 1})));
    let mut described: Vec<_> = properties.keys().cloned().collect();
    taken.sort_unstable();
    described.sort_unstable();
    assert_eq!(taken, described);

    let mut maps = 1;
    for (key, inner) in properties {
        maps += compare_keys(inner, &|value| wrap(json!({key: value})));
    }
    maps
}

#[test]
fn the_schema_has_the_keys_that_berth_takes() {
    let schema = berth(&["schema"], "").succeeded().json();
    assert_eq!(compare_keys(&schema, &|whole| whole), 8);
}

#[test]
fn the_schema_file_is_what_berth_prints() {
    let printed = berth(&["schema"], "").succeeded().out;
    if is_updating() {
        fs::write(root(SCHEMA_FILE), &printed).unwrap();
    }
    let stored = fs::read_to_string(root(SCHEMA_FILE)).unwrap();
    assert_eq!(stored, printed, "{SCHEMA_FILE} {OUT_OF_DATE}");
}

/// Only `config` is generated. The rest of the chart's schema is written by hand.
#[test]
fn the_chart_has_the_schema() {
    let schema = berth(&["schema"], "").succeeded().json();
    let nested = schema.with(json!({"$schema": null, "title": null}));
    if is_updating() {
        let mut chart = read_json(CHART_SCHEMA_FILE);
        chart["properties"]["config"] = nested.clone();
        fs::write(root(CHART_SCHEMA_FILE), format!("{chart:#}\n")).unwrap();
    }
    let stored = &read_json(CHART_SCHEMA_FILE)["properties"]["config"];
    assert_eq!(*stored, nested, "{CHART_SCHEMA_FILE} {OUT_OF_DATE}");
}
