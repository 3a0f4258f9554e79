//! Placement after admission: which pods break their constraints, and what to
//! do about each.
//!
//! As in the descheduler, strategies find pods and one evictor acts on them.
//! [`run`] takes these steps:
//!
//! 1. `what_if` applies the pretended changes to a simulation of the cluster, and `workloads`
//!    finds the stored workloads that have no node there.
//! 2. `violations`, with `spread` and `siblings`, finds the pods that break a constraint. Each
//!    is an eviction `candidate`.
//! 3. `plan` takes the Pending pods and then the candidates in turn:
//!    - `replacement` finds where the pod that replaces a candidate could go, and
//!      `recreation` whether there would be one;
//!    - `should_evict` applies the `policy` and its `protections`;
//!    - `eviction` applies the limits and the disruption `budgets`, and evicts;
//!    - `planned_cluster` records the move, so that the next pod is checked
//!      against the room that is left.
//! 4. If the policy asks for it, `plan` then takes the pods that `rebalance` chooses.
//!
//! The result is a `finding` for each pod. Findings are data, which
//! `render::audit` turns into sentences. Every verdict comes from
//! [`Evaluator`](crate::decide::Evaluator), which `context` sets up.

mod budgets;
mod candidate;
mod context;
mod eviction;
mod finding;
mod plan;
mod planned_cluster;
pub mod policy;
mod protections;
mod rebalance;
mod recreation;
mod replacement;
mod should_evict;
mod siblings;
mod spread;
#[cfg(test)]
mod tests;
mod violations;
mod what_if;
mod workloads;

use self::{
    budgets::DisruptionBudgets,
    context::AuditContext,
    eviction::PodEvictor,
    policy::{DeschedulerPolicy, PodScope},
};
pub use self::{
    budgets::{BudgetPressure, BudgetRefusal},
    context::IncompleteView,
    eviction::{EvictionExecutor, EvictionLimit, EvictionOutcome},
    finding::{Explanation, Finding, KeepReason, join_violations},
    protections::ProtectionReason,
    recreation::{missing_class, why_not_recreated},
    replacement::{Destination, MoveObstacle},
    what_if::{NodeChange, WhatIf},
};
use crate::{
    config::{Config, Mode},
    index::{Cluster, Simulation},
    model::Timestamp,
};

/// The inputs of an audit, other than the cluster.
#[derive(Clone, Copy)]
pub struct AuditOptions<'a> {
    pub config: &'a Config,
    pub policy: &'a DeschedulerPolicy,
    /// The pods and workloads to report on.
    pub scope: &'a PodScope,
    pub what_ifs: &'a [WhatIf],
    /// The namespace that berth runs in, where the webhook denies nothing for fit.
    pub own_namespace: &'a str,
    pub now: Timestamp,
}

/// The result of an audit.
pub struct AuditReport {
    /// Sorted by namespace, workload and name.
    pub findings: Vec<Finding>,
    /// The disruption budgets that would slow or block a what-if's drain.
    pub budgets: Vec<BudgetPressure>,
    /// How many pods were in scope.
    pub pods: usize,
    /// How many nodes the cluster has, before any what-if.
    pub nodes: usize,
    /// What berth could not read. If this is set, nothing is evicted.
    pub incomplete: Option<IncompleteView>,
}

impl AuditReport {
    /// How many evictions failed, got no clear answer, or were not tried.
    pub fn failed_evictions(&self) -> usize {
        self.outcomes().filter(|outcome| outcome.is_error()).count()
    }

    /// The outcome of each eviction that was handed to the executor.
    pub fn outcomes(&self) -> impl Iterator<Item = &EvictionOutcome> {
        self.findings
            .iter()
            .filter_map(|finding| finding.outcome.as_ref())
    }
}

/// Audits a cluster that was loaded with its records. Without an `executor`,
/// evictions are only planned.
///
/// Fails, before anything is evicted, if a what-if or the policy names
/// something that the cluster does not have.
pub fn run(
    options: AuditOptions<'_>,
    mut cluster: Cluster,
    executor: Option<&mut dyn EvictionExecutor>,
) -> Result<AuditReport, String> {
    // The audit reports what `enforce` would deny, whatever mode is configured.
    let config = Config {
        default_mode: Mode::Enforce,
        ..options.config.clone()
    };
    let options = AuditOptions {
        config: &config,
        ..options
    };
    let records = cluster.records.take().unwrap_or_default();
    let node_count = cluster.nodes.all().len();

    // An incomplete view may lack a PriorityClass that does exist.
    if IncompleteView::of(&cluster).is_none() {
        protections::check_priority_thresholds(options.policy, &cluster)?;
    }
    let before = (!options.what_ifs.is_empty()).then(|| Simulation::of(&cluster));
    let mut simulation = Simulation::from(cluster);
    let applied_what_ifs = what_if::apply(options.what_ifs, &mut simulation, &config)?;
    let cluster = simulation.cluster();
    let audit = AuditContext::new(options, &records, applied_what_ifs, cluster);

    let mut findings = workloads::findings(&audit, before, cluster);
    let candidates = violations::find_candidates(&audit, cluster);
    let budgets = DisruptionBudgets::of(cluster, &records);
    let plan = plan::plan_and_evict(
        &audit,
        simulation,
        candidates,
        budgets,
        PodEvictor::new(executor),
    );
    findings.extend(plan.findings);
    findings.sort_by(|left, right| left.sort_key().cmp(&right.sort_key()));

    Ok(AuditReport {
        findings,
        budgets: plan.budgets,
        pods: records.pods().filter(|pod| audit.reports_on(pod)).count(),
        nodes: node_count,
        incomplete: audit.incomplete,
    })
}
