//! Workloads: the objects that create pods from a template, and bare Pods.

use std::sync::Arc;

use super::{
    Amounts, CustomKind, CustomTemplate, Kind, LabelSelector, List, Metadata, Name, Owner,
    PersistentVolumeClaim, Pod, PodPattern, Toleration, VolumeSource,
};
use crate::{diagnostic::FieldPath, text};

/// The names of one built-in workload kind.
struct BuiltInKind {
    kind: WorkloadKind,
    group: &'static str,
    api_version: &'static str,
    name: &'static str,
}

/// Defines [`WorkloadKind`] from its table. A row is:
///
/// ```text
/// Kind: group, apiVersion, kubectl's short name, the path of the pod template;
/// ```
macro_rules! workload_kinds {
    ($($kind:ident: $group:literal, $api_version:literal, $short_name:expr, $template:expr;)*) => {
        /// A kind of object that is a pod, or holds a pod template.
        #[derive(Clone, Debug, PartialEq, Eq)]
        pub enum WorkloadKind {
            $($kind,)*
            Custom(Arc<CustomKind>),
        }

        static BUILT_IN: &[BuiltInKind] = &[$(
            BuiltInKind {
                kind: WorkloadKind::$kind,
                group: $group,
                api_version: $api_version,
                name: stringify!($kind),
            },
        )*];

        impl WorkloadKind {
            /// The API group, which is empty for the core group.
            pub fn group(&self) -> &str {
                match self {
                    $(Self::$kind => $group,)*
                    Self::Custom(custom) => &custom.group,
                }
            }

            /// The `kind` field of its objects.
            pub fn name(&self) -> &str {
                match self {
                    $(Self::$kind => stringify!($kind),)*
                    Self::Custom(custom) => &custom.kind,
                }
            }

            /// The path from the root of an object to its pod template. It is empty for a Pod,
            /// and for a custom kind, whose objects may have several.
            pub fn template_path(&self) -> FieldPath {
                let path: Option<&'static str> = match self {
                    $(Self::$kind => $template,)*
                    Self::Custom(_) => None,
                };
                path.map(FieldPath::of).unwrap_or_default()
            }

            fn short_name(&self) -> Option<&'static str> {
                match self {
                    $(Self::$kind => $short_name,)*
                    Self::Custom(_) => None,
                }
            }
        }
    };
}

workload_kinds! {
    Pod:                   "",      "v1",       Some("po"),     None;
    ReplicationController: "",      "v1",       Some("rc"),     Some("spec.template");
    Deployment:            "apps",  "apps/v1",  Some("deploy"), Some("spec.template");
    StatefulSet:           "apps",  "apps/v1",  Some("sts"),    Some("spec.template");
    DaemonSet:             "apps",  "apps/v1",  Some("ds"),     Some("spec.template");
    ReplicaSet:            "apps",  "apps/v1",  Some("rs"),     Some("spec.template");
    Job:                   "batch", "batch/v1", None,           Some("spec.template");
    CronJob:               "batch", "batch/v1", Some("cj"),
        Some("spec.jobTemplate.spec.template");
}

impl WorkloadKind {
    /// The built-in kind with this API group and `kind` field.
    pub fn built_in(group: &str, kind: &str) -> Option<Self> {
        let known = BUILT_IN
            .iter()
            .find(|known| known.name == kind && known.group == group)?;
        Some(known.kind.clone())
    }

    /// Every built-in kind.
    pub fn all_built_in() -> impl Iterator<Item = Self> {
        BUILT_IN.iter().map(|known| known.kind.clone())
    }

    /// The `apiVersion` and `kind` of the built-in workload that a misspelt group and kind
    /// probably mean.
    pub fn did_you_mean(group: &str, kind: &str) -> Option<(&'static str, &'static str)> {
        // A group with a dot belongs to a custom resource, which may be called anything.
        if group.contains('.') {
            return None;
        }
        let kind = kind.trim();
        let nearest = text::nearest(kind, BUILT_IN.iter().map(|known| known.name));
        let meant = BUILT_IN
            .iter()
            .find(|known| known.name == kind || Some(known.name) == nearest)?;
        Some((meant.api_version, meant.name))
    }

