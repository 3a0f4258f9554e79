//! The objects from which the API server's admission plugins fill in a new pod.

use super::{Labels, List, ResourceList, Toleration};

/// A Namespace.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Namespace {
    pub labels: Labels,
    /// The tolerations that the `PodTolerationRestriction` plugin adds, where it is enabled.
    pub default_tolerations: List<Toleration>,
}

/// A LimitRange, as the default requests that it gives to a container.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LimitRange(pub ResourceList);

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
