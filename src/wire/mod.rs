//! The API's JSON shapes, cut down to the fields that berth reads, and their translation into the model.
//!
//! Every field is optional, because Kubernetes takes `null` for anything. Unknown fields are skipped without recursion.

/// Declares structs whose fields are all optional, camel-cased, and left out when absent.
macro_rules! shapes {
    ($($(#[$meta:meta])* $visibility:vis struct $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(Default, serde::Deserialize, serde::Serialize)]
        #[serde(rename_all = "camelCase", expecting = "a map")]
        #[allow(clippy::struct_field_names, reason = "the API chose the names")]
        $(#[$meta])*
        $visibility struct $name {
            $($(#[$field_meta])* #[serde(skip_serializing_if = "Option::is_none")] pub $field: Option<$type>,)*
        }
    )*};
}
pub(crate) use shapes;

pub mod affinity;
pub mod autoscaler;
pub mod budget;
pub mod cluster_api;
pub mod defaults;
pub mod job;
pub mod karpenter;
pub mod metadata;
pub mod node;
pub mod pod;
pub mod protobuf;
pub mod scalar;
pub mod selector;
mod shape;
pub mod storage;
pub mod stored_pod;
#[cfg(test)]
mod tests;
pub mod volume;
pub mod workload;

use serde::{Deserialize, Serialize};

pub use self::{
    metadata::{Header, Identity},
    pod::PlacementFields,
    shape::Shape,
    workload::workload,
};
use crate::{diagnostic::FieldPath, model::List, text, work};

const BYTES_A_STEP: usize = 8;

/// A field that does not hold what it should.
#[derive(Debug, thiserror::Error)]
#[error("{}{message}", if field.steps().is_empty() { String::new() } else { format!("{field}: ") })]
pub struct DecodeError {
    pub field: FieldPath,
    pub message: String,
}

impl DecodeError {
    pub fn new(field: FieldPath, message: impl Into<String>) -> Self {
        Self {
            field,
            message: message.into(),
        }
    }
}

/// Tracking the path is slow, so only a second pass does it, after a failure.
pub fn decode<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, DecodeError> {
    work::charge(json.len() / BYTES_A_STEP);
    serde_json::from_str(json).map_err(|error| {
        let tracked =
            serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_str(json));
        explain(
            &error,
            tracked.err().as_ref().map(serde_path_to_error::Error::path),
        )
    })
}

fn explain(error: &serde_json::Error, path: Option<&serde_path_to_error::Path>) -> DecodeError {
    use serde_path_to_error::Segment;
    let field =
        path.into_iter()
            .flatten()
            .fold(FieldPath::default(), |field, segment| match segment {
                Segment::Seq { index } => field.index(*index),
                Segment::Map { key } if key.contains(['.', '/']) => field.key(key),
                Segment::Map { key } => field.field(key),
                Segment::Enum { .. } | Segment::Unknown => field,
            });
    let plain = [
        ("usize", "a whole number from 0 up"),
        ("f64", "a number"),
        ("u16", "a port number"),
        ("i32", "a whole number"),
        ("i64", "a whole number"),
    ];
    let message = plain
        .iter()
        .fold(without_position(error), |message, (rust, words)| {
            message.replace(&format!("expected {rust}"), &format!("expected {words}"))
        });
    DecodeError::new(
        field,
        with_suggestion(&message).unwrap_or_else(|| text::clip(&message, 240).into()),
    )
}

/// A parser counts lines in its own input, which is not the user's file.
pub fn without_position(error: &impl std::fmt::Display) -> String {
    let mut message = error.to_string();
    message.truncate(message.rfind(" at line ").unwrap_or(message.len()));
    message
}

/// Turns serde's list of the names that it expected into the nearest one.
fn with_suggestion(message: &str) -> Option<String> {
    let (noun, rest) = [("unknown field `", "key"), ("unknown variant `", "value")]
        .into_iter()
        .find_map(|(prefix, noun)| Some((noun, message.strip_prefix(prefix)?)))?;
    let (word, expected) = rest.rsplit_once("`, expected ")?;
    let known = expected
        .split('`')
        .skip(1)
        .step_by(2)
        .filter(|name| !name.is_empty());
    Some(format!(
        "unknown {noun} {}{}",
        text::quoted(word),
        text::suggest(word, known)
    ))
}

/// Appends `value` as JSON.
pub fn write(out: &mut Vec<u8>, value: &impl Serialize) {
    serde_json::to_writer(out, value)
        .expect("these shapes have string keys, and memory takes every write");
}

/// The group of an `apiVersion`.
pub fn group(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

pub fn each<Shape: Into<T>, T>(list: Option<List<Shape>>) -> List<T> {
    list.unwrap_or_default()
        .into_iter()
        .map(Into::into)
        .collect()
}

pub fn or_default<Shape: Into<T>, T: Default>(shape: Option<Shape>) -> T {
    shape.map(Into::into).unwrap_or_default()
}

/// Go writes an unset string as "".
pub fn non_empty(name: Option<crate::model::Name>) -> Option<crate::model::Name> {
    name.filter(|name| !name.is_empty())
}
