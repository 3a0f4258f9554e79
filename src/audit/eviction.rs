//! How an eviction can end.

/// What came of asking the API server to evict a pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Evicted,
    /// A server-side dry run passed.
    DryRun,
    /// By a disruption budget.
    Refused(String),
    /// It was deleted, or another pod has taken its name.
    Gone,
    Failed(String),
    /// No clear answer came, so the pod may have been evicted.
    Unknown(String),
    NotTried(String),
}

impl Outcome {
    pub fn is_error(&self) -> bool {
        matches!(self, Self::Failed(_) | Self::Unknown(_) | Self::NotTried(_))
    }
}
