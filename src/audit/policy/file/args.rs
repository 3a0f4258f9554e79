//! What the `args` of several plugins have in common.

use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{
    annotation,
    diagnostic::FieldPath,
    model::{LabelSelector, List, Requirement},
    wire::{self, DecodeError, affinity, scalar::Strings, shapes},
};

shapes! {
    /// A label selector that rejects unknown keys. With a misspelt key, a lenient
    /// one would select every pod.
    #[serde(deny_unknown_fields)]
    pub struct StrictSelector {
        match_labels: Strings,
        match_expressions: List<affinity::Requirement>,
    }
}

/// Decodes a plugin's `args`, which may be absent.
pub fn decode<T: DeserializeOwned>(args: &Value) -> Result<T, DecodeError> {
    let mut args = args.clone();
    if args.is_null() {
        args = Value::Object(Map::new());
    }
    // The descheduler's own tools write the type of the arguments among them.
    if let Some(fields) = args.as_object_mut() {
        fields.remove("apiVersion");
        fields.remove("kind");
    }
    wire::decode(&args.to_string())
}

/// Converts the selector that was written at `field`. An absent one selects all.
pub fn label_selector(
    field: &str,
    written: Option<StrictSelector>,
) -> Result<LabelSelector, DecodeError> {
    let written = written.unwrap_or_default();
    let selector = LabelSelector::from(affinity::LabelSelector {
        match_labels: written.match_labels,
        match_expressions: written.match_expressions,
    });
    match selector
        .requirements()
        .iter()
        .find_map(Requirement::validation_error)
    {
        Some(flaw) => Err(DecodeError::new(FieldPath::of(field), flaw)),
        None => Ok(selector),
    }
}

/// Reads a `nodeSelector`, which the descheduler takes as one string.
pub fn node_selector(written: Option<&str>) -> Result<LabelSelector, DecodeError> {
    annotation::plain_selector(written.unwrap_or_default())
        .map_err(|message| DecodeError::new(FieldPath::of("nodeSelector"), message))
}
