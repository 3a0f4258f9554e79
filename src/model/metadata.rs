//! An object's metadata, and the controller that owns it.

use super::{Labels, Map, Name, label};
use crate::ecosystem::{Field, Known};

/// Lets the descheduler evict a pod that it would otherwise protect.
pub const EVICT_ANNOTATION: &str = "descheduler.alpha.kubernetes.io/evict";
/// Asks the descheduler not to evict a pod.
pub const NO_EVICTION_ANNOTATION: &str = "descheduler.alpha.kubernetes.io/prefer-no-eviction";
/// Where the kubelet got a pod from. Any value but `api` marks a static pod.
pub const SOURCE_ANNOTATION: &str = "kubernetes.io/config.source";
/// Marks the API server's copy of a static pod.
pub const MIRROR_ANNOTATION: &str = "kubernetes.io/config.mirror";

/// The fields of an object's `metadata` that berth reads.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Metadata {
    /// It is empty while only `generateName` is set.
    pub name: Name,
    pub namespace: Name,
    pub labels: Labels,
    /// Only the annotations that berth reads.
    pub annotations: Map<Name>,
    pub controller: Option<Owner>,
    /// Whether the controller is a custom resource, whose kind may have a built-in one's name.
    pub has_custom_controller: bool,
    /// Whether the object has a `deletionTimestamp`.
    pub deleting: bool,
    /// Whether the object has a `uid`, and so has been through the API server.
    pub is_stored: bool,
}

/// An owner reference, usually the one with `controller: true`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Owner {
    pub kind: Name,
    pub name: Name,
}

/// The kinds that own `ReplicaSets`, each with the pod label that holds its revision's hash.
const REPLICA_SET_OWNERS: [(&str, &str); 2] = [
    ("Deployment", label::POD_TEMPLATE_HASH),
    ("Rollout", label::ROLLOUT_HASH),
];

impl Owner {
    /// This controller and then, if it is a ReplicaSet, the Deployment or Rollout that owns it.
    /// `labels` are those of one of its pods.
    pub fn with_parent(&self, labels: &Labels) -> impl Iterator<Item = Self> {
        let parents = REPLICA_SET_OWNERS
            .into_iter()
            .filter_map(|(kind, hash_label)| self.parent(kind, labels.get(hash_label)?));
        std::iter::once(self.clone()).chain(parents)
    }

    /// The CronJob that made this Job. It names its Jobs `<name>-<minutes since 1970>`.
    pub fn cron_job(&self) -> Option<Self> {
        let (name, minutes) = self.name.rsplit_once('-')?;
        let is_time = minutes.len() == 8 && minutes.bytes().all(|digit| digit.is_ascii_digit());
        (self.kind == "Job" && is_time).then(|| Self {
            kind: "CronJob".into(),
            name: name.into(),
        })
    }

    /// The objects that may have made this `RayCluster`. Its operator adds five random characters to their
    /// name, and before those it used to add `-raycluster`.
    pub fn ray_parents(&self) -> Vec<Self> {
        let split = self.name.rsplit_once('-');
        let Some((name, _)) =
            split.filter(|(_, random)| self.kind == "RayCluster" && random.len() == 5)
        else {
            return Vec::new();
        };
        let parent = |kind: &str| Self {
            kind: kind.into(),
            name: name.strip_suffix("-raycluster").unwrap_or(name).into(),
        };
        vec![parent("RayService"), parent("RayJob")]
    }

    /// A ReplicaSet is named `<parent>-<hash>`, so its parent is known without looking it up.
    fn parent(&self, kind: &str, hash: &str) -> Option<Self> {
        if self.kind != "ReplicaSet" {
            return None;
        }
        let name = self.name.strip_suffix(hash)?.strip_suffix('-')?;
        Some(Self {
            kind: kind.into(),
            name: name.into(),
        })
    }
}

impl Metadata {
    /// The first entry of a table that is among the labels or the annotations.
    pub fn find_known(&self, table: &'static [Known]) -> Option<&'static Known> {
        table.iter().find(|known| match known.field {
            Field::Annotation => has_known(&self.annotations, known),
            _ => has_known(&self.labels, known),
        })
    }

    /// Whether this is the API server's copy of a static pod.
    pub fn is_mirror(&self) -> bool {
        self.annotations.contains_key(MIRROR_ANNOTATION)
    }

    /// Whether the kubelet runs the pod from a file, or any source other than the API server.
    pub fn is_static(&self) -> bool {
        self.is_mirror()
            || self
                .annotations
                .get(SOURCE_ANNOTATION)
                .is_some_and(|source| source != "api")
    }

    /// Whether this is a mirror pod or a DaemonSet's pod. Those belong to one node before any
    /// webhook sees them.
    pub fn is_daemon_or_mirror(&self) -> bool {
        self.is_mirror()
            || self
                .controller
                .as_ref()
                .is_some_and(|controller| controller.kind == "DaemonSet")
    }
}

/// Whether some labels or annotations have this entry.
pub fn has_known(labels: &Labels, known: &Known) -> bool {
    labels.iter().any(|(key, value)| known.matches(key, value))
}
