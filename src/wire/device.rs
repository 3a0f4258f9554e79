//! `DeviceClass`, `ResourceSlice` and `DeviceTaintRule`.

use super::{
    affinity::NodeSelector,
    convert::{convert_list, non_empty},
    json::DecodeError,
    metadata::ObjectMeta,
    scalar::{Entries, Quantity},
    shape::{IntoViewEntry, shapes},
};
use crate::model::{
    self, Attribute, Effect, List, Name, NodeSelection, Object, ObjectKey, ResourceList,
    ResourcePoolId, ViewEntry,
};

shapes! {
    /// A whole `DeviceClass`.
    pub struct DeviceClass {
        metadata: ObjectMeta,
        spec: DeviceClassSpec,
    }

    pub struct DeviceClassSpec {
        selectors: List<DeviceSelector>,
        extended_resource_name: Name,
    }

    pub struct DeviceSelector {
        cel: CelDeviceSelector,
    }

    pub struct CelDeviceSelector {
        expression: Name,
    }

    /// A whole `ResourceSlice`.
    pub struct ResourceSlice {
        spec: ResourceSliceSpec,
    }

    pub struct ResourceSliceSpec {
        driver: Name,
        pool: ResourcePool,
        node_name: Name,
        node_selector: NodeSelector,
        all_nodes: bool,
        devices: List<Device>,
        shared_counters: List<CounterSet>,
    }

    pub struct ResourcePool {
        name: Name,
        generation: i64,
        resource_slice_count: usize,
    }

    pub struct Device {
        name: Name,
        /// In `v1beta1`, this holds the other fields.
        basic: Box<Device>,
        attributes: Entries<DeviceAttribute>,
        capacity: Entries<DeviceCapacity>,
        taints: List<DeviceTaint>,
        consumes_counters: List<DeviceCounterConsumption>,
        allow_multiple_allocations: bool,
        binds_to_node: bool,
        node_name: Name,
        node_selector: NodeSelector,
        all_nodes: bool,
    }

    pub struct DeviceAttribute {
        int: i64,
        bool: bool,
        string: Name,
        version: Name,
    }

    pub struct DeviceCapacity {
        value: Quantity,
        request_policy: CapacityRequestPolicy,
    }

    pub struct CapacityRequestPolicy {
        default: Quantity,
        valid_values: List<Quantity>,
        valid_range: CapacityRange,
    }

    pub struct CapacityRange {
        min: Quantity,
        max: Quantity,
        step: Quantity,
    }

    pub struct DeviceTaint {
        key: Name,
        value: Name,
        effect: Name,
    }

    pub struct CounterSet {
        name: Name,
        counters: Entries<Counter>,
    }

    pub struct DeviceCounterConsumption {
        counter_set: Name,
        counters: Entries<Counter>,
    }

    pub struct Counter {
        value: Quantity,
    }

    /// A whole `DeviceTaintRule`.
    pub struct DeviceTaintRule {
        spec: DeviceTaintRuleSpec,
    }

    pub struct DeviceTaintRuleSpec {
        device_selector: DeviceTaintSelector,
        taint: DeviceTaint,
    }

    pub struct DeviceTaintSelector {
        driver: Name,
        pool: Name,
        device: Name,
    }
}

impl IntoViewEntry for DeviceClass {
    fn into_view_entry(self, _: &ObjectKey) -> Result<ViewEntry, DecodeError> {
        let metadata = self.metadata.unwrap_or_default();
        let spec = self.spec.unwrap_or_default();
        let class = model::DeviceClass {
            selectors: convert_list(spec.selectors),
            extended_resource: non_empty(spec.extended_resource_name),
            created: metadata.created(),
            is_stored: metadata.is_stored(),
        };
        Ok(Object::DeviceClass(Box::new(class)).into())
    }
}

/// A selector of any other type than CEL gives an empty expression, which cannot be evaluated.
impl From<DeviceSelector> for Name {
    fn from(shape: DeviceSelector) -> Self {
        shape.cel.and_then(|cel| cel.expression).unwrap_or_default()
    }
}

impl IntoViewEntry for ResourceSlice {
    fn into_view_entry(self, _: &ObjectKey) -> Result<ViewEntry, DecodeError> {
        let spec = self.spec.unwrap_or_default();
        let pool = spec.pool.unwrap_or_default();
        let slice = model::ResourceSlice {
            pool: ResourcePoolId {
                driver: spec.driver.unwrap_or_default(),
                name: pool.name.unwrap_or_default(),
            },
            generation: pool.generation.unwrap_or_default(),
            slice_count: pool.resource_slice_count.unwrap_or(1),
            nodes: node_selection(spec.node_name, spec.node_selector, spec.all_nodes),
            devices: convert_list(spec.devices),
            counter_sets: convert_list(spec.shared_counters),
        };
        // The lists still have the capacity of the larger shapes, and a copy does not.
        Ok(Object::ResourceSlice(slice.clone().into()).into())
    }
}

