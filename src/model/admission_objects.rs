//! The objects from which the API server's admission plugins fill in a new pod, or refuse it.

use super::{
    LabelSelector, Labels, List, Name, Requirement, ResourceList, ResourceRequirements, Toleration,
};

/// A Namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Namespace {
    pub labels: Labels,
    /// The tolerations that the `PodTolerationRestriction` plugin adds, where it is enabled.
    pub default_tolerations: List<Toleration>,
    /// If it is not empty, that plugin refuses a pod with any other toleration.
    pub allowed_tolerations: List<Toleration>,
    /// What the `PodNodeSelector` plugin or OpenShift adds to each pod's `nodeSelector`, where it
    /// is enabled.
    pub node_selector: Labels,
}

/// The new pods that a mutating webhook or policy is called for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MatchedPods {
    pub namespace_selector: LabelSelector,
    pub object_selector: LabelSelector,
}

impl MatchedPods {
    pub fn includes(&self, pod_labels: &Labels, namespace_labels: &Labels) -> bool {
        self.namespace_selector.matches(namespace_labels)
            && self.object_selector.matches(pod_labels)
    }
}

/// A LimitRange.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LimitRange {
    pub name: Name,
    /// What a container gets where it has no request or limit of its own.
    pub defaults: ResourceRequirements,
    pub container: ResourceBounds,
    pub pod: ResourceBounds,
    pub claim: ResourceBounds,
}

/// What a LimitRange allows to one type of object.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResourceBounds {
    pub min: ResourceList,
    pub max: ResourceList,
    /// `maxLimitRequestRatio`.
    pub max_ratio: ResourceList,
}

/// A ResourceQuota, without what is in use.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ResourceQuota {
    pub name: Name,
    pub hard: ResourceList,
    /// The quota holds for the pods that meet all of these. Each key is the name of a scope.
    pub scopes: List<Requirement>,
}

/// A PriorityClass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PriorityClass {
    pub value: i32,
    /// `globalDefault`.
    pub is_default: bool,
    /// Whether `preemptionPolicy` is `Never`.
    pub never_preempts: bool,
}

impl PriorityClass {
    /// One of the two classes that every cluster has, by name.
    pub fn built_in(name: &str) -> Option<Self> {
        let value = match name {
            "system-cluster-critical" => 2_000_000_000,
            "system-node-critical" => 2_000_001_000,
            _ => return None,
        };
        Some(Self {
            value,
            is_default: false,
            never_preempts: false,
        })
    }
}

/// A RuntimeClass, as what it adds to the pods that use it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RuntimeClass {
    pub overhead: ResourceList,
    pub node_selector: Labels,
    pub tolerations: List<Toleration>,
}
