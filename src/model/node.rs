//! A node, as the scheduler sees it.

use super::{Amounts, Labels, Name, Taint, Timestamp};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub name: Name,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub cordoned: bool,
    pub allocatable: Amounts,
    /// Above allocatable for an extended resource while some of its devices are unhealthy.
    pub capacity: Amounts,
    pub created: Option<Timestamp>,
}
