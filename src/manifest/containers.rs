//! Finds containers in an object of a kind that berth does not know.

use serde_json::Value;

use crate::diagnostic::{FieldPath, Step};

/// The path of the first list of containers in an object, or of a single container.
pub fn find_containers(json: &str) -> Option<FieldPath> {
    if !json.contains("\"container") && !json.contains("\"script\"") {
        return None;
    }
    let object: Value = serde_json::from_str(json).ok()?;
    let mut steps = steps_to_containers(&object)?;
    steps.reverse();
    Some(steps.into_iter().collect())
}

/// The steps are from the innermost to the outermost.
fn steps_to_containers(value: &Value) -> Option<Vec<Step>> {
    let within = |step: Step, child: &Value| {
        let mut steps = steps_to_containers(child)?;
        steps.push(step);
        Some(steps)
    };
    match value {
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| within(Step::Index(index), item)),
        Value::Object(fields) => fields.iter().find_map(|(name, field)| {
            let step = Step::Field(name.into());
            match name.as_str() {
                "containers" if is_container(&field[0]) => Some(vec![step]),
                "container" | "script" if field["image"].is_string() => Some(vec![step]),
                _ => within(step, field),
            }
        }),
        _ => None,
    }
}

/// In the schema of a CRD, these fields are maps.
fn is_container(value: &Value) -> bool {
    value["name"].is_string() || value["image"].is_string()
}
