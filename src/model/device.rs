//! The devices that drivers publish for dynamic resource allocation, and their classes.

use std::fmt;

use super::{List, Map, Name, NodeSelectorTerm, ResourceList, Taint, Timestamp};
use crate::quantity::Quantity;

/// A `DeviceClass`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct DeviceClass {
    /// CEL expressions, which must all hold for a device.
    pub selectors: List<Name>,
    /// `extendedResourceName`.
    pub extended_resource: Option<Name>,
    pub created: Option<Timestamp>,
    /// Whether it comes from an API server, which drops the fields of a feature that is off.
    pub is_stored: bool,
}

impl DeviceClass {
    /// With a class's name after it, this is an extended resource that the class provides.
    pub const RESOURCE_PREFIX: &str = "deviceclass.resource.kubernetes.io/";
}

/// Identifies a resource pool: the devices that a driver publishes together.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourcePoolId {
    pub driver: Name,
    pub name: Name,
}

impl fmt::Display for ResourcePoolId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.driver, self.name)
    }
}

/// A `ResourceSlice`: a part of one generation of a resource pool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceSlice {
    pub pool: ResourcePoolId,
    pub generation: i64,
    /// How many slices this generation has when it is complete.
    pub slice_count: usize,
    pub nodes: NodeSelection,
    pub devices: List<Device>,
    /// `sharedCounters`.
    pub counter_sets: List<CounterSet>,
}

/// The nodes from which a slice or a device can be used.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum NodeSelection {
    Named(Name),
    Matching(List<NodeSelectorTerm>),
    All,
    /// Of a slice: each device has a selection. Of a device: its slice has.
    Elsewhere,
}

/// A device in a slice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Device {
    pub name: Name,
    /// By name as written. [`QualifiedName`] finds one with or without its domain.
    pub attributes: Map<Attribute>,
    pub capacity: Map<Capacity>,
    /// Only those with an effect.
    pub taints: List<Taint>,
    /// `consumesCounters`.
    pub counters: List<CounterSet>,
    /// `allowMultipleAllocations`.
    pub is_shareable: bool,
    /// Whether a claim that gets it can then be used only on that node.
    pub binds_to_node: bool,
    pub nodes: NodeSelection,
}

/// The value of a device's attribute.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Attribute {
    Int(i64),
    Bool(bool),
    String(Name),
    Version(Name),
    /// A type that is newer than berth, such as a list.
    Unknown,
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(number) => number.fmt(f),
            Self::Bool(flag) => flag.fmt(f),
            Self::String(text) | Self::Version(text) => text.fmt(f),
            Self::Unknown => f.write_str("unknown"),
        }
    }
}

/// The name of an attribute or a capacity, as `DOMAIN/NAME`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct QualifiedName(pub Name);

impl QualifiedName {
    pub fn new(domain: &str, name: &str) -> Self {
        Self(format!("{domain}/{name}").into())
    }

    /// The domain and the name. One that is written with no domain has its driver's.
    pub fn split<'a>(written: &'a str, driver: &'a str) -> (&'a str, &'a str) {
        written.split_once('/').unwrap_or((driver, written))
    }

    pub fn parts(&self) -> (&str, &str) {
        Self::split(&self.0, "")
    }

    /// The name without its domain.
    pub fn short(&self) -> &str {
        self.parts().1
    }

    /// Looks the name up among the attributes or the capacities of a device of `driver`.
    pub fn find<'a, T>(&self, entries: &'a Map<T>, driver: &str) -> Option<&'a T> {
        let (domain, name) = self.parts();
        let short = (domain == driver).then(|| entries.get(name)).flatten();
        short.or_else(|| entries.get(&self.0))
    }
}

/// One capacity of a device, such as its memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Capacity {
    pub value: Quantity,
    /// `requestPolicy`.
    pub policy: Option<Box<CapacityPolicy>>,
}

/// The shares in which a capacity is handed out.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct CapacityPolicy {
    pub default: Option<Quantity>,
    /// In ascending order.
    pub valid_values: List<Quantity>,
    pub min: Option<Quantity>,
    pub max: Option<Quantity>,
    pub step: Option<Quantity>,
}

impl Capacity {
    /// How much a request for this amount takes, or `None` if the device cannot give it.
    pub fn share_for(&self, requested: Option<Quantity>) -> Option<Quantity> {
        let share = match (&self.policy, requested) {
            (None, requested) => requested.unwrap_or(self.value),
            (Some(policy), None) => policy.default.unwrap_or(self.value),
            (Some(policy), Some(requested)) => policy.round_up(requested)?,
        };
        (share <= self.value).then_some(share)
    }
}

impl CapacityPolicy {
    fn round_up(&self, requested: Quantity) -> Option<Quantity> {
        if !self.valid_values.is_empty() {
            let mut valid = self.valid_values.iter().copied();
            return valid.find(|value| *value >= requested);
        }
        let min = self.min.unwrap_or_default();
        let rounded = match self.step {
            _ if requested <= min => min,
            Some(step) => requested.round_up_from(min, step),
            None => requested,
        };
        self.max.is_none_or(|max| rounded <= max).then_some(rounded)
    }
}

/// What the partitions of one physical device share, or how much of it one partition uses.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct CounterSet {
    pub name: Name,
    pub counters: ResourceList,
}

/// A `DeviceTaintRule`. It taints the devices that have each name that it gives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DeviceTaintRule {
    pub driver: Option<Name>,
    pub pool: Option<Name>,
    pub device: Option<Name>,
    pub taint: Taint,
}

impl DeviceTaintRule {
    pub fn selects(&self, pool: &ResourcePoolId, device: &Name) -> bool {
        [
            (&self.driver, &pool.driver),
            (&self.pool, &pool.name),
            (&self.device, device),
        ]
        .into_iter()
        .all(|(wanted, name)| wanted.as_ref().is_none_or(|wanted| wanted == name))
    }
}
