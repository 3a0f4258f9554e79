//! The JSON schema of the configuration file, generated from the structs that parse it.
//!
//! `data/config.schema.json` and the chart's `values.schema.json` hold copies. After a change, run
//! `UPDATE=1 cargo test --test main project::schema` to write them.

use std::borrow::Cow;

use schemars::{
    JsonSchema, Schema, SchemaGenerator, generate::SchemaSettings, transform::RecursiveTransform,
};

use super::file::ConfigFile;
use crate::wire::scalar::{Entries, Quantity, Text};

/// The schema, in draft 7, which both Helm and editors read.
pub fn json_schema() -> Schema {
    let mut settings = SchemaSettings::draft07().with_transform(RecursiveTransform(simplify));
    // References would not resolve once the schema is nested in the chart's.
    settings.inline_subschemas = true;
    settings
        .into_generator()
        .into_root_schema_for::<ConfigFile>()
}

/// Removes what schemars infers from Rust's types, and a user has no need of.
fn simplify(schema: &mut Schema) {
    // Formats such as `int32` are not part of draft 7.
    schema.remove("format");

    // berth reads a null as an absent key, but an editor should flag a key that has no value.
    if let Some(allowed) = schema.get_mut("enum")
        && let Some(values) = allowed.as_array_mut()
    {
        values.retain(|value| !value.is_null());
        schema.remove("type");
    }
    if let Some(allowed) = schema.get_mut("type")
        && let Some(types) = allowed.as_array_mut()
    {
        types.retain(|name| name != "null");
        if let [only_type] = types.as_slice() {
            *allowed = only_type.clone();
        }
    }
}

// The types from `wire` that decode themselves by hand need a schema by hand too.

impl<V: JsonSchema> JsonSchema for Entries<V> {
    fn schema_name() -> Cow<'static, str> {
        format!("Map_of_{}", V::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let values = generator.subschema_for::<V>();
        schemars::json_schema!({"type": "object", "additionalProperties": values})
    }
}

impl JsonSchema for Text {
    fn schema_name() -> Cow<'static, str> {
        "Text".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}

impl JsonSchema for Quantity {
    fn schema_name() -> Cow<'static, str> {
        "Quantity".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        schemars::json_schema!({"type": ["string", "number"]})
    }
}
