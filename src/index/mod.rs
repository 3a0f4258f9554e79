//! The cluster as berth knows it, laid out so that a rule can ask about all nodes at once.
//!
//! The index answers questions such as "which nodes have this label" and "which have 2 CPUs free".
//! What the answers mean for a pod is decided in `scheduler`. Every query is charged to the limit
//! on work.
//!
//! ```text
//! Cluster::set ─┬─► Nodes     by label (LabelIndex), taint (PostingList) and resource (Column)
//!               │     ▲ each pod's requests
//!               ├─► Pods      by label, and in groups of like pods that are found by IndexKey
//!               ├─► Objects   every other kind, by name, and Devices by pool and by node
//!               └─► Records   pods and workloads in full, for an audit only
//! ```
//!
//! A node is known by a small number, its [`NodeId`], and most answers are a [`NodeSet`], which has
//! one bit for each node. A [`Simulation`] is a copy of the cluster that can be changed for the sake of
//! a question.

mod assumed;
mod column;
mod devices;
mod labels;
mod nodes;
mod objects;
mod pods;
mod records;
mod set;
mod shared_vec;
mod simulation;
#[cfg(test)]
mod tests;

use std::{
    borrow::Cow,
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use foldhash::HashSet;

pub use self::{
    assumed::Assumed,
    column::Column,
    devices::{Devices, LocalDevices, ResourcePool, Slot, fingerprint},
    labels::LabelIndex,
    nodes::Nodes,
    objects::Objects,
    pods::{Group, IndexKey, IndexedPod, Namespaces, PodId, PodSet, Pods},
    records::Records,
    set::{NodeId, NodeSet, PostingList},
    simulation::Simulation,
};
use crate::{
    model::{
        AssignedPod, Autoscaler, DecodeOptions, Kind, KubeVersion, Metadata, Name, Object,
        ObjectKey, Taint, Timestamp, ViewDetail, ViewEntry,
    },
    work::charge_each,
};

/// The steps that are charged for looking up a name in a tree.
const TREE_STEPS: usize = 6;

/// Everything that berth knows about one cluster, whether from watches or from files.
#[derive(Debug, Default)]
pub struct Cluster {
    pub nodes: Nodes,
    /// The pods that are bound to a node.
    pub pods: Pods,
    /// The Pending pods that have a `nominatedNodeName`.
    pub nominated_pods: Pods,
    pub objects: Arc<Objects>,
    /// What the pods of a simulation have done to volumes and claims.
    pub assumed: Arc<Assumed>,
    /// Pods and workloads in full, which are kept only with [`ViewDetail::Records`].
    pub records: Option<Records>,
    /// The version of Kubernetes, if it is known. It must be set before any pod is decoded.
    pub known_version: Option<KubeVersion>,
    pub read_time: ReadTime,
    /// The pod templates in the files that a command checks. Their pods may soon be there too.
    pub templates_in_files: Arc<[Metadata]>,
    /// For each autoscaler that was detected, the objects that show it. No set is empty.
    autoscaler_evidence: Arc<BTreeMap<Autoscaler, BTreeSet<ObjectKey>>>,
    unreadable: Arc<BTreeSet<ObjectKey>>,
    detail: ViewDetail,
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
        Self {
            records: (detail == ViewDetail::Records).then(Records::default),
            detail,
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
        self.detail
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

    /// Whether the taint is known to go away, matches one of the `configured` patterns, or is a
    /// startup taint of a pool.
    pub fn is_transient(&self, taint: &Taint, configured: &[Name]) -> bool {
        let mut pools = self.objects.pools();
        taint.has_transient_key(configured)
            || pools.any(|pool| pool.startup_taints.contains(&taint.key))
    }

    /// Adds or replaces one object. An empty entry removes it.
    pub fn set(&mut self, key: &ObjectKey, entry: ViewEntry) {
        if let Some(records) = &mut self.records {
            records.set(key, entry.record);
        }
        self.set_autoscaler_evidence(key, entry.autoscaler);
        if matches!(entry.object, Some(Object::Unreadable)) {
            // The last readable version is out of date, so it must not stay.
            Arc::make_mut(&mut self.unreadable).insert(key.clone());
            self.remove_object(key);
            return;
        }
        Arc::make_mut(&mut self.unreadable).remove(key);
        match entry.object {
            Some(object) => self.insert_object(key, object),
            None => self.remove_object(key),
        }
    }

    /// A copy without the records, which shares all that neither of the two changes later.
    fn shallow_copy(&self) -> Self {
        Self {
            nodes: self.nodes.clone(),
            pods: self.pods.clone(),
            nominated_pods: self.nominated_pods.clone(),
            objects: self.objects.clone(),
            assumed: self.assumed.clone(),
            records: None,
            known_version: self.known_version,
            read_time: self.read_time,
            templates_in_files: self.templates_in_files.clone(),
            autoscaler_evidence: self.autoscaler_evidence.clone(),
            unreadable: self.unreadable.clone(),
            detail: self.detail,
            sync_errors: self.sync_errors.clone(),
        }
    }

    fn insert_object(&mut self, key: &ObjectKey, object: Object) {
        match object {
            Object::Node(node) => self.nodes.set(&key.name, Some(*node)),
            Object::Pod(pod) => self.set_pod(key, Some(*pod)),
            other => Arc::make_mut(&mut self.objects).insert(key, other),
        }
    }

    fn remove_object(&mut self, key: &ObjectKey) {
        match key.kind {
            Kind::Node => self.nodes.set(&key.name, None),
            Kind::Pod => self.set_pod(key, None),
            _ => Arc::make_mut(&mut self.objects).remove(key),
        }
    }

    /// Adds, replaces or removes one pod, and keeps the totals of the nodes in step.
    fn set_pod(&mut self, key: &ObjectKey, pod: Option<AssignedPod>) {
        if let Some(id) = self.pods.find(&key.namespace, &key.name) {
            // Most events of a pod change nothing that is kept here.
            if pod.as_ref().is_some_and(|pod| self.is_same_pod(id, pod)) {
                return;
            }
            self.remove_bound_pod(id);
        }
        if let Some(id) = self.nominated_pods.find(&key.namespace, &key.name) {
            self.nodes
                .count_nominated_pod(self.nominated_pods.get(id).node, -1);
            self.nominated_pods.remove(id);
        }
        let Some(pod) = pod else {
            return;
        };
        let node = self.nodes.reserve_id(&pod.node);
        let pods = if pod.nominated {
            self.nodes.count_nominated_pod(node, 1);
            &mut self.nominated_pods
        } else {
            self.nodes.count_bound_pod(node, &pod.info, 1);
            &mut self.pods
        };
        pods.insert(&key.name, node, &pod.labels, Cow::Owned(pod.info));
    }

    fn is_same_pod(&self, id: PodId, pod: &AssignedPod) -> bool {
        let stored = self.pods.get(id);
        !pod.nominated
            && self.nodes.get(stored.node).name == pod.node
            && **stored.info == pod.info
            && self.pods.has_labels(id, &pod.labels)
    }

    fn remove_bound_pod(&mut self, id: PodId) {
        let pod = self.pods.get(id);
        self.nodes.count_bound_pod(pod.node, pod.info, -1);
        self.pods.remove(id);
    }

    /// Records which autoscaler the object shows now, in place of any that it showed before.
    fn set_autoscaler_evidence(&mut self, key: &ObjectKey, autoscaler: Option<Autoscaler>) {
        let evidence = Arc::make_mut(&mut self.autoscaler_evidence);
        evidence.retain(|_, keys| {
            keys.remove(key);
            !keys.is_empty()
        });
        if let Some(autoscaler) = autoscaler {
            let keys = evidence.entry(autoscaler).or_default();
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
                for pod in self.pods.iter().chain(self.nominated_pods.iter()) {
                    keys.insert(ObjectKey::new(
                        kind,
                        pod.info.namespace.clone(),
                        pod.name.clone(),
                    ));
                }
            }
            _ => keys.extend(self.objects.of_kind(kind).map(|(key, _)| key.clone())),
        }
        let evidence = self.autoscaler_evidence.values().flatten();
        for key in evidence.chain(&*self.unreadable) {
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
