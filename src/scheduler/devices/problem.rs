//! What a search for devices is given, and how it can end.

use super::{
    allocator::Availability,
    candidates::{Candidate, Candidates},
    demand::{ClaimOrigin, Demand, Doubt, Request},
    expression::Fault,
    inventory::Inventory,
};
use crate::{
    index::NodeId,
    model::{ExactRequest, Feature, Name, ResourcePoolId},
    scheduler::FilterContext,
};

/// How a search on a node ends.
#[derive(Clone, Debug)]
pub enum Outcome<'a> {
    Allocated(Vec<Pick>),
    NotAllocated,
    /// The same, on a node where a pool was skipped for being invalid.
    InvalidPool,
    /// The scheduler then places the pod on no node at all.
    Error(ClaimOrigin<'a>, AllocationError),
    Undecided(Doubt),
}

/// What the scheduler takes for an error.
#[derive(Clone, Debug, PartialEq)]
pub enum AllocationError {
    /// A selector failed on the device with this pool and name.
    Selector(ResourcePoolId, Name, Fault),
    /// The claim needs at least this many devices.
    TooManyDevices(usize),
    /// The claim cannot do without a pool that is incomplete or invalid.
    UnusablePool(ResourcePoolId),
    /// A request for all devices selects some that break a constraint.
    BrokenConstraint,
}

/// One device that is chosen. Each number is a position in its list.
#[derive(Clone, Copy, Debug)]
pub struct Pick {
    pub request: usize,
    pub alternative: usize,
    pub candidate: usize,
}

/// What is being searched, and where.
#[derive(Clone, Copy)]
pub struct Problem<'s, 'a> {
    pub context: FilterContext<'a>,
    pub demand: &'s Demand<'a>,
    pub inventory: &'s Inventory<'a>,
    pub candidates: &'s Candidates<'a>,
    pub node: NodeId,
    pub availability: Availability,
}

impl<'s, 'a> Problem<'s, 'a> {
    pub fn candidate(self, pick: Pick) -> &'s Candidate<'a> {
        &self.candidates.lists[pick.request][pick.alternative][pick.candidate]
    }

    pub fn spec(self, pick: Pick) -> &'s ExactRequest {
        &self.demand.requests[pick.request].alternatives[pick.alternative].spec
    }

    /// Through a bug, 1.34 looks for a device plugin's resource among the devices too, if the pod
    /// has claims. A patch release may fix that, so it never makes a failure permanent.
    pub fn needs(self, request: &Request<'_>) -> bool {
        request.applies_on(self.context, self.node)
            || (self.availability == Availability::Now
                && !self.has(Feature::DevicePluginsBesideClaims)
                && !self.context.pod.spec.resource_claims.is_empty())
    }

    pub fn has(self, feature: Feature) -> bool {
        self.context.version().has(feature)
    }
}
