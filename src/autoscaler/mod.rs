//! What adds nodes to a cluster, and whether such a node would take a pod.

mod pool_fit;
mod scale_up;

pub use self::pool_fit::{PodRequirements, PoolMismatch};
pub use self::scale_up::ScaleUp;
