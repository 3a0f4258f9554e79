//! Decides, one pod at a time, which pods are evicted and where each could go.
//!
//! Capacity goes first to pods that need a node even if berth evicts nothing. So
//! the plan takes the Pending pods, then the pods of nodes that are gone, and then the
//! other eviction candidates.

use std::{cmp::Reverse, collections::BTreeSet, mem};

use super::{
    BudgetPressure, EvictionOutcome, Explanation, Finding, KeepReason,
    budgets::DisruptionBudgets,
    candidate::{self, EvictionCandidate},
    context::AuditContext,
    eviction::PodEvictor,
    planned_cluster::PlannedCluster,
    rebalance::{self, Step},
    replacement::{self, Replacement},
    should_evict::{ProposedEviction, should_evict},
    violations::{self, RunningReplica},
};
use crate::{
    decide::Verdict,
    diagnostic::{Code, Diagnostic, Severity},
    index::{Cluster, NodeId, Simulation},
    model::PodRecord,
};

/// What the plan found for the pods in the audit's scope.
pub struct EvictionPlan {
    pub findings: Vec<Finding>,
    /// The disruption budgets that would slow or block the drain of gone nodes.
    pub budgets: Vec<BudgetPressure>,
}

/// Plans every Pending pod and every candidate, and evicts as it goes.
pub fn plan_and_evict<'a>(
    audit: &'a AuditContext<'a>,
    simulation: Simulation,
    mut candidates: Vec<EvictionCandidate<'a>>,
    budgets: DisruptionBudgets,
    evictor: PodEvictor<'_>,
) -> EvictionPlan {
    // A pod outside the scope matters only if it will take room elsewhere.
    candidates.retain(|candidate| candidate.is_forced_out() || audit.reports_on(candidate.pod));
    candidates.sort_by_cached_key(|candidate| candidate.plan_order(audit.options.policy));

    let mut on_gone_nodes = Vec::new();
    let mut on_present_nodes = Vec::new();
    for candidate in candidates {
        match node_of(candidate.pod, simulation.cluster()) {
            Some(node) => on_present_nodes.push((candidate, node)),
            None => on_gone_nodes.push(candidate),
        }
    }

    let mut planner = EvictionPlanner {
        audit,
        cluster: PlannedCluster::new(audit, simulation),
        budgets,
        evictor,
        findings: Vec::new(),
    };
    for pod in pending_pods(audit) {
        planner.plan_pending(pod);
    }
    planner.drain(on_gone_nodes);
    for (candidate, node) in on_present_nodes {
        planner.plan_candidate(candidate, node);
    }
    if audit.options.policy.rebalances() {
        planner.rebalance();
    }
    EvictionPlan {
        findings: planner.findings,
        budgets: planner.budgets.into_pressures(),
    }
}

fn node_of(pod: &PodRecord, cluster: &Cluster) -> Option<NodeId> {
    cluster.nodes.id(pod.node.as_ref()?)
}

/// The pods without a node, highest priority first as in the scheduler's queue.
fn pending_pods<'a>(audit: &AuditContext<'a>) -> Vec<&'a PodRecord> {
    let mut pods: Vec<_> = audit
        .records
        .pods()
        .filter(|pod| pod.node.is_none() && !pod.template.pod.metadata.deleting)
        .collect();
    pods.sort_by_key(|pod| Reverse(candidate::priority(pod)));
    pods
}

/// Everything that one pod's decision changes for the next.
struct EvictionPlanner<'a, 'e> {
    audit: &'a AuditContext<'a>,
    cluster: PlannedCluster<'a>,
    budgets: DisruptionBudgets,
    evictor: PodEvictor<'e>,
    findings: Vec<Finding>,
}

