//! Taints, and the tolerations that match them.

use std::fmt;

use super::Name;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Deserialize, serde::Serialize,
)]
pub enum Effect {
    NoSchedule,
    PreferNoSchedule,
    NoExecute,
}

impl Effect {
    pub fn name(self) -> &'static str {
        match self {
            Self::NoSchedule => "NoSchedule",
            Self::PreferNoSchedule => "PreferNoSchedule",
            Self::NoExecute => "NoExecute",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Taint {
    pub key: Name,
    pub value: Name,
    pub effect: Effect,
}

/// Taints that lift by themselves, or mark a node that will be replaced. A trailing `*` matches any ending.
const PASSING: &[&str] = &[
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
    /// On a node whose cloud provider has yet to label it.
    pub const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";

    /// What a pod must tolerate to land on a cordoned node.
    pub const CORDON: Self = Self {
        key: Name::new_static("node.kubernetes.io/unschedulable"),
        value: Name::new_static(""),
        effect: Effect::NoSchedule,
    };

    pub fn tolerated_by(&self, tolerations: &[Toleration]) -> bool {
        tolerations
            .iter()
            .any(|toleration| toleration.tolerates(self))
    }

    /// Whether it keeps the scheduler from placing a pod with these tolerations.
    pub fn repels(&self, tolerations: &[Toleration]) -> bool {
        self.effect != Effect::PreferNoSchedule && !self.tolerated_by(tolerations)
    }

    /// Whether Kubernetes deletes a running pod with these tolerations, now or later. Only the first that matches counts.
    pub fn expels(&self, tolerations: &[Toleration]) -> bool {
        self.effect == Effect::NoExecute
            && tolerations
                .iter()
                .find(|toleration| toleration.tolerates(self))
                .is_none_or(|first| first.expires)
    }

    pub fn is_transient(&self, also_passing: &[Name]) -> bool {
        PASSING
            .iter()
            .copied()
            .chain(also_passing.iter().map(Name::as_str))
            .any(|known| key_matches(known, &self.key))
    }
}

/// Equality, except that a trailing `*` in `pattern` matches any ending.
pub fn key_matches(pattern: &str, key: &str) -> bool {
    pattern
        .strip_suffix('*')
        .map_or(key == pattern, |prefix| key.starts_with(prefix))
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(
            f,
            "{}{equals}{}:{}",
            self.key,
            self.value,
            self.effect.name()
        )
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Toleration {
    /// Empty, it matches every key.
    pub key: Name,
    pub test: ValueTest,
    /// Absent, it matches every effect.
    pub effect: Option<Effect>,
    /// It has `tolerationSeconds`.
    pub expires: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ValueTest {
    Any,
    Equal(Name),
    /// Only an API server with the feature switched on accepts `Gt` and `Lt`, so a pod that has one means it.
    Above(i64),
    Below(i64),
    Nothing,
}

impl Toleration {
    pub fn of_key(key: &str, effect: Option<Effect>) -> Self {
        Self {
            key: key.into(),
            test: ValueTest::Any,
            effect,
            expires: false,
        }
    }

    pub fn tolerates(&self, taint: &Taint) -> bool {
        self.effect.is_none_or(|effect| effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && match &self.test {
                ValueTest::Any => true,
                ValueTest::Equal(value) => *value == taint.value,
                ValueTest::Above(bound) => {
                    canonical_integer(&taint.value).is_some_and(|value| value > *bound)
                }
                ValueTest::Below(bound) => {
                    canonical_integer(&taint.value).is_some_and(|value| value < *bound)
                }
                ValueTest::Nothing => false,
            }
    }
}

/// Tolerations compare only integers without `+` or leading zeros.
pub fn canonical_integer(text: &str) -> Option<i64> {
    text.parse()
        .ok()
        .filter(|number: &i64| number.to_string() == text)
}
