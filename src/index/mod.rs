//! The cluster as berth knows it, laid out so that a rule can ask about all nodes at once.
//!
//! The index answers questions such as "which nodes have this label" and "which have 2 CPUs free".
//! What the answers mean for a pod is decided in `scheduler`. Every query is charged to the limit
//! on work.
//!
//! ```text
//! Cluster::set ─┬─► Nodes     by label (LabelIndex), taint (PostingList) and resource (Column)
//!               │     ▲ each pod's requests
//!               ├─► Pods      identical pods in groups, found by IndexKey
//!               ├─► Objects   every other kind, by name, and Devices by pool and by node
//!               └─► Records   pods and workloads in full, for an audit only
//! ```
//!
//! A node is known by a small number, its [`NodeId`], and most answers are a [`NodeSet`], which has
//! one bit for each node.

mod column;
mod devices;
mod labels;
mod nodes;
mod objects;
mod pod_keys;
mod pods;
mod records;
mod set;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

pub use self::{
    column::Column,
    devices::{Devices, LocalDevices, ResourcePool, Slot, fingerprint},
    labels::LabelIndex,
    nodes::Nodes,
    objects::Objects,
    pod_keys::IndexKey,
    pods::{GroupId, Pods},
    records::Records,
    set::{NodeId, NodeSet, PostingList},
};
use crate::{
    model::{
        Autoscaler, DecodeOptions, Kind, KubeVersion, Metadata, Object, ObjectKey, PlannedClaim,
        Timestamp, ViewDetail, ViewEntry,
    },
    work::charge_each,
};

/// The steps that are charged for looking up a name in a tree.
const TREE_STEPS: usize = 6;

/// Everything that berth knows about one cluster, whether from watches or from files.
#[derive(Clone, Debug, Default)]
pub struct Cluster {
    pub nodes: Nodes,
    pub pods: Pods,
    pub objects: Objects,
    /// Pods and workloads in full, which are kept only with [`ViewDetail::Records`].
    pub records: Option<Records>,
    /// The version of Kubernetes, if it is known. It must be set before any pod is decoded.
    pub known_version: Option<KubeVersion>,
    pub read_time: ReadTime,
    /// The pod templates in the files that a command checks. Their pods may soon be there too.
    pub templates_in_files: Vec<Metadata>,
    /// For each autoscaler that was detected, the objects that show it. No set is empty.
    autoscaler_evidence: BTreeMap<Autoscaler, BTreeSet<ObjectKey>>,
    unreadable: BTreeSet<ObjectKey>,
    sync_errors: BTreeMap<Kind, SyncError>,
}

/// When the objects were read from the API server. Every age is measured from then.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ReadTime {
    /// Watches keep them current, or they were listed a moment ago.
    #[default]
    Now,
    /// They come from a snapshot that was taken at this time.
    At(Timestamp),
    /// They come from files that do not say.
    Unknown,
}

/// Why the index may not hold the current objects of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SyncError {
    /// The first list has not finished.
    NotListedYet,
    /// RBAC does not let berth read the kind.
    Forbidden,
    ListFailed,
    /// The watch has been broken since this time.
    StaleSince(Timestamp),
}

impl Cluster {
    /// An empty cluster that keeps this much of each pod and workload.
    pub fn new(detail: ViewDetail) -> Self {
        let records = match detail {
            ViewDetail::PodInfo => None,
            ViewDetail::Records => Some(Records::default()),
        };
        Self {
            records,
            ..Self::default()
        }
    }

    /// The same cluster, under this version of Kubernetes if one is given.
    pub fn with_version(mut self, version: Option<KubeVersion>) -> Self {
        self.known_version = version.or(self.known_version);
        self
    }

    /// How much this cluster keeps of each pod and workload.
    pub fn detail(&self) -> ViewDetail {
        match self.records {
            None => ViewDetail::PodInfo,
            Some(_) => ViewDetail::Records,
        }
    }

    /// The version whose rules apply.
    pub fn version(&self) -> KubeVersion {
        self.known_version.unwrap_or(KubeVersion::ASSUMED)
    }

    /// How to decode the objects that [`Self::set`] is given.
    pub fn decode_options(&self) -> DecodeOptions {
        DecodeOptions {
            detail: self.detail(),
            version: self.version(),
        }
    }

    /// The time at which the cluster was as it is here. `now` is the time on the clock.
    pub fn time(&self, now: Timestamp) -> Timestamp {
        match self.read_time {
            ReadTime::At(time) => time,
            ReadTime::Now | ReadTime::Unknown => now,
        }
    }

    /// Whether `time` was more than `seconds` before the cluster was read. Without either time,
    /// nothing counts as old.
    pub fn is_older_than(&self, time: Option<Timestamp>, seconds: i64, now: Timestamp) -> bool {
        self.read_time != ReadTime::Unknown
            && time.is_some_and(|time| self.time(now) - time > seconds)
    }

