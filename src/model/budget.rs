//! A PodDisruptionBudget.

use super::LabelSelector;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Budget {
    /// Absent, it selects no pod.
    pub selector: Option<LabelSelector>,
    pub min_available: Option<Share>,
    pub max_unavailable: Option<Share>,
    /// From its status, if it has one. See [`Budget::spare`].
    pub reported_spare: Option<i64>,
    /// `unhealthyPodEvictionPolicy: AlwaysAllow`.
    pub lets_unready_go: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Share {
    Count(u32),
    Percent(u32),
}

impl Budget {
    /// How many ready pods may go; below 0 while too few are ready. `count` gives its pods, and those that are ready.
    pub fn spare(&self, count: impl FnOnce() -> (i64, i64)) -> i64 {
        self.reported_spare.unwrap_or_else(|| {
            let (pods, ready) = count();
            let of = |share| match share {
                Share::Count(count) => i64::from(count),
                Share::Percent(percent) => (i64::from(percent) * pods + 99) / 100,
            };
            ready
                - self
                    .max_unavailable
                    .map(|share| (pods - of(share)).max(0))
                    .or(self.min_available.map(of))
                    .unwrap_or(ready)
        })
    }
}
