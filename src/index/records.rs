//! Every pod and workload in full, which only an audit needs.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashSet;

use crate::model::{Kind, Name, ObjectKey, Owner, PodRecord, Record, ReplicaTemplate, Workload};

/// The pods and workloads of a cluster, with their own scheduling constraints.
#[derive(Clone, Debug, Default)]
pub struct Records {
    /// The pods by namespace and then by name.
    pods: BTreeMap<Name, BTreeMap<Name, PodRecord>>,
    /// One copy of each distinct template, which its pods share.
    templates: HashSet<Arc<ReplicaTemplate>>,
    workloads: BTreeMap<ObjectKey, Workload>,
    /// The templates of each custom resource, by its group, kind, namespace and name.
    custom: BTreeMap<[Name; 4], Vec<Workload>>,
}

impl Records {
    /// Every pod, sorted by namespace and name.
    pub fn pods(&self) -> impl Iterator<Item = &PodRecord> {
        self.pods.values().flat_map(BTreeMap::values)
    }

    /// The pods of one namespace, sorted by name.
    pub fn pods_in(&self, namespace: &str) -> impl Iterator<Item = &PodRecord> + use<'_> {
        let in_namespace = self.pods.get(namespace);
        in_namespace.into_iter().flat_map(BTreeMap::values)
    }

    /// Every workload, with the built-in kinds first.
    pub fn workloads(&self) -> impl Iterator<Item = &Workload> {
        self.workloads
            .values()
            .chain(self.custom.values().flatten())
    }

    /// Adds or replaces the custom resource that has these templates.
    pub fn set_custom(&mut self, templates: Vec<Workload>) {
        if let Some(Workload { kind, metadata, .. }) = templates.first() {
            let key = [
                kind.group(),
                kind.name(),
                &metadata.namespace,
                &metadata.name,
            ];
            self.custom.insert(key.map(Name::from), templates);
        }
    }

    /// The workload that an owner reference in `namespace` points to.
    fn workload(&self, namespace: &Name, owner: &Owner) -> Option<&Workload> {
        let kind = Kind::ALL.iter().find(|kind| kind.name() == owner.kind)?;
        let key = ObjectKey::new(*kind, namespace.clone(), owner.name.clone());
        self.workloads.get(&key)
    }

    /// The pod's nearest owner whose template is known.
    pub fn owner_of(&self, pod: &PodRecord) -> Option<&Workload> {
        if let Some(controller) = &pod.template.pod.metadata.controller
            && let Some(owner) = self.workload(pod.namespace(), controller)
        {
            return Some(owner);
        }
        self.workload(pod.namespace(), &pod.workload())
    }

    /// Whether the owner's template sets `nodeName` to the pod's node. The pod
    /// itself cannot tell, because the scheduler sets the same field.
    pub fn is_pinned(&self, pod: &PodRecord) -> bool {
        let Some(owner) = self.owner_of(pod) else {
            return false;
        };
        pod.node.is_some() && owner.template.spec.node_name == pod.node
    }

    /// Adds, replaces or removes one record.
    pub(super) fn set(&mut self, key: &ObjectKey, record: Option<Record>) {
        match record {
            Some(Record::Pod(pod)) => self.insert_pod(key, pod),
            Some(Record::Workload(workload)) => {
                self.workloads.insert(key.clone(), *workload);
            }
            None if key.kind == Kind::Pod => {
                if let Some(in_namespace) = self.pods.get_mut(&key.namespace) {
                    in_namespace.remove(&key.name);
                }
            }
            None => {
                self.workloads.remove(key);
            }
        }
    }

    fn insert_pod(&mut self, key: &ObjectKey, mut pod: PodRecord) {
        if let Some(shared) = self.templates.get(&pod.template) {
            pod.template = shared.clone();
        } else {
            self.templates.insert(pod.template.clone());
        }
        let in_namespace = self.pods.entry(key.namespace.clone()).or_default();
        in_namespace.insert(key.name.clone(), pod);
    }
}
