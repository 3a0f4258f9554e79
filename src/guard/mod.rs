//! What a change to a Node or a NodePool does to the workloads that are stored.
//!
//! `change` is the change itself: it applies to a simulation, and says which pods it can concern.
//! `survey` puts one question to every workload, within the limit on work. [`assess`] joins the two.
//! Every verdict comes from [`Evaluator`].

mod change;
mod survey;

use std::collections::BTreeSet;

pub use self::{
    change::{Change, NodeEdit},
    survey::{Survey, WorkloadName},
};
use crate::{
    decide::{Evaluator, NodeLoss, StrandedCheck, with_lasting_nodes},
    index::{Cluster, Simulation},
    model::{Kind, PodInfo, ViewDetail},
    work::Limit,
};

/// The consequences of one change.
#[derive(Debug, Default)]
pub struct Impact {
    /// The workloads that become `never`.
    pub stranded: Survey,
    /// How many running pods Kubernetes deletes.
    pub deleted_pods: usize,
    /// The workloads of those pods.
    pub disrupted: BTreeSet<WorkloadName>,
    /// Why berth cannot tell which workloads are stranded.
    pub blind_spot: Option<BlindSpot>,
}

/// What keeps berth from judging a change.
#[derive(Clone, Copy, Debug)]
pub enum BlindSpot {
    /// The process was started with `nodeChanges: skip`.
    NoWorkloads,
    Unsynced(Kind),
    OverLimit,
}

/// The consequences of a change to the evaluator's cluster. All of it shares the limit of one decision.
pub fn assess(evaluator: Evaluator<'_>, change: &Change) -> Impact {
    let mut impact = Impact::default();
    let finished = Limit::FULL.run(|| {
        if !change.may_harm(evaluator.cluster, evaluator.config) {
            return;
        }
        impact.blind_spot = blind_spot(evaluator.cluster);
        for pod in change.deleted_pods(evaluator.cluster, evaluator.config) {
            impact.deleted_pods += 1;
            impact.disrupted.insert(workload_of(pod.name, pod.info));
        }
        find_stranded(evaluator, change, &mut impact.stranded);
    });
    if finished.is_err() && impact.stranded.unchecked == 0 {
        impact.blind_spot = Some(BlindSpot::OverLimit);
    }
    impact
}

/// The stored workloads whose verdict is `never` as the cluster is.
pub fn never_workloads(evaluator: Evaluator<'_>) -> Survey {
    let simulation = with_lasting_nodes(evaluator.cluster, evaluator.cluster);
    let check = StrandedCheck::new(Evaluator {
        cluster: simulation.cluster(),
        ..evaluator
    });
    let mut survey = Survey::default();
    // The survey counts what it had to leave out.
    _ = Limit::FULL.run(|| {
        survey.take(simulation.cluster(), |workload| {
            Ok(check.why_never(workload)?.is_some())
        });
    });
    survey
}

fn find_stranded(evaluator: Evaluator<'_>, change: &Change, stranded: &mut Survey) {
    // The view may lag behind the object that is being changed.
    let mut before = with_lasting_nodes(evaluator.cluster, evaluator.cluster);
    change.restore(&mut before);
    let mut after = Simulation::of(before.cluster());
    change.apply(&mut after);

    let check = StrandedCheck::new(Evaluator {
        cluster: after.cluster(),
        ..evaluator
    });
    let loss = NodeLoss {
        before: before.cluster(),
        deletes_nodes: matches!(change, Change::DeleteNode(_)),
    };
    stranded.take(after.cluster(), |workload| {
        let cause = check.why_stranded(workload, &loss, |pod| change.may_concern(pod))?;
        Ok(cause.is_some())
    });
}

fn blind_spot(cluster: &Cluster) -> Option<BlindSpot> {
    if cluster.detail() != ViewDetail::Workloads {
        return Some(BlindSpot::NoWorkloads);
    }
    let mut unsynced = cluster.sync_errors().map(|(kind, _)| kind);
    unsynced
        .find(|kind| kind.affects_verdicts() || Kind::WORKLOADS.contains(kind))
        .map(BlindSpot::Unsynced)
}

fn workload_of(name: &str, pod: &PodInfo) -> WorkloadName {
    let owner = pod.revision_owners.last().or(pod.controller.as_ref());
    WorkloadName {
        namespace: pod.namespace.clone(),
        name: owner.map_or_else(|| name.into(), |owner| owner.name.clone()),
        kind: owner.map_or_else(|| Kind::Pod.name().into(), |owner| owner.kind.clone()),
    }
}
