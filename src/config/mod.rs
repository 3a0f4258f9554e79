//! What a platform team can configure, already checked.

pub mod file;
mod prices;

pub use self::prices::OwnPrices;
use crate::model::{CustomKind, List, Name, Pool, Toleration, WorkloadKind, label};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    Skip,
    Warn,
    #[default]
    Enforce,
    Strict,
}

impl Mode {
    pub const ALL: [Self; 4] = [Self::Skip, Self::Warn, Self::Enforce, Self::Strict];

    pub fn name(self) -> &'static str {
        match self {
            Self::Skip => "skip",
            Self::Warn => "warn",
            Self::Enforce => "enforce",
            Self::Strict => "strict",
        }
    }

    /// Fails with what to write instead.
    pub fn named(name: &str) -> Result<Self, String> {
        Self::ALL
            .into_iter()
            .find(|mode| mode.name() == name)
            .ok_or_else(|| {
                format!(
                    "unknown mode {}{}",
                    crate::text::quoted(name),
                    crate::text::suggest(name, Self::ALL.map(Self::name))
                )
            })
    }
}

/// A failure domain, such as a zone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopologyLevel {
    pub name: Name,
    pub label: Name,
    pub weight: i32,
}

impl TopologyLevel {
    /// For a preference or a spread that is on no configured level.
    pub const DEFAULT_WEIGHT: i32 = 50;
}

#[derive(Clone, Debug, PartialEq)]
#[expect(
    clippy::struct_excessive_bools,
    reason = "each is a key of its own in the file"
)]
pub struct Config {
    pub fit: Mode,
    pub topology: Vec<TopologyLevel>,
    pub ignore_nodes: Vec<Name>,
    pub transient_taints: Vec<Name>,
    pub scheduler_names: Vec<Name>,
    pub pools: Vec<Pool>,
    /// The nodes and the known pools are all that there can be.
    pub autoscaler_declared: bool,
    pub workloads: Vec<CustomKind>,
    /// What another webhook adds to every pod.
    pub added_tolerations: List<Toleration>,
    pub pods_may_weaken_fit: bool,
    /// Admission answers show no node's labels or taints.
    pub brief_messages: bool,
    pub read_pods: bool,
    pub prices: OwnPrices,
}

impl Default for Config {
    fn default() -> Self {
        let levels = [
            ("region", label::REGION, 10),
            ("zone", label::ZONE, 20),
            ("rack", label::RACK, 40),
            ("host", label::HOSTNAME, 80),
        ];
        Self {
            fit: Mode::default(),
            topology: levels
                .map(|(name, label, weight)| TopologyLevel {
                    name: name.into(),
                    label: label.into(),
                    weight,
                })
                .into(),
            ignore_nodes: Vec::new(),
            transient_taints: Vec::new(),
            scheduler_names: Vec::new(),
            pools: Vec::new(),
            autoscaler_declared: false,
            workloads: Vec::new(),
            added_tolerations: List::new(),
            pods_may_weaken_fit: true,
            brief_messages: false,
            read_pods: true,
            prices: OwnPrices::default(),
        }
    }
}

impl Config {
    /// A level's name and its label mean the same.
    pub fn level(&self, name_or_label: &str) -> Option<&TopologyLevel> {
        self.topology
            .iter()
            .find(|level| level.name == name_or_label || level.label == name_or_label)
    }

    /// `None` for a kind that is not judged.
    pub fn workload_kind(&self, group: &str, kind: &str) -> Option<WorkloadKind> {
        let custom = || {
            self.workloads
                .iter()
                .find(|custom| custom.group == group && custom.kind == kind)
        };
        WorkloadKind::built_in(group, kind)
            .or_else(|| Some(WorkloadKind::Custom(Box::new(custom()?.clone()))))
    }

    /// How a message calls a label: by its level's name, if it has one.
    pub fn level_name<'a>(&'a self, label: &'a str) -> &'a str {
        self.level(label).map_or(label, |level| &level.name)
    }

    pub fn schedules_as_default(&self, scheduler: &str) -> bool {
        matches!(
            scheduler,
            "default-scheduler" | "gke.io/optimize-utilization-scheduler"
        ) || self.scheduler_names.iter().any(|name| name == scheduler)
    }
}
