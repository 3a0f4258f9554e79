//! Kubernetes' nouns, cut down to what placement reads, with the meaning of each.

mod affinity;
mod budget;
mod defaults;
pub mod label;
mod load;
mod node;
mod object;
mod pod;
mod pod_info;
mod pool;
mod port;
mod resources;
mod selector;
mod storage;
mod taint;
mod view;
mod volume;
mod workload;

pub use self::{
    affinity::*, budget::*, defaults::*, load::*, node::*, object::*, pod::*, pod_info::*, pool::*,
    port::*, resources::*, selector::*, storage::*, taint::*, view::*, volume::*, workload::*,
};
pub use crate::work::{List, Map};

/// A name, key or value. Most are short enough to need no allocation.
pub type Name = smol_str::SmolStr;

pub type Labels = Map<Name>;

/// Seconds since the Unix epoch. The core is told the time and never reads a clock.
pub type Timestamp = i64;
