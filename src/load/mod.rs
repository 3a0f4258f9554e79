//! From flags to a view of the cluster and the workloads.
//!
//! ```text
//! SourceFlags  --> ClusterSource (the API server, or files)
//! ClusterFlags --> ClusterLoader --> Cluster, and berth's own namespace --> Evaluator
//! TargetFlags  --> manifests, from files or from the cluster --> workloads
//! ```
//!
//! - `source` opens the API server or reads `--cluster` files, and `loader` builds the view once.
//!   `connect_flags` are kubectl's, and `roles` says which ClusterRole gives a missing right.
//! - `own_namespace` finds the namespace in which berth runs, which the webhook exempts, and
//!   `cluster_config` the configuration that it runs with.
//!   `snapshot_info` is what a snapshot records besides the cluster's objects.
//! - `targets` says which workloads a command is about, and `stored` fetches those that are named
//!   as for `kubectl get`.
//! - `workloads` decodes them, and loads as much of the cluster as they need.
//!   `dry_runs` asks the API server for their real pods.
//! - `custom_resources` lists the operators' workloads, for an audit or a snapshot.
//! - `problems` reports what is wrong with the files, so that one bad file hides no other.
//! - `inputs` reads the configuration and other files that hold a single document.
//! - `policy` reads the audit's `--policy`, and `evictor` carries out its `--evict`.
//!   `node_changes` reads the files of its what-ifs.

pub mod cluster_config;
mod connect_flags;
pub mod custom_resources;
mod dry_runs;
pub mod evictor;
pub mod inputs;
mod loader;
pub mod node_changes;
pub mod own_namespace;
pub mod policy;
mod problems;
pub mod roles;
pub mod snapshot_info;
pub mod source;
mod stored;
mod targets;
pub mod workloads;

pub use self::{
    connect_flags::parse_duration,
    dry_runs::DryRuns,
    loader::{ClusterFlags, ClusterLoader},
    problems::FileProblems,
    source::{ClusterSource, SourceFlags, VersionFlag},
    targets::TargetFlags,
    workloads::{LoadedWorkload, WorkloadLoader},
};
