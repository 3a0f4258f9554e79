//! From a pod's `berth/` annotations to the [`Placement`] that they ask for.
//!
//! - `key` lists the annotations.
//! - `syntax` splits a value into clauses, and knows only the punctuation.
//! - `clause` reads a clause as a requirement on a label, and `spread` reads
//!   clauses as topology levels or as peer labels. `tolerate` reads them as
//!   tolerations, and `other_pods` as a selector of pods with its levels.
//! - `read` drives these for each annotation, and `placement` is the result.
//! - `named` joins a pod's own rules with those of its named placements, and
//!   `origin` says where each rule was written.
//! - `error` gives a fault its line and column within the value.
//!
//! `mutate` then turns a placement into additions to the pod's spec.

mod clause;
mod error;
mod key;
mod named;
mod origin;
mod other_pods;
mod placement;
mod read;
mod spread;
mod syntax;
#[cfg(test)]
mod tests;
mod tolerate;

pub use self::{
    key::Annotation,
    named::{
        Inherited, check_placements, ignored_on_namespace, placement_of_namespace, read,
        unknown_placement_of,
    },
    origin::{AttachedBy, AttachedPlacement, Origin},
    placement::{
        NodeClause, OtherPods, PeerLabel, Placement, SpreadBy, SpreadLevel, SpreadRule, Strength,
        Tolerated,
    },
    read::{Author, mode_named, plain_selector, selector},
};
