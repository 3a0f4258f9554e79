//! Whatever makes pods, a bare Pod included.

use super::{Claim, Kind, List, Metadata, Name, Pod, VolumeSource};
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

/// Each with its `apiVersion` and its `kind`.
static BUILT_IN: [(WorkloadKind, &str, &str); 8] = [
    (WorkloadKind::Pod, "v1", "Pod"),
    (
        WorkloadKind::ReplicationController,
        "v1",
        "ReplicationController",
    ),
    (WorkloadKind::Deployment, "apps/v1", "Deployment"),
    (WorkloadKind::StatefulSet, "apps/v1", "StatefulSet"),
    (WorkloadKind::DaemonSet, "apps/v1", "DaemonSet"),
    (WorkloadKind::ReplicaSet, "apps/v1", "ReplicaSet"),
    (WorkloadKind::Job, "batch/v1", "Job"),
    (WorkloadKind::CronJob, "batch/v1", "CronJob"),
];

impl WorkloadKind {
    pub fn built_in(group: &str, kind: &str) -> Option<Self> {
        let is_in_group =
            |api_version: &str| api_version.split_once('/').map_or("", |(own, _)| own) == group;
        BUILT_IN
            .iter()
            .find(|(_, api_version, name)| *name == kind && is_in_group(api_version))
            .map(|(known, ..)| known.clone())
    }

    /// The `apiVersion` and `kind` that these misspell, if they do. A custom resource's group has a dot, and is left alone.
    pub fn meant_by(group: &str, kind: &str) -> Option<(&'static str, &'static str)> {
        let near = crate::text::nearest(kind.trim(), BUILT_IN.iter().map(|(.., name)| *name));
        let meant = BUILT_IN
            .iter()
            .find(|(.., name)| *name == kind.trim() || Some(*name) == near)
            .filter(|_| !group.contains('.'))?;
        Some((meant.1, meant.2))
    }

    pub fn all_built_in() -> impl Iterator<Item = Self> {
        BUILT_IN.iter().map(|(kind, ..)| kind.clone())
    }

    pub fn group(&self) -> &str {
        match self {
            Self::Custom(custom) => &custom.group,
            _ => BUILT_IN
                .iter()
                .find(|(known, ..)| known == self)
                .and_then(|(_, version, _)| version.split_once('/'))
                .map_or("", |(group, _)| group),
        }
    }

    /// What kubectl takes for this kind on its command line.
    pub fn spellings(&self) -> impl Iterator<Item = String> + use<> {
        let short = match self {
            Self::Pod => Some("po"),
            Self::Deployment => Some("deploy"),
            Self::StatefulSet => Some("sts"),
            Self::DaemonSet => Some("ds"),
            Self::ReplicaSet => Some("rs"),
            Self::ReplicationController => Some("rc"),
            Self::CronJob => Some("cj"),
            Self::Job | Self::Custom(_) => None,
        };
        let name = self.name().to_ascii_lowercase();
        [format!("{name}s"), name]
            .into_iter()
            .chain(short.map(Into::into))
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Custom(custom) => &custom.kind,
            _ => BUILT_IN
                .iter()
                .find(|(known, ..)| known == self)
                .map_or("", |(.., name)| name),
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
    pub claim_templates: List<(Name, Claim)>,
    /// A rolling update may take no old pod down until a new one runs.
    pub must_surge: bool,
    /// A Job in the cluster that fails for good if it loses a pod.
    pub on_last_try: bool,
    /// `berth/` keys that are written where they do nothing.
    pub misplaced: List<FieldPath>,
}

impl From<Pod> for Workload {
    fn from(pod: Pod) -> Self {
        Self {
            kind: WorkloadKind::Pod,
            metadata: pod.metadata.clone(),
            display_name: pod.metadata.name.clone(),
            template: pod,
            replicas: 1,
            suspended: false,
            first_ordinal: None,
            claim_templates: List::new(),
            must_surge: false,
            on_last_try: false,
            misplaced: List::new(),
        }
    }
}

impl Workload {
    /// Whether objects of this kind can bear on its verdict.
    pub fn depends_on(&self, kind: Kind) -> bool {
        let spec = &self.template.spec;
        match kind {
            Kind::RuntimeClass => spec.runtime_class.is_some(),
            _ if kind.is_storage() => {
                !self.claim_templates.is_empty()
                    || spec
                        .volumes
                        .iter()
                        .any(|volume| volume.source != VolumeSource::Other)
            }
            _ => kind.bears_on_verdicts(),
        }
    }
}
