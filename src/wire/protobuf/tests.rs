//! The table of a pod's fields agrees with the shapes, and damaged bytes do no harm.

use std::collections::BTreeSet;

use serde::{
    Deserialize, Deserializer,
    de::{DeserializeSeed, IntoDeserializer, MapAccess, SeqAccess, Visitor},
};
use serde_json::Error;

use super::{Fields, Type, list, pod::POD, pod_to_json};
use crate::wire::stored_pod::StoredPod;

/// Fields that a shared shape has, and that Kubernetes' message at this place does not.
const NOT_IN_KUBERNETES: [&str; 3] = [
    ".spec.schedulingGroup.name: string",
    ".spec.volumes[].ephemeral.volumeClaimTemplate.status: object",
    ".spec.volumes[].ephemeral.volumeClaimTemplate.status.phase: string",
];

/// These share one shape, which has the fields of them all. So their fields are compared as one
/// set.
const DISK_SOURCES: [&str; 7] = [
    "awsElasticBlockStore",
    "gcePersistentDisk",
    "azureDisk",
    "cinder",
    "portworxVolume",
    "rbd",
    "iscsi",
];

/// One line for each field, such as `.spec.containers[].name: string`.
#[derive(Default)]
struct Outline(BTreeSet<String>);

impl Outline {
    fn add(&mut self, path: &str, json_type: &str) {
        let mut line = format!("{path}: {json_type}");
        for source in DISK_SOURCES {
            line = line.replace(&format!(".{source}."), ".<disk>.");
        }
        self.0.insert(line);
    }

    fn add_table(&mut self, path: &str, fields: &Fields) {
        let mut numbers = BTreeSet::new();
        for &(number, name, field_type) in fields {
            assert!(numbers.insert(number), "{path} has field {number} twice");
            match field_type {
                Type::Inline(_) => self.add_type(path, field_type),
                _ => self.add_type(&format!("{path}.{name}"), field_type),
            }
        }
    }

    fn add_type(&mut self, path: &str, field_type: Type) {
        match field_type {
            Type::Str | Type::ExplicitStr | Type::Time => self.add(path, "string"),
            Type::Int | Type::ExplicitInt => self.add(path, "integer"),
            Type::Bool => self.add(path, "boolean"),
            Type::Quantity => self.add(path, "quantity"),
            Type::Message(fields) | Type::Inline(fields) => {
                self.add(path, "object");
                self.add_table(path, fields);
            }
            Type::List(item) => self.add_type(&format!("{path}[]"), *item),
            Type::Map(value) => self.add_type(&format!("{path}.{ANY_KEY}"), *value),
        }
    }
}

/// The key of a map's one entry. It is one that the filter on annotations keeps.
const ANY_KEY: &str = "berth/*";

/// A deserializer that supplies every field that a shape asks for, and notes each in the outline.
struct Probe<'a> {
    path: String,
    outline: &'a mut Outline,
}

impl<'a> Probe<'a> {
    fn children(self, names: &'static [&'static str]) -> Children<'a> {
        Children {
            parent: self,
            names,
        }
    }
}

macro_rules! probe_scalars {
    ($($method:ident: $json_type:literal, $visit:ident($sample:expr);)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.outline.add(&self.path, $json_type);
            visitor.$visit($sample)
        }
    )*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Error;

    probe_scalars! {
        deserialize_any: "string", visit_str("");
        deserialize_bool: "boolean", visit_bool(true);
        deserialize_u16: "integer", visit_u16(1);
        deserialize_u32: "integer", visit_u32(1);
        deserialize_u64: "integer", visit_u64(1);
        deserialize_i32: "integer", visit_i32(1);
        deserialize_i64: "integer", visit_i64(1);
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(self.children(&["[]"]))
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_map(self.children(&[ANY_KEY]))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _name: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.outline.add(&self.path, "object");
        visitor.visit_map(self.children(fields))
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.outline.add(&self.path, "string");
        visitor.visit_enum(variants[0].into_deserializer())
    }

    /// A quantity asks for its raw JSON in this way.
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.outline.add(&self.path, "quantity");
        serde_json::Deserializer::from_str("1").deserialize_newtype_struct(name, visitor)
    }

    serde::forward_to_deserialize_any! {
        i8 i16 u8 f32 f64 char str string bytes byte_buf unit unit_struct tuple tuple_struct
        identifier ignored_any
    }
}

