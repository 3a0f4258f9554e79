//! Kubernetes' nouns, cut down to the fields that scheduling reads, with the meaning of each.
//!
//! | Subject | Files |
//! |---|---|
//! | What a user submits | `workload`, which holds a `pod` with its `metadata`, and `custom_kind` |
//! | The parts of a pod's spec | `affinity`, `selector`, `resources`, `port`, `volume`, `taint` |
//! | A pod that has a node | `pod_info`, `resize`, and `scoring_requests` for its share of the scores |
//! | The rest of the cluster | `node`, `pool`, `storage`, `budget`, `admission_objects` |
//! | Dynamic resource allocation | `device`, `device_claim` |
//! | Names | `object` for the table of kinds, and `label` for well-known labels |
//! | What differs between versions of Kubernetes | `version` |
//! | What berth stores of all this | `view` |
//!
//! `wire` decodes the API's JSON into these types, and `index` stores them. Whatever a tenant can
//! make long is a [`List`] or a [`Map`], which charge the limit on work as they are read.

mod admission_objects;
mod affinity;
mod budget;
mod custom_kind;
mod device;
mod device_claim;
pub mod label;
mod metadata;
mod node;
mod object;
mod pod;
mod pod_info;
mod pool;
mod port;
mod resize;
mod resources;
mod scoring_requests;
mod selector;
mod storage;
mod taint;
mod version;
mod view;
mod volume;
mod workload;

pub use self::{
    admission_objects::*, affinity::*, budget::*, custom_kind::*, device::*, device_claim::*,
    metadata::*, node::*, object::*, pod::*, pod_info::*, pool::*, port::*, resize::*,
    resources::*, scoring_requests::*, selector::*, storage::*, taint::*, version::*, view::*,
    volume::*, workload::*,
};
pub use crate::work::{List, Map};

/// A name, key or value. Most are short enough to need no allocation.
pub type Name = smol_str::SmolStr;

/// An object's labels, or a `nodeSelector`.
pub type Labels = Map<Name>;

/// Seconds since the Unix epoch. The core is told the time and never reads a clock.
pub type Timestamp = i64;
