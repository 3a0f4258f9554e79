//! berth turns pod annotations into affinity, and denies what could fit no node.
//!
//! A module imports only from the groups of modules above it in this file, and
//! `tests/project/layers.rs` holds it to that. Layers 0 to 5 are pure: no I/O,
//! no clock, no runtime. `docs/architecture.md` draws the flow of data. The
//! product is the `berth` binary, so only its entry point is public.

use alloc_metrics::MetricAlloc;
use mimalloc::MiMalloc;

// Layer 0: the limit on work, shared wording, exact amounts, and the one type
// for anything that is wrong.
mod work;

mod quantity;
mod text;

mod diagnostic;

// Layer 1: what is known of other projects, and Kubernetes' nouns.
mod ecosystem;

mod model;

// Layer 2: into the model from the API's JSON, set queries over it, berth's
// configuration, and the grammar of its annotations.
mod index;
mod wire;

mod config;

mod annotation;

// Layer 3: the rules. What a pod gains, where kube-scheduler would put it, and
// which node an autoscaler could add for it.
mod mutate;
mod scheduler;

mod autoscaler;

// Layer 4: answers. What a pod costs, why it does not fit, and the one path to
// a verdict.
mod price;

mod explain;

mod decide;

// Layer 5: answers about many pods at once. A change to a node; the pods that
// already run; workloads that are applied together; the loss of a zone; and all
// of it at a glance.
mod guard;

mod audit;

mod plan;

mod outage;

mod report;

// Layer 6: the world outside. Users' files; the API server; output; the way
// from flags to a view of the cluster and the workloads; and the work of the two
// commands that print objects.
mod manifest;

mod cluster;

mod render;

mod load;

mod rewrite;
mod snapshot;

// Layer 7: the serving certificate, the server, and the commands.
mod tls;

mod webhook;

mod cli;

// Layer 8: for the unit tests, the fuzz targets and the benchmarks.
#[cfg(test)]
mod fixtures;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;

/// A review makes many small allocations, and the limit on work counts them. It is set here so that
/// the benchmarks have it too.
#[global_allocator]
static ALLOCATOR: MetricAlloc<MiMalloc> = MetricAlloc::new(MiMalloc);

/// Runs the command that the process's arguments name, and returns its exit status.
#[must_use]
pub fn run() -> std::process::ExitCode {
    cli::run()
}
