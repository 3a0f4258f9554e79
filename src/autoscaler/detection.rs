//! The signs that an autoscaler is at work. None of them says what its nodes look like, so berth
//! learns only that a pod which fits no node today may still get one.

use crate::{
    model::{Autoscaler, Name, ObjectKey, ViewEntry},
    wire::{
        DecodeError, IntoViewEntry, annotations::CLUSTER_AUTOSCALER_PREFIX, metadata::ObjectMeta,
        node::Node, pod::PodSpec, shapes, stored_pod::StoredPod, taint::Taint,
    },
};

/// The label and the taint of a node whose compute EKS manages.
const EKS_COMPUTE_TYPE: &str = "eks.amazonaws.com/compute-type";

/// The labels that usually hold the name of a pod's application.
const APP_LABELS: [&str; 3] = ["app", "k8s-app", "app.kubernetes.io/name"];

// Objects that are a sign by their mere presence.
shapes! {
    /// A compute class of GKE.
    pub struct ComputeClass {}

    /// cluster-autoscaler's status ConfigMap, or its leader election Lease.
    pub struct ClusterAutoscalerObject {}

    /// The CRD of Karpenter's NodePool.
    pub struct NodePoolDefinition {}
}

impl IntoViewEntry for ComputeClass {
    fn into_view_entry(self, _: &ObjectKey) -> Result<ViewEntry, DecodeError> {
        Ok(Autoscaler::Gke.into())
    }
}

impl IntoViewEntry for ClusterAutoscalerObject {
    fn into_view_entry(self, _: &ObjectKey) -> Result<ViewEntry, DecodeError> {
        Ok(Autoscaler::ClusterAutoscaler.into())
    }
}

impl IntoViewEntry for NodePoolDefinition {
    fn into_view_entry(self, _: &ObjectKey) -> Result<ViewEntry, DecodeError> {
        Ok(Autoscaler::Karpenter.into())
    }
}

/// The autoscaler that created or manages this node, if the node shows it.
pub fn of_node(node: &Node) -> Option<Autoscaler> {
    let no_metadata = ObjectMeta::default();
    let metadata = node.metadata.as_ref().unwrap_or(&no_metadata);
    if is_provisioned_by_gke(metadata) {
        Some(Autoscaler::Gke)
    } else if label(metadata, EKS_COMPUTE_TYPE) == "fargate"
        || taints(node).any(|taint| taint.key == EKS_COMPUTE_TYPE)
    {
        Some(Autoscaler::Fargate)
    } else if taints(node).any(is_cluster_autoscaler_taint) {
        Some(Autoscaler::ClusterAutoscaler)
    } else if !label(metadata, "karpenter.sh/nodepool").is_empty() {
        Some(Autoscaler::Karpenter)
    } else if has_cluster_autoscaler_annotation(metadata) {
        Some(Autoscaler::ClusterAutoscaler)
    } else {
        None
    }
}

/// The autoscaler that this pod runs, or that schedules it. The `safe-to-evict` annotation is not
/// a sign, because charts set it on every cluster.
pub fn of_pod(pod: &StoredPod) -> Option<Autoscaler> {
    if pod.has_terminated() {
        return None;
    }
    if pod
        .metadata
        .as_ref()
        .is_some_and(is_named_cluster_autoscaler)
    {
        return Some(Autoscaler::ClusterAutoscaler);
    }
    let spec = pod.spec.as_ref()?;
    if has_cluster_autoscaler_image(spec) {
        Some(Autoscaler::ClusterAutoscaler)
    } else if spec.scheduler_name.as_deref() == Some("fargate-scheduler") {
        Some(Autoscaler::Fargate)
    } else {
        None
    }
}

/// The value of a label, which is empty if the label is absent.
fn label<'a>(metadata: &'a ObjectMeta, key: &str) -> &'a str {
    metadata.label(key).map_or("", Name::as_str)
}

fn taints(node: &Node) -> impl Iterator<Item = &Taint> {
    node.spec.iter().flat_map(|spec| &spec.taints).flatten()
}

/// Node auto-provisioning, a compute class, or Autopilot, whose nodes' names start with `gk3-`.
fn is_provisioned_by_gke(node: &ObjectMeta) -> bool {
    label(node, "cloud.google.com/gke-nodepool").starts_with("nap-")
        || label(node, "cloud.google.com/gke-autoprovisioned") == "true"
        || !label(node, "cloud.google.com/compute-class").is_empty()
        || node.name.as_deref().unwrap_or_default().starts_with("gk3-")
}

fn is_cluster_autoscaler_taint(taint: &Taint) -> bool {
    taint.key.ends_with("ClusterAutoscaler") || taint.key.contains(CLUSTER_AUTOSCALER_PREFIX)
}

fn has_cluster_autoscaler_annotation(node: &ObjectMeta) -> bool {
    node.annotation_keys()
        .any(|key| key.starts_with(CLUSTER_AUTOSCALER_PREFIX))
}

fn is_named_cluster_autoscaler(pod: &ObjectMeta) -> bool {
    mentions_cluster_autoscaler(pod.name.as_ref())
        || APP_LABELS
            .iter()
            .any(|key| mentions_cluster_autoscaler(pod.label(key)))
}

fn has_cluster_autoscaler_image(spec: &PodSpec) -> bool {
    let mut containers = spec.containers.iter().flatten();
    containers.any(|container| mentions_cluster_autoscaler(container.image.as_ref()))
}

fn mentions_cluster_autoscaler(name: Option<&Name>) -> bool {
    name.is_some_and(|name| name.contains("cluster-autoscaler"))
}
