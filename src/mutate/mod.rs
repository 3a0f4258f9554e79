//! The rewrite: what a pod's annotations add to its spec. It reads the pod and
//! the configuration, and never the cluster.
//!
//! - `rewrite` compares the annotations' [`Placement`](crate::annotation::Placement)
//!   with the pod's spec, and plans what is missing. `peers` chooses the pods that
//!   a spread keeps apart, and `size` limits how much may be added.
//! - `additions` is that plan. The fit check applies it to the model of the pod,
//!   and `patch` writes it as a JSON Patch, so that both see the same pod.
//! - `contradiction` warns of annotations that clash with the spec beside them.

mod additions;
mod contradiction;
pub mod patch;
mod peers;
mod rewrite;
mod size;
#[cfg(test)]
mod tests;

pub use self::{
    contradiction::contradictions,
    rewrite::{Rewrite, author},
};
