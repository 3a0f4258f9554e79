//! The table of fields agrees with the shapes in `wire`, and with the API's own types.
//!
//! No list of fields is written here. serde tells a deserializer the fields of each struct, so
//! [`FieldProbe`] asks the types themselves.

use std::{cell::Cell, collections::BTreeSet, iter};

use k8s_openapi::api::{apps::v1 as apps, batch::v1 as batch, core::v1 as core};
use serde::{
    Deserializer,
    de::{
        self, DeserializeOwned, IntoDeserializer, Visitor,
        value::{Error, MapDeserializer, SeqDeserializer},
    },
};
use serde_json::json;

use super::{
    near_misses, spelling,
    table::{FieldTable, OFTEN_OVERINDENTED, PARENTS, POD, Parent, WORKLOAD_SPEC},
};
use crate::{
    diagnostic::{Code, FieldPath, Fix, Severity},
    model::WorkloadKind,
    wire,
};

type Names = BTreeSet<&'static str>;

/// Older versions of Kubernetes have these, and the version of k8s-openapi does not.
const REMOVED_FROM_THE_API: [&str; 1] = ["workloadRef"];

/// A deserializer that follows a path through structs, options and lists, records the fields of
/// the struct at its end, and then fails.
#[derive(Clone, Copy)]
struct FieldProbe<'a> {
    path: &'a [&'static str],
    fields: &'a Cell<&'static [&'static str]>,
}

impl<'de> Deserializer<'de> for FieldProbe<'_> {
    type Error = Error;

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let Some((&name, path)) = self.path.split_first() else {
            self.fields.set(fields);
            return Err(de::Error::custom("the fields are recorded"));
        };
        let entry = (name, Self { path, ..self });
        visitor.visit_map(MapDeserializer::new(iter::once(entry)))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_some(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_seq(SeqDeserializer::new(iter::once(self)))
    }

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(de::Error::custom("there is no struct here"))
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        newtype_struct tuple tuple_struct map enum identifier ignored_any
    }
}

impl IntoDeserializer<'_> for FieldProbe<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// The fields of the struct at `path` within `T`.
fn fields_of<T: DeserializeOwned>(path: &[&'static str]) -> Names {
    let fields = Cell::default();
    let probe = FieldProbe {
        path,
        fields: &fields,
    };
    assert!(T::deserialize(probe).is_err());
    assert!(!fields.get().is_empty(), "no struct is at {path:?}");
    fields.get().iter().copied().collect()
}

/// One table, with the fields that the API and `wire` have at the same path.
struct Comparison {
    path: String,
    table: &'static FieldTable,
    in_api: Names,
    in_wire: Names,
}

fn comparisons() -> Vec<Comparison> {
    let mut comparisons = vec![compare_workload_spec()];
    compare_pod(&POD, &[], &mut comparisons);
    comparisons
}

fn compare_pod(table: &'static FieldTable, path: &[&'static str], out: &mut Vec<Comparison>) {
    out.push(Comparison {
        path: path.join("."),
        table,
        in_api: fields_of::<core::PodTemplateSpec>(path),
        in_wire: fields_of::<wire::pod::Pod>(path),
    });
    for field in table.checked {
        if let Some(inner_table) = field.table {
            compare_pod(inner_table, &[path, &[field.name]].concat(), out);
        }
    }
}

fn compare_workload_spec() -> Comparison {
    let specs = [
        fields_of::<apps::DaemonSetSpec>(&[]),
        fields_of::<apps::DeploymentSpec>(&[]),
        fields_of::<apps::ReplicaSetSpec>(&[]),
        fields_of::<apps::StatefulSetSpec>(&[]),
        fields_of::<batch::CronJobSpec>(&[]),
        fields_of::<batch::JobSpec>(&[]),
        fields_of::<core::ReplicationControllerSpec>(&[]),
    ];
    let in_api: Names = specs.into_iter().flatten().collect();
    let mut in_wire = in_api.clone();
    in_wire.retain(|name| is_read_from_workload_spec(name));
    Comparison {
        path: "a workload's spec".into(),
        table: &WORKLOAD_SPEC,
        in_api,
        in_wire,
    }
}

/// That shape is private to `wire`. But it rejects a fraction in any field that it reads.
fn is_read_from_workload_spec(name: &str) -> bool {
    let json = json!({"spec": {name: 0.5}}).to_string();
    let field = FieldPath::of("spec").field(name);
    WorkloadKind::all_built_in()
        .filter(|kind| *kind != WorkloadKind::Pod)
        .filter_map(|kind| wire::workload(kind, &json, "default").err())
        .any(|error| error.field == field)
}

#[test]
fn every_field_that_wire_reads_is_in_the_table() {
    for Comparison {
        path,
        table,
        in_wire,
        ..
    } in comparisons()
    {
        for name in &in_wire {
            assert!(
                table.checked_field(name).is_some() || table.unchecked.contains(name),
                "wire reads {name} in {path}; add it to `checked` or `unchecked`"
            );
        }
        for name in table.unchecked {
            assert!(
                in_wire.contains(name),
                "wire no longer reads {name} in {path}"
            );
        }
    }
}

#[test]
fn the_table_has_the_fields_of_the_api() {
    for Comparison {
        path,
        table,
        in_api,
        ..
    } in comparisons()
    {
        let mut in_table: Names = table.checked_names().chain(table.other_names()).collect();
        in_table.retain(|name| !REMOVED_FROM_THE_API.contains(name));
        assert_eq!(&in_table - &in_api, Names::new(), "not in the API's {path}");
        if table.unread.is_some() {
            assert_eq!(&in_api - &in_table, Names::new(), "not listed for {path}");
        }
    }
}

#[test]
fn no_field_of_the_api_is_taken_for_a_mistake() {
    for Comparison {
        path,
        table,
        in_api,
        ..
    } in comparisons()
    {
        let in_table: Names = table.checked_names().chain(table.other_names()).collect();
        for name in &in_api - &in_table {
            let mistake = spelling::likely_mistake(name, table, &PARENTS);
            assert!(mistake.is_none(), "{name} is valid in {path}");
        }
    }
}

#[test]
fn a_misplaced_field_is_sent_to_a_parent_that_has_it() {
    let mut anywhere = Names::from(["cpu", "memory"]);
    for comparison in comparisons() {
        anywhere.extend(comparison.in_api);
    }
    for &(parent, names) in &PARENTS {
        let valid = match parent {
            Parent::InTemplate(path) => {
                fields_of::<core::PodTemplateSpec>(&path.split('.').collect::<Vec<_>>())
            }
            Parent::Described(_) => anywhere.clone(),
        };
        for name in names {
            assert!(valid.contains(name), "{name}");
        }
    }
    assert!(Names::from(OFTEN_OVERINDENTED).is_subset(&fields_of::<core::PodSpec>(&[])));
}

#[test]
fn a_misspelt_field_has_its_path_and_its_fix_as_data() {
    let found = near_misses(&WorkloadKind::Pod, r#"{"spec": {"nodeselector": {}}}"#);
    let [error] = found.errors.as_slice() else {
        panic!("{:?}", found.errors);
    };
    assert_eq!(error.code, Code::File);
    assert_eq!(error.severity, Severity::Error);
    assert_eq!(error.field, Some(FieldPath::of("spec.nodeselector")));
    assert_eq!(error.fix, Some(Fix::DidYouMean("nodeSelector".into())));
}
