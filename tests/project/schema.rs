//! The configuration's schema says what berth and the chart take.

use serde_json::{Value, json};

use crate::support::*;

/// At each closed map of the schema, berth's error for an unknown key must list the same keys.
fn compare(schema: &Value, wrap: &dyn Fn(Value) -> Value) -> usize {
    if schema["type"] == "array" {
        return compare(&schema["items"], &|item| wrap(json!([item])));
    }
    let Some(properties) = schema["properties"].as_object() else {
        return 0;
    };
    let error = berth(
        &[
            "rewrite",
            "--config",
            path(&file(wrap(json!({"zzzzzzzzzzzz": 1})).to_string())),
        ],
        "",
    )
    .err;
    let (_, listed) = error
        .split_once("use one of ")
        .unwrap_or_else(|| panic!("{error:?} for {schema}"));
    let (mut taken, mut described): (Vec<_>, Vec<_>) = (
        listed
            .trim_end()
            .trim_end_matches('.')
            .split(", ")
            .collect(),
        properties.keys().collect(),
    );
    taken.sort_unstable();
    described.sort_unstable();
    assert_eq!(taken, described);
    1 + properties
        .iter()
        .map(|(key, inner)| compare(inner, &|value| wrap(json!({key: value}))))
        .sum::<usize>()
}

#[test]
fn the_schema_has_the_keys_that_berth_takes_and_the_chart_has_the_schema() {
    let schema = berth(&["schema"], "").succeeded().json();
    assert_eq!(compare(&schema, &|whole| whole), 8);
    assert_eq!(
        read_json("deploy/chart/values.schema.json")["properties"]["config"],
        schema.with(json!({"$schema": null, "title": null}))
    );
}
