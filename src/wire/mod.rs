//! The JSON of Kubernetes' API objects, and its conversion into the model.
//!
//! A *shape* is a struct that mirrors one API type, under Kubernetes' name for it, with only the
//! fields that berth reads. [`shapes!`] declares them. [`decode`] reads JSON into a shape, and
//! `From` or [`IntoViewEntry`] turns the shape into the model. Serialized again, a shape is the object
//! as `berth snapshot` writes it.
//!
//! A file imports only from the groups above it in the list of modules below. The shapes of
//! Karpenter and Cluster API are in `crate::autoscaler`.
//!
//! # Adding a pod field
//!
//! 1. `model/pod.rs`: add the field to the model, as a `List` or a `Map` if it is a collection.
//! 2. `wire/pod.rs`: add it to the shape and to the `From` conversion under the shape. Parts of a
//!    pod have their own files: `affinity.rs`, `taint.rs`, `volume.rs`, `metadata.rs`, and
//!    `stored_pod.rs` for the status. An annotation needs only its key, in `annotations.rs`.
//! 3. `wire/protobuf/pod.rs`: add a row with its number from Kubernetes' `generated.proto`. A
//!    unit test fails until you do. Set the field in `tests/live/encodings.rs`, which checks the
//!    number against a real API server.
//! 4. `manifest/lint/table.rs`: list it as `checked` or `unchecked`, in place of `unread`. A unit
//!    test fails until you do.
//! 5. `model/pod_info.rs`, only if the field of a running pod affects where other pods fit: keep
//!    it there, and cap its size in `model/view/truncation.rs`.
//! 6. `tests/support/growth.rs`, only if the field is a collection: add a pod in which it grows.
//!
//! # Adding a watched kind
//!
//! 1. `model/object.rs`: add a row to the table of kinds, and a variant to `Object` for the model
//!    type that berth keeps. The webhook watches the kind if its row has `AffectsVerdicts`.
//! 2. `wire/`: declare the shape, and implement [`IntoViewEntry`] for it. If it reads an annotation,
//!    add the key to `annotations.rs`.
//! 3. `cluster/decode.rs`: name the shape in `codec`, which does not compile until you do.
//! 4. `index/objects.rs`: add a method that looks the objects up. They are stored already.
//! 5. `deploy/chart/templates/_helpers.tpl`: add the resource to `berth.viewRules`, and run
//!    `make manifests`.
//!
//! Lists, watches and snapshots follow from the table of kinds.

// The tools that every shape uses.
pub mod convert;
mod json;
pub mod scalar;

// The annotations that are read, and the way to declare a shape.
pub mod annotations;
mod shape;

// Parts that several kinds share.
pub mod affinity;
mod disk;
pub mod metadata;
mod resources;
pub mod taint;

// Kinds that hold no pod.
pub mod budget;
pub mod claim;
pub mod csi;
pub mod defaults;
pub mod node;
pub mod selector;

// Persistent volumes, which share some fields with claims.
pub mod storage;

// Pods and workloads, from the inside out.
pub mod volume;

pub mod pod;

pub mod stored_pod;
pub mod workload;

pub mod stored_workload;

// Lists of pods in protobuf, which are turned into JSON.
pub mod protobuf;

#[cfg(test)]
mod tests;

pub(crate) use self::shape::shapes;
pub use self::{
    convert::non_empty,
    json::{DecodeError, decode, without_position, write},
    metadata::{Header, Identity, group},
    pod::PlacementFields,
    shape::{AnyObject, IntoViewEntry},
    workload::workload,
};
