//! Every pod and workload in full, which only an audit needs.

use std::{collections::BTreeMap, sync::Arc};

use foldhash::HashSet;

use crate::model::{Controller, Kind, Name, ObjectKey, PodRecord, Record, Template, Workload};

#[derive(Clone, Debug, Default)]
pub struct Records {
    /// By namespace, then by name.
    pods: BTreeMap<Name, BTreeMap<Name, PodRecord>>,
    templates: HashSet<Arc<Template>>,
    workloads: BTreeMap<ObjectKey, Workload>,
}

impl Records {
    pub fn pods(&self) -> impl Iterator<Item = &PodRecord> {
        self.pods.values().flat_map(BTreeMap::values)
    }

    pub fn pods_in(&self, namespace: &str) -> impl Iterator<Item = &PodRecord> + use<'_> {
        self.pods
            .get(namespace)
            .into_iter()
            .flat_map(BTreeMap::values)
    }

    pub fn workloads(&self) -> impl Iterator<Item = &Workload> {
        self.workloads.values()
    }

    pub fn workload(&self, namespace: &Name, owner: &Controller) -> Option<&Workload> {
        let kind = Kind::ALL.iter().find(|kind| kind.name() == owner.kind)?;
        self.workloads.get(&ObjectKey::new(
            *kind,
            namespace.clone(),
            owner.name.clone(),
        ))
    }

    pub(super) fn set(&mut self, key: &ObjectKey, record: Option<Record>) {
        match record {
            Some(Record::Pod(mut pod)) => {
                match self.templates.get(&pod.template) {
                    Some(shared) => pod.template = shared.clone(),
                    None => drop(self.templates.insert(pod.template.clone())),
                }
                self.pods
                    .entry(key.namespace.clone())
                    .or_default()
                    .insert(key.name.clone(), pod);
            }
            Some(Record::Workload(workload)) => drop(self.workloads.insert(key.clone(), *workload)),
            None if key.kind == Kind::Pod => drop(
                self.pods
                    .get_mut(&key.namespace)
                    .map(|pods| pods.remove(&key.name)),
            ),
            None => drop(self.workloads.remove(key)),
        }
    }
}
