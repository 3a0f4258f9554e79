//! The `workloads` section: custom kinds that hold a pod template.

use schemars::JsonSchema;

use crate::{
    diagnostic::FieldPath,
    model::{CustomKind, Name},
    wire::{DecodeError, shapes},
};

shapes! {
    #[derive(JsonSchema)]
    #[serde(deny_unknown_fields)]
    pub struct WorkloadEntry {
        #[schemars(required, length(min = 1))]
        group: String,
        #[schemars(required, length(min = 1))]
        kind: String,
        // Only the chart reads this, for the webhook's rule.
        #[schemars(length(min = 1))]
        resource: String,
        #[schemars(length(min = 1))]
        template: String,
        #[schemars(length(min = 1))]
        replicas: String,
    }
}

/// The kinds that the entries declare, or the first fault in them.
pub fn validate(entries: Vec<WorkloadEntry>) -> Result<Vec<CustomKind>, DecodeError> {
    let mut kinds = Vec::new();
    for (index, entry) in entries.into_iter().enumerate() {
        kinds.push(validate_kind(
            entry,
            FieldPath::of("workloads").index(index),
        )?);
    }
    Ok(kinds)
}

fn validate_kind(entry: WorkloadEntry, path: FieldPath) -> Result<CustomKind, DecodeError> {
    let group = required(entry.group, path.clone().field("group"))?;
    let kind = required(entry.kind, path.clone().field("kind"))?;
    if group.contains('/') {
        let message = "leave out the version, as in argoproj.io";
        return Err(DecodeError::new(path.field("group"), message));
    }
    let template = entry.template.as_deref().unwrap_or("spec.template");
    let replicas = entry.replicas.as_deref().unwrap_or("spec.replicas");
    Ok(CustomKind {
        group,
        kind,
        template: parse_dotted_path(template, path.clone().field("template"))?,
        replicas: parse_dotted_path(replicas, path.field("replicas"))?,
    })
}

fn required(written: Option<String>, field: FieldPath) -> Result<Name, DecodeError> {
    match written {
        Some(name) if !name.is_empty() => Ok(name.into()),
        _ => Err(DecodeError::new(
            field,
            "it is missing; give the group and the kind",
        )),
    }
}

/// Parses a path such as `spec.template`. A leading dot is allowed, as in a CRD's paths.
fn parse_dotted_path(written: &str, field: FieldPath) -> Result<FieldPath, DecodeError> {
    let dotted = written.trim_start_matches('.');
    if !dotted.split('.').all(is_field_name) {
        let message = "write field names with dots between them, as in spec.template";
        return Err(DecodeError::new(field, message));
    }
    Ok(FieldPath::of(dotted))
}

fn is_field_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(char::is_alphanumeric)
}
