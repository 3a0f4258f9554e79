//! The JSON of Kubernetes' API objects, and its conversion into the model.
//!
//! A *shape* is a struct that mirrors one API type, usually under Kubernetes' name for it, with
//! only the fields that berth reads. [`shapes!`] declares them. [`decode`] reads JSON into a shape,
//! and `From` or [`IntoViewEntry`] turns the shape into the model. Serialized again, a shape is the
//! object as `berth snapshot` writes it.
//!
//! A file imports only from the groups above it in the list of modules below. The shapes of
//! Karpenter and Cluster API are in `crate::autoscaler`.
//!
//! `CONTRIBUTING.md` lists the steps to add a pod field or a watched kind.

// The tools that every shape uses.
pub mod convert;
mod json;
pub mod scalar;

// The annotations that are read, the way to declare a shape, and JSON that has none.
pub mod annotations;
mod shape;
mod tree;

// Parts that several kinds share.
pub mod affinity;
mod disk;
pub mod metadata;
mod resources;
pub mod taint;

// Kinds that hold no pod.
pub mod admission_objects;
pub mod budget;
pub mod claim;
pub mod csi;
pub mod device;
pub mod mutators;
pub mod node;
pub mod pod_selectors;
pub mod scale;

// Kinds that share some fields with one of those.
pub mod device_claim;
pub mod storage;

// Pods and workloads, from the inside out.
pub mod volume;

pub mod pod;
mod pod_to_mutate;

pub mod stored_pod;
pub mod workload;

pub mod custom_workload;

pub mod stored_workload;

// Lists of pods in protobuf, which are turned into JSON.
pub mod protobuf;

#[cfg(test)]
mod tests;

pub(crate) use self::shape::shapes;
pub use self::{
    convert::non_empty,
    custom_workload::workloads,
    json::{DecodeError, decode, decode_built_in, without_position, write},
    metadata::{Header, Identity, group, metadata_of},
    pod_to_mutate::PodToMutate,
    shape::{AnyObject, IntoViewEntry},
    workload::workload,
};
