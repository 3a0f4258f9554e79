//! The running pods that belong to a workload.

use crate::{
    index::{Cluster, IndexKey, Namespaces, PodSet},
    model::{LabelSelector, Name, Owner, Requirement, Workload},
};

/// The pods that a workload's new pods replace. For a Pod, that is the pod of the same name.
pub fn of(workload: &Workload, cluster: &Cluster) -> PodSet {
    let namespace = &workload.metadata.namespace;
    let mut pods = of_owner(workload.as_owner(), namespace, cluster);
    // An operator's pods often belong to objects in between, and only a label ties them to the
    // custom resource.
    if let Some((key, value)) = workload.name_label() {
        let selector = LabelSelector::from_iter([Requirement::equals(key.clone(), value.clone())]);
        let namespaces = Namespaces::Listed(std::slice::from_ref(namespace));
        pods.union_with(&cluster.pods.selected(&selector, namespaces));
    }
    pods
}

pub fn of_owner(owner: Owner, namespace: &Name, cluster: &Cluster) -> PodSet {
    if owner.kind == "Pod" {
        return cluster
            .pods
            .find(namespace, &owner.name)
            .into_iter()
            .collect();
    }
    cluster
        .pods
        .with_key(IndexKey::Owner(namespace.clone(), owner))
}

/// Those of `pods` that have no `deletionTimestamp`.
pub fn not_deleting(pods: &PodSet, cluster: &Cluster) -> PodSet {
    let mut staying = pods.clone();
    cluster.pods.subtract_deleting(&mut staying);
    staying
}
