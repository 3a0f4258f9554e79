//! Kubernetes' nouns, cut down to what placement reads, with the meaning of each.

mod affinity;
mod budget;
mod defaults;
pub mod label;
mod list;
mod load;
mod map;
mod node;
mod object;
mod pod;
mod pod_info;
mod pool;
mod port;
mod record;
mod resources;
mod selector;
mod storage;
mod taint;
mod truncation;
mod volume;
mod workload;

pub use self::{
    affinity::*, budget::*, defaults::*, list::*, load::*, map::*, node::*, object::*, pod::*,
    pod_info::*, pool::*, port::*, record::*, resources::*, selector::*, storage::*, taint::*,
    truncation::*, volume::*, workload::*,
};

/// A name, key or value. Most are short enough to need no allocation.
pub type Name = smol_str::SmolStr;

pub type Labels = Map<Name>;

/// Seconds since the Unix epoch. The core is told the time and never reads a clock.
pub type Timestamp = i64;