impl<'a> EvictionPlanner<'a, '_> {
    fn report(&mut self, pod: &PodRecord, finding: Finding) {
        if self.audit.reports_on(pod) {
            self.findings.push(finding);
        }
    }

    /// Diagnoses a Pending pod, and sets aside the room that it will take.
    fn plan_pending(&mut self, pod: &'a PodRecord) {
        let result = self.cluster.schedule_pending(pod);
        let mut finding = Finding::of_pod(pod, vec![pending_violation(result.verdict)]);
        finding.explanations = vec![match result.cause {
            Some(obstacle) => Explanation::Unschedulable(Box::new(obstacle)),
            None => Explanation::Schedulable {
                nodes: result.feasible.len(),
            },
        }];
        finding.explanations.extend(replacement::of_stuck_pod(
            self.audit,
            self.cluster.current(),
            pod,
            result.verdict,
        ));
        match result.verdict {
            Verdict::Fits => {
                if let Some(placed) = result.placed {
                    finding.destination = Some(placed.node.clone());
                    self.cluster.place(pod, Some(placed));
                }
            }
            Verdict::Waits => self.cluster.add_waiting(pod, result.preempting),
            Verdict::Never | Verdict::Unknown => {}
        }
        self.report(pod, finding);
    }

    /// Moves the pods of the nodes that a what-if removed. A pod whose place
    /// depends on other pods is tried again for as long as others still move.
    fn drain(&mut self, mut candidates: Vec<EvictionCandidate<'a>>) {
        let mut is_last_round = false;
        while !candidates.is_empty() {
            let mut any_moved = false;
            for candidate in mem::take(&mut candidates) {
                let replacement = self.cluster.find_replacement(candidate.pod, None);
                let can_move = replacement.placed.is_some();
                let spec = &candidate.pod.template.pod.spec;
                if !can_move && spec.may_wait_for_other_pods() && !is_last_round {
                    candidates.push(candidate);
                } else {
                    any_moved |= can_move;
                    self.drain_pod(candidate, replacement);
                }
            }
            is_last_round = !any_moved;
        }
    }

    /// A drain takes every pod, so no protection or limit applies.
    fn drain_pod(&mut self, candidate: EvictionCandidate<'a>, replacement: Replacement) {
        let pod = candidate.pod;
        if self.audit.reports_on(pod) {
            self.budgets.count_drained(pod, &replacement.destination);
        }
        let mut finding = Finding::of_pod(pod, candidate.violations);
        finding.evicts = replacement.placed.is_some();
        finding.destination = replacement.destination.node().cloned();
        finding.explanations = vec![Explanation::Replacement(replacement.destination)];
        self.cluster.place(pod, replacement.placed);
        self.report(pod, finding);
    }

    /// Decides whether to evict a candidate from `node`, and records the move.
    fn plan_candidate(&mut self, mut candidate: EvictionCandidate<'a>, node: NodeId) {
        let pod = candidate.pod;
        if candidate.violates(Code::AntiAffinity) {
            let cluster = self.cluster.current();
            let recheck = violations::breaks_anti_affinity(self.audit, cluster, pod, node);
            let Ok(still_breaks) = recheck else {
                let unchecked = Finding::of_pod(pod, vec![violations::unchecked_violation()]);
                return self.report(pod, unchecked);
            };
            candidate.conflict_resolved = !still_breaks;
        }

        let mut finding = Finding::of_pod(pod, Vec::new());
        if candidate.needs_move() {
            self.plan_move(&candidate, node, &mut finding);
        }
        if candidate.conflict_resolved {
            finding.explanations.push(Explanation::ConflictResolved);
        }
        finding.violations = candidate.violations;
        self.report(pod, finding);
    }

    /// A pod that has a finding already is left as that finding says.
    fn rebalance(&mut self) {
        let reported: BTreeSet<_> = self
            .findings
            .iter()
            .map(|finding| (&finding.namespace, &finding.name))
            .collect();
        let is_free = |pod: &PodRecord| !reported.contains(&(pod.namespace(), &pod.name));
        for replicas in
            rebalance::replicas_by_controller(self.audit, self.cluster.current(), is_free)
        {
            self.rebalance_replicas(replicas);
        }
    }

    fn rebalance_replicas(&mut self, mut replicas: Vec<RunningReplica<'a>>) {
        // Of the pods that stay, one tells the reason for all.
        let mut first_kept = None;
        loop {
            match rebalance::next_step(self.audit, self.cluster.current(), &mut replicas) {
                Step::Done => break,
                Step::Report(pod, violation) => {
                    first_kept.get_or_insert_with(|| Finding::of_pod(pod, vec![violation]));
                    break;
                }
                Step::Move(candidate, node) => {
                    let mut finding = Finding::of_pod(candidate.pod, Vec::new());
                    self.plan_move(&candidate, node, &mut finding);
                    finding.violations = candidate.violations;
                    if finding.evicts {
                        self.findings.push(finding);
                        continue;
                    }
                    // Only a protection is particular to one pod. A budget or a limit stops them all.
                    if !finding.is_protected() {
                        first_kept = Some(finding);
                        break;
                    }
                    first_kept.get_or_insert(finding);
                }
            }
        }
        self.findings.extend(first_kept);
    }

    fn plan_move(
        &mut self,
        candidate: &EvictionCandidate<'a>,
        node: NodeId,
        finding: &mut Finding,
    ) {
        let pod = candidate.pod;
        let replacement = self.cluster.find_replacement(pod, Some(node));
        if self.audit.reports_on(pod) {
            match self.try_evict(candidate, node, &replacement) {
                Ok(outcome) => {
                    finding.evicts = outcome.as_ref().is_none_or(EvictionOutcome::is_success);
                    finding.outcome = outcome;
                }
                Err(reason) if is_worth_telling(&reason, candidate, &replacement) => {
                    finding.explanations.push(Explanation::Kept(reason));
                }
                Err(_) => {}
            }
        }

        if finding.evicts {
            self.cluster.move_pod(pod, node, replacement.placed);
        } else if candidate.is_forced_out() {
            finding.explanations.push(Explanation::DeletedByKubernetes);
            if candidate.is_tolerated_for_now() {
                self.cluster.reserve_for_successor(pod, replacement.placed);
            } else {
                self.cluster.move_pod(pod, node, replacement.placed);
            }
        }
        finding.destination = replacement.destination.node().cloned();
        finding
            .explanations
            .push(Explanation::Replacement(replacement.destination));
    }

    /// Asks the policy and then the evictor. See [`PodEvictor::evict`] for the result.
    fn try_evict(
        &mut self,
        candidate: &EvictionCandidate<'a>,
        node: NodeId,
        replacement: &Replacement,
    ) -> Result<Option<EvictionOutcome>, KeepReason> {
        should_evict(&ProposedEviction {
            audit: self.audit,
            cluster: self.cluster.current(),
            budgets: &self.budgets,
            candidate,
            node,
            replacement,
        })?;
        self.evictor.evict(self.audit, &mut self.budgets, candidate)
    }
}

fn pending_violation(verdict: Verdict) -> Diagnostic {
    let (severity, message) = match verdict {
        Verdict::Never => (Severity::Error, "is Pending, and can never be placed"),
        Verdict::Waits => (Severity::Warning, "is Pending, and waits"),
        Verdict::Fits | Verdict::Unknown => (Severity::Advisory, "is Pending"),
    };
    Diagnostic::new(Code::Pending, severity, message)
}

/// Whether a reason to keep the pod adds anything to the rest of its finding.
fn is_worth_telling(
    reason: &KeepReason,
    candidate: &EvictionCandidate<'_>,
    replacement: &Replacement,
) -> bool {
    if *reason == KeepReason::NoStrategy {
        // The finding will say that Kubernetes deletes the pod.
        !candidate.is_forced_out()
    } else if *reason == KeepReason::NoNodeFits {
        // Otherwise the replacement's destination tells what is in the way.
        replacement.is_sure_to_move()
    } else {
        true
    }
}
