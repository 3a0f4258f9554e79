//! Finds the fields of a workload that are misspelt, misplaced or not yet rendered. Decoding would
//! ignore them, and berth would give a verdict on a pod that nobody meant.
//!
//! This file walks the object and words the diagnostics. `table` lists the fields that each map
//! may have, `node_table` those of Nodes and NodePools, and `spelling` guesses what an unknown name was
//! meant to be.

mod node_table;
mod spelling;
mod table;
#[cfg(test)]
mod tests;

use serde_json::Value;

use self::{
    node_table::{NODE, NODE_PARENTS, NODE_POOL},
    spelling::Mistake,
    table::{FieldTable, OFTEN_OVERINDENTED, PARENTS, POD, Parent, Parents, WORKLOAD},
};
use crate::{
    diagnostic::{Code, Diagnostic, FieldPath, Fix},
    model::{self, Kind, WorkloadKind},
    text::{UNRENDERED, quoted},
    wire::{annotations::intended_annotation, custom_workload},
};

/// What is offered in place of an unknown resource.
const COMMON_RESOURCES: [&str; 4] = [
    model::CPU,
    model::MEMORY,
    model::EPHEMERAL_STORAGE,
    "nvidia.com/gpu",
];

/// What the lint found in one object. Each field starts at the root of the object.
#[derive(Default)]
pub struct NearMisses {
    /// Mistakes that would change the verdict.
    pub errors: Vec<Diagnostic>,
    /// What may be meant as written, such as a field that is newer than berth.
    pub warnings: Vec<Diagnostic>,
}

/// Lints a workload of this kind.
pub fn near_misses(kind: &WorkloadKind, json: &str) -> NearMisses {
    let mut linter = Linter {
        template_path: kind.template_path(),
        parents: &PARENTS,
        found: NearMisses::default(),
    };
    let object: Value = serde_json::from_str(json).unwrap_or_default();
    if let WorkloadKind::Custom(_) = kind {
        // Of a custom resource, berth knows only the pod templates.
        for path in custom_workload::template_paths(kind, json) {
            if let Some(template) = object.pointer(&path.pointer()) {
                linter.template_path = path.clone();
                linter.check(template, &POD, &path);
            }
        }
    } else if *kind == WorkloadKind::Pod {
        linter.check(&object, &POD, &FieldPath::default());
    } else {
        linter.check(&object, &WORKLOAD, &FieldPath::default());
    }
    let mut found = linter.found;
    if !kind.is_enforced() {
        found.warnings.append(&mut found.errors);
    }
    found
}

/// Lints a Node, or a NodePool of Karpenter.
pub fn near_misses_of_node(kind: Kind, json: &str) -> NearMisses {
    let (table, template_path) = match kind {
        Kind::NodePool => (&NODE_POOL, FieldPath::of("spec.template")),
        _ => (&NODE, FieldPath::default()),
    };
    let mut linter = Linter {
        template_path,
        parents: &NODE_PARENTS,
        found: NearMisses::default(),
    };
    let object: Value = serde_json::from_str(json).unwrap_or_default();
    linter.check(&object, table, &FieldPath::default());
    linter.found
}

struct Linter {
    /// From the root of the object to its pod, or to its node.
    template_path: FieldPath,
    parents: &'static Parents,
    found: NearMisses,
}

