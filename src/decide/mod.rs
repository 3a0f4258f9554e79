//! The only path to a verdict. The webhook, the audit and every command ask an
//! [`Evaluator`], so they cannot disagree.
//!
//! ```text
//! workload ─► effective_pod ─► evaluation ─► verdict ─► policy ─► Decision
//!                                  │            ▲
//!                                  │   uncertainty, mutators
//!                                  └─► replicas, rank, cost, scheduling
//! ```
//!
//! - `evaluator` has the entry points, and runs each under the limit on work.
//! - `effective_pod` turns a template into the pod that the scheduler will see.
//! - `evaluation` holds that pod with the result of the scheduler's filters.
//! - `verdict` says `fits`, `waits` or `never`, and `uncertainty` lists the
//!   reasons to say `unknown` instead, with `newer_api` for what is newer than berth.
//! - `mutators` weighs what may yet change a pod before it is denied, and `precedent`
//!   looks among the running pods for proof of such a change.
//! - `policy` applies the mode: deny, warn or stay silent. `decision` is the result.
//! - `scaling` advises on `kubectl scale` and on autoscalers.
//! - `templates` joins the decisions on the templates of one custom resource.
//! - `reserved` denies the use of another namespace's placement, whatever the verdict.
//! - `replicas`, `rank`, `cost` and `scheduling` answer further questions about
//!   the same evaluation. `own_pods` finds the running pods that it replaces.
//! - `simulated` places many workloads together, for a plan or an outage.
//! - `stranded` compares the verdicts before and after a change to the nodes.
//!
//! The wording of causes and of advice is in `explain`.

mod cost;
mod decision;
#[cfg(test)]
mod ecosystem_tests;
mod effective_pod;
mod evaluation;
mod evaluator;
mod mutators;
mod newer_api;
mod own_pods;
mod policy;
mod precedent;
mod rank;
#[cfg(test)]
mod replica_tests;
mod replicas;
mod reserved;
mod scaling;
mod scheduling;
mod simulated;
mod stranded;
mod templates;
#[cfg(test)]
mod tests;
mod uncertainty;
mod verdict;

pub use self::{
    cost::Cost,
    decision::{Action, Decision, Details, Dropped, Outcome},
    effective_pod::first_pod,
    evaluator::{Audience, Evaluator},
    rank::{Ranking, Scoring},
    replicas::Replicas,
    scheduling::{NodeSearch, SchedulingResult},
    simulated::{PreparedWorkload, SimulatedScheduler},
    stranded::{NodeLoss, StrandedCheck, has_idle_karpenter, with_lasting_nodes},
    verdict::Verdict,
};
