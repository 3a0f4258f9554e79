//! The signs that an autoscaler leaves. None of them tells what its nodes look like, so no more of them is read.

use super::{DecodeError, Shape, metadata::Metadata, pod::PodSpec};
use crate::model::{Autoscaler, Entry, Kind, Node, ObjectKey};

pub const NODE_ANNOTATIONS: &str = "cluster-autoscaler.kubernetes.io/";
const NAME: &str = "cluster-autoscaler";

shapes! {
    /// An object whose presence is all that counts.
    pub struct Sign {}
}

impl Shape for Sign {
    fn entry(self, key: &ObjectKey) -> Result<Entry, DecodeError> {
        Ok(Entry::from(match key.kind {
            Kind::ComputeClass => Autoscaler::Gke,
            Kind::Definition => Autoscaler::Karpenter,
            _ => Autoscaler::ClusterAutoscaler,
        }))
    }
}

pub fn of_node(node: &Node) -> Option<Autoscaler> {
    let label = |key: &str| node.labels.get(key).map_or("", |value| value.as_str());
    let tainted = |is_sign: fn(&str) -> bool| node.taints.iter().any(|taint| is_sign(&taint.key));
    if label("cloud.google.com/gke-nodepool").starts_with("nap-")
        || label("cloud.google.com/gke-autoprovisioned") == "true"
        || !label("cloud.google.com/compute-class").is_empty()
        || node.name.starts_with("gk3-")
    {
        Some(Autoscaler::Gke)
    } else if label("eks.amazonaws.com/compute-type") == "fargate"
        || tainted(|key| key == "eks.amazonaws.com/compute-type")
    {
        Some(Autoscaler::Fargate)
    } else if tainted(|key| key.ends_with("ClusterAutoscaler") || key.contains(NODE_ANNOTATIONS)) {
        Some(Autoscaler::ClusterAutoscaler)
    } else {
        (!label("karpenter.sh/nodepool").is_empty()).then_some(Autoscaler::Karpenter)
    }
}

pub fn of_node_annotations(node: &Metadata) -> Option<Autoscaler> {
    node.annotation_keys()
        .any(|key| key.starts_with(NODE_ANNOTATIONS))
        .then_some(Autoscaler::ClusterAutoscaler)
}

/// A pod's `safe-to-evict` annotation is no sign: charts set it on every cluster.
pub fn of_pod(metadata: &Metadata, spec: &PodSpec) -> Option<Autoscaler> {
    let labels = ["app", "k8s-app", "app.kubernetes.io/name"]
        .into_iter()
        .filter_map(|key| metadata.label(key));
    let images = spec
        .containers
        .iter()
        .flatten()
        .filter_map(|container| container.image.as_ref());
    if metadata
        .name
        .iter()
        .chain(labels)
        .chain(images)
        .any(|name| name.contains(NAME))
    {
        return Some(Autoscaler::ClusterAutoscaler);
    }
    (spec.scheduler_name.as_deref() == Some("fargate-scheduler")).then_some(Autoscaler::Fargate)
}
