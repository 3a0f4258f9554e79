//! Dynamic resource allocation: on which nodes the scheduler would find devices for a pod's claims.
//!
//! ```text
//! demand ──► groups ──► inventory ──► candidates ──► search
//! the pod's  nodes with  one group's   those that     backtracks over
//! requests   the same    devices       each request   the candidates
//!            devices                   selects        that are free
//!                                         ▲              ▲
//!                                      expression      ledger
//! ```
//!
//! `allocator` runs these steps. `filter/devices.rs` turns its results into rejections, and
//! `shortage` finds the step at which a claim fails, for a message.

mod allocator;
mod candidates;
mod demand;
mod expression;
mod groups;
mod inventory;
mod ledger;
mod problem;
mod search;
mod shortage;

pub use self::{
    allocator::{Allocator, Availability},
    demand::{ClaimOrigin, ClaimProblem, Demand, Doubt, UnreadyClaim, is_left_to_a_class},
    expression::Fault,
    problem::{AllocationError, Outcome},
    shortage::{Lack, Shortage},
};
use crate::work::Limit;

/// The limit on one pass over the nodes. Past it, the other filters still give their answers.
pub const LIMIT: Limit = Limit {
    steps: Limit::FULL.steps / 2,
    bytes: Limit::FULL.bytes / 2,
};
