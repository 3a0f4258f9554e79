//! Whether some workloads fit together, and which nodes would make room for the rest.
//!
//! [`Release`] puts the workloads in the scheduler's order and places them. For the replicas that are
//! left over, `scale_up` adds nodes one at a time. It chooses among the `templates` of the known pools
//! and of the nodes that exist, and `pool_labels` works out the labels of a pool's node. `pool_limits`
//! holds the pools to their limits, and `trials` then tests whether the nodes are enough.

mod pool_labels;
mod pool_limits;
mod release;
mod scale_up;
mod templates;
mod trials;

pub use self::{
    pool_limits::ExceededLimit,
    release::{Placed, Release},
    scale_up::{AddedNodes, Leftover, ScaleUpPlan},
    templates::{NodeSource, NodeTemplates},
};
use self::{
    pool_limits::LimitedScaleUp,
    trials::{Addition, Trials},
};
use crate::{
    audit::IncompleteView,
    decide::{Evaluator, SimulatedScheduler},
    diagnostic::{Code, Diagnostic, Fix},
    model::{Name, Workload},
    price::Pricer,
};

/// Is told how many of how many steps are done.
pub type Progress<'a> = &'a mut dyn FnMut(usize, usize);

/// The result of a plan.
pub struct Plan {
    /// In the order in which they were given.
    pub results: Vec<PlannedWorkload>,
    /// The nodes that would make room for the rest.
    pub add: Vec<AddedNodes>,
    /// The limits that keep pools from adding those.
    pub exceeded_limits: Vec<ExceededLimit>,
    /// What berth could not read.
    pub unseen: Vec<IncompleteView>,
}

/// What becomes of one workload.
pub struct PlannedWorkload {
    pub workload: Workload,
    pub wanted: usize,
    /// How many replicas have a place on today's nodes.
    pub fit: usize,
    /// Those nodes, sorted by name, each with its number of replicas.
    pub nodes: Vec<(Name, usize)>,
    /// Why the next replica has no place there.
    pub cause: Option<Diagnostic>,
    /// How many replicas have no place even with the added nodes, and why no node would help.
    pub unplaceable: Option<(usize, Diagnostic)>,
    /// What may go wrong although its replicas have a place.
    pub warnings: Vec<Diagnostic>,
}

impl Plan {
    /// Whether every replica is known to have a place on today's nodes.
    pub fn fits(&self) -> bool {
        self.unseen.is_empty() && self.results.iter().all(PlannedWorkload::fits)
    }

    /// Whether every replica has a place on today's nodes, or on those that known pools can add.
    pub fn needs_only_pools(&self) -> bool {
        self.results
            .iter()
            .all(|result| result.unplaceable.is_none())
            && self.add.iter().all(|added| added.like.is_pool())
            && self.exceeded_limits.is_empty()
    }
}

impl PlannedWorkload {
    pub fn fits(&self) -> bool {
        self.cause.is_none()
    }
}

/// Plans the workloads on the evaluator's cluster.
pub fn run(
    evaluator: Evaluator<'_>,
    workloads: Vec<Workload>,
    pricer: Pricer<'_>,
    progress: Progress<'_>,
) -> Plan {
    let mut emptied = SimulatedScheduler::new(evaluator);
    let release = Release::prepare(&mut emptied, workloads);
    let mut today = emptied.fork();
    let placed = release.place(&mut today, progress);
    let mut results = release.results(&today, &placed);

    let templates = NodeTemplates::new(evaluator, pricer, release.daemon_sets());
    let leftovers = release.leftovers(&placed);
    let limited = LimitedScaleUp::find(templates, |templates| {
        ScaleUpPlan::cheapest(templates, &today, &leftovers.replicas, progress)
    });
    let first = Addition {
        scale_up: limited.scale_up,
        positions: leftovers.positions,
    };
    let trials = Trials {
        release: &release,
        templates: &limited.templates,
        emptied: &emptied,
        replicas: placed.iter().map(|placed| placed.wanted).sum(),
    };
    let (addition, is_enough) = trials.add_until_enough(first, progress);
    let scale_up = addition.scale_up;

    for (position, replicas) in addition.positions.into_iter().zip(&scale_up.unplaced) {
        let result = &mut results[position];
        if let Ok(prepared) = &release.entries[position].prepared
            && !replicas.is_empty()
            && let Some(cause) = &result.cause
        {
            let why = scale_up
                .why_unplaced(prepared, replicas.start)
                .unwrap_or_else(|| cause.clone());
            result.unplaceable = Some((replicas.len().min(result.wanted - result.fit), why));
        } else if !is_enough {
            result.warnings.push(may_lose_its_room());
        }
    }
    warn_of_surges(&mut results, &release, &scale_up);
    Plan {
        results,
        add: scale_up.summary(),
        exceeded_limits: limited.exceeded,
        unseen: IncompleteView::all_of(evaluator.cluster).collect(),
    }
}

fn may_lose_its_room() -> Diagnostic {
    let message = "if the new nodes come before the workloads, other pods may take its room";
    let fix = "add the nodes once its pods are Pending, or give it a higher priority";
    Diagnostic::warning(Code::Advice, message).with_fix(Fix::Inline(fix.into()))
}

/// A rollout that may not stop an old pod first needs room for one more, beside everything else.
fn warn_of_surges(results: &mut [PlannedWorkload], release: &Release, scale_up: &ScaleUpPlan<'_>) {
    let when = if scale_up.nodes.is_empty() {
        ""
    } else {
        "with the added nodes, "
    };
    for (result, entry) in results.iter_mut().zip(&release.entries) {
        if let Ok(prepared) = &entry.prepared
            && result.unplaceable.is_none()
            && result.wanted > 0
            && prepared.workload.must_surge()
            && let Some(cause) = scale_up.scheduler.why_no_surge(prepared)
        {
            let message = format!(
                "a rollout cannot surge: {when}{}, and no old pod may stop first",
                cause.message
            );
            let fix = Fix::Inline("make room for one more pod, or allow maxUnavailable: 1".into());
            result
                .warnings
                .push(Diagnostic::warning(Code::Advice, message).with_fix(fix));
        }
    }
}
