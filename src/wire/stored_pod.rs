//! Pods that are in the cluster, with their status.

use foldhash::HashMap;

use super::{
    convert::{convert_or_default, non_empty},
    metadata::{Condition, ObjectMeta, timestamp},
    pod::PodSpec,
    resources::ResourceRequirements,
    scalar::Quantities,
    shape::shapes,
    volume::Volume,
};
use crate::model::{
    self, AssignedPod, List, Name, Object, ObjectKey, Owner, PodHealth, PodInfo, PodRecord, Record,
    ReplicaTemplate, ResourceList, ViewDetail, ViewEntry, combine,
};

shapes! {
    /// A whole Pod. `protobuf/pod.rs` must list every field under it.
    pub struct StoredPod {
        metadata: ObjectMeta,
        spec: PodSpec,
        status: PodStatus,
    }

    pub struct PodStatus {
        phase: Name,
        start_time: Name,
        nominated_node_name: Name,
        conditions: List<Condition>,
        container_statuses: List<ContainerStatus>,
        init_container_statuses: List<ContainerStatus>,
    }

    pub struct ContainerStatus {
        name: Name,
        resources: ResourceRequirements,
        allocated_resources: Quantities,
    }
}

impl StoredPod {
    /// Whether all its containers have ended for good, so that it holds nothing on its node.
    pub fn has_terminated(&self) -> bool {
        let Some(status) = &self.status else {
            return false;
        };
        matches!(status.phase.as_deref(), Some("Succeeded" | "Failed"))
    }

    /// What the pod takes on its node, and with [`ViewDetail::Records`] also its record for an
    /// audit.
    pub fn into_view_entry(self, key: &ObjectKey, detail: ViewDetail) -> ViewEntry {
        if self.has_terminated() {
            return ViewEntry::default();
        }
        let metadata = self.metadata.unwrap_or_default();
        let spec = self.spec.unwrap_or_default();
        let mut status = self.status.unwrap_or_default();
        let record_fields = match detail {
            ViewDetail::Records => Some(RecordFields::read(&metadata, &spec)),
            ViewDetail::PodInfo => None,
        };

        let mut pod = model::Pod {
            metadata: metadata.into_model(&key.namespace),
            spec: spec.into(),
        };
        // The API server has applied the defaults already, unless the pod comes from a file.
        pod.spec.apply_defaults();
        let bound_node = pod.spec.node_name.take();

        let mut entry = ViewEntry::default();
        if let Some(fields) = record_fields {
            entry.record = Some(Record::Pod(PodRecord {
                name: key.name.clone(),
                uid: fields.uid,
                node: bound_node.clone(),
                started: timestamp(status.start_time.as_ref()),
                health: status.health(),
                template: ReplicaTemplate::of(&pod, fields.owners, fields.has_local_storage).into(),
            }));
        }

        let nominated = bound_node.is_none();
        if let Some(node) = bound_node.or(non_empty(status.nominated_node_name.take())) {
            status.apply_resizes(&mut pod.spec);
            entry.object = Some(Object::Pod(Box::new(AssignedPod {
                node,
                nominated,
                info: pod_info(&pod, detail),
            })));
        }
        entry
    }
}

/// The fields that a pod's record needs, and that the conversion to the model drops.
struct RecordFields {
    uid: Option<Name>,
    owners: List<Owner>,
    has_local_storage: bool,
}

impl RecordFields {
    fn read(metadata: &ObjectMeta, spec: &PodSpec) -> Self {
        Self {
            uid: non_empty(metadata.uid.clone()),
            owners: metadata.owners().map(Into::into).collect(),
            has_local_storage: spec.volumes.iter().flatten().any(Volume::is_local),
        }
    }
}

fn pod_info(pod: &model::Pod, detail: ViewDetail) -> PodInfo {
    let info = PodInfo::of(pod);
    // An audit keeps every pod in full anyway, and must not evict one on a guess.
    if detail == ViewDetail::Records || info.is_within_cap() {
        info
    } else {
        info.truncated()
    }
}

impl PodStatus {
    fn health(&self) -> PodHealth {
        if self.phase.as_deref() == Some("Pending") {
            return PodHealth::Starting;
        }
        match Condition::is_true(self.conditions.as_ref(), "Ready") {
            Some(false) => PodHealth::Unready,
            // Only a pod that was written by hand runs without the condition.
            Some(true) | None => PodHealth::Ready,
        }
    }

    /// During an in-place resize, the scheduler counts the greatest of a container's desired,
    /// actual and allocated requests. If the resize is infeasible, it ignores the desired ones.
    fn apply_resizes(self, spec: &mut model::PodSpec) {
        let is_infeasible = self.conditions.iter().flatten().any(is_infeasible_resize);
        let mut statuses = HashMap::default();
        for list in [self.container_statuses, self.init_container_statuses] {
            for mut status in list.into_iter().flatten() {
                if let Some(name) = status.name.take() {
                    statuses.insert(name, status);
                }
            }
        }

        let init_containers = spec.init_containers.iter_mut();
        let sidecars = init_containers.filter(|container| container.sidecar);
        for container in spec.containers.iter_mut().chain(sidecars) {
            let Some(status) = statuses.remove(&container.name) else {
                continue;
            };
            let Some(actual) = status.resources else {
                continue;
            };
            let requests = &mut container.resources.requests;
            if is_infeasible {
                *requests = ResourceList::new();
            }
            for quantities in [actual.requests, status.allocated_resources] {
                let reported: ResourceList = convert_or_default(quantities);
                combine(requests, &reported, Ord::max);
            }
        }
    }
}

fn is_infeasible_resize(condition: &Condition) -> bool {
    condition.r#type.as_deref() == Some("PodResizePending")
        && condition.reason.as_deref() == Some("Infeasible")
}
