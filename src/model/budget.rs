//! `PodDisruptionBudgets`, and how many evictions each allows.

use super::LabelSelector;

/// A PodDisruptionBudget.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodDisruptionBudget {
    /// Without a selector, the budget covers no pod.
    pub selector: Option<LabelSelector>,
    pub min_available: Option<IntOrPercent>,
    pub max_unavailable: Option<IntOrPercent>,
    /// The value of [`PodDisruptionBudget::disruptions_allowed`] according to the budget's status,
    /// if it has one.
    pub status_disruptions_allowed: Option<i64>,
    /// Whether `unhealthyPodEvictionPolicy` is `AlwaysAllow`.
    pub always_evicts_unhealthy: bool,
}

/// A number of pods or a percentage of them, as in `minAvailable`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntOrPercent {
    Count(u32),
    Percent(u32),
}

impl PodDisruptionBudget {
    /// How many ready pods may be evicted. It is negative while too few are ready.
    ///
    /// For a budget without a status, `count` is called to give the number of its pods, and then
    /// the number of those that are ready.
    pub fn disruptions_allowed(&self, count: impl FnOnce() -> (i64, i64)) -> i64 {
        if let Some(reported) = self.status_disruptions_allowed {
            return reported;
        }
        let (pods, ready) = count();
        let desired_healthy = match (self.max_unavailable, self.min_available) {
            (Some(max_unavailable), _) => (pods - max_unavailable.of(pods)).max(0),
            (None, Some(min_available)) => min_available.of(pods),
            (None, None) => ready,
        };
        ready - desired_healthy
    }
}

impl IntOrPercent {
    /// The number of pods out of `total`. The disruption controller rounds a percentage up.
    fn of(self, total: i64) -> i64 {
        match self {
            Self::Count(count) => i64::from(count),
            Self::Percent(percent) => (i64::from(percent) * total + 99) / 100,
        }
    }
}
