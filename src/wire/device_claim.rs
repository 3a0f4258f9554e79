//! `ResourceClaim` and `ResourceClaimTemplate`.

use super::{
    affinity::NodeSelector,
    annotations,
    convert::{convert_list, convert_or_default, non_empty},
    device::DeviceSelector,
    json::DecodeError,
    metadata::ObjectMeta,
    scalar::{Quantities, bounded},
    shape::{Complete, IntoViewEntry, shapes},
    taint::Toleration,
};
use crate::model::{
    self, AllocatedDevice, Allocation, ExactRequest, List, Name, Object, ObjectKey, QualifiedName,
    ResourcePoolId, ViewEntry,
};

shapes! {
    /// A whole `ResourceClaim`.
    pub struct ResourceClaim {
        metadata: ObjectMeta,
        spec: ResourceClaimSpec,
        status: ResourceClaimStatus,
    }

    /// A whole `ResourceClaimTemplate`.
    pub struct ResourceClaimTemplate {
        metadata: ObjectMeta,
        spec: ResourceClaimTemplateSpec,
    }

    pub struct ResourceClaimTemplateSpec {
        spec: ResourceClaimSpec,
    }

    pub struct ResourceClaimSpec {
        devices: DeviceClaim,
    }

    pub struct DeviceClaim {
        requests: Complete<List<DeviceRequest>>,
        constraints: Complete<List<DeviceConstraint>>,
    }

    pub struct DeviceRequest {
        name: Name,
        exactly: ExactDeviceRequest,
        first_available: List<ExactDeviceRequest>,
    }

    /// It is also the shape of a `DeviceSubRequest`, which adds the name.
    pub struct ExactDeviceRequest {
        name: Name,
        device_class_name: Name,
        selectors: List<DeviceSelector>,
        allocation_mode: Name,
        count: usize,
        admin_access: bool,
        tolerations: List<Toleration>,
        capacity: CapacityRequirements,
    }

    pub struct CapacityRequirements {
        requests: Quantities,
    }

    pub struct DeviceConstraint {
        requests: List<Name>,
        match_attribute: Name,
        distinct_attribute: Name,
    }

    pub struct ResourceClaimStatus {
        allocation: AllocationResult,
        reserved_for: List<ConsumerReference>,
    }

    pub struct AllocationResult {
        node_selector: NodeSelector,
        devices: DeviceAllocationResult,
    }

    pub struct DeviceAllocationResult {
        results: List<DeviceRequestAllocationResult>,
    }

    pub struct DeviceRequestAllocationResult {
        driver: Name,
        pool: Name,
        device: Name,
        admin_access: bool,
        #[serde(rename = "shareID")]
        share_id: Name,
        consumed_capacity: Quantities,
    }

    pub struct ConsumerReference {
        resource: Name,
        name: Name,
    }
}

impl IntoViewEntry for ResourceClaim {
    fn into_view_entry(self, _: &ObjectKey) -> Result<ViewEntry, DecodeError> {
        let metadata = self.metadata.unwrap_or_default();
        let status = self.status.unwrap_or_default();
        let claim = model::ResourceClaim {
            made_for: made_for(&metadata),
            allocation: status.allocation.map(Into::into),
            reserved_for: convert_list(status.reserved_for),
            ..unallocated(&metadata, self.spec)
        };
        // Each pod may have one. A copy drops the spare capacity of its lists.
        Ok(Object::ResourceClaim(Box::new(claim.clone())).into())
    }
}

impl IntoViewEntry for ResourceClaimTemplate {
    fn into_view_entry(self, _: &ObjectKey) -> Result<ViewEntry, DecodeError> {
        let spec = self.spec.and_then(|template| template.spec);
        let claim = unallocated(&self.metadata.unwrap_or_default(), spec);
        Ok(Object::ResourceClaim(Box::new(claim)).into())
    }
}

fn made_for(metadata: &ObjectMeta) -> Option<(Name, Name)> {
    let item = metadata.annotation(annotations::POD_CLAIM_NAME)?;
    let mut owners = metadata.owners();
    let pod = owners.find(|owner| owner.kind.as_deref() == Some("Pod"))?;
    Some((bounded(pod.name.clone()?), bounded(item.clone())))
}

