//! Whatever makes pods, a bare Pod included.

use super::{Claim, Kind, Metadata, Name, Pod, VolumeSource};
use crate::diagnostic::FieldPath;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WorkloadKind {
    Pod,
    Deployment,
    StatefulSet,
    DaemonSet,
    ReplicaSet,
    ReplicationController,
    Job,
    CronJob,
    Custom(Box<CustomKind>),
}

/// A kind that the configuration adds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CustomKind {
    pub group: Name,
    pub kind: Name,
    pub template: FieldPath,
    pub replicas: FieldPath,
}

impl WorkloadKind {
    pub fn built_in(group: &str, kind: &str) -> Option<Self> {
        Some(match (group, kind) {
            ("", "Pod") => Self::Pod,
            ("", "ReplicationController") => Self::ReplicationController,
            ("apps", "Deployment") => Self::Deployment,
            ("apps", "StatefulSet") => Self::StatefulSet,
            ("apps", "DaemonSet") => Self::DaemonSet,
            ("apps", "ReplicaSet") => Self::ReplicaSet,
            ("batch", "Job") => Self::Job,
            ("batch", "CronJob") => Self::CronJob,
            _ => return None,
        })
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Pod => "Pod",
            Self::Deployment => "Deployment",
            Self::StatefulSet => "StatefulSet",
            Self::DaemonSet => "DaemonSet",
            Self::ReplicaSet => "ReplicaSet",
            Self::ReplicationController => "ReplicationController",
            Self::Job => "Job",
            Self::CronJob => "CronJob",
            Self::Custom(custom) => &custom.kind,
        }
    }

    /// Where an object of this kind keeps its pod.
    pub fn template_path(&self) -> FieldPath {
        match self {
            Self::Pod => FieldPath::default(),
            Self::CronJob => FieldPath::of("spec.jobTemplate.spec.template"),
            Self::Custom(custom) => custom.template.clone(),
            _ => FieldPath::of("spec.template"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workload {
    pub kind: WorkloadKind,
    pub metadata: Metadata,
    /// The name, else `generateName`.
    pub display_name: Name,
    /// As written. For a Pod, the pod itself.
    pub template: Pod,
    /// How many pods it wants at once.
    pub replicas: usize,
    pub suspended: bool,
    /// The first ordinal, if its pods are numbered.
    pub first_ordinal: Option<usize>,
    pub claim_templates: Vec<(Name, Claim)>,
    /// A rolling update may take no old pod down until a new one runs.
    pub must_surge: bool,
    /// `berth/` keys that are written where they do nothing.
    pub misplaced: Vec<FieldPath>,
}

impl Workload {
    /// Whether objects of this kind can bear on its verdict.
    pub fn depends_on(&self, kind: Kind) -> bool {
        let spec = &self.template.spec;
        match kind {
            Kind::RuntimeClass => spec.runtime_class.is_some(),
            _ if kind.is_storage() => {
                !self.claim_templates.is_empty()
                    || spec.volumes.iter().any(|volume| volume.source != VolumeSource::Other)
            }
            _ => true,
        }
    }
}
