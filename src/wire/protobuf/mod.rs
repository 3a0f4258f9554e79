//! Lists of pods in protobuf, which costs the API server half of what JSON does.
//!
//! Each pod is turned into the JSON of just the fields that berth reads, so that the shapes stay
//! the only decoder. `reader` splits bytes into numbered fields, `pod` is the table that names a
//! pod's fields, and `to_json` writes the JSON that such a table describes.

mod pod;
mod reader;
#[cfg(test)]
mod tests;
mod to_json;

use self::{
    reader::{Value, find_bytes, read_field},
    to_json::{Fields, Type, message_to_json},
};

/// What to put in `Accept` to ask for protobuf.
pub const MEDIA_TYPE: &str = "application/vnd.kubernetes.protobuf";

/// A body starts with these bytes, and goes on with a `runtime.Unknown` that wraps the list.
const MAGIC: &[u8] = b"k8s\0";
const UNKNOWN_RAW: u64 = 2;

const LIST_METADATA: u64 = 1;
const LIST_ITEMS: u64 = 2;
const LIST_META: &Fields = &[
    (2, "resourceVersion", Type::Str),
    (3, "continue", Type::Str),
];

/// Whether the API server answered in protobuf, and not in JSON.
pub fn is_protobuf(body: &[u8]) -> bool {
    body.starts_with(MAGIC)
}

/// Splits a `PodList` into its metadata, as JSON, and its pods, still encoded. Returns `None` if
/// the bytes are not a list.
pub fn list(body: &[u8]) -> Option<(String, Vec<&[u8]>)> {
    let mut rest = find_bytes(body.get(MAGIC.len()..)?, UNKNOWN_RAW)?;
    let mut metadata = None;
    let mut pods = Vec::new();
    while !rest.is_empty() {
        let field = read_field(&mut rest)?;
        match (field.number, field.value) {
            (LIST_METADATA, Value::Bytes(bytes)) => metadata = message_to_json(bytes, LIST_META),
            (LIST_ITEMS, Value::Bytes(pod)) => pods.push(pod),
            _ => {}
        }
    }
    Some((metadata?, pods))
}

/// The JSON of one pod from [`list`], or `None` if its bytes are malformed.
pub fn pod_to_json(bytes: &[u8]) -> Option<String> {
    message_to_json(bytes, pod::POD)
}
