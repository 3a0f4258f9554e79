//! Objects from which the API server fills in a pod.

use super::{Labels, List, ResourceList, Toleration};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Namespace {
    pub labels: Labels,
    /// What the `PodTolerationRestriction` plugin adds, where it is switched on.
    pub default_tolerations: List<Toleration>,
}

/// The requests that a container gets if it has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LimitRange(pub ResourceList);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PriorityClass {
    pub value: i32,
    pub is_default: bool,
    pub never_preempts: bool,
}

impl PriorityClass {
    /// Every cluster has these two.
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

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RuntimeClass {
    pub overhead: ResourceList,
    pub node_selector: Labels,
    pub tolerations: List<Toleration>,
}
