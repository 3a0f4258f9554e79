//! The modes of the fit check, and of the review of changes to nodes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr, VariantNames};

use crate::text;

/// What the webhook does about a workload that does not fit, from most lenient to strictest.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    EnumString,
    IntoStaticStr,
    VariantNames,
)]
#[strum(serialize_all = "lowercase")]
pub enum Mode {
    /// Neither warns nor denies for fit. The verdict is still counted in the metrics.
    Skip,
    /// Warns, and denies nothing for its fit.
    Warn,
    /// Denies a workload that could never fit.
    #[default]
    Enforce,
    /// Also denies a workload that would have to wait.
    Strict,
}

// What the webhook does about a change to a node or a pool that strands a workload.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum NodeChangeMode {
    #[default]
    Skip,
    Warn,
    Enforce,
}

impl Mode {
    pub const ALL: [Self; 4] = [Self::Skip, Self::Warn, Self::Enforce, Self::Strict];

    /// The name in the configuration, in labels and in annotations.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Parses a mode. The error says what to write instead.
    pub fn named(name: &str) -> Result<Self, String> {
        if let Ok(mode) = name.parse() {
            return Ok(mode);
        }
        let suggestion = text::suggest(name, Self::VARIANTS.iter().copied());
        Err(format!("unknown mode {}{suggestion}", text::quoted(name)))
    }
}