    /// Whether a fault in such an object can be an error. That takes a built-in kind, or one that
    /// the configuration names.
    pub fn is_enforced(&self) -> bool {
        match self {
            Self::Custom(custom) => custom.is_enforced(),
            _ => true,
        }
    }

    /// The names that kubectl accepts for this kind: the plural, the singular and the short name.
    pub fn spellings(&self) -> impl Iterator<Item = String> + use<> {
        let singular = self.name().to_ascii_lowercase();
        let plural = format!("{singular}s");
        let short_name = self.short_name().map(String::from);
        [plural, singular].into_iter().chain(short_name)
    }
}

/// An object that creates pods, or a bare Pod. A custom resource is one for each of its templates.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workload {
    pub kind: WorkloadKind,
    pub metadata: Metadata,
    /// The object's name, or else its `generateName`.
    pub display_name: Name,
    /// The pod template as it is written, without defaults. For a Pod, it is the pod itself.
    pub template: Pod,
    /// For a custom resource, which of its templates that is.
    pub custom_template: Option<Box<CustomTemplate>>,
    /// How many pods the workload runs at once.
    pub replicas: usize,
    /// `spec.suspend` of a Job or a CronJob.
    pub suspended: bool,
    /// The number of the first pod, for a workload whose pods are numbered.
    pub first_ordinal: Option<usize>,
    /// A StatefulSet's `volumeClaimTemplates`, with their names.
    pub claim_templates: List<(Name, PersistentVolumeClaim)>,
    /// Whether `replicas` is only the default, so that applying the object leaves its count alone.
    pub omits_replicas: bool,
    /// It is `None` if an update may always stop an old pod first.
    pub surge: Option<Surge>,
    /// Whether this is a running Job that would exceed its backoff limit if it lost a pod.
    pub at_backoff_limit: bool,
    /// The paths of `berth/` keys that are written where they have no effect.
    pub misplaced_keys: List<FieldPath>,
    /// A Job's `spec.managedBy`, unless that is Kubernetes' own controller.
    pub managed_by: Option<Name>,
    /// The project, such as a queue, whose label is on a controller or on a CronJob's Jobs.
    pub placed_by: Option<&'static str>,
    /// The workload's first pod as the API server returned it from a dry run, if one was made.
    pub dry_run_pod: Option<Box<Pod>>,
}

/// How an update starts a new pod before it stops an old one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Surge {
    /// It does with fewer than this many replicas, for which `maxUnavailable` comes to 0. `field`
    /// holds that setting, unless it is a Deployment's.
    BelowReplicas {
        replicas: usize,
        field: Option<FieldPath>,
    },
    /// A DaemonSet does on each node.
    OnEachNode,
    /// The strategy in this field runs the new pods beside all the old ones.
    Always(FieldPath),
}

/// What the view keeps of a ReplicaSet or a StatefulSet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Controller {
    pub selector: LabelSelector,
    /// Old snapshots lack it.
    pub template: Option<TemplateSummary>,
}

/// Enough of a pod template to tell what admission has changed in the pods that were made from it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TemplateSummary {
    pub tolerations: List<Toleration>,
    /// The total of the containers, without the init containers.
    pub requests: Amounts,
}

/// The most replicas that a workload is to have, by a HorizontalPodAutoscaler or by `kubectl scale`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScaleTarget {
    pub workload: Owner,
    pub replicas: usize,
    /// The fewest.
    pub min_replicas: usize,
}

impl From<Pod> for Workload {
    fn from(pod: Pod) -> Self {
        Self {
            kind: WorkloadKind::Pod,
            metadata: pod.metadata.clone(),
            display_name: pod.metadata.name.clone(),
            template: pod,
            custom_template: None,
            replicas: 1,
            suspended: false,
            first_ordinal: None,
            claim_templates: List::new(),
            omits_replicas: false,
            surge: None,
            at_backoff_limit: false,
            misplaced_keys: List::new(),
            managed_by: None,
            placed_by: None,
            dry_run_pod: None,
        }
    }
}

