//! Pods that are in the cluster.

use super::{
    DecodeError, autoscaler,
    metadata::Metadata,
    non_empty,
    object::Shape,
    or_default,
    pod::{PodSpec, Resources},
    scalar::Quantities,
};
use crate::model::{self, Entry, Footprint, Name, Object, ObjectKey, Resident, ResourceList, combine};

shapes! {
    pub struct Pod {
        metadata: Metadata,
        spec: PodSpec,
        status: Status,
    }

    pub struct Status {
        phase: Name,
        nominated_node_name: Name,
        conditions: Vec<Condition>,
        container_statuses: Vec<ContainerStatus>,
        init_container_statuses: Vec<ContainerStatus>,
    }

    pub struct Condition {
        r#type: Name,
        reason: Name,
    }

    pub struct ContainerStatus {
        name: Name,
        resources: Resources,
        allocated_resources: Quantities,
    }
}

impl Shape for Pod {
    fn entry(self, key: &ObjectKey) -> Result<Entry, DecodeError> {
        let (metadata, spec, mut status) =
            (self.metadata.unwrap_or_default(), self.spec.unwrap_or_default(), self.status.unwrap_or_default());
        if matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")) {
            return Ok(Entry::default());
        }
        let sign_of = autoscaler::of_pod(&metadata, &spec);
        let mut pod = model::Pod { metadata: metadata.in_namespace(&key.namespace), spec: spec.into() };
        let nominated = pod.spec.node_name.is_none();
        let Some(node) = pod.spec.node_name.take().or(non_empty(status.nominated_node_name.take())) else {
            return Ok(Entry { object: None, sign_of });
        };
        // A stored pod has these already, but one that was written by hand may not.
        pod.spec.apply_defaults();
        status.hold_resizes(&mut pod.spec);
        Ok(Entry {
            object: Some(Object::Pod(Box::new(Resident { node, nominated, footprint: Footprint::of(&pod) }))),
            sign_of,
        })
    }
}

impl Status {
    /// While a container is resized, the scheduler counts the most of what it wants, has and was granted.
    fn hold_resizes(self, spec: &mut model::PodSpec) {
        let is_refusal = |one: &Condition| {
            one.r#type.as_deref() == Some("PodResizePending") && one.reason.as_deref() == Some("Infeasible")
        };
        let infeasible = self.conditions.iter().flatten().any(is_refusal);
        for status in [self.container_statuses, self.init_container_statuses].into_iter().flatten().flatten() {
            let sidecars = spec.init_containers.iter_mut().filter(|container| container.sidecar);
            let container = spec
                .containers
                .iter_mut()
                .chain(sidecars)
                .find(|container| Some(&container.name) == status.name.as_ref());
            let (Some(container), Some(actual)) = (container, status.resources) else { continue };
            let requests = &mut container.resources.requests;
            if infeasible {
                requests.clear();
            }
            for list in [actual.requests, status.allocated_resources] {
                combine(requests, &or_default::<_, ResourceList>(list), Ord::max);
            }
        }
    }
}
