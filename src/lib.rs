//! berth turns pod annotations into affinity, and denies what could fit no node.
//!
//! A module imports only from the layers above it in this file. Layers 0 to 5 are pure: no I/O, no clock, no runtime.
//! `docs/architecture.md` draws the flow of data. The product is the `berth` binary, so only its entry point is public.

// Layer 0: values.
mod diagnostic;
mod quantity;
mod text;

// Layer 1: Kubernetes' nouns.
mod model;

// Layer 2: into the model, and over it.
mod annotation;
mod index;
mod wire;

// Layer 3: the rules.
mod fit;
mod mutate;
mod price;

// Layer 4: answers.
mod decide;

// Layer 5: answers about the pods that already run.
mod audit;

// Layer 6: the world outside.
mod cluster;
mod manifest;
mod render;

// Layer 7: the certificate.
mod tls;

// Layer 8: the server.
mod webhook;

// Layer 9: the commands.
mod cli;

// Layer 10: for the fuzz targets and the benchmarks.
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;

/// A review makes many small allocations. It is set here so that the benchmarks have it too.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Runs the command that the process's arguments name, and returns its exit status.
#[must_use]
pub fn run() -> std::process::ExitCode {
    cli::run()
}