impl Linter {
    /// Checks a map against its table, or each map in a list.
    fn check(&mut self, value: &Value, table: &FieldTable, path: &FieldPath) {
        match value {
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    self.check(item, table, &path.clone().index(index));
                }
            }
            Value::Object(fields) => {
                for (name, value) in fields {
                    self.check_field(name, value, table, path);
                }
            }
            _ => {}
        }
    }

    fn check_field(&mut self, name: &str, value: &Value, table: &FieldTable, parent: &FieldPath) {
        let path = if name.contains(['.', '/']) {
            parent.clone().key(name)
        } else {
            parent.clone().field(name)
        };
        let errors_before = self.found.errors.len();
        if let Some(field) = table.checked_field(name) {
            if let Some(inner_table) = field.table {
                self.check(value, inner_table, &path);
                return;
            }
            self.check_leaf(name, value, &path);
        } else if !table.other_names().any(|other| other == name) {
            self.report_unknown(name, table, &path);
        }
        // A top-level field with no table, such as `status`, may hold anything.
        let is_top_level = parent.steps().is_empty();
        if !is_top_level && self.found.errors.len() == errors_before {
            self.find_overindented(value, &path);
        }
    }

    /// Checks the value of a field that has no table of its own.
    fn check_leaf(&mut self, name: &str, value: &Value, path: &FieldPath) {
        match value {
            Value::Object(entries) => {
                for (key, value) in entries {
                    if name == "annotations" {
                        self.check_annotation(key, value, path);
                    } else if let Some(error) = entry_error(name, key, value) {
                        self.found.errors.push(error.at(path.clone().key(key)));
                    }
                }
            }
            Value::Array(items) if items.iter().any(is_unrendered) => {
                self.found.errors.push(error(UNRENDERED).at(path.clone()));
            }
            _ if is_unrendered(value) => {
                self.found.errors.push(error(UNRENDERED).at(path.clone()));
            }
            _ => {}
        }
    }

    /// A `{{ }}` is not reported here. Other tools' annotations hold templates on purpose, and
    /// berth's own are checked when they are parsed.
    fn check_annotation(&mut self, key: &str, value: &Value, annotations: &FieldPath) {
        if let Some(type_name) = non_string_scalar_type(value) {
            let error = error(format!(
                "YAML reads this as a {type_name}, but an annotation must be a string; put it in \
                 quotes"
            ));
            self.found
                .errors
                .push(error.at(annotations.clone().key(key)));
        } else if let Some(intended) = intended_annotation(key) {
            let warning = Diagnostic::warning(Code::File, "this is ignored")
                .with_fix(Fix::DidYouMean(intended))
                .at(annotations.clone().key(key));
            self.found.warnings.push(warning);
        }
    }

    fn report_unknown(&mut self, name: &str, table: &FieldTable, path: &FieldPath) {
        match spelling::likely_mistake(name, table, self.parents) {
            Some(Mistake::Misplaced { name, parent }) => {
                self.report_misplaced(name, parent, path.clone());
            }
            Some(Mistake::Misspelt(intended)) => {
                let error = error(format!("unknown field {}", quoted(name)))
                    .with_fix(Fix::DidYouMean(intended.into()));
                self.found.errors.push(error.at(path.clone()));
            }
            // The table does not list every field, so this one may well be valid.
            None if table.unread.is_none() => {}
            None => {
                let fix = if table.other_names().next().is_none() {
                    Fix::choose(name, table.checked_names())
                } else {
                    Fix::Inline("check its spelling and its indentation".into())
                };
                let message = format!("unknown field {}, which is ignored", quoted(name));
                let warning = Diagnostic::warning(Code::File, message).with_fix(fix);
                self.found.warnings.push(warning.at(path.clone()));
            }
        }
    }

    /// Searches a value that no table describes for fields of the pod's spec.
    fn find_overindented(&mut self, value: &Value, path: &FieldPath) {
        match value {
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate() {
                    if is_collection(item) {
                        self.find_overindented(item, &path.clone().index(index));
                    }
                }
            }
            Value::Object(fields) => {
                for (name, value) in fields {
                    // A label may be named `affinity`, but its value is a string.
                    if !is_collection(value) {
                        continue;
                    }
                    let path = path.clone().field(name);
                    if OFTEN_OVERINDENTED.contains(&name.as_str()) {
                        self.report_misplaced(name, Parent::InTemplate("spec"), path);
                    } else {
                        self.find_overindented(value, &path);
                    }
                }
            }
            _ => {}
        }
    }

    fn report_misplaced(&mut self, name: &str, parent: Parent, path: FieldPath) {
        let parent = match parent {
            Parent::InTemplate(field) => self.template_path.clone().field(field).to_string(),
            Parent::Described(words) => words.into(),
        };
        let message = format!("{name} is at the wrong depth; it belongs in {parent}");
        self.found.errors.push(error(message).at(path));
    }
}

/// What is wrong with one entry of a map of labels or resources, which is the field `map_name`.
fn entry_error(map_name: &str, key: &str, value: &Value) -> Option<Diagnostic> {
    if is_unrendered(value) {
        return Some(error(UNRENDERED));
    }
    match map_name {
        "nodeSelector" if key.starts_with("match") && !value.is_string() => Some(error(format!(
            "a nodeSelector holds the labels themselves; remove {key}"
        ))),
        "requests" | "limits" if !model::is_schedulable_resource(key) => {
            let fix = Fix::choose(key, COMMON_RESOURCES);
            Some(error(format!("unknown resource {}", quoted(key))).with_fix(fix))
        }
        _ => None,
    }
}

fn error(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(Code::File, message)
}

fn is_unrendered(value: &Value) -> bool {
    matches!(value, Value::String(text) if text.contains("{{"))
}

fn is_collection(value: &Value) -> bool {
    value.is_object() || value.is_array()
}

fn non_string_scalar_type(value: &Value) -> Option<&'static str> {
    match value {
        Value::Bool(_) => Some("boolean"),
        Value::Number(_) => Some("number"),
        _ => None,
    }
}