impl Workload {
    /// The path from the root of the object to the pod template. It is empty for a Pod.
    pub fn template_path(&self) -> FieldPath {
        match &self.custom_template {
            Some(template) => template.path.clone(),
            None => self.kind.template_path(),
        }
    }

    /// The workload, as its pods' owner references name it.
    pub fn as_owner(&self) -> Owner {
        Owner {
            kind: self.kind.name().into(),
            name: self.metadata.name.clone(),
        }
    }

    /// The template, where a reader must be told which one is meant.
    pub fn template_to_name(&self) -> Option<&CustomTemplate> {
        let template = self.custom_template.as_deref();
        template.filter(|template| template.path != FieldPath::of("spec.template"))
    }

    /// Whether berth may deny it. A well-known custom kind is only warned of, until the
    /// configuration names it.
    pub fn is_enforced(&self) -> bool {
        let template = self.custom_template.as_ref();
        template.is_none_or(|template| template.traits.is_enforced)
    }

    /// The label and the value that an operator gives all the pods of a custom resource.
    pub fn name_label(&self) -> Option<(&Name, &Name)> {
        let WorkloadKind::Custom(custom) = &self.kind else {
            return None;
        };
        Some((custom.name_label.as_ref()?, &self.display_name))
    }

    pub fn pod_pattern(&self) -> PodPattern {
        match (&self.kind, &self.custom_template) {
            (_, Some(template)) => template.traits.pods,
            (WorkloadKind::DaemonSet, None) => PodPattern::DaemonSet,
            (WorkloadKind::Job | WorkloadKind::CronJob, None) => PodPattern::Job,
            (_, None) => PodPattern::ReplicaSet,
        }
    }

    /// Whether an update needs a place for one more pod than there are replicas.
    pub fn must_surge(&self) -> bool {
        match self.surge {
            Some(Surge::BelowReplicas { replicas, .. }) => self.replicas < replicas,
            Some(Surge::Always(_)) => true,
            Some(Surge::OnEachNode) | None => false,
        }
    }

    /// Whether it is a DaemonSet, or a custom kind that behaves like one.
    pub fn runs_on_every_node(&self) -> bool {
        self.pod_pattern() == PodPattern::DaemonSet
    }

    /// Whether its pods belong to their nodes before any webhook sees them.
    pub fn is_daemon_or_mirror(&self) -> bool {
        self.runs_on_every_node() || self.metadata.is_daemon_or_mirror()
    }

    /// Whether it needs a node in its own right. What a Deployment or a CronJob creates does not, since
    /// its owner stands for it. Nor does a revision that an operator has scaled to zero.
    pub fn needs_a_node(&self) -> bool {
        let metadata = &self.metadata;
        let stands_alone =
            metadata.controller.is_none() || (metadata.has_custom_controller && self.replicas > 0);
        stands_alone && !metadata.deleting && !self.is_daemon_or_mirror()
    }

    /// Whether objects of this kind can change the workload's verdict or its warnings.
    pub fn depends_on(&self, kind: Kind) -> bool {
        if kind == Kind::RuntimeClass {
            self.template.spec.runtime_class.is_some()
        } else if kind == Kind::ServiceAccount {
            self.template.spec.service_account.is_some()
        } else if kind.is_for_devices() {
            let spec = &self.template.spec;
            !spec.resource_claims.is_empty() || spec.names_extended_resource()
        } else if kind.is_storage() {
            self.uses_storage()
        } else {
            kind.is_watched()
        }
    }

    fn uses_storage(&self) -> bool {
        if !self.claim_templates.is_empty() {
            return true;
        }
        let mut volumes = self.template.spec.volumes.iter();
        volumes.any(|volume| volume.source != VolumeSource::Other)
    }
}