/// The fields of a struct, or the one item of a map or a list, that are yet to be probed.
struct Children<'a> {
    parent: Probe<'a>,
    names: &'static [&'static str],
}

impl Children<'_> {
    fn next_probe(&mut self, separator: &str) -> Option<Probe<'_>> {
        let name = self.names.split_off_first()?;
        Some(Probe {
            path: format!("{}{separator}{name}", self.parent.path),
            outline: self.parent.outline,
        })
    }
}

impl<'de> MapAccess<'de> for Children<'_> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        match self.names.first() {
            Some(&name) => seed.deserialize(name.into_deserializer()).map(Some),
            None => Ok(None),
        }
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self.next_probe(".").unwrap())
    }
}

impl<'de> SeqAccess<'de> for Children<'_> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        match self.next_probe("") {
            Some(probe) => seed.deserialize(probe).map(Some),
            None => Ok(None),
        }
    }
}

/// The fields that only one of the table and the shapes has.
fn drift(table: &Fields) -> Vec<String> {
    let mut in_table = Outline::default();
    in_table.add("", "object");
    in_table.add_table("", table);

    let mut in_shapes = Outline::default();
    let probe = Probe {
        path: String::new(),
        outline: &mut in_shapes,
    };
    StoredPod::deserialize(probe).unwrap();
    for line in NOT_IN_KUBERNETES {
        assert!(in_shapes.0.remove(line), "no shape has {line}");
    }

    let mut drift = Vec::new();
    for line in in_shapes.0.difference(&in_table.0) {
        drift.push(format!("only in the shapes: {line}"));
    }
    for line in in_table.0.difference(&in_shapes.0) {
        drift.push(format!("only in the table: {line}"));
    }
    drift
}

#[test]
fn the_table_has_exactly_the_fields_of_a_stored_pod() {
    assert_eq!(drift(POD), Vec::<String>::new());
}

#[test]
fn drift_is_noticed_in_both_directions() {
    let with_extra_field = [POD, &[(99, "extra", Type::Bool)]].concat();
    assert_eq!(
        drift(&with_extra_field),
        ["only in the table: .extra: boolean"]
    );

    let without_status = &POD[..2];
    let missing = "only in the shapes: .status.containerStatuses[].name: string";
    assert!(drift(without_status).contains(&missing.into()));
}

/// The list's metadata and its readable pods. Panics if a pod's JSON is malformed.
fn read_list(bytes: &[u8]) -> Option<(String, Vec<String>)> {
    let (metadata, encoded_pods) = list(bytes)?;
    let mut pods = Vec::new();
    for json in encoded_pods.into_iter().filter_map(pod_to_json) {
        let pod: serde_json::Value = serde_json::from_str(&json).unwrap();
        pods.push(pod.to_string());
    }
    Some((metadata, pods))
}

#[test]
fn damaged_bytes_give_valid_json_or_nothing() {
    let body = b"k8s\0\x12\x1c\x0a\x03\x12\x017\x12\x15\x0a\x0b\x0a\x01a\
                 \x5a\x06\x0a\x01k\x12\x01v\x12\x06\x52\x01n\xc8\x01\x05";
    let metadata = r#"{"resourceVersion":"7"}"#;
    let pod =
        r#"{"metadata":{"name":"a","labels":{"k":"v"}},"spec":{"nodeName":"n","priority":5}}"#;
    assert_eq!(read_list(body), Some((metadata.into(), vec![pod.into()])));
    for position in 0..body.len() {
        assert_eq!(read_list(&body[..position]), None);
        for byte in 0..=u8::MAX {
            read_list(&[&body[..position], &[byte], &body[position + 1..]].concat());
        }
    }
}
