//! Pods and workloads as an audit needs them: with what they ask for, and not only what they take.

use std::sync::Arc;

use crate::model::{
    Controller, Kind, List, Name, ObjectKey, Pod, Timestamp, VolumeSource, Workload,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    Pod(PodRecord),
    Workload(Box<Workload>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodRecord {
    pub name: Name,
    pub uid: Option<Name>,
    /// Absent while it waits for one.
    pub node: Option<Name>,
    pub started: Option<Timestamp>,
    pub health: Health,
    pub template: Arc<Template>,
}

/// As a disruption budget sees it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Health {
    /// Still in the phase Pending, which no budget guards.
    Starting,
    Unready,
    Ready,
}

/// What the replicas of one revision have in common, so that it is kept and examined once.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Template {
    /// Without a name or a node.
    pub pod: Pod,
    /// All of them, and not only its controller.
    pub owners: List<Controller>,
    /// It has an `emptyDir` or a `hostPath`.
    pub local_storage: bool,
}

impl Template {
    pub fn of(pod: &Pod, owners: List<Controller>, local_storage: bool) -> Self {
        let mut pod = pod.clone();
        pod.metadata.name = Name::default();
        // Each pod's service account token is a volume with a random name.
        pod.spec
            .volumes
            .retain(|volume| volume.source != VolumeSource::Other);
        pod.merge_label_keys();
        Self {
            pod,
            owners,
            local_storage,
        }
    }
}

impl PodRecord {
    pub fn namespace(&self) -> &Name {
        &self.template.pod.metadata.namespace
    }

    pub fn key(&self) -> ObjectKey {
        ObjectKey::new(Kind::Pod, self.namespace().clone(), self.name.clone())
    }

    /// With its name, and still without its node.
    pub fn to_pod(&self) -> Pod {
        let mut pod = self.template.pod.clone();
        pod.metadata.name = self.name.clone();
        pod
    }

    /// What a person would call it: its Deployment, else its owner, else the pod itself.
    pub fn workload(&self) -> Controller {
        let Template { pod, owners, .. } = &*self.template;
        let owner = pod.metadata.controller.as_ref().or(owners.first());
        let top = owner.and_then(|owner| owner.and_above(&pod.metadata.labels).last());
        top.unwrap_or_else(|| Controller {
            kind: "Pod".into(),
            name: self.name.clone(),
        })
    }
}
