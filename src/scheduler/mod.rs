//! Where kube-scheduler would put a pod, and why it rejects the other nodes.
//!
//! A `context` holds the pod and the cluster, and `selected_pods` the pods that one of
//! its selectors selects. Running every `filter` on it, once more for nodes with
//! `nominated` pods, gives a [`Fit`]. The other files answer questions about
//! that result:
//!
//! - `score`: which feasible node is best;
//! - `summary`: the counts that the scheduler would report;
//! - `preemption`: whether evicting pods of lower priority would make room;
//! - `replicas`: how many replicas fit, and which nodes are left as they are placed;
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
mod selected_pods;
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
    replicas::RemainingNodes,
    running_pods::{AntiAffinityConflicts, Spread},
    selected_pods::SelectedPods,
    summary::FilterSummary,
};
