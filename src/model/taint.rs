//! Taints, the tolerations that match them, and which taints are transient.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr, VariantNames};

use super::Name;
use crate::ecosystem;

/// What a taint does to a pod that does not tolerate it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Deserialize,
    Serialize,
    EnumString,
    IntoStaticStr,
    VariantNames,
)]
pub enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

impl Effect {
    /// The name in the API.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// A taint of a node or a pool. `Display` writes it as `kubectl taint` takes it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Taint {
    pub key: Name,
    pub value: Name,
    pub effect: Effect,
}

impl Taint {
    /// The key of the taint on a node that its cloud provider has yet to label.
    pub const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";

    /// What a pod must tolerate to be scheduled on a cordoned node.
    pub const CORDON: Self = Self {
        key: Name::new_static("node.kubernetes.io/unschedulable"),
        value: Name::new_static(""),
        effect: Effect::NoSchedule,
    };

    /// The two taints of a node whose kubelet has gone silent.
    pub const UNREACHABLE: [Self; 2] = [
        Self::unreachable(Effect::NoSchedule),
        Self::unreachable(Effect::NoExecute),
    ];

    const fn unreachable(effect: Effect) -> Self {
        Self {
            key: Name::new_static("node.kubernetes.io/unreachable"),
            value: Name::new_static(""),
            effect,
        }
    }

    /// Whether any of the tolerations matches it.
    pub fn tolerated_by(&self, tolerations: &[Toleration]) -> bool {
        self.first_match(tolerations).is_some()
    }

    /// Whether it keeps the scheduler from placing a pod with these tolerations.
    pub fn blocks_scheduling(&self, tolerations: &[Toleration]) -> bool {
        self.effect != Effect::PreferNoSchedule && !self.tolerated_by(tolerations)
    }

    /// Whether Kubernetes evicts a running pod with these tolerations, now or later. Only the
    /// first toleration that matches counts.
    pub fn evicts(&self, tolerations: &[Toleration]) -> bool {
        if self.effect != Effect::NoExecute {
            return false;
        }
        match self.first_match(tolerations) {
            Some(toleration) => toleration.expires,
            None => true,
        }
    }

    fn first_match<'a>(&self, tolerations: &'a [Toleration]) -> Option<&'a Toleration> {
        tolerations
            .iter()
            .find(|toleration| toleration.tolerates(self))
    }

    /// Whether its key is a well-known transient one, or matches one of the `configured` patterns.
    /// For a taint on a node, use `FilterContext::is_transient`, which adds pools' startup taints.
    pub fn has_transient_key(&self, configured: &[Name]) -> bool {
        ecosystem::find_key(ecosystem::TRANSIENT_TAINTS, &self.key).is_some()
            || configured
                .iter()
                .any(|pattern| ecosystem::matches(pattern, &self.key))
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.key)?;
        if !self.value.is_empty() {
            write!(f, "={}", self.value)?;
        }
        write!(f, ":{}", self.effect.name())
    }
}

/// A toleration of a pod.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Toleration {
    /// An empty key matches every key.
    pub key: Name,
    pub operator: TolerationOperator,
    /// `None` matches every effect.
    pub effect: Option<Effect>,
    /// Whether it has `tolerationSeconds`.
    pub expires: bool,
}

/// A toleration's operator and value, as a test of a taint's value.
///
/// Only an API server with the feature gate on accepts `Gt` and `Lt`, so berth honors them
/// wherever it meets them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum TolerationOperator {
    Exists,
    /// The default.
    Equal(Name),
    Gt(i64),
    Lt(i64),
    /// `Gt` or `Lt` without a valid number. It matches no value.
    Invalid,
    /// Any other operator. It matches no value either.
    Unknown(Name),
}

impl TolerationOperator {
    fn matches(&self, value: &Name) -> bool {
        match self {
            Self::Exists => true,
            Self::Equal(wanted) => wanted == value,
            Self::Gt(bound) => canonical_integer(value).is_some_and(|number| number > *bound),
            Self::Lt(bound) => canonical_integer(value).is_some_and(|number| number < *bound),
            Self::Invalid | Self::Unknown(_) => false,
        }
    }
}

impl Toleration {
    /// Tolerates this key with any value, for as long as the taint lasts.
    pub fn of_key(key: &str, effect: Option<Effect>) -> Self {
        Self {
            key: key.into(),
            operator: TolerationOperator::Exists,
            effect,
            expires: false,
        }
    }

    /// Tolerates exactly this taint.
    pub fn of_taint(taint: &Taint) -> Self {
        Self {
            operator: TolerationOperator::Equal(taint.value.clone()),
            ..Self::of_key(&taint.key, Some(taint.effect))
        }
    }

    /// Tolerates every taint.
    pub fn of_everything() -> Self {
        Self::of_key("", None)
    }

    /// The value that an `Equal` toleration asks for.
    pub fn value(&self) -> Option<&Name> {
        match &self.operator {
            TolerationOperator::Equal(value) => Some(value),
            _ => None,
        }
    }

    /// Its key, value and effect, as `kubectl taint` would write them.
    pub fn as_taint(&self) -> String {
        let value = self.value().map(|value| format!("={value}"));
        let effect = self.effect.map(|effect| format!(":{}", effect.name()));
        format!(
            "{}{}{}",
            self.key,
            value.unwrap_or_default(),
            effect.unwrap_or_default()
        )
    }

    /// Whether some taint that keeps pods off a node could match both.
    pub fn overlaps(&self, other: &Self) -> bool {
        let same_key = self.key.is_empty() || other.key.is_empty() || self.key == other.key;
        let same_value = match (self.value(), other.value()) {
            (Some(value), _) => other.operator.matches(value),
            (_, Some(value)) => self.operator.matches(value),
            (None, None) => true,
        };
        let same_effect = [Effect::NoSchedule, Effect::NoExecute]
            .into_iter()
            .any(|effect| {
                [self.effect, other.effect]
                    .iter()
                    .flatten()
                    .all(|written| *written == effect)
            });
        same_key && same_value && same_effect
    }

    /// Kubernetes' `ToleratesTaint`.
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.is_for(taint) && self.operator.matches(&taint.value)
    }

    /// Whether the key and the effect match, whatever the value.
    pub fn is_for(&self, taint: &Taint) -> bool {
        self.effect.is_none_or(|effect| effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
    }

    /// Whether it tolerates all that `other` does.
    pub fn covers(&self, other: &Self) -> bool {
        (self.key.is_empty() || self.key == other.key)
            && (self.effect.is_none() || self.effect == other.effect)
            && (self.operator == TolerationOperator::Exists || self.operator == other.operator)
    }
}

/// Parses a number as `Gt` and `Lt` tolerations do, which refuse a `+` and leading zeros.
pub fn canonical_integer(text: &str) -> Option<i64> {
    let number: i64 = text.parse().ok()?;
    if number.to_string() == text {
        Some(number)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn taint(key: &str) -> Taint {
        Taint {
            key: key.into(),
            ..Taint::CORDON
        }
    }

    #[test]
    fn well_known_and_configured_keys_are_transient() {
        let configured = [Name::from("example.com/*")];
        assert!(taint("karpenter.sh/disrupted").has_transient_key(&configured));
        assert!(taint("example.com/warming").has_transient_key(&configured));
        assert!(!taint("dedicated").has_transient_key(&configured));
    }
}
