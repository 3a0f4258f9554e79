//! How many replicas can run and where, with each placed one taking its room and repelling its peers.

use std::sync::Arc;

use super::{Audience, Evaluation, effective_pod::REVISION};
use crate::{
    index::NodeId,
    model::{PodInfo, WorkloadKind},
    scheduler::{Simulation, score::Scorer},
    work,
};

/// Each placement is a whole fit, and the API server waits.
const PLACED_IN_ADMISSION: usize = 32;
const PLACED_FOR_OPERATOR: usize = 5000;
/// An operator's limit on work grows by this with each replica placed. It is twice what one takes on 5,000 nodes.
const STEPS_A_REPLICA: u32 = 500_000;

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
    pub outcome: Option<Simulation>,
}

impl Evaluation<'_> {
    fn most_placed(&self) -> usize {
        if self.evaluator.audience == Audience::Admission {
            PLACED_IN_ADMISSION
        } else {
            PLACED_FOR_OPERATOR
        }
    }

    fn allow_for_next_replica(&self) {
        if self.evaluator.audience != Audience::Admission {
            work::refund(STEPS_A_REPLICA);
        }
    }

    /// Counts them, and places them one by one only if it must.
    pub(super) fn place_replicas(&self) -> Placed {
        let counted = |wanted, fit| Placed {
            replicas: Replicas { wanted, fit },
            ..Placed::default()
        };
        let wanted = self.workload.replicas;
        if self.workload.kind == WorkloadKind::DaemonSet {
            return counted(self.fit.possible.len(), self.fit.feasible.len());
        }
        if self.fit.feasible.is_empty() {
            return counted(wanted, 0);
        }
        if self.workload.kind == WorkloadKind::Pod
            || self.fit.has_independent_copies() && self.fit.feasible.len() >= wanted
        {
            return counted(wanted, wanted);
        }
        if self.fit.has_independent_copies() {
            return counted(
                wanted,
                self.fit
                    .room_for_copies()
                    .into_iter()
                    .fold(0, usize::saturating_add)
                    .min(wanted),
            );
        }
        match self.place_in_turn() {
            (simulation, Some(stuck)) => Placed {
                stuck: Some(stuck),
                ..counted(wanted, simulation.added.len())
            },
            (simulation, None) if wanted <= self.most_placed() => Placed {
                outcome: Some(simulation),
                ..counted(wanted, wanted)
            },
            // The rest are taken to fit, unless there are too few domains.
            _ => counted(
                wanted,
                self.fit
                    .domain_limit()
                    .map_or(wanted, |(_, domains)| domains.min(wanted)),
            ),
        }
    }

    pub(super) fn land(&self) -> Vec<NodeId> {
        if self.workload.kind == WorkloadKind::DaemonSet {
            return self
                .evaluator
                .cluster
                .nodes
                .in_order(&self.fit.feasible)
                .collect();
        }
        if !self.fit.has_independent_copies() {
            return self
                .place_in_turn()
                .0
                .added
                .into_iter()
                .map(|(node, _)| node)
                .collect();
        }
        // Such a copy takes a node from the others only by filling it, so the rules need not run again.
        let (mut scorer, mut feasible, mut room) = (
            self.scorer(),
            self.fit.feasible.clone(),
            self.fit.room_for_copies(),
        );
        let next = || {
            let node = scorer.best(&feasible)?;
            scorer.place(node);
            room[node] -= 1;
            feasible.set(node, room[node] > 0);
            self.allow_for_next_replica();
            Some(node)
        };
        std::iter::from_fn(next)
            .take(self.workload.replicas.min(self.most_placed()))
            .collect()
    }

    /// The cluster with those that were placed, and why the next was not.
    fn place_in_turn(&self) -> (Simulation, Option<String>) {
        let (mut simulation, mut scorer) = (
            Simulation::clone(self.fit.context.simulation),
            self.scorer(),
        );
        let stuck = (0..self.workload.replicas.min(self.most_placed()))
            .try_for_each(|index| self.place(index, &mut simulation, &mut scorer))
            .err();
        (simulation, stuck)
    }

    fn place(
        &self,
        index: usize,
        simulation: &mut Simulation,
        scorer: &mut Scorer<'_>,
    ) -> Result<(), String> {
        let numbered = self
            .workload
            .first_ordinal
            .map(|_| self.evaluator.make(self.workload, index, REVISION))
            .transpose()
            .map_err(|broken| broken.message)?;
        let pod = &numbered.as_ref().unwrap_or(self.effective).pod;
        let fit = self
            .evaluator
            .fit(pod, self.fit.context.requests, simulation);
        let node = scorer
            .best(&fit.feasible)
            .ok_or_else(|| Evaluation { fit: &fit, ..*self }.why_nowhere())?;
        let volumes = fit.volumes_taken_on(node);
        let same = simulation
            .added
            .last()
            .filter(|_| numbered.is_none())
            .map(|(_, info)| info.clone());
        simulation
            .added
            .push((node, same.unwrap_or_else(|| Arc::new(PodInfo::of(pod)))));
        simulation.bound_volumes.extend(volumes);
        scorer.place(node);
        self.allow_for_next_replica();
        Ok(())
    }
}
