//! How many replicas can run, with each placed one taking its room and repelling its peers.

use std::sync::Arc;

use super::{Audience, Case, template::REVISION};
use crate::{
    fit::Changes,
    model::{Footprint, WorkloadKind},
};

/// Each placement is a whole fit, and the API server waits.
const PLACED_IN_ADMISSION: usize = 32;
const PLACED_FOR_OPERATOR: usize = 5000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Replicas {
    pub wanted: usize,
    pub fit: usize,
}

#[derive(Default)]
pub struct Placed {
    pub replicas: Replicas,
    /// Why the next one cannot run, without a full stop.
    pub stuck: Option<String>,
    /// The cluster with all of them on it, if each was placed.
    pub outcome: Option<Changes>,
}

impl Case<'_> {
    pub(super) fn place_replicas(&self) -> Placed {
        let counted = |wanted, fit| Placed { replicas: Replicas { wanted, fit }, ..Placed::default() };
        let wanted = self.workload.replicas;
        if self.workload.kind == WorkloadKind::DaemonSet {
            return counted(self.fit.possible.len(), self.fit.feasible.len());
        }
        if self.fit.feasible.is_empty() {
            return counted(wanted, 0);
        }
        if self.workload.kind == WorkloadKind::Pod {
            return counted(1, 1);
        }
        if let Some(fit) = self.fit.room_for_copies(wanted) {
            return counted(wanted, fit);
        }
        let budget = if self.judge.audience == Audience::Admission { PLACED_IN_ADMISSION } else { PLACED_FOR_OPERATOR };
        let mut changes = Changes::clone(self.fit.question.changes);
        for index in 0..wanted.min(budget) {
            if let Err(stuck) = self.place(index, &mut changes) {
                return Placed { stuck: Some(stuck), ..counted(wanted, index) };
            }
        }
        if wanted <= budget {
            return Placed { outcome: Some(changes), ..counted(wanted, wanted) };
        }
        // The rest are taken to fit, unless there are too few domains.
        counted(wanted, self.fit.domain_limit().map_or(wanted, |(_, domains)| domains.min(wanted)))
    }

    fn place(&self, index: usize, changes: &mut Changes) -> Result<(), String> {
        let numbered = self
            .workload
            .first_ordinal
            .map(|_| self.judge.make(self.workload, index, REVISION))
            .transpose()
            .map_err(|broken| broken.message)?;
        let pod = &numbered.as_ref().unwrap_or(self.made).pod;
        let fit = self.judge.fit(pod, self.fit.question.requests, changes);
        let Some(node) = self.judge.cluster.nodes.in_order(&fit.feasible).next() else {
            let diagnosis = Case { fit: &fit, ..*self }.diagnosis();
            let why = if fit.possible.is_empty() { diagnosis.never() } else { diagnosis.waits() };
            return Err(why.message.trim_end_matches('.').into());
        };
        let volumes = fit.volumes_taken_on(node);
        let same = changes.added.last().filter(|_| numbered.is_none()).map(|(_, footprint)| footprint.clone());
        changes.added.push((node, same.unwrap_or_else(|| Arc::new(Footprint::of(pod)))));
        changes.bound_volumes.extend(volumes);
        Ok(())
    }
}
