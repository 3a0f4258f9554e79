//! What a pod asks of dynamic resource allocation, and what it was given.

use super::{
    List, Name, NodeSelectorTerm, QualifiedName, ResourceList, ResourcePoolId, Toleration,
};

/// An item of a pod's `resourceClaims`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct PodResourceClaim {
    pub name: Name,
    /// It is `None` if the item names neither a claim nor a template.
    pub source: Option<ClaimSource>,
}

/// Where a pod's claim comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ClaimSource {
    /// A `ResourceClaim`, which every pod that names it shares.
    Shared(Name),
    /// A `ResourceClaimTemplate`, from which each pod gets a claim of its own.
    Template(Name),
}

/// A `ResourceClaim`, or the claim that a `ResourceClaimTemplate` makes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResourceClaim {
    pub requests: List<DeviceRequest>,
    pub constraints: List<DeviceConstraint>,
    /// A field of a request or a constraint that berth does not know.
    pub unknown_field: Option<Name>,
    /// Whether it comes from an API server, which drops the fields of a feature that is off.
    pub is_stored: bool,
    pub deleting: bool,
    /// For a claim that was made from a template: its pod, and the name of the pod's item.
    pub made_for: Option<(Name, Name)>,
    pub allocation: Option<Allocation>,
    /// The pods that use it. A consumer that is no pod has an empty name.
    pub reserved_for: List<Name>,
}

impl ResourceClaim {
    /// The most devices that one claim can get.
    pub const MAX_DEVICES: usize = 32;
    /// The most pods that can share one claim.
    pub const MAX_CONSUMERS: usize = 256;

    /// The pods that use it, or for which it was made.
    pub fn pods(&self) -> impl Iterator<Item = &Name> {
        let owner = self.made_for.iter().map(|(pod, _)| pod);
        self.reserved_for.iter().chain(owner)
    }

    /// Every alternative of every request.
    pub fn alternatives(&self) -> impl Iterator<Item = &ExactRequest> {
        let requests = self.requests.iter();
        requests.flat_map(|request| &request.alternatives)
    }

    /// Whether it has a field of the feature `DRAConsumableCapacity`.
    pub fn uses_consumable_capacity(&self) -> bool {
        self.alternatives().any(|exact| !exact.capacity.is_empty())
            || self.constraints.iter().any(|rule| rule.is_distinct)
    }
}

/// One request of a claim.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceRequest {
    pub name: Name,
    /// The one request under `exactly`, or those under `firstAvailable`.
    pub alternatives: List<ExactRequest>,
}

/// So many devices of one class.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ExactRequest {
    /// Only an item of `firstAvailable` has a name.
    pub name: Option<Name>,
    pub class: Name,
    /// CEL expressions, which must all hold for a device.
    pub selectors: List<Name>,
    /// It is `None` for the mode `All`.
    pub count: Option<usize>,
    pub tolerations: List<Toleration>,
    /// `capacity.requests`.
    pub capacity: ResourceList,
    pub has_admin_access: bool,
}

/// The devices of some requests must all have the same value of an attribute, or all differ in it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceConstraint {
    /// Each is `REQUEST` or `REQUEST/ALTERNATIVE`. With none, it holds for every request.
    pub requests: List<Name>,
    pub attribute: QualifiedName,
    pub is_distinct: bool,
}

impl DeviceConstraint {
    pub fn applies_to(&self, request: &str, alternative: Option<&str>) -> bool {
        let names_it = |name: &Name| match name.split_once('/') {
            Some((parent, child)) => parent == request && Some(child) == alternative,
            None => name == request,
        };
        self.requests.is_empty() || self.requests.iter().any(names_it)
    }
}

/// The devices that a claim holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Allocation {
    /// The nodes on which the claim can be used, or `None` for all.
    pub nodes: Option<List<NodeSelectorTerm>>,
    /// Without those for admin access, which keep no other claim from a device.
    pub devices: List<AllocatedDevice>,
}

/// One device that a claim holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AllocatedDevice {
    pub pool: ResourcePoolId,
    pub name: Name,
    /// `consumedCapacity` if the claim has a share of the device, and `None` if it has all of it.
    pub share: Option<ResourceList>,
}

/// What one of its claims would hold if a pod were placed on a node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlannedClaim {
    /// The name of a shared claim, or `None` for one that is the pod's own.
    pub shared_name: Option<Name>,
    /// It is `None` for a shared claim that holds its devices already.
    pub allocation: Option<Allocation>,
}