fn unallocated(metadata: &ObjectMeta, spec: Option<ResourceClaimSpec>) -> model::ResourceClaim {
    let devices = spec.and_then(|spec| spec.devices).unwrap_or_default();
    let (requests, in_requests) = Complete::into_parts(devices.requests);
    let (constraints, in_constraints) = Complete::into_parts(devices.constraints);
    let unknown_mode = requests.iter().flatten().find_map(unknown_mode);
    model::ResourceClaim {
        unknown_field: in_requests.or(in_constraints).or(unknown_mode),
        requests: convert_list(requests),
        constraints: convert_list(constraints),
        is_stored: metadata.is_stored(),
        deleting: metadata.is_deleting(),
        ..model::ResourceClaim::default()
    }
}

/// A request that lists no devices, or that counts them in a way that berth does not know.
fn unknown_mode(request: &DeviceRequest) -> Option<Name> {
    if request.exactly.is_none() && request.first_available.as_ref().is_none_or(List::is_empty) {
        return Some("a request without exactly or firstAvailable".into());
    }
    let alternatives = request.first_available.iter().flatten();
    let mut modes = alternatives
        .chain(&request.exactly)
        .filter_map(|exact| exact.allocation_mode.as_ref());
    let mode = modes.find(|mode| !matches!(mode.as_str(), "" | "ExactCount" | "All"))?;
    Some(bounded(format!("allocationMode: {mode}").into()))
}

impl From<DeviceRequest> for model::DeviceRequest {
    fn from(shape: DeviceRequest) -> Self {
        Self {
            name: bounded(shape.name.unwrap_or_default()),
            alternatives: match shape.exactly {
                Some(exactly) => [exactly.into()].into(),
                None => convert_list(shape.first_available),
            },
        }
    }
}

impl From<ExactDeviceRequest> for ExactRequest {
    fn from(shape: ExactDeviceRequest) -> Self {
        let wants_all = shape.allocation_mode.as_deref() == Some("All");
        Self {
            name: shape.name.map(bounded),
            class: bounded(shape.device_class_name.unwrap_or_default()),
            selectors: convert_list(shape.selectors),
            count: (!wants_all).then(|| shape.count.unwrap_or(1).max(1)),
            tolerations: convert_list(shape.tolerations),
            capacity: convert_or_default(shape.capacity.and_then(|capacity| capacity.requests)),
            has_admin_access: shape.admin_access.unwrap_or_default(),
        }
    }
}

impl From<DeviceConstraint> for model::DeviceConstraint {
    fn from(shape: DeviceConstraint) -> Self {
        let is_distinct = shape.distinct_attribute.is_some();
        let attribute = shape.match_attribute.or(shape.distinct_attribute);
        Self {
            requests: shape.requests.into_iter().flatten().map(bounded).collect(),
            attribute: QualifiedName(bounded(attribute.unwrap_or_default())),
            is_distinct,
        }
    }
}

impl From<AllocationResult> for Allocation {
    fn from(shape: AllocationResult) -> Self {
        let results = shape.devices.and_then(|devices| devices.results);
        let results = results.into_iter().flatten();
        Self {
            nodes: shape.node_selector.map(Into::into),
            devices: results
                .filter(|result| result.admin_access != Some(true))
                .map(Into::into)
                .collect(),
        }
    }
}

impl From<DeviceRequestAllocationResult> for AllocatedDevice {
    fn from(shape: DeviceRequestAllocationResult) -> Self {
        Self {
            pool: ResourcePoolId {
                driver: shape.driver.unwrap_or_default(),
                name: shape.pool.unwrap_or_default(),
            },
            name: shape.device.unwrap_or_default(),
            share: non_empty(shape.share_id).map(|_| convert_or_default(shape.consumed_capacity)),
        }
    }
}

/// The name of a pod, and an empty name for any other consumer.
impl From<ConsumerReference> for Name {
    fn from(shape: ConsumerReference) -> Self {
        let is_pod = shape.resource.as_deref() == Some("pods");
        shape.name.filter(|_| is_pod).unwrap_or_default()
    }
}
