//! Where kube-scheduler would put a pod, and why it rejects the other nodes.
//!
//! A `context` holds the pod, the cluster, and a `simulation` of pods that are
//! added or removed. Running every `filter` on it, once more for nodes with
//! `nominated` pods, gives a [`Fit`]. The other files answer questions about
//! that result:
//!
//! - `score`: which feasible node is best;
//! - `summary`: the counts that the scheduler would report;
//! - `preemption`: whether evicting pods of lower priority would make room;
//! - `replicas`: how many replicas fit;
//! - `truncated`: whether pods that the view holds only in part could matter.
//!
//! `devices` is the search behind one filter, that of dynamic resource allocation.
//! `running_pods` applies the same rules to pods that already have a node.
//! Nothing here knows of berth's annotations; `explain` words results for users.

mod context;
pub mod devices;
pub mod filter;
mod fit;
mod node_requirement;
mod nominated;
mod preemption;
mod replica_limit;
mod replicas;
mod running_pods;
pub mod score;
mod simulation;
mod summary;
#[cfg(test)]
mod tests;
mod truncated;

pub use self::{
    context::{ExistingPod, FilterContext},
    filter::{Constraint, FilterPlugin, Rejection},
    fit::Fit,
    node_requirement::{NodeRequirement, RequirementOrigin},
    replica_limit::{LimitingRule, ReplicaLimit, StuckMinimum},
    running_pods::{AntiAffinityConflicts, Spread},
    simulation::Simulation,
    summary::FilterSummary,
};
