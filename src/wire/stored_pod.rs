//! Pods that are in the cluster.

use foldhash::HashMap;

use super::{
    DecodeError, Shape, autoscaler,
    metadata::{Condition, Metadata, Owner, timestamp},
    non_empty, or_default,
    pod::{PodSpec, Resources},
    scalar::Quantities,
};
use crate::model::{
    self, AssignedPod, Controller, Detail, Entry, Health, List, Name, Object, ObjectKey, PodInfo,
    PodRecord, Record, ResourceList, Template, combine,
};

shapes! {
    pub struct Pod {
        metadata: Metadata,
        spec: PodSpec,
        status: Status,
    }

    pub struct Status {
        phase: Name,
        start_time: Name,
        nominated_node_name: Name,
        conditions: List<Condition>,
        container_statuses: List<ContainerStatus>,
        init_container_statuses: List<ContainerStatus>,
    }

    pub struct ContainerStatus {
        name: Name,
        resources: Resources,
        allocated_resources: Quantities,
    }
}

impl Shape for Pod {
    fn entry(self, key: &ObjectKey) -> Result<Entry, DecodeError> {
        Ok(self.read(key, Detail::PodInfo))
    }

    fn entry_with_record(self, key: &ObjectKey) -> Result<Entry, DecodeError> {
        Ok(self.read(key, Detail::Records))
    }
}

impl Pod {
    fn read(self, key: &ObjectKey, detail: Detail) -> Entry {
        let (metadata, spec, mut status) = (
            self.metadata.unwrap_or_default(),
            self.spec.unwrap_or_default(),
            self.status.unwrap_or_default(),
        );
        if matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")) {
            return Entry::default();
        }
        let autoscaler = autoscaler::of_pod(&metadata, &spec);
        let record = (detail == Detail::Records).then(|| status.record(key, &metadata, &spec));
        let mut pod = model::Pod {
            metadata: metadata.in_namespace(&key.namespace),
            spec: spec.into(),
        };
        // A stored pod has these already, but one that was written by hand may not.
        pod.spec.apply_defaults();
        let nominated = pod.spec.node_name.is_none();
        let node = pod
            .spec
            .node_name
            .take()
            .or(non_empty(status.nominated_node_name.take()));
        let record = record.map(|finish| Record::Pod(finish(&pod)));
        status.hold_resizes(&mut pod.spec);
        let resident = node.map(|node| {
            let whole = PodInfo::of(&pod);
            // An audit keeps every pod in full anyway, and must not evict one on a guess.
            let info = if detail == Detail::Records || whole.is_within_cap() {
                whole
            } else {
                whole.truncated()
            };
            AssignedPod {
                node,
                nominated,
                info,
            }
        });
        Entry {
            object: resident.map(|resident| Object::Pod(Box::new(resident))),
            autoscaler,
            record,
        }
    }
}

impl Status {
    /// Reads what the model's pod will not hold, and waits for that pod.
    fn record(
        &self,
        key: &ObjectKey,
        metadata: &Metadata,
        spec: &PodSpec,
    ) -> impl FnOnce(&model::Pod) -> PodRecord + use<> {
        let owner = |one: &Owner| Controller {
            kind: one.kind.clone().unwrap_or_default(),
            name: one.name.clone().unwrap_or_default(),
        };
        let owners = metadata
            .owner_references
            .iter()
            .flatten()
            .map(owner)
            .collect();
        let local_storage = spec
            .volumes
            .iter()
            .flatten()
            .any(|one| one.empty_dir.is_some() || one.host_path.is_some());
        let (name, uid, node) = (
            key.name.clone(),
            non_empty(metadata.uid.clone()),
            non_empty(spec.node_name.clone()),
        );
        let health = match Condition::holds(self.conditions.as_ref(), "Ready") {
            _ if self.phase.as_deref() == Some("Pending") => Health::Starting,
            Some(false) => Health::Unready,
            // Only a pod that was written by hand runs without the condition.
            Some(true) | None => Health::Ready,
        };
        let started = timestamp(self.start_time.as_ref());
        move |pod| PodRecord {
            name,
            uid,
            node,
            started,
            health,
            template: Template::of(pod, owners, local_storage).into(),
        }
    }

    /// While a container is resized, the scheduler counts the most of what it wants, has and was granted.
    fn hold_resizes(self, spec: &mut model::PodSpec) {
        let is_refusal = |one: &Condition| {
            one.r#type.as_deref() == Some("PodResizePending")
                && one.reason.as_deref() == Some("Infeasible")
        };
        let infeasible = self.conditions.iter().flatten().any(is_refusal);
        let statuses = [self.container_statuses, self.init_container_statuses]
            .into_iter()
            .flatten()
            .flatten();
        let mut by_name: HashMap<_, _> = statuses
            .filter_map(|status| Some((status.name.clone()?, status)))
            .collect();
        let sidecars = spec
            .init_containers
            .iter_mut()
            .filter(|container| container.sidecar);
        for container in spec.containers.iter_mut().chain(sidecars) {
            let Some(status) = by_name.remove(&container.name) else {
                continue;
            };
            let Some(actual) = status.resources else {
                continue;
            };
            let requests = &mut container.resources.requests;
            if infeasible {
                *requests = ResourceList::new();
            }
            for list in [actual.requests, status.allocated_resources] {
                combine(requests, &or_default::<_, ResourceList>(list), Ord::max);
            }
        }
    }
}
