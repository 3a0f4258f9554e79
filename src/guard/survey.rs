//! One question about every stored workload, so that a costly one hides no other.

use std::{collections::BTreeSet, fmt};

use crate::{
    index::Cluster,
    model::{Kind, Name, Workload},
    work::{self, Exceeded, Limit},
};

/// About half a millisecond, which is enough for nearly every workload.
const FIRST_TRY: Limit = Limit {
    steps: 50_000,
    bytes: 2 << 20,
};

/// A workload as a message names it, such as `Deployment shop/ledger`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WorkloadName {
    pub namespace: Name,
    pub name: Name,
    pub kind: Name,
}

impl fmt::Display for WorkloadName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

/// The answers so far. They are valid at every step, since the limit on work may end the survey at any.
#[derive(Debug, Default)]
pub struct Survey {
    /// The workloads for which the answer is yes.
    pub found: BTreeSet<WorkloadName>,
    /// How many have no answer, because they are too large to keep or too costly to check.
    pub unchecked: usize,
}

impl Survey {
    /// Asks about each of the cluster's workloads. Those that need much work wait until the others are done.
    pub(super) fn take(
        &mut self,
        cluster: &Cluster,
        question: impl Fn(&Workload) -> Result<bool, Exceeded>,
    ) {
        let mut unanswered: Vec<_> = cluster.objects.workloads().collect();
        let unreadable = cluster.unreadable();
        let unreadable = unreadable.filter(|key| Kind::WORKLOADS.contains(&key.kind));
        self.unchecked = unanswered.len() + unreadable.count();
        for limit in [FIRST_TRY, Limit::FULL] {
            unanswered.retain(|workload| {
                // Once the caller's own limit is met, this ends the loop.
                work::charge(1);
                let Ok(Ok(is_found)) = limit.run(|| question(workload)) else {
                    return true;
                };
                self.record(workload, is_found);
                false
            });
        }
    }

    fn record(&mut self, workload: &Workload, is_found: bool) {
        self.unchecked -= 1;
        if is_found {
            self.found.insert(WorkloadName {
                namespace: workload.metadata.namespace.clone(),
                name: workload.metadata.name.clone(),
                kind: workload.kind.name().into(),
            });
        }
    }
}