    /// Adds or replaces one object. An empty entry removes it.
    pub fn set(&mut self, key: &ObjectKey, entry: ViewEntry) {
        if let Some(records) = &mut self.records {
            records.set(key, entry.record);
        }
        self.set_autoscaler_evidence(key, entry.autoscaler);
        if matches!(entry.object, Some(Object::Unreadable)) {
            // The last readable version is out of date, so it must not stay.
            self.unreadable.insert(key.clone());
            self.remove_object(key);
            return;
        }
        self.unreadable.remove(key);
        match entry.object {
            Some(object) => self.insert_object(key, object),
            None => self.remove_object(key),
        }
    }

    /// Takes a pod off its resource claims, which releases those that no other pod uses, and gives
    /// it the planned ones.
    pub fn move_claims(&mut self, pod: &ObjectKey, planned: &[PlannedClaim]) {
        self.objects.move_claims(pod, planned);
    }

    fn insert_object(&mut self, key: &ObjectKey, object: Object) {
        let ObjectKey {
            namespace, name, ..
        } = key;
        match object {
            Object::Node(node) => self.nodes.set(name, Some(*node)),
            Object::Pod(pod) => self.pods.set(&mut self.nodes, namespace, name, Some(*pod)),
            other => self.objects.insert(key, other),
        }
    }

    fn remove_object(&mut self, key: &ObjectKey) {
        let ObjectKey {
            namespace, name, ..
        } = key;
        match key.kind {
            Kind::Node => self.nodes.set(name, None),
            Kind::Pod => self.pods.set(&mut self.nodes, namespace, name, None),
            _ => self.objects.remove(key),
        }
    }

    /// Records which autoscaler the object shows now, in place of any that it showed before.
    fn set_autoscaler_evidence(&mut self, key: &ObjectKey, autoscaler: Option<Autoscaler>) {
        self.autoscaler_evidence.retain(|_, keys| {
            keys.remove(key);
            !keys.is_empty()
        });
        if let Some(autoscaler) = autoscaler {
            let keys = self.autoscaler_evidence.entry(autoscaler).or_default();
            keys.insert(key.clone());
        }
    }

    /// The key of every object of one kind that has left anything in the index.
    ///
    /// A relist strikes each object that it receives from this set, and then removes the objects
    /// that remain. That way it needs no second index.
    pub fn keys(&self, kind: Kind) -> HashSet<ObjectKey> {
        let mut keys = HashSet::default();
        match kind {
            Kind::Node => {
                for name in self.nodes.names(self.nodes.all()) {
                    keys.insert(ObjectKey::new(kind, "", name.clone()));
                }
            }
            Kind::Pod => {
                for (namespace, name) in self.pods.names() {
                    keys.insert(ObjectKey::new(kind, namespace.clone(), name.clone()));
                }
            }
            _ => keys.extend(self.objects.of_kind(kind).map(|(key, _)| key.clone())),
        }
        let evidence = self.autoscaler_evidence.values().flatten();
        for key in evidence.chain(&self.unreadable) {
            if key.kind == kind {
                keys.insert(key.clone());
            }
        }
        keys
    }

    /// The autoscalers that some object shows to be installed.
    pub fn autoscalers(&self) -> impl Iterator<Item = Autoscaler> {
        self.autoscaler_evidence.keys().copied()
    }

    /// The nodes, pods and other objects that show an autoscaler to be installed.
    pub fn evidence_of(&self, autoscaler: Autoscaler) -> impl Iterator<Item = &ObjectKey> {
        charge_each(
            1,
            self.autoscaler_evidence
                .get(&autoscaler)
                .into_iter()
                .flatten(),
        )
    }

    /// Whether the cluster may have objects of a kind that the index lacks.
    pub fn may_lack(&self, kind: Kind) -> bool {
        self.sync_errors.contains_key(&kind) || self.unreadable().any(|key| key.kind == kind)
    }

    /// The same for one namespace, which another that is unreadable says nothing about.
    pub fn may_lack_namespace(&self, name: &str) -> bool {
        self.sync_errors.contains_key(&Kind::Namespace)
            || self
                .unreadable()
                .any(|key| key.kind == Kind::Namespace && key.name == name)
    }

    /// The objects that exist but could not be decoded.
    pub fn unreadable(&self) -> impl ExactSizeIterator<Item = &ObjectKey> {
        charge_each(1, self.unreadable.iter())
    }

    /// Records why a kind is out of sync, or with `None` that it is in sync.
    pub fn set_sync_error(&mut self, kind: Kind, error: Option<SyncError>) {
        match error {
            Some(error) => self.sync_errors.insert(kind, error),
            None => self.sync_errors.remove(&kind),
        };
    }

    /// Each kind that is out of sync, with the reason.
    pub fn sync_errors(&self) -> impl Iterator<Item = (Kind, SyncError)> {
        self.sync_errors.iter().map(|(kind, error)| (*kind, *error))
    }
}
