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
    self, AssignedPod, DecodeOptions, List, Name, Object, ObjectKey, Owner, PodHealth, PodRecord,
    Record, ReplicaTemplate, ReportedRequests, ResizeStatus, ViewDetail, ViewEntry,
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
        resources: ResourceRequirements,
        allocated_resources: Quantities,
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
    pub fn into_view_entry(self, key: &ObjectKey, options: DecodeOptions) -> ViewEntry {
        if self.has_terminated() {
            return ViewEntry::default();
        }
        let metadata = self.metadata.unwrap_or_default();
        let spec = self.spec.unwrap_or_default();
        let mut status = self.status.unwrap_or_default();
        let record_fields = match options.detail {
            ViewDetail::Records => Some(RecordFields::read(&metadata, &spec)),
            ViewDetail::PodInfo | ViewDetail::Workloads => None,
        };

        let mut pod = model::Pod {
            metadata: metadata.into_model(&key.namespace),
            spec: spec.into(),
        };
        // The API server has applied the defaults already, unless the pod comes from a file.
        pod.spec.apply_defaults(options.version);
        pod.spec.apply_late_defaults(options.version);
        pod.forget_merged_label_keys();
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
            status
                .into_resize_status()
                .apply(&mut pod.spec, options.version);
            let mut assigned = AssignedPod::new(&pod, node, options.version);
            assigned.nominated = nominated;
            // An audit keeps every pod in full anyway, and must not evict one on a guess.
            if options.detail != ViewDetail::Records {
                assigned = assigned.truncated();
            }
            entry.object = Some(Object::Pod(Box::new(assigned)));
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

    fn into_resize_status(self) -> ResizeStatus {
        let mut containers = HashMap::default();
        for list in [self.container_statuses, self.init_container_statuses] {
            for status in list.into_iter().flatten() {
                let reported = reported_requests(status.resources, status.allocated_resources);
                containers.insert(status.name.unwrap_or_default(), reported);
            }
        }
        ResizeStatus {
            is_infeasible: self.conditions.iter().flatten().any(is_infeasible_resize),
            containers,
            pod: reported_requests(self.resources, self.allocated_resources),
        }
    }
}

fn reported_requests(
    resources: Option<ResourceRequirements>,
    allocated: Option<Quantities>,
) -> ReportedRequests {
    ReportedRequests {
        allocated: allocated.map(Into::into),
        actual: resources.map(|resources| convert_or_default(resources.requests)),
    }
}

fn is_infeasible_resize(condition: &Condition) -> bool {
    condition.r#type.as_deref() == Some("PodResizePending")
        && condition.reason.as_deref() == Some("Infeasible")
}
