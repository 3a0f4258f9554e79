//! From the optional fields of a shape to the plain fields of the model.

use crate::model::{List, Name};

/// Converts each item of a list. An absent list is empty.
pub fn convert_list<Shape: Into<T>, T>(list: Option<List<Shape>>) -> List<T> {
    let shapes = list.unwrap_or_default();
    shapes.into_iter().map(Into::into).collect()
}

/// Converts a field, or gives the model's default if it is absent.
pub fn convert_or_default<Shape: Into<T>, T: Default>(shape: Option<Shape>) -> T {
    shape.map(Into::into).unwrap_or_default()
}

/// Treats an empty string as absent, because Go writes an unset string as `""`.
pub fn non_empty(name: Option<Name>) -> Option<Name> {
    name.filter(|name| !name.is_empty())
}
