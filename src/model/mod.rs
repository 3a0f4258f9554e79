//! Kubernetes' nouns, cut down to what placement reads, with the meaning of each.

mod affinity;
mod budget;
mod config;
mod defaults;
mod eviction;
pub mod label;
mod list;
mod load;
mod map;
mod node;
mod object;
mod pod;
mod pool;
mod port;
mod price;
mod record;
mod resident;
mod resources;
mod selector;
mod storage;
mod taint;
mod truncation;
mod volume;
mod workload;

pub use self::{
    affinity::*, budget::*, config::*, defaults::*, eviction::*, list::*, load::*, map::*, node::*, object::*, pod::*,
    pool::*, port::*, price::*, record::*, resident::*, resources::*, selector::*, storage::*, taint::*, truncation::*,
    volume::*, workload::*,
};

/// A name, key or value. Most are short enough to need no allocation.
pub type Name = smol_str::SmolStr;

pub type Labels = Map<Name>;

/// Seconds since the Unix epoch. The core is told the time and never reads a clock.
pub type Timestamp = i64;