fn node_selection(
    name: Option<Name>,
    selector: Option<NodeSelector>,
    all: Option<bool>,
) -> NodeSelection {
    match (non_empty(name), selector) {
        (Some(name), _) => NodeSelection::Named(name),
        (None, Some(selector)) => NodeSelection::Matching(selector.into()),
        (None, None) if all == Some(true) => NodeSelection::All,
        (None, None) => NodeSelection::Elsewhere,
    }
}

impl From<Device> for model::Device {
    fn from(mut shape: Device) -> Self {
        let name = shape.name.take().unwrap_or_default();
        if let Some(basic) = shape.basic.take() {
            shape = *basic;
        }
        let taints = shape.taints.into_iter().flatten();
        Self {
            name,
            attributes: shape
                .attributes
                .map(|entries| entries.into_map(Into::into))
                .unwrap_or_default(),
            capacity: shape
                .capacity
                .map(|entries| entries.into_map(Into::into))
                .unwrap_or_default(),
            taints: taints.filter_map(DeviceTaint::into_model).collect(),
            counters: convert_list(shape.consumes_counters),
            is_shareable: shape.allow_multiple_allocations.unwrap_or_default(),
            binds_to_node: shape.binds_to_node.unwrap_or_default(),
            nodes: node_selection(shape.node_name, shape.node_selector, shape.all_nodes),
        }
    }
}

impl From<DeviceAttribute> for Attribute {
    fn from(shape: DeviceAttribute) -> Self {
        shape
            .int
            .map(Self::Int)
            .or(shape.bool.map(Self::Bool))
            .or(shape.string.map(Self::String))
            .or(shape.version.map(Self::Version))
            .unwrap_or(Self::Unknown)
    }
}

impl From<DeviceCapacity> for model::Capacity {
    fn from(shape: DeviceCapacity) -> Self {
        Self {
            value: shape.value.map(|amount| amount.value).unwrap_or_default(),
            policy: shape.request_policy.map(|policy| Box::new(policy.into())),
        }
    }
}

impl From<CapacityRequestPolicy> for model::CapacityPolicy {
    fn from(shape: CapacityRequestPolicy) -> Self {
        let range = shape.valid_range.unwrap_or_default();
        let valid_values = shape.valid_values.into_iter().flatten();
        let value = |quantity: Quantity| quantity.value;
        Self {
            default: shape.default.map(value),
            valid_values: valid_values.map(value).collect(),
            min: range.min.map(value),
            max: range.max.map(value),
            step: range.step.map(value),
        }
    }
}

impl DeviceTaint {
    /// `None` for an effect that keeps no claim off the device.
    fn into_model(self) -> Option<model::Taint> {
        let effect = self.effect?.parse().ok()?;
        (effect != Effect::PreferNoSchedule).then(|| model::Taint {
            key: self.key.unwrap_or_default(),
            value: self.value.unwrap_or_default(),
            effect,
        })
    }
}

impl From<CounterSet> for model::CounterSet {
    fn from(shape: CounterSet) -> Self {
        Self {
            name: shape.name.unwrap_or_default(),
            counters: counter_values(shape.counters),
        }
    }
}

impl From<DeviceCounterConsumption> for model::CounterSet {
    fn from(shape: DeviceCounterConsumption) -> Self {
        Self {
            name: shape.counter_set.unwrap_or_default(),
            counters: counter_values(shape.counters),
        }
    }
}

fn counter_values(counters: Option<Entries<Counter>>) -> ResourceList {
    let value = |counter: Counter| counter.value.map(|amount| amount.value).unwrap_or_default();
    counters
        .map(|entries| entries.into_map(value))
        .unwrap_or_default()
}

/// A rule with no selector selects no device.
impl IntoViewEntry for DeviceTaintRule {
    fn into_view_entry(self, _: &ObjectKey) -> Result<ViewEntry, DecodeError> {
        let spec = self.spec.unwrap_or_default();
        let taint = spec.taint.and_then(DeviceTaint::into_model);
        let (Some(selector), Some(taint)) = (spec.device_selector, taint) else {
            return Ok(ViewEntry::default());
        };
        let rule = model::DeviceTaintRule {
            driver: selector.driver,
            pool: selector.pool,
            device: selector.device,
            taint,
        };
        Ok(Object::DeviceTaintRule(Box::new(rule)).into())
    }
}
