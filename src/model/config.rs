//! What a platform team can configure, already checked.

use super::{Name, label};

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
        Self::ALL.into_iter().find(|mode| mode.name() == name).ok_or_else(|| {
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
pub struct Level {
    pub name: Name,
    pub label: Name,
    pub weight: i32,
}

impl Level {
    /// For a preference or a spread that is on no configured level.
    pub const DEFAULT_WEIGHT: i32 = 50;
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Config {
    pub fit: Mode,
    pub topology: Vec<Level>,
    pub ignore_nodes: Vec<Name>,
    pub passing_taints: Vec<Name>,
    pub scheduler_names: Vec<Name>,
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
                .map(|(name, label, weight)| Level { name: name.into(), label: label.into(), weight })
                .into(),
            ignore_nodes: Vec::new(),
            passing_taints: Vec::new(),
            scheduler_names: Vec::new(),
        }
    }
}

impl Config {
    /// A level's name and its label mean the same.
    pub fn level(&self, name_or_label: &str) -> Option<&Level> {
        self.topology.iter().find(|level| level.name == name_or_label || level.label == name_or_label)
    }

    pub fn schedules_as_default(&self, scheduler: &str) -> bool {
        matches!(scheduler, "default-scheduler" | "gke.io/optimize-utilization-scheduler")
            || self.scheduler_names.iter().any(|name| name == scheduler)
    }
}
