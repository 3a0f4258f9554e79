//! What adds nodes to a cluster, and whether such a node would take a pod.

mod pool_fit;

pub use self::pool_fit::{PodRequirements, PoolMismatch};
