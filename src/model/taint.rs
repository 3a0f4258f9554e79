//! Taints, the tolerations that match them, and which taints are transient.

use std::fmt;

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr, VariantNames};

use super::Name;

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

/// The keys of taints that go away by themselves, or that mark a node which will be replaced. A
/// trailing `*` matches any ending.
const WELL_KNOWN_TRANSIENT_KEYS: &[&str] = &[
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/unreachable",
    "node.kubernetes.io/unschedulable",
    "node.kubernetes.io/memory-pressure",
    "node.kubernetes.io/disk-pressure",
    "node.kubernetes.io/pid-pressure",
    "node.kubernetes.io/network-unavailable",
    "node.kubernetes.io/out-of-service",
    Taint::UNINITIALIZED,
    "node.cloudprovider.kubernetes.io/shutdown",
    "node.cluster.x-k8s.io/uninitialized",
    "cloud.google.com/impending-node-termination",
    "NodeWithImpairedVolumes",
    "aws-node-termination-handler/*",
    "ToBeDeletedByClusterAutoscaler",
    "DeletionCandidateOfClusterAutoscaler",
    "startup-taint.cluster-autoscaler.kubernetes.io/*",
    "status-taint.cluster-autoscaler.kubernetes.io/*",
    "ignore-taint.cluster-autoscaler.kubernetes.io/*",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "karpenter.sh/unregistered",
    "node.cilium.io/agent-not-ready",
    "ebs.csi.aws.com/agent-not-ready",
    "efs.csi.aws.com/agent-not-ready",
    "fsx.csi.aws.com/agent-not-ready",
    "s3.csi.aws.com/agent-not-ready",
    "cni.istio.io/not-ready",
    "readiness.k8s.io/*",
];

impl Taint {
    /// The key of the taint on a node that its cloud provider has yet to label.
    pub const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";

    /// What a pod must tolerate to be scheduled on a cordoned node.
    pub const CORDON: Self = Self {
        key: Name::new_static("node.kubernetes.io/unschedulable"),
        value: Name::new_static(""),
        effect: Effect::NoSchedule,
    };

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
        let well_known = WELL_KNOWN_TRANSIENT_KEYS.iter().copied();
        let mut patterns = well_known.chain(configured.iter().map(Name::as_str));
        patterns.any(|pattern| key_matches(pattern, &self.key))
    }
}

/// Equality, except that a trailing `*` in `pattern` matches any ending.
pub fn key_matches(pattern: &str, key: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(prefix) => key.starts_with(prefix),
        None => key == pattern,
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
    /// An unknown operator, or `Gt` or `Lt` without a valid number. It matches no value.
    Invalid,
}

impl TolerationOperator {
    fn matches(&self, value: &Name) -> bool {
        match self {
            Self::Exists => true,
            Self::Equal(wanted) => wanted == value,
            Self::Gt(bound) => canonical_integer(value).is_some_and(|number| number > *bound),
            Self::Lt(bound) => canonical_integer(value).is_some_and(|number| number < *bound),
            Self::Invalid => false,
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

    /// Kubernetes' `ToleratesTaint`.
    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.effect.is_none_or(|effect| effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && self.operator.matches(&taint.value)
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
