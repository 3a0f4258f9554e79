//! Which pods an audit may evict, in the descheduler's terms.

pub mod file;

use crate::model::{Effect, LabelSelector, Metadata, Name, Taint};

#[derive(Clone, Debug, Default)]
pub struct Policy {
    pub profiles: Vec<Profile>,
    /// The nodes whose pods it looks at.
    pub nodes: LabelSelector,
    pub max_per_node: Option<usize>,
    pub max_per_namespace: Option<usize>,
    pub max_total: Option<usize>,
    pub grace_seconds: Option<i64>,
    /// An eviction that fails gets an Event too.
    pub emit_failure_events: bool,
}

impl Policy {
    /// For an audit that is given none.
    pub fn berths_own() -> Self {
        let plugin = Strategy {
            check: Check::BerthsOwn,
            scope: Scope::default(),
        };
        let profile = Profile {
            evictor: Evictor {
                node_fit: true,
                ..Evictor::default()
            },
            plugins: vec![plugin],
        };
        Self {
            profiles: vec![profile],
            ..Self::default()
        }
    }

    /// In the order in which they run.
    pub fn plugins(&self) -> impl Iterator<Item = (&Evictor, &Strategy)> {
        self.profiles.iter().flat_map(|profile| {
            profile
                .plugins
                .iter()
                .map(|plugin| (&profile.evictor, plugin))
        })
    }
}

#[derive(Clone, Debug)]
pub struct Profile {
    pub evictor: Evictor,
    pub plugins: Vec<Strategy>,
}

/// One of the descheduler's plugins, with its arguments.
#[derive(Clone, Debug)]
pub struct Strategy {
    pub check: Check,
    pub scope: Scope,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Check {
    /// Lasting NoSchedule taints, the node selector, required node affinity and required anti-affinity.
    BerthsOwn,
    Taints(TaintFilter),
    RequiredAffinity,
    PreferredAffinity,
}

/// Its entries are `key` or `key=value`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TaintFilter {
    /// Absent, it means all.
    pub included: Option<Vec<Name>>,
    pub excluded: Vec<Name>,
    pub prefer_no_schedule: bool,
}

impl TaintFilter {
    pub fn covers(&self, taint: &Taint) -> bool {
        let is_pair = |entry: &Name| {
            !taint.value.is_empty() && entry.split_once('=') == Some((&taint.key, &taint.value))
        };
        let lists = |entries: &[Name]| {
            entries
                .iter()
                .any(|entry| *entry == taint.key || is_pair(entry))
        };
        (taint.effect == Effect::NoSchedule
            || taint.effect == Effect::PreferNoSchedule && self.prefer_no_schedule)
            && self.included.as_deref().is_none_or(lists)
            && !lists(&self.excluded)
    }
}

/// Some pods. By default, all.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Empty, it means all.
    pub namespaces: Vec<Name>,
    pub other_than: Vec<Name>,
    pub labels: LabelSelector,
}

impl Scope {
    pub fn holds(&self, pod: &Metadata) -> bool {
        (self.namespaces.is_empty() || self.namespaces.contains(&pod.namespace))
            && !self.other_than.contains(&pod.namespace)
            && self.labels.matches(&pod.labels)
    }
}

/// The arguments of `DefaultEvictor`.
#[derive(Clone, Debug)]
pub struct Evictor {
    pub protections: Vec<Protection>,
    /// Narrows [`Protection::PodsWithPVC`], unless it is empty.
    pub protected_classes: Vec<Name>,
    pub priority_threshold: Option<Threshold>,
    pub labels: LabelSelector,
    pub namespace_labels: LabelSelector,
    pub min_age_seconds: Option<i64>,
    pub min_replicas: usize,
    pub heeds_no_eviction: bool,
    pub node_fit: bool,
    /// Where `node_fit` looks for a place.
    pub nodes: LabelSelector,
}

impl Default for Evictor {
    fn default() -> Self {
        Self {
            protections: Protection::DEFAULT.into(),
            protected_classes: Vec::new(),
            priority_threshold: None,
            labels: LabelSelector::default(),
            namespace_labels: LabelSelector::default(),
            min_age_seconds: None,
            min_replicas: 0,
            heeds_no_eviction: false,
            node_fit: false,
            nodes: LabelSelector::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize, serde::Serialize)]
pub enum Protection {
    DaemonSetPods,
    SystemCriticalPods,
    FailedBarePods,
    PodsWithLocalStorage,
    PodsWithPVC,
    PodsWithoutPDB,
    PodsWithResourceClaims,
}

impl Protection {
    pub const DEFAULT: [Self; 4] = [
        Self::DaemonSetPods,
        Self::SystemCriticalPods,
        Self::FailedBarePods,
        Self::PodsWithLocalStorage,
    ];
}

#[derive(Clone, Debug)]
pub enum Threshold {
    Value(i32),
    Class(Name),
}
