//! From a kind to its shape.

use super::{DecodeError, decode, node::Node};
use crate::model::{Kind, Object, ObjectKey};

/// `None` for an object that does not bear on placement.
pub fn object(key: &ObjectKey, json: &str) -> Result<Option<Object>, DecodeError> {
    if key.name.is_empty() {
        return Err(DecodeError::new(crate::diagnostic::FieldPath::of("metadata.name"), "it is missing"));
    }
    Ok(match key.kind {
        Kind::Node => Some(Object::Node(decode::<Node>(json)?.into())),
    })
}
