//! Requests and limits, as containers, pods and claims state them.

use super::{convert::convert_or_default, scalar::Quantities, shape::shapes};
use crate::model;

shapes! {
    /// A `resources` field.
    pub struct ResourceRequirements {
        requests: Quantities,
        limits: Quantities,
    }
}

impl From<ResourceRequirements> for model::ResourceRequirements {
    fn from(shape: ResourceRequirements) -> Self {
        Self {
            requests: convert_or_default(shape.requests),
            limits: convert_or_default(shape.limits),
        }
    }
}
