//! berth turns pod annotations into affinity, and denies what could fit no node.
//!
//! A module imports only from the layers above it in this file. Layers 0 to 6 are pure: no I/O, no clock, no runtime.
//! `docs/architecture.md` draws the flow of data. The product is the `berth` binary, so only its entry point is public.

use alloc_metrics::MetricAlloc;
use mimalloc::MiMalloc;

// Layer 0: the limit on work.
mod work;

// Layer 1: values.
mod diagnostic;
mod quantity;
mod text;

// Layer 2: Kubernetes' nouns.
mod model;

// Layer 3: into the model, and over it.
mod index;
mod wire;

mod config;

mod annotation;

// Layer 4: the rules.
mod mutate;
mod price;
mod scheduler;

mod autoscaler;

mod explain;

// Layer 5: answers.
mod decide;

// Layer 6: answers about the pods that already run.
mod audit;

// Layer 7: the world outside.
mod cluster;
mod manifest;
mod render;

// Layer 8: the certificate.
mod tls;

// Layer 9: the server.
mod webhook;

// Layer 10: the commands.
mod cli;

// Layer 11: for the fuzz targets and the benchmarks.
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;

/// A review makes many small allocations, and the limit on work counts them. It is set here so that the benchmarks have
/// it too.
#[global_allocator]
static ALLOCATOR: MetricAlloc<MiMalloc> = MetricAlloc::new(MiMalloc);

/// Runs the command that the process's arguments name, and returns its exit status.
#[must_use]
pub fn run() -> std::process::ExitCode {
    cli::run()
}
